"""``chi2``, and ``scaled_chi2``, in which the size of the errors is unknown."""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from cubelike.catalog.definite import cholesky
from cubelike.kernels import quadratic
from cubelike.kernels.chebyshev import ORDER
from cubelike.kernels.distances import Curves
from cubelike.kernels.lanes import WIDTH, Floats, Integers, aligned, padded
from cubelike.kernels.panels import SERIES_DEPTH
from cubelike.kernels.quadratic import CONSTANT, LINEAR, MOMENTS, ZEROTH
from cubelike.statistics.design import Design

# With a covariance, rough cells are quick if their pieces are panels this deep or lie among this many
# farthest supernovae. The very few others need the whole Cholesky factor.
_CORRELATED_DEPTH, _TAIL = 3, 256


class Chi2:
    """−χ²/2, where a free offset leaves χ² = A − B²/E."""

    cost = 0.02

    def __init__(self, design: Design, mu: Floats) -> None:
        self.free_offset = design.free_offset
        errors = _Independent if design.sample.covariance is None else _Correlated
        self.form = errors(design, design.observed(mu))

    def __call__(self, curves: Curves, out: Floats) -> None:
        form = self.form
        sums = aligned(2, len(curves.series) * WIDTH)
        gram = np.ascontiguousarray(form.gram[:ORDER, :ORDER])
        quadratic.whole_sums(curves.series, gram, form.linear, form.constant, aligned(ORDER, WIDTH), sums)
        if len(curves.rough):
            sums[:, curves.rough] = form.rough_sums(curves)
        square, plain = sums[:, : len(out)]
        with np.errstate(all="ignore"):  # impossible cells hold anything, and the caller overwrites them
            chi2 = square - plain * plain / gram[0, 0] if self.free_offset else square
            out[:] = self.log_likelihood(np.maximum(chi2, 0))

    def log_likelihood(self, chi2: Floats) -> Floats:
        return -0.5 * chi2


class ScaledChi2(Chi2):
    """The covariance is s²C, with a log prior on s: ln L = ln Γ(n/2) − ln 2 − (n/2) ln(χ²/2).

    n is the number of rows, less one for a free offset.
    """

    def __init__(self, design: Design, mu: Floats) -> None:
        design.require_supernovae("scaled_chi2")
        self.freedom = len(mu) - design.free_offset
        if self.freedom < 2:
            raise ValueError(f"scaled_chi2 cannot learn the errors' size from {len(mu)} supernovae; use chi2")
        super().__init__(design, mu)

    def log_likelihood(self, chi2: Floats) -> Floats:
        floor = 1e-14 * self.form.gram[0, 0]  # χ² is known no better, and errorless mocks stay finite
        half = self.freedom / 2
        return math.lgamma(half) - math.log(2) - half * np.log(np.maximum(chi2, floor) / 2)


class _Independent:
    def __init__(self, design: Design, observed: Floats) -> None:
        self.observed = np.pad(observed, (0, WIDTH))
        self.weight = np.pad(design.sample.mu_err[design.order] ** -2.0, (0, WIDTH))
        spans = design.redshifts.series_panels(SERIES_DEPTH)
        self.slots = _by_panel(spans, np.arange(len(spans)))
        self.moments = np.zeros((len(spans), MOMENTS))
        tile = aligned(3 * ORDER, WIDTH)
        quadratic.panel_moments(spans, design.redshifts.v, self.observed, self.weight, tile, self.moments)
        whole, (m, n) = self.moments[0], np.ogrid[:ORDER, :ORDER]
        self.gram = (whole[ZEROTH + m + n] + whole[ZEROTH + m - n]) / 2
        self.linear, self.constant = whole[LINEAR:CONSTANT], float(whole[CONSTANT])

    def rough_sums(self, curves: Curves) -> Floats:
        sums, values = np.empty((2, len(curves.rough))), np.empty(len(self.weight) + WIDTH)
        quadratic.independent_sums(
            curves.pieces, self.slots, self.moments, self.observed, self.weight, values, sums
        )
        return sums


class _Whitening(NamedTuple):
    factor: Floats
    basis: Floats  # L⁻¹ times: the polynomials of each panel, then single rows of the tail
    gram: Floats
    columns: Integers
    tail_start: int
    packed: np.ndarray


def _whitening(design: Design) -> _Whitening:
    from scipy.linalg import solve_triangular

    covariance, redshifts, count = design.sample.covariance, design.redshifts, design.redshifts.count
    assert covariance is not None
    factor = cholesky(covariance[np.ix_(design.order, design.order)], f"the covariance of {design.label}")
    tail_start = max(count - _TAIL, 0)
    spans = redshifts.series_panels(_CORRELATED_DEPTH if tail_start else 0)
    series = len(spans) * ORDER
    basis = np.zeros((count, series + count - tail_start), order="F")
    for index, (panel, start, stop) in enumerate(spans):
        basis[start:stop, index * ORDER : (index + 1) * ORDER] = chebvander(
            redshifts.local(panel, start, stop), ORDER - 1
        )
    basis[:, :series] = solve_triangular(factor, basis[:, :series], lower=True, check_finite=False)
    basis[tail_start:, series:] = np.linalg.inv(factor[tail_start:, tail_start:])
    gram = np.pad(basis.T @ basis, ((0, 0), (0, WIDTH)))
    # Single precision halves what every worker is sent. It changes χ² by 1e-7 of itself, less than μ's error.
    packed = factor[np.tri(count, dtype=bool)].astype(np.float32) if tail_start else np.zeros(0, np.float32)
    return _Whitening(
        factor, basis, gram, _by_panel(spans, ORDER * np.arange(len(spans))), tail_start, packed
    )


class _Correlated:
    def __init__(self, design: Design, observed: Floats) -> None:
        from scipy.linalg import solve_triangular

        factor, basis, self.gram, self.columns, self.tail_start, self.packed = design.shared(_whitening)
        white = solve_triangular(factor, observed, lower=True, check_finite=False)
        self.observed, self.white_ones = observed, basis[:, 0].copy()
        self.linear, self.constant = np.pad(white @ basis, (0, WIDTH)), float(white @ white)

    def rough_sums(self, curves: Curves) -> Floats:
        count = len(self.observed)
        sums = np.empty((2, len(curves.rough)))
        form = self.columns, self.tail_start, self.gram, self.linear, self.constant
        work = np.empty(count + 2 * WIDTH), np.zeros(len(self.linear)), np.empty((count, 2), np.int64)
        quadratic.correlated_sums(curves.pieces, *form, *work, sums)
        for cells, values in curves.rough_blocks(np.flatnonzero(np.isnan(sums[0]))):
            residuals = np.zeros((padded(len(cells)), count))
            residuals[: len(cells)] = self.observed - values[:, :count]
            tile = aligned(count, WIDTH)
            for group in residuals.reshape(-1, WIDTH, count):
                tile[...] = group.T
                quadratic.whiten(self.packed, tile)
                group[...] = tile.T
            white = residuals[: len(cells)]
            sums[:, np.searchsorted(curves.rough, cells)] = (
                (white**2).sum(1),
                (white * self.white_ones).sum(1),
            )
        return sums


def _by_panel(spans: Integers, values: Integers) -> Integers:
    table = np.full(spans[-1, 0] + 1, -1)
    table[spans[:, 0]] = values
    return table
