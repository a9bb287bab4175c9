"""ln ∫ exp f(x) dx by the trapezoid rule, on a lattice that grows and is halved only where f matters.

For smooth peaks the rule converges exponentially. The caller evaluates f, so that integrals can nest::

    begin(lattice, first, step, count, lowest, highest)
    while not finished(lattice):
        record(lattice, f(wanted(lattice)))
    log_integral(lattice)
"""

import math

import numpy as np

from cubelike.kernels.jit import inline, routine
from cubelike.kernels.lanes import Floats

X, F, _STATE = range(3)  # the rows of a lattice: increasing points, their values (NaN until known), and
COUNT, STEP, _NEXT, _LOWEST, _HIGHEST, _PEAK, _TOTAL = range(7)
_CAPACITY = 4096
_NEGLIGIBLE = 14.0
_AGREEMENT = 0.01  # between the sums over odd and even points; the error of their mean is about its square


def lattices(count: int) -> Floats:
    return np.empty((count, 3, _CAPACITY))


@routine
def begin(lattice: Floats, first: float, step: float, count: int, lowest: float, highest: float) -> None:
    """Start from ``count`` points. The lattice never grows past ``lowest`` or ``highest``."""
    for k in range(count):
        lattice[X, k], lattice[F, k] = first + k * step, np.nan
    state = lattice[_STATE]
    state[COUNT], state[STEP], state[_NEXT], state[_LOWEST], state[_HIGHEST] = count, step, 0, lowest, highest


@inline
def wanted(lattice: Floats) -> float:
    return lattice[X, int(lattice[_STATE, _NEXT])]


@inline
def record(lattice: Floats, value: float) -> None:
    lattice[F, int(lattice[_STATE, _NEXT])] = value if value < np.inf else -np.inf


@inline
def log_integral(lattice: Floats) -> float:
    return lattice[_STATE, _PEAK] + math.log(lattice[_STATE, _TOTAL] * lattice[_STATE, STEP])


@inline
def size(lattice: Floats) -> int:
    return int(lattice[_STATE, COUNT])


@inline
def share(lattice: Floats, k: int) -> float:
    """The part of the finished integral that point k holds."""
    return math.exp(lattice[F, k] - lattice[_STATE, _PEAK]) / lattice[_STATE, _TOTAL]


@routine
def finished(lattice: Floats) -> bool:
    """Move on to a point that needs its value, planning more if need be."""
    state = lattice[_STATE]
    while True:
        for k in range(int(state[_NEXT]), size(lattice)):
            if math.isnan(lattice[F, k]):
                state[_NEXT] = k
                return False
        state[_NEXT], state[_PEAK] = 0, -np.inf
        for k in range(size(lattice)):
            state[_PEAK] = max(state[_PEAK], lattice[F, k])
        room = 2 * size(lattice) + 4 < _CAPACITY
        if room and _extend(lattice):
            continue
        if _agrees(lattice) or not room or not _halve(lattice):
            return True


@routine
def _extend(lattice: Floats) -> bool:
    """Add points beyond an end at which f still matters."""
    x, f, state, count = lattice[X], lattice[F], lattice[_STATE], size(lattice)
    level = state[_PEAK] - _NEGLIGIBLE
    below = f[0] > level and x[0] - state[STEP] >= state[_LOWEST]
    above = f[count - 1] > level and x[count - 1] + state[STEP] <= state[_HIGHEST]
    if above:
        x[count], f[count] = x[count - 1] + state[STEP], np.nan
        count += 1
    if below:
        for k in range(count, 0, -1):
            x[k], f[k] = x[k - 1], f[k - 1]
        x[0], f[0] = x[1] - state[STEP], np.nan
        count += 1
    state[COUNT] = count
    return below or above


@routine
def _agrees(lattice: Floats) -> bool:
    """Whether the peak is resolved. Agreement alone can be luck, with a narrow peak midway between points."""
    f, state = lattice[F], lattice[_STATE]
    total = alternating = bend = 0.0
    for k in range(size(lattice)):
        if f[k] > state[_PEAK] - 2 * _NEGLIGIBLE:
            term = math.exp(f[k] - state[_PEAK])
            total, alternating = total + term, term - alternating
            if 0 < k < size(lattice) - 1 and f[k] >= max(f[k - 1], f[k + 1]) and term > 1e-4:
                bend = max(bend, 2 * f[k] - f[k - 1] - f[k + 1])
    state[_TOTAL] = total
    return abs(alternating) <= _AGREEMENT * total and bend <= 1.2


@inline
def _matters(f: Floats, k: int, count: int, level: float) -> bool:
    """Whether f reaches ``level`` at point k, or could at a peak beside it."""
    left, right = f[k] - f[max(k - 1, 0)], f[k] - f[min(k + 1, count - 1)]
    return f[k] > level or (min(left, right) >= 0 and f[k] + 0.5 * max(left, right) > level)


@routine
def _halve(lattice: Floats) -> bool:
    """Add the points half a step to each side of those that matter."""
    x, f, state, count = lattice[X], lattice[F], lattice[_STATE], size(lattice)
    level, half = state[_PEAK] - _NEGLIGIBLE, state[STEP] / 2
    old_x, old_f = x[_CAPACITY - count :], f[_CAPACITY - count :]
    for k in range(count):
        old_x[k], old_f[k] = x[k], f[k]
    new = 0
    for k in range(count):
        matters = _matters(old_f, k, count, level)
        if matters and k > 0 and x[new - 1] < old_x[k] - 1.5 * half:
            x[new], f[new] = old_x[k] - half, np.nan
            new += 1
        x[new], f[new] = old_x[k], old_f[k]
        new += 1
        if matters and k < count - 1 and old_x[k + 1] > old_x[k] + 1.5 * half:
            x[new], f[new] = old_x[k] + half, np.nan
            new += 1
    state[COUNT] = new
    if new > count:
        state[STEP] = half
    return new > count
