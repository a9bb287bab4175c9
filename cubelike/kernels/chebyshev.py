"""Chebyshev series on [−1, 1]: the nodes, the fixed matrices that act on values there, and evaluation."""

import numpy as np
from numpy.polynomial import chebyshev

from cubelike.kernels.elementary import row
from cubelike.kernels.jit import inline
from cubelike.kernels.lanes import Floats, Lanes, fma, spread

ORDER = 24
NODES = chebyshev.chebpts1(ORDER)
TO_VALUES = np.ascontiguousarray(chebyshev.chebvander(NODES, ORDER - 1))
TO_SERIES = np.ascontiguousarray(TO_VALUES.T * np.r_[1, [2] * (ORDER - 1)][:, None] / ORDER)

INTEGRATE = np.vstack(
    [chebyshev.chebvander(np.r_[NODES, 1], ORDER) @ chebyshev.chebint(TO_SERIES, lbnd=-1), TO_SERIES[-3:]]
)
"""From values to: the integral up to each node, the whole integral, and the last three coefficients."""


@inline
def tail(tile: Floats, end: int) -> Lanes:
    """The size of the three coefficients before row ``end``, which estimates a series' error."""
    return abs(row(tile, end - 3)) + abs(row(tile, end - 2)) + abs(row(tile, end - 1))


@inline
def one_series_at(series: Floats, t: Lanes) -> Lanes:
    """Evaluate one series at a point for each lane (Clenshaw's recurrence)."""
    twice = t + t
    last = before = spread(0.0)
    for k in range(ORDER - 1, 0, -1):
        last, before = fma(twice, last, series[k] - before), last
    return fma(t, last, series[0] - before)


@inline
def tile_at(tile: Floats, t: Floats, at: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Evaluate a series in each lane at the four points from ``t[at]`` on, whose chains overlap in time."""
    ta, tb, tc, td = t[at], t[at + 1], t[at + 2], t[at + 3]
    a = b = c = d = a0 = b0 = c0 = d0 = spread(0.0)
    for k in range(ORDER - 1, 0, -1):
        term = row(tile, k)
        a, a0, b, b0 = fma(2 * ta, a, term - a0), a, fma(2 * tb, b, term - b0), b
        c, c0, d, d0 = fma(2 * tc, c, term - c0), c, fma(2 * td, d, term - d0), d
    term = row(tile, 0)
    return fma(ta, a, term - a0), fma(tb, b, term - b0), fma(tc, c, term - c0), fma(td, d, term - d0)
