"""Chebyshev series on [−1, 1]: the nodes, the fixed matrices that act on values there, and evaluation."""

import numpy as np
from numpy.polynomial import chebyshev

from cubelike.arrays import Floats
from cubelike.kernels.jit import inline
from cubelike.kernels.lanes import Lanes, fma, row, spread

ORDER = 24
NODES = chebyshev.chebpts1(ORDER)
TO_VALUES = np.ascontiguousarray(chebyshev.chebvander(NODES, ORDER - 1))
TO_SERIES = np.ascontiguousarray(TO_VALUES.T * np.r_[1, [2] * (ORDER - 1)][:, None] / ORDER)

INTEGRATE = np.vstack(
    [chebyshev.chebvander(np.r_[NODES, 1], ORDER) @ chebyshev.chebint(TO_SERIES, lbnd=-1), TO_SERIES[-3:]]
)
"""From values to: the integral up to each node, the whole integral, and the last three coefficients."""

TO_ENDS = np.ascontiguousarray(chebyshev.chebvander([-1, 1], ORDER - 1) @ TO_SERIES)
"""From values to those that their series takes at the two ends."""


@inline
def tail(tile: Floats, end: int) -> Lanes:
    """The size of the three coefficients before row ``end``, which estimates a series' error."""
    return abs(row(tile, end - 3)) + abs(row(tile, end - 2)) + abs(row(tile, end - 1))


@inline
def _term(series: Floats, k: int) -> Lanes:
    if series.ndim == 1:
        return spread(series[k])
    return row(series, k)


@inline
def evaluate(series: Floats, ta: Lanes, tb: Lanes, tc: Lanes, td: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Clenshaw's recurrence for a series or a tile of them, at four points, which overlap in time."""
    a = b = c = d = a0 = b0 = c0 = d0 = spread(0.0)
    for k in range(ORDER - 1, 0, -1):
        term = _term(series, k)
        a, a0, b, b0 = fma(2 * ta, a, term - a0), a, fma(2 * tb, b, term - b0), b
        c, c0, d, d0 = fma(2 * tc, c, term - c0), c, fma(2 * td, d, term - d0), d
    term = _term(series, 0)
    return fma(ta, a, term - a0), fma(tb, b, term - b0), fma(tc, c, term - c0), fma(td, d, term - d0)


@inline
def tile_at(tile: Floats, t: Floats, at: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Evaluate a tile of series at the four points from ``t[at]`` on."""
    return evaluate(tile, t[at], t[at + 1], t[at + 2], t[at + 3])
