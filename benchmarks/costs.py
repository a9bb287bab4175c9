"""What each model, probe and statistic costs a cell, how that grows with the catalogue, and start-up.

Run ``python benchmarks/costs.py`` on an idle machine. Cubes are timed through ``likelihood(...).compute()``.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr
from timing import HEADLINE, RANGES, axes, best_time

import cubelike as cl
from cubelike.cli.output import table

Row = tuple[str, str, str]
FINE = {"omega_m": (0.25, 0.35), "omega_lambda": (0.6, 0.8), "w": (-1.1, -0.9)}


def per_cell(catalog: xr.Dataset, grid: xr.Dataset, statistic: str = "chi2", **options: Any) -> float:
    """Microseconds a cell."""
    seconds = best_time(lambda: cl.likelihood(catalog, grid, statistics=statistic, **options).compute(), 3)
    return 1e6 * seconds / np.prod(list(grid.sizes.values()))


def resampled(catalog: xr.Dataset, count: int) -> xr.Dataset:
    """A mock of any size, with independent errors, at redshifts like the catalogue's."""
    z = np.quantile(catalog["z"], np.linspace(0, 1, count))
    rows = xr.Dataset({"z": ("sn", z), "mu": ("sn", 0 * z), "mu_err": ("sn", 0.15 + 0 * z)})
    return cl.mock_catalog(rows, {"omega_m": 0.3}, seed=0)


def models_and_probes(sne: xr.Dataset) -> Iterator[Row]:
    grid = cl.grid(**HEADLINE)
    fluid = per_cell(sne, grid)
    yield "chi2, fluid", f"{fluid:.3f} µs", ""
    points = xr.Dataset(
        {
            name: ("point", np.random.default_rng(i).uniform(*RANGES[name], 4_000_000))
            for i, name in enumerate(RANGES)
        }
    )
    field = {"omega_m": (0, 1), "alpha": (0, 10)}
    for label, other, limit in [
        ("scattered points", points, ""),
        ("flat field", cl.grid(**axes(4e6, field)), "at most 4x"),
        ("curved field", cl.grid(**axes(1e6, field | {"omega_lambda": (0, 1.5)})), "at most 30x"),
    ]:
        cost = per_cell(sne, other)
        yield f"chi2, {label}", f"{cost:.3f} µs, {cost / fluid:.1f}x", limit
    for probes in ["wmap7-shift"], ["sdss-a"], ["desi-dr2"], ["planck2018"], ["planck2018", "desi-dr2"]:
        extra = per_cell(sne, grid, probes=probes) - fluid
        limit = 3 * ("planck2018" not in probes) or 30
        yield f"{' + '.join(probes)} adds", f"{extra:.3f} µs, {extra / fluid:.1f}x", f"at most {limit}x"


def statistics(sne: xr.Dataset) -> Iterator[Row]:
    mock = resampled(sne, 1500)
    for name in "student_t", "mixture", "runs", "longest_run":
        free, fixed = (
            per_cell(mock, cl.grid(**axes(cells)), name, h0=h0) for h0, cells in ((None, 3e4), (70, 3e5))
        )
        limit = "free: under 100 µs" if name in ("student_t", "mixture") else ""
        yield f"{name}, 1,500 supernovae", f"{free:.1f} µs free, {fixed:.1f} µs fixed", limit


def growth(sne: xr.Dataset) -> Iterator[Row]:
    for name, h0, grid, counts, limit in [
        ("chi2", None, HEADLINE, (1000, 100_000), "under 1.5x"),
        ("median", 70, axes(4e6, FINE), (1500, 15_000), "under 5x"),
        ("binned_median", None, axes(1e6, FINE), (1500, 15_000), "under 5x"),
    ]:
        few, many = (per_cell(resampled(sne, count), cl.grid(**grid), name, h0=h0) for count in counts)
        label = f"{name}, {counts[1]:,} supernovae against {counts[0]:,}"
        yield label, f"{many:.3f} µs, {few:.3f} µs, {many / few:.2f}x", limit


def start_up() -> Iterator[Row]:
    def seconds(code: str, arguments: str = "", repeats: int = 5, **environment: str) -> float:
        command = [sys.executable, "-c", code, *arguments.split()]
        return best_time(
            lambda: subprocess.run(command, check=True, capture_output=True, env=os.environ | environment),
            repeats,
        )

    imports = seconds("import xarray, dask.array, netCDF4, numba")
    yield "importing xarray, dask.array, netCDF4, numba", f"{imports:.2f} s", ""
    main = "from cubelike.cli.app import main; main()"
    with tempfile.TemporaryDirectory() as empty:
        first = seconds(main, "fit perlmutter1999", 1, NUMBA_CACHE_DIR=empty)
    yield "the first fit, compilation included", f"{first:.2f} s, {first / imports:.1f}x", "under 10x"
    for arguments, limit in [
        ("--help", ""),
        ("fit perlmutter1999", "under 2x"),
        ("fit pantheon+ --omega-m 0:1:81 --w -2:0:201 --statistic chi2", "under 3x"),
        ("fit pantheon+ --model flat-w0wa --probe desi-dr2 --probe planck2018", ""),
    ]:
        whole = seconds(main, arguments, 3)
        yield f"cubelike {arguments}", f"{whole:.2f} s, {whole / imports:.1f}x", limit


if __name__ == "__main__":
    pantheon = cl.load_catalog("pantheon+")
    rows = [*start_up(), *models_and_probes(pantheon), *statistics(pantheon), *growth(pantheon)]
    print(table([("Measure", "Result", "Target"), *rows]))
