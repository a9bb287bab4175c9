"""The Friedmann equation, and the test for a big bang.

Kernels work with a³E² = Ωm + Ωk a + ΩΛ d(a), where a = e^−u = 1/(1 + z) and d is the dark energy's
density over the matter's, scaled to 1 today.
"""

import math

import numpy as np

from cubelike.kernels.elementary import LANE_NUMBERS, exp, log
from cubelike.kernels.field import log_density
from cubelike.kernels.jit import inline, kernel, routine
from cubelike.kernels.lanes import (
    WIDTH,
    Flags,
    Floats,
    Lanes,
    any_lane,
    fma,
    largest,
    load,
    row,
    set_row,
    spread,
    sqrt,
    store,
)

# The rows of a table of cells. The last four describe the scalar field: see `field.solve_fields`.
MATTER, DARK_ENERGY, CURVATURE, W, WA, FIELD, FIELD_STOP, FIELD_TODAY, FIELD_LEVEL = range(9)
ROWS = 9

BIG_BANG = 13.0
"""A possible universe has E² > 0 up to this ln(1 + z)."""

_TOUCHES_ZERO = -1e-12  # of ln(negative terms/positive terms)
# Denser near today. The close pairs at the ends show which way the curve leaves them.
_SURVEY = np.r_[0, 1e-7, (np.arange(1, 29) / 29) ** 2, 1 - 1e-7, 1]
assert len(_SURVEY) == 2 * WIDTH


@inline
def parameter(table: Floats, index: int, first: int) -> Lanes:
    """One parameter of the cells from ``first`` on."""
    return load(table, index * table.shape[1] + first)


@inline
def dark_energy(w: Lanes, wa: Lanes, log_field: Lanes, u: Lanes, a: Lanes) -> Lanes:
    """d(a), given ln f_φ."""
    return exp(fma(3.0 * (w + wa), u, fma(3.0 * wa, a - 1.0, log_field)))


@inline
def friedmann(matter: Lanes, curvature: Lanes, dark: Lanes, a: Lanes) -> Lanes:
    """a³E² without radiation, given ΩΛ d(a)."""
    return fma(curvature, a, matter) + dark


@inline
def with_radiation(plain: Lanes, radiation: Lanes, d: Lanes, a: Lanes) -> Lanes:
    """a³E² once Ωr is taken out of ΩΛ."""
    return fma(radiation, 1.0 / a - d, plain)


@routine
def cell_field(table: Floats, cell: int, knots: Floats, u: Floats, out: Floats) -> None:
    """ln f_φ of one cell at each u. It is quickest when u is in order."""
    first, stop = int(table[FIELD, cell]), int(table[FIELD_STOP, cell])
    knot = stop - 2
    for k in range(len(u)):
        if stop > first:
            knot, value, _ = log_density(knots, first, stop, knot, table[FIELD_TODAY, cell] - u[k])
            out[k] = value - table[FIELD_LEVEL, cell]
        else:
            out[k] = 0.0


@routine
def fields(table: Floats, first: int, knots: Floats, u: Floats, out: Floats) -> None:
    """Fill a tile with ln f_φ of the cells from ``first`` on, at the tile of u."""
    if any_lane(parameter(table, FIELD_STOP, first) > 0.0):
        for lane in range(WIDTH):
            cell_field(table, first + lane, knots, u[:, lane], out[:, lane])
    else:
        for k in range(len(u)):
            set_row(out, k, spread(0.0))


@inline
def dark_energy_of(table: Floats, first: int, log_field: Lanes, u: Lanes, a: Lanes) -> Lanes:
    return dark_energy(parameter(table, W, first), parameter(table, WA, first), log_field, u, a)


@inline
def friedmann_of(table: Floats, first: int, d: Lanes, a: Lanes) -> Lanes:
    dark = parameter(table, DARK_ENERGY, first) * d
    return friedmann(parameter(table, MATTER, first), parameter(table, CURVATURE, first), dark, a)


@kernel
def hubble_rates(table: Floats, knots: Floats, u: Floats, tile: Floats, out: Floats) -> None:
    for first in range(0, table.shape[1], WIDTH):
        for k in range(len(u)):
            set_row(tile, k, spread(u[k]))
        fields(table, first, knots, tile, tile)
        for k in range(len(u)):
            a = math.exp(-u[k])
            d = dark_energy_of(table, first, row(tile, k), spread(u[k]), spread(a))
            store(out, k * out.shape[1] + first, sqrt(friedmann_of(table, first, d, spread(a)) / (a * a * a)))


@routine
def _deficit(table: Floats, cell: int, knots: Floats, u: Floats, out: Floats) -> float:
    """ln(negative terms of E²/positive terms) at each u, and its largest value. E² > 0 where it is < 0."""
    cell_field(table, cell, knots, u, out)
    matter, dark, curvature = table[MATTER, cell], table[DARK_ENERGY, cell], table[CURVATURE, cell]
    peak = spread(-np.inf)
    for at in range(0, len(u), WIDTH):
        a = exp(-load(u, at))
        d = dark_energy(spread(table[W, cell]), spread(table[WA, cell]), load(out, at), load(u, at), a)
        positive = friedmann(max(matter, 0.0), max(curvature, 0.0), max(dark, 0.0) * d, a)
        negative = friedmann(max(-matter, 0.0), max(-curvature, 0.0), max(-dark, 0.0) * d, a)
        deficit = log(min(max(negative / positive, 1e-300), 1e300))
        store(out, at, deficit)
        peak = max(peak, deficit)
    return largest(peak)


@inline
def _may_reach_zero(u: Floats, deficit: Floats, k: int) -> bool:
    """Whether sample k is a peak that, being concave, could rise to zero between its neighbours."""
    left, right = deficit[k] - deficit[k - 1], deficit[k] - deficit[k + 1]
    if left < 0 or right < 0:
        return False
    stretch = (u[k + 1] - u[k]) / (u[k] - u[k - 1])
    return deficit[k] + 2 * max(left * stretch, right / stretch) >= _TOUCHES_ZERO


@routine
def _expands(table: Floats, cell: int, knots: Floats, since: float, work: Floats) -> bool:
    u, deficit, zoom_u, zoom = work[0], work[1], work[2, :WIDTH], work[2, WIDTH:]
    for k in range(len(u)):
        u[k] = since * _SURVEY[k]
    if _deficit(table, cell, knots, u, deficit) >= _TOUCHES_ZERO:
        return False
    for k in range(1, len(u) - 1):
        if _may_reach_zero(u, deficit, k):
            low, high = u[k - 1], u[k + 1]
            while high - low > 1e-8:
                store(zoom_u, 0, fma(load(LANE_NUMBERS, 0), (high - low) / (WIDTH - 1), low))
                peak = _deficit(table, cell, knots, zoom_u, zoom)
                if peak >= _TOUCHES_ZERO:
                    return False
                best = 0
                while best < WIDTH - 1 and zoom[best] < peak:
                    best += 1
                if 0 < best < WIDTH - 1 and not _may_reach_zero(zoom_u, zoom, best):
                    break
                low, high = zoom_u[max(best - 1, 0)], zoom_u[min(best + 1, WIDTH - 1)]
    return True


@inline
def _surely_expands(matter: float, dark: float, curvature: float, w: float, wa: float) -> bool:
    """Bounds on (E/x)², with x = 1 + z, that settle most cells with Ωm ≥ 0."""
    if dark < 0:
        return max(w, w + wa) <= -1 / 3  # it is at least 1
    power = 1 + 3 * min(w, w + wa)  # it is at least Ωm x + Ωk + ΩΛ x^power
    if matter + curvature >= 0 or matter + power * dark >= 0:
        return True
    lowest_at = math.exp(math.log(-power * dark / matter) / (1 - power))
    return matter > 0 and matter * lowest_at * (1 - 1 / power) > -curvature * (1 + 1e-9)


@kernel
def settle_expansion(table: Floats, out: Flags) -> None:
    """Mark the cells in which bounds alone show that E² stays positive."""
    for cell in range(len(out)):
        matter, dark, curvature = table[MATTER, cell], table[DARK_ENERGY, cell], table[CURVATURE, cell]
        w, wa, solved = table[W, cell], table[WA, cell], table[FIELD_STOP, cell] >= 0
        out[cell] = solved and matter >= 0 and _surely_expands(matter, dark, curvature, w, wa)


@kernel
def search_expansion(table: Floats, knots: Floats, since: Floats, work: Floats, out: Flags) -> None:
    """Mark the other cells in which E² > 0 from today back to u = ``since``."""
    for cell in range(len(out)):
        if not out[cell] and table[FIELD_STOP, cell] >= 0:
            out[cell] = _expands(table, cell, knots, since[cell], work)
