"""``student_t`` and ``mixture``: independent errors that may hold outliers."""

import math
from collections.abc import Iterator

import numpy as np

from cubelike.kernels import heavy_tails
from cubelike.kernels.distances import Curves
from cubelike.kernels.lanes import Floats, Integers, aligned
from cubelike.kernels.lattice import lattices
from cubelike.statistics.design import Design
from cubelike.statistics.options import Option, Statistic


class _PerSupernova(Statistic):
    def __init__(self, label: str, design: Design, mu: Floats) -> None:
        design.require_independence(label)
        self.free_offset, self.observed = design.free_offset, design.observed(mu)
        self.sigma, self.count = design.sample.mu_err[design.order], len(mu)
        self.length = self.count + -self.count % heavy_tails.STRIDE

    def padded(self, values: Floats, fill: float = 0) -> Floats:
        result = aligned(*values.shape[:-1], self.length)
        result[..., : self.count], result[..., self.count :] = values, fill
        return result

    def residuals(self, curves: Curves) -> Iterator[tuple[Integers, Floats]]:
        for cells, values in curves.blocks():
            yield cells, self.padded(self.observed - values[:, : self.count])


class StudentT(_PerSupernova):
    """Student-t errors of scale s σ, with a log prior on s and a flat one on a free offset."""

    label = "student_t"
    options = (Option.number("dof", 4.0, 1, 1e6, "degrees of freedom of student_t"),)

    def __init__(self, design: Design, mu: Floats) -> None:
        super().__init__("student_t", design, mu)
        if self.count < 3:
            raise ValueError(
                f"student_t cannot learn the errors' size from {self.count} supernovae; use chi2"
            )
        self.dof = dof = design.options.dof
        peak = math.lgamma((dof + 1) / 2) - math.lgamma(dof / 2) - 0.5 * math.log(math.pi * dof)
        self.constant = self.count * peak - np.log(self.sigma).sum()
        self.cost = 15 + self.count / 50 if self.free_offset else 2 + self.count / 200

    def __call__(self, curves: Curves, out: Floats) -> None:
        law = self.padded(self.sigma**-2.0), self.count, self.dof, self.free_offset
        for cells, residuals in self.residuals(curves):
            values = np.empty(len(cells))
            heavy_tails.student_t(residuals, *law, aligned(self.length), lattices(2), values)
            out[cells] = values + self.constant


class Mixture(_PerSupernova):
    """Press's (1997) model: each row is good, with variance σ², or bad, with σ² + ``outlier_scale``².

    The bad fraction has a uniform prior.
    """

    label = "mixture"
    options = (Option.number("outlier_scale", 1.0, 0.01, 100, "extra scatter of an outlier in mag"),)

    def __init__(self, design: Design, mu: Floats) -> None:
        super().__init__("mixture", design, mu)
        self.bad_variance = self.sigma**2 + design.options.outlier_scale**2
        self.constant = -0.5 * np.log(2 * np.pi * self.bad_variance).sum()
        # A peak in the offset is as wide as the errors of the rows that make it: in a few rows, any one can.
        self.step = 1.2 * float(np.quantile(self.sigma, 0 if self.count < 100 else 0.1)) * self.free_offset
        self.cost = 40 + self.count / 15 if self.free_offset else 2 + self.count / 200

    def __call__(self, curves: Curves, out: Floats) -> None:
        self._integrate(curves, out, np.empty(0))

    def outlier_probability(self, curves: Curves) -> Floats:
        """Each row's probability of being bad, in order of redshift, averaged over the possible cells."""
        total = np.zeros(self.length)
        self._integrate(curves, np.empty(curves.cells.size), total)
        return total[: self.count] / (len(curves.smooth) + len(curves.rough))

    def _integrate(self, curves: Curves, out: Floats, bad: Floats) -> None:
        broad = 1 / self.bad_variance
        errors = self.padded(
            np.array([broad, self.sigma**-2.0 - broad, np.sqrt(self.bad_variance) / self.sigma])
        )
        errors[2, self.count :] = 1
        for cells, residuals in self.residuals(curves):
            values = np.empty(len(cells))
            heavy_tails.mixture(residuals, errors, self.step, aligned(self.length), lattices(2), values, bad)
            out[cells] = values + self.constant
