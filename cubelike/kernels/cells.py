"""A batch of cosmological models, laid out for the kernels."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from cubelike.kernels import expansion
from cubelike.kernels.expansion import CURVATURE, DARK_ENERGY, FIELD, MATTER, ROWS, WA, W
from cubelike.kernels.field import solve_fields
from cubelike.kernels.lanes import WIDTH, Flags, Floats, aligned, padded


class Cells:
    """Models whose parameters broadcast to ``shape``, flattened, with their scalar fields solved.

    ``table`` has a column for each cell, padded to whole lanes, and the rows that `expansion` names.
    """

    def __init__(
        self, omega_m: ArrayLike, omega_lambda: ArrayLike, w: ArrayLike, alpha: ArrayLike, wa: ArrayLike
    ) -> None:
        omega_m, omega_lambda, alpha = (np.asarray(each, float) for each in (omega_m, omega_lambda, alpha))
        omega_k = np.round(1 - omega_m - omega_lambda, 12)
        self.shape = np.broadcast(omega_k, w, alpha, wa).shape
        self.size = int(np.prod(self.shape))
        self.table = aligned(ROWS, padded(self.size))
        self.table[:, self.size :] = 0
        self.table[MATTER, self.size :] = 1
        self.knots, fields = solve_fields(omega_m, omega_lambda, omega_k, alpha)
        rows = {MATTER: omega_m, DARK_ENERGY: omega_lambda, CURVATURE: omega_k, W: w, WA: wa}
        for index, values in (rows | dict(enumerate(fields, FIELD))).items():
            self.table[index, : self.size].reshape(self.shape)[...] = values

    def __getitem__(self, index: int) -> Floats:
        """One parameter of every cell."""
        return self.table[index, : self.size]

    @cached_property
    def possible(self) -> Flags:
        """Which models had a big bang."""
        return self.expands_since(np.full(self.size, expansion.BIG_BANG))

    def expands_since(self, u: Floats) -> Flags:
        """Where E² > 0 all the way back to each cell's own u = ln(1 + z)."""
        expands = np.empty(self.size, bool)
        expansion.settle_expansion(self.table, expands)
        if not expands.all():
            expansion.search_expansion(self.table, self.knots, u, aligned(3, 2 * WIDTH), expands)
        return expands

    def hubble_rate(self, z: Floats) -> Floats:
        """E(z) = H(z)/H0, over (z, cell). It has no meaning in an impossible cell."""
        rates = aligned(len(z), self.table.shape[1])
        expansion.hubble_rates(self.table, self.knots, np.log1p(z), aligned(len(z), WIDTH), rates)
        return rates[:, : self.size]
