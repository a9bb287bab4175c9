"""Likelihoods of independent residuals with heavy tails, with their nuisance parameters integrated out.

Arrays over the supernovae are padded to a multiple of STRIDE, with zero weight.
"""

import math

import numpy as np

from cubelike.kernels.elementary import LN2, binary_exponent, exp, log, mantissa
from cubelike.kernels.jit import inline, kernel, routine
from cubelike.kernels.lanes import (
    WIDTH,
    Floats,
    fma,
    largest,
    load,
    smallest,
    spread,
    store,
    total,
    where,
)
from cubelike.kernels.lattice import X, begin, finished, log_integral, record, share, size, wanted

STRIDE = 8 * WIDTH
_LOG_SCALE_LIMIT = 14.0  # the errors' scale is taken to be within e^±this of the stated one


@routine
def _log_product(values: Floats, slope: float, intercept: float) -> float:
    """Σ ln(slope × value + intercept), with one logarithm."""
    product, exponent = spread(1.0), spread(0.0)
    for start in range(0, len(values), STRIDE):
        factor = spread(1.0)
        for at in range(0, STRIDE, WIDTH):
            factor *= fma(load(values, start + at), slope, intercept)
        product *= factor
        product, exponent = mantissa(product), exponent + binary_exponent(product)
    return total(fma(exponent, LN2, log(product)))


@routine
def _student_peak(residual: Floats, weight: Floats, count: int, dof: float, free: bool) -> tuple:
    """Roughly the best offset and ln(scale), by expectation-maximisation, and the offset's precision."""
    offset, variance, precision = 0.0, np.inf, 0.0
    for _ in range(12):
        trust = weights = first = second = spread(0.0)
        for at in range(0, len(residual), WIDTH):
            miss = load(residual, at) - offset
            belief = (dof + 1) / fma(load(weight, at) * miss * miss, 1 / variance, dof)
            each = belief * load(weight, at)
            trust += where(each > 0.0, belief, 0.0)
            weights, first, second = weights + each, fma(each, miss, first), fma(each * miss, miss, second)
        step = total(first) / total(weights) if free else 0.0
        offset += step
        variance = max((total(second) - step * total(first)) / total(trust), math.exp(-2 * _LOG_SCALE_LIMIT))
        precision = total(weights) / total(trust) * count
    return offset, 0.5 * math.log(variance), precision


@routine
def _over_scale(
    residual: Floats,
    weight: Floats,
    count: int,
    dof: float,
    offset: float,
    near: float,
    work: Floats,
    lattice: Floats,
) -> float:
    """ln ∫ s^−N Π (1 + (r − δ)²/(ν s² σ²))^(−(ν + 1)/2) d ln s, starting from ln s = ``near``."""
    for at in range(0, len(residual), WIDTH):
        miss = load(residual, at) - offset
        store(work, at, load(weight, at) * miss * miss)
    step = 0.85 / math.sqrt(2 * count * dof / (dof + 3) + 4)
    begin(lattice, near - 5 * step, step, 11, -_LOG_SCALE_LIMIT, _LOG_SCALE_LIMIT)
    while not finished(lattice):
        log_scale = wanted(lattice)
        product = _log_product(work, math.exp(-2 * log_scale) / dof, 1.0)
        record(lattice, -count * log_scale - 0.5 * (dof + 1) * product)
    return log_integral(lattice)


@kernel
def student_t(
    residuals: Floats,
    weight: Floats,
    count: int,
    dof: float,
    free: bool,
    work: Floats,
    lattices: Floats,
    out: Floats,
) -> None:
    """ln L of each row of residuals, less a constant."""
    outer, inner = lattices[0], lattices[1]
    for cell in range(len(residuals)):
        residual = residuals[cell]
        offset, log_scale, precision = _student_peak(residual, weight, count, dof, free)
        if not free:
            out[cell] = _over_scale(residual, weight, count, dof, 0.0, log_scale, work, inner)
            continue
        # δ = offset + width × sinh(x/reach) × reach: even steps at the peak, and long ones in its tails.
        width, reach = math.exp(log_scale) * math.sqrt((dof + 3) / (dof + 1) / precision), math.sqrt(count)
        begin(outer, -5 * 0.85, 0.85, 11, -30 * reach, 30 * reach)
        while not finished(outer):
            x = wanted(outer) / reach
            stretch = math.log(math.cosh(x))
            delta, near = offset + width * reach * math.sinh(x), min(log_scale + stretch, _LOG_SCALE_LIMIT)
            record(outer, stretch + _over_scale(residual, weight, count, dof, delta, near, work, inner))
        out[cell] = log_integral(outer) + math.log(width)


@inline
def _bad_fraction(t: float) -> tuple[float, float, float]:
    """f, 1 − f and df/dt, for the tanh-sinh map of the line onto (0, 1)."""
    grown = math.exp(t)
    odds = math.exp(math.pi / 2 * (grown - 1 / grown))
    good = 1 / (1 + odds)
    return odds * good, good, math.pi / 2 * (grown + 1 / grown) * odds * good * good


@routine
def _over_fraction(residual: Floats, errors: Floats, offset: float, ratio: Floats, lattice: Floats) -> float:
    """ln ∫ Π ((1 − f) G + f B) df, less a constant. ``ratio`` is left holding G/B.

    The rows of ``errors`` are the weights of the bad law B, the extra weights of the good law G, and the
    ratio of their peaks.
    """
    broad = spread(0.0)
    for at in range(0, len(residual), WIDTH):
        miss = load(residual, at) - offset
        square = -0.5 * miss * miss
        broad = fma(square, load(errors[0], at), broad)
        store(ratio, at, load(errors[2], at) * exp(square * load(errors[1], at)))
    begin(lattice, -2.0, 0.5, 8, -3.0, 3.0)
    while not finished(lattice):
        bad, good, slope = _bad_fraction(wanted(lattice))
        record(lattice, math.log(slope) + _log_product(ratio, good, bad))
    return log_integral(lattice) + total(broad)


@routine
def _over_offset(residual: Floats, errors: Floats, step: float, ratio: Floats, lattices: Floats) -> float:
    """A poor model has a peak for each group of supernovae that it can call good, so survey them all."""
    weights = first = spread(0.0)
    lowest, highest = spread(np.inf), spread(-np.inf)
    for at in range(0, len(residual), WIDTH):
        weights, first = weights + load(errors[0], at), fma(load(errors[0], at), load(residual, at), first)
        informs = load(errors[2], at) > 1.2
        lowest = min(where(informs, load(residual, at), np.inf), lowest)
        highest = max(where(informs, load(residual, at), -np.inf), highest)
    # Further from the bad law's own best offset, that law costs more than calling every row good gains.
    centre, gain = total(first) / total(weights), _log_product(errors[2], 1.0, 0.0)
    reach = math.sqrt(2 * (gain + 30) / total(weights))
    low, high = (
        max(min(smallest(lowest), centre), centre - reach),
        min(max(largest(highest), centre), centre + reach),
    )
    step = max(step, (high - low) / 1000)
    outer = lattices[0]
    begin(outer, low - step, step, int((high - low) / step) + 4, -np.inf, np.inf)
    while not finished(outer):
        record(outer, _over_fraction(residual, errors, wanted(outer), ratio, lattices[1]))
    return log_integral(outer)


@kernel
def mixture(
    residuals: Floats, errors: Floats, step: float, ratio: Floats, lattices: Floats, out: Floats, bad: Floats
) -> None:
    """ln L of each row of residuals, less a constant. The offset is free if ``step``, its survey's, is not 0.

    If ``bad`` is not empty, each cell adds to it every supernova's probability of being an outlier.
    """
    outer, inner = lattices[0], lattices[1]
    for cell in range(len(residuals)):
        residual = residuals[cell]
        if step:
            out[cell] = _over_offset(residual, errors, step, ratio, lattices)
        else:
            out[cell] = _over_fraction(residual, errors, 0.0, ratio, inner)
        for k in range((size(outer) if step else 1) if len(bad) else 0):
            weight = share(outer, k) if step else 1.0
            _over_fraction(residual, errors, outer[X, k] if step else 0.0, ratio, inner)
            for j in range(size(inner)):
                fraction, good, _ = _bad_fraction(inner[X, j])
                part = weight * share(inner, j) * fraction
                for at in range(0, len(ratio), WIDTH):
                    store(bad, at, load(bad, at) + part / fma(load(ratio, at), good, fraction))
