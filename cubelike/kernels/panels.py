"""Distances as Chebyshev series on panels of redshift.

The variable is v = 2(1 − √a), the comoving distance of an Einstein–de Sitter universe, in which
χ = ∫ dv/√(a³E²) and the *curve* g = 5 log10(H0 D_M/(c v)) are smooth, from z = 0 to the CMB. One panel
resolves nearly every cell. For the rest, panels are halved until they do; where the curve is singular,
at an antipode, a panel holds χ/v instead, and g is taken from that one redshift at a time.

Panels are numbered as a heap: 1 is the whole range, and 2p and 2p + 1 are the halves of p.
"""

import math

import numpy as np

from cubelike.kernels.chebyshev import INTEGRATE, NODES, ORDER, TO_SERIES, evaluate, tail
from cubelike.kernels.elementary import count_up_to, log, multiply, polynomial
from cubelike.kernels.expansion import (
    CURVATURE,
    DARK_ENERGY,
    MATTER,
    ROWS,
    dark_energy_of,
    fields,
    friedmann,
    friedmann_of,
    parameter,
    with_radiation,
)
from cubelike.kernels.jit import inline, kernel, routine
from cubelike.kernels.lanes import (
    WIDTH,
    Flags,
    Floats,
    Integers,
    Lanes,
    aligned,
    any_lane,
    fma,
    lane,
    load,
    row,
    set_row,
    spread,
    sqrt,
    store,
)

MAGNITUDES = 5 / math.log(10)
FEW = 48
"""A panel with no more redshifts than this gives their values rather than a series."""
SERIES_DEPTH = 12
"""So does a panel halved more often than this."""

# The columns of a table of pieces. A piece covers redshifts START to STOP of one cell.
CELL, PANEL, START, STOP, IS_CURVE = range(5)

_CURVE_TOLERANCE = 1e-7  # mag
_TOLERANCE, _ANTIPODE_TOLERANCE = 3e-8, 1e-12  # of the integrand, relative
_MAX_DEPTH = 44
_SINC_SERIES = np.array([1 / math.factorial(2 * n + 1) for n in range(14)])  # to 1e-17 within ±10

# The tiles of the workspace.
_U, _A, _INVERSE_V, _VALUES, _INTEGRALS, _RATIO, _SERIES, _CELLS, _STATE = range(9)
# The rows of the state tile.
_LOW, _HALF_WIDTH, _CHI, _RADIATION, _END_CHI, _ERROR, _NOISE, _CURVE_ERROR = range(8)


def workspace() -> Floats:
    work = aligned(9, ORDER + 4, WIDTH)
    work[_STATE] = 0
    return work


@inline
def _exact_sinc(y: float) -> float:
    angle = math.sqrt(abs(y))
    return abs(math.sin(angle) if y < 0 else math.sinh(angle)) / angle


@inline
def curvature_factor(y: Lanes, spare: Floats) -> Lanes:
    """D_M/χ, for y = Ωk χ²."""
    factor = abs(polynomial(_SINC_SERIES, y))
    if any_lane(abs(y) > 10.0):
        store(spare, 0, factor)
        for each in range(WIDTH):
            if abs(lane(y, each)) > 10:
                spare[each] = _exact_sinc(lane(y, each))
        factor = load(spare, 0)
    return factor


@inline
def _curve(ratio: Lanes, chi: Lanes, curvature: Lanes, spare: Floats) -> Lanes:
    return MAGNITUDES * log(ratio * curvature_factor(curvature * chi * chi, spare))


@inline
def bounds(panel: int, top: float) -> tuple[float, float]:
    """A panel's lower end and half its width."""
    count = 1
    while 2 * count <= panel:
        count *= 2
    return top * ((panel - count) / count), 0.5 * top / count


@routine
def _place_nodes(work: Floats) -> None:
    for k in range(ORDER):
        v = fma(row(work[_STATE], _HALF_WIDTH), NODES[k] + 1, row(work[_STATE], _LOW))
        root = fma(v, -0.5, 1.0)
        set_row(work[_U], k, -2.0 * log(root))
        set_row(work[_A], k, root * root)
        set_row(work[_INVERSE_V], k, 1.0 / v)


@routine
def _integrate(table: Floats, first: int, knots: Floats, work: Floats) -> None:
    """Integrate over each lane's panel."""
    state, values, integrals = work[_STATE], work[_VALUES], work[_INTEGRALS]
    fields(table, first, knots, work[_U, :ORDER], values)
    radiation = row(state, _RADIATION)
    radiates = any_lane(radiation > 0.0)
    peak = a = d = spread(0.0)
    for k in range(ORDER):
        a = row(work[_A], k)
        d = dark_energy_of(table, first, row(values, k), row(work[_U], k), a)
        density = friedmann_of(table, first, d, a)
        if radiates:
            density = with_radiation(density, radiation, d, a)
        integrand = 1.0 / sqrt(density)
        peak = max(peak, integrand)
        set_row(values, k, integrand)
    multiply(INTEGRATE, values, integrals)
    whole = row(integrals, ORDER)
    set_row(state, _END_CHI, fma(row(state, _HALF_WIDTH), whole, row(state, _CHI)))
    set_row(state, _ERROR, 2.0 * tail(integrals, ORDER + 4) / whole)
    # Near loitering the terms of E² cancel, and their rounding limits what halving can gain.
    matter, curvature = parameter(table, MATTER, first), parameter(table, CURVATURE, first)
    dark = parameter(table, DARK_ENERGY, first) * d
    cancelled = friedmann(max(-matter, 0.0), max(-curvature, 0.0), max(-dark, 0.0), a)
    set_row(state, _NOISE, min(6e-15 * cancelled * peak * peak, 1e-3))


@routine
def _fit_curve(table: Floats, first: int, work: Floats, series: Floats) -> None:
    """Turn the integrals into χ/v at the nodes, and the series of the curve."""
    state = work[_STATE]
    curvature = parameter(table, CURVATURE, first)
    for k in range(ORDER):
        chi = fma(row(state, _HALF_WIDTH), row(work[_INTEGRALS], k), row(state, _CHI))
        ratio = chi * row(work[_INVERSE_V], k)
        set_row(work[_RATIO], k, ratio)
        set_row(work[_VALUES], k, _curve(ratio, chi, curvature, state[-1]))
    multiply(TO_SERIES, work[_VALUES], series)
    set_row(state, _CURVE_ERROR, tail(series, ORDER))


@kernel
def fit_whole(table: Floats, knots: Floats, top: float, work: Floats, series: Floats, smooth: Flags) -> None:
    """Fit each cell's curve on one panel, into tiles of series, and say where that resolves it."""
    state = work[_STATE]
    set_row(state, _HALF_WIDTH, spread(top / 2))
    _place_nodes(work)
    for first in range(0, table.shape[1], WIDTH):
        _integrate(table, first, knots, work)
        _fit_curve(table, first, work, series[first // WIDTH])
        for each in range(WIDTH):
            error, curve_error = state[_ERROR, each], state[_CURVE_ERROR, each]
            smooth[first + each] = (error <= 30 * _TOLERANCE) & (curve_error <= _CURVE_TOLERANCE)


@kernel
def fit_pieces(
    table: Floats,
    knots: Floats,
    cells: Integers,
    top: Floats,
    radiation: Floats,
    v: Floats,
    work: Floats,
    walk: Integers,
    chi: Floats,
    pieces: Integers,
    series: Floats,
) -> int:
    """Walk each of ``cells`` from today to its ``top``, one to a lane, halving the panels that fail.

    Gives χ at the top (NaN where E² ≤ 0), and the pieces that cover the increasing redshifts ``v``.
    Returns how many pieces there are; those that fit are stored.
    """
    state, lanes = work[_STATE], work[_CELLS]
    job, panel, start, careful = walk[0], walk[1], walk[2], walk[3]
    first_panel = 2 if len(v) else 1  # with redshifts, the whole panel has already failed
    started = stored = 0
    while True:
        busy = False
        for each in range(WIDTH):
            if panel[each] == 0 and started < len(cells):
                job[each], panel[each], start[each], careful[each] = started, first_panel, 0, 0
                state[_CHI, each], state[_RADIATION, each] = 0.0, radiation[started]
                for index in range(ROWS):
                    lanes[index, each] = table[index, cells[started]]
                started += 1
            elif job[each] < 0:
                for index in range(ROWS):
                    lanes[index, each] = lanes[index, 0]
                job[each] = 0
            busy |= panel[each] > 0
            state[_LOW, each], state[_HALF_WIDTH, each] = bounds(max(panel[each], 1), top[job[each]])
        if not busy:
            return stored
        _place_nodes(work)
        _integrate(lanes, 0, knots, work)
        if len(v):
            _fit_curve(lanes, 0, work, work[_SERIES])
            multiply(TO_SERIES, work[_RATIO], work[_VALUES])
        for each in range(WIDTH):
            if panel[each] == 0:
                continue
            end_chi = state[_END_CHI, each]
            last = panel[each] & (panel[each] + 1) == 0
            stop = len(v) if last else count_up_to(v, bounds(panel[each] + 1, top[job[each]])[0])
            is_curve = stop - start[each] > FEW and panel[each] < 2 << SERIES_DEPTH
            tolerance = _ANTIPODE_TOLERANCE if careful[each] else _TOLERANCE
            resolved = state[_ERROR, each] <= max(tolerance, state[_NOISE, each])
            if not math.isfinite(end_chi):
                chi[job[each]], panel[each] = np.nan, 0
            elif (is_curve and not (resolved and state[_CURVE_ERROR, each] <= _CURVE_TOLERANCE)) or (
                not resolved and panel[each] < 1 << _MAX_DEPTH
            ):
                panel[each] *= 2
            elif not careful[each] and lanes[CURVATURE, each] * end_chi**2 < -9:
                # Near an antipode, D_M is a small difference. Start again; the new pieces replace the old.
                panel[each], start[each], careful[each], state[_CHI, each] = first_panel, 0, 1, 0.0
            else:
                if stop > start[each]:
                    if stored < len(pieces):
                        piece = pieces[stored]
                        piece[CELL], piece[PANEL], piece[IS_CURVE] = job[each], panel[each], is_curve
                        piece[START], piece[STOP] = start[each], stop
                        for k in range(ORDER):
                            series[stored, k] = work[_SERIES if is_curve else _VALUES, k, each]
                    stored += 1
                start[each] = stop
                chi[job[each]] = state[_CHI, each] = end_chi
                panel[each] = 0 if last else panel[each] + 1
                while panel[each] and panel[each] % 2 == 0:
                    panel[each] //= 2


@inline
def _local(v: Floats, at: int, low: float, half_width: float) -> Lanes:
    return min(fma(load(v, at) - low, 1 / half_width, -1.0), 1.0)


@routine
def piece_values(piece: Integers, series: Floats, curvature: float, v: Floats, out: Floats) -> None:
    """The curve at a piece's redshifts, into the same places of ``out``; it overruns by up to 2 WIDTH.

    ``v`` is padded with WIDTH copies of the top.
    """
    low, half_width = bounds(piece[PANEL], v[-1])
    last = piece[STOP] - 1
    for first in range(piece[START], piece[STOP], 4 * WIDTH):
        a, b = _local(v, first, low, half_width), _local(v, min(first + WIDTH, last), low, half_width)
        c = _local(v, min(first + 2 * WIDTH, last), low, half_width)
        d = _local(v, min(first + 3 * WIDTH, last), low, half_width)
        for step, value in enumerate(evaluate(series, a, b, c, d)):
            if first + step * WIDTH <= last:
                store(out, first + step * WIDTH, value)
    if not piece[IS_CURVE]:
        for at in range(piece[START], piece[STOP], WIDTH):
            ratio = load(out, at)
            chi = ratio * min(load(v, at), low + 2 * half_width)
            store(out, at, _curve(ratio, chi, spread(curvature), out[last + WIDTH :]))


@kernel
def bend(table: Floats, distance: Floats, spare: Floats) -> None:
    """Turn each cell's χ into H0 D_M/c."""
    for first in range(0, table.shape[1], WIDTH):
        chi = load(distance, first)
        store(distance, first, chi * curvature_factor(parameter(table, CURVATURE, first) * chi * chi, spare))
