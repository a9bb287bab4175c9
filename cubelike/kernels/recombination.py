"""The compressed CMB likelihood in (R, l_A, ω_b), with H0 and ω_b integrated out by Laplace's method.

The formulae are those of Chen, Huang & Wang (2019), with Hu & Sugiyama's (1996) z* and DESI's (2025) r_d.
The search runs in x = ln h and y = ln ω_b on fixed quadrature rules. The caller then removes the error of
the rule for χ(z*) with the adaptive integral, as a per-cell correction, and searches again from there.
"""

import math

import numpy as np

from cubelike.kernels.distances import SPEED_OF_LIGHT
from cubelike.kernels.elementary import exp, log, multiply
from cubelike.kernels.expansion import (
    CURVATURE,
    DARK_ENERGY,
    MATTER,
    dark_energy_of,
    fields,
    friedmann,
    friedmann_of,
    parameter,
    with_radiation,
)
from cubelike.kernels.jit import kernel, routine
from cubelike.kernels.lanes import (
    WIDTH,
    Floats,
    Lanes,
    aligned,
    any_lane,
    fma,
    row,
    set_row,
    spread,
    sqrt,
    store,
    where,
)
from cubelike.kernels.panels import curvature_factor

# The rows of the table of results, one column a cell. The first five are inputs.
BAO_CROSS, BAO_SQUARE, CORRECTION, X, Y, LOG_LIKELIHOOD, Z_STAR, RADIATION, CHI = range(9)
RESULTS = 9

_TEMPERATURE = (2.7255 / 2.7) ** -4
_USUAL_U, _USUAL_MATTER, _USUAL_BARYONS = 7.0, 0.143, 0.02236
_DIFFERENCE = 2e-4
_BROAD = 0.025  # the width in x beyond which a peak is not taken to be Gaussian

# Gauss–Legendre rules in the cube root of a, for ∫ d(2√a): up to today, and up to the usual a*.
_WHOLE, _EARLY = 24, 14
_T, _W = (
    np.hstack([np.polynomial.legendre.leggauss(n) for n in (_WHOLE, _EARLY)]) + np.array([[1], [0]])
) / 2
_FRACTIONS, _WEIGHTS = _T**3, 3 * np.sqrt(_T) * _W
_A = _FRACTIONS * np.repeat([1, math.exp(-_USUAL_U)], [_WHOLE, _EARLY])
_DENSITY, _D, _SPARE = range(3)  # the tiles of the workspace


def workspace() -> Floats:
    return aligned(3, len(_A), WIDTH)


@routine
def _observables(table: Floats, first: int, x: Lanes, y: Lanes, correction: Lanes, work: Floats) -> tuple:
    """R, l_A, c/(H0 r_d), z*, Ωr and χ(z*)."""
    omega_m, omega_k = parameter(table, MATTER, first), parameter(table, CURVATURE, first)
    log_matter = log(omega_m) + 2.0 * x
    matter = exp(log_matter)
    radiation = omega_m / fma(2.5e4 * _TEMPERATURE, matter, 1.0)
    g1 = 0.0783 * exp(-0.238 * y) / fma(39.5, exp(0.763 * y), 1.0)
    g2 = 0.560 / fma(21.1, exp(1.81 * y), 1.0)
    z_star = 1048.0 * fma(0.00124, exp(-0.738 * y), 1.0) * fma(g1, exp(g2 * log_matter), 1.0)
    chi = correction
    for k in range(_WHOLE):
        density = with_radiation(row(work[_DENSITY], k), radiation, row(work[_D], k), spread(_A[k]))
        chi += _WEIGHTS[k] / sqrt(density)
    # Dark energy is a power law by then, so its values at the usual nodes are scaled to these.
    a_star, loading = 1.0 / (1.0 + z_star), 31500 * _TEMPERATURE * exp(y)
    scale = exp(row(work[_SPARE], 1) * (log(a_star) + _USUAL_U))
    horizon = sound = spread(0.0)
    for k in range(_EARLY):
        a, d = a_star * _FRACTIONS[_WHOLE + k], scale * row(work[_D], _WHOLE + k)
        plain = friedmann(omega_m, omega_k, parameter(table, DARK_ENERGY, first) * d, a)
        step = _WEIGHTS[_WHOLE + k] / sqrt(with_radiation(plain, radiation, d, a))
        horizon += step
        sound += step / sqrt(3.0 * fma(loading, a, 1.0))
    chi -= horizon * sqrt(a_star)
    distance = chi * curvature_factor(omega_k * chi * chi, work[_SPARE, 0])
    log_clustering = log(max(matter - 0.000644, 1e-9) / 0.1432)
    log_drag = (
        math.log(147.05 * (3.044 / 3.04) ** -0.1) - 0.13 * (y - math.log(0.02236)) - 0.23 * log_clustering
    )
    bao_scale = SPEED_OF_LIGHT / 100 * exp(-x - log_drag)
    return (
        sqrt(omega_m) * distance,
        math.pi * distance / (sound * sqrt(a_star)),
        bao_scale,
        z_star,
        radiation,
        chi,
    )


@routine
def _cost(
    table: Floats, first: int, x: Lanes, y: Lanes, data: Floats, results: Floats, work: Floats
) -> Lanes:
    """−ln of the integrand over (x, y). ``data`` is the whitening matrix, with the mean in its last row."""
    shift, acoustic, scale, _, _, _ = _observables(
        table, first, x, y, parameter(results, CORRECTION, first), work
    )
    misses, white = work[_SPARE, 4:7], work[_SPARE, 8:12]
    set_row(misses, 0, shift - data[3, 0])
    set_row(misses, 1, acoustic - data[3, 1])
    set_row(misses, 2, exp(y) - data[3, 2])
    multiply(data, misses, white)
    chi2 = scale * (
        scale * parameter(results, BAO_SQUARE, first) - 2.0 * parameter(results, BAO_CROSS, first)
    )
    for k in range(3):
        chi2 = fma(row(white, k), row(white, k), chi2)
    return 0.5 * chi2 - x - y


@routine
def _prepare(table: Floats, first: int, knots: Floats, work: Floats) -> None:
    for k in range(len(_A)):
        set_row(work[_SPARE], k, spread(-math.log(_A[k])))
    fields(table, first, knots, work[_SPARE], work[_D])
    for k in range(len(_A)):
        d = dark_energy_of(table, first, row(work[_D], k), row(work[_SPARE], k), spread(_A[k]))
        set_row(work[_D], k, d)
        set_row(work[_DENSITY], k, friedmann_of(table, first, d, spread(_A[k])))
    last = len(_A) - 1
    set_row(
        work[_SPARE],
        1,
        log(row(work[_D], last) / row(work[_D], last - 6)) / math.log(_A[last] / _A[last - 6]),
    )


@routine
def _first_guess(table: Floats, first: int, acoustic_scale: float, work: Floats) -> tuple[Lanes, Lanes]:
    """The usual ω_b, and roughly the h that then gives the measured l_A."""
    usual, y = 0.5 * log(_USUAL_MATTER / parameter(table, MATTER, first)), spread(math.log(_USUAL_BARYONS))
    rise = spread(0.0)
    for _ in range(3):
        acoustic = _observables(table, first, usual + rise, y, spread(0.0), work)[1]
        rise = min(max(rise + 2.5 * exp(0.5 * rise) * log(acoustic / acoustic_scale), -3.0), 1.2)
    return usual + rise, y


@routine
def _minimise(
    table: Floats, first: int, x: Lanes, y: Lanes, data: Floats, results: Floats, work: Floats
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Newton's method within a shrinking reach. Returns the peak, ln of its integral, and its width in x."""
    h = _DIFFERENCE
    here = _cost(table, first, x, y, data, results, work)
    reach, integral, width = where(here < np.inf, 1.0, 0.0), spread(-np.inf), spread(0.0)
    for _ in range(100):
        for k, (dx, dy) in enumerate(((h, 0.0), (-h, 0.0), (0.0, h), (0.0, -h), (h, h), (-h, -h))):
            set_row(work[_SPARE], 12 + k, _cost(table, first, x + dx, y + dy, data, results, work) - here)
        around = work[_SPARE, 12:]
        gx, gy = (row(around, 0) - row(around, 1)) / (2 * h), (row(around, 2) - row(around, 3)) / (2 * h)
        xx, yy = (row(around, 0) + row(around, 1)) / h**2, (row(around, 2) + row(around, 3)) / h**2
        xy = 0.5 * ((row(around, 4) + row(around, 5)) / h**2 - xx - yy)
        # Where the surface is not a bowl, raise the lower curvature to make it one.
        lowest = 0.5 * (xx + yy - sqrt((xx - yy) * (xx - yy) + 4.0 * xy * xy))
        lift = max(abs(lowest), 1.0) - lowest
        xx, yy = xx + lift, yy + lift
        determinant = xx * yy - xy * xy
        step_x, step_y = (xy * gy - yy * gx) / determinant, (xy * gx - xx * gy) / determinant
        gain = -0.5 * (gx * step_x + gy * step_y)
        searching = reach > 1e-7
        integral = where(searching, min(gain, 1e-3) - here - 0.5 * log(determinant), integral)
        width = where(searching, sqrt(yy / determinant), width)
        reach = where(gain > 1e-3, reach, 0.0)
        if not any_lane(reach > 1e-7):
            break
        length = max(abs(step_x), abs(step_y))
        fraction = min(reach / length, 1.0)
        new_x, new_y = fma(fraction, step_x, x), fma(fraction, step_y, y)
        there = _cost(table, first, new_x, new_y, data, results, work)
        better = (reach > 1e-7) & (there < here)
        x, y, here = where(better, new_x, x), where(better, new_y, y), where(better, there, here)
        reach = where(better, min(2.0 * reach, 1.0), 0.25 * min(length, reach))
    return x, y, integral + math.log(2 * math.pi), width


@routine
def _march(
    table: Floats, first: int, x: Lanes, y: Lanes, step: Lanes, data: Floats, results: Floats, work: Floats
) -> Lanes:
    """ln of the integral over a broad peak: trapezoids in x, outwards from it, with Laplace's method in y."""
    h = _DIFFERENCE
    peak, area = _cost(table, first, x, y, data, results, work), spread(0.0)
    for side in (0, 1):
        stride, valley, drift = step * (1 - 2 * side), y, spread(0.0)
        for k in range(side, 500):
            if not any_lane(abs(stride) > 0.0):
                break
            for j in range(3):
                cost = _cost(table, first, fma(stride, k, x), valley + (j - 1) * h, data, results, work)
                set_row(work[_SPARE], 12 + j, cost - peak)
            below, here, above = row(work[_SPARE], 12), row(work[_SPARE], 13), row(work[_SPARE], 14)
            slope, bend = (above - below) / (2 * h), (above + below - 2.0 * here) / h**2
            depth = here - 0.5 * slope * slope / bend
            stride = where((depth < 12.0) & (bend > 0.0), stride, 0.0)
            area += where(abs(stride) > 0.0, exp(-depth) * sqrt(2 * math.pi / bend), 0.0)
            drift -= slope / bend
            valley += drift - slope / bend
    return log(area * step) - peak


@kernel
def marginalise(
    table: Floats, knots: Floats, data: Floats, fresh: bool, work: Floats, results: Floats
) -> None:
    """Fill in the results. Unless ``fresh``, the search starts from their X and Y."""
    for first in range(0, table.shape[1], WIDTH):
        _prepare(table, first, knots, work)
        x, y = parameter(results, X, first), parameter(results, Y, first)
        if fresh:
            x, y = _first_guess(table, first, data[3, 1], work)
        x, y, integral, width = _minimise(table, first, x, y, data, results, work)
        if any_lane(width > _BROAD):  # l_A hardly depends on H0, as with much early dark energy
            step = where(width > _BROAD, _BROAD, 0.0)
            integral = where(width > _BROAD, _march(table, first, x, y, step, data, results, work), integral)
        integral += math.log(100)  # dH0 = 100 h dx
        _, _, _, z_star, radiation, chi = _observables(
            table, first, x, y, parameter(results, CORRECTION, first), work
        )
        for index, value in enumerate((x, y, integral, z_star, radiation, chi)):
            store(results[X + index], first, value)
