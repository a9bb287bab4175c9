"""What the benchmarks share: the timer, and the grid of the headline figures."""

import time
from collections.abc import Callable

MAIN = "from cubelike.cli.app import main; main()"
RANGES = {"omega_m": (0, 1), "omega_lambda": (-0.5, 1.5), "w": (-2, -0.3)}
HEADLINE = {name: (*RANGES[name], count) for name, count in zip(RANGES, (201, 201, 101), strict=True)}


def axes(
    cells: float, ranges: dict[str, tuple[float, float]] = RANGES
) -> dict[str, tuple[float, float, int]]:
    """Return even axes with about this many cells."""
    return {name: (*ends, round(cells ** (1 / len(ranges)))) for name, ends in ranges.items()}


def best_time(work: Callable[[], object], repeats: int) -> float:
    """Return the shortest of several wall times, in seconds. The first run may include compilation."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)
