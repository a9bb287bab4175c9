"""Planck 2018's distance priors (Chen, Huang & Wang 2019, arXiv:1808.05724: TT,TE,EE+lowE, ΛCDM)."""

from dataclasses import dataclass

import numpy as np

from cubelike.kernels import recombination
from cubelike.kernels.cells import Cells
from cubelike.kernels.distances import comoving_distance
from cubelike.kernels.expansion import MATTER, WA, W
from cubelike.kernels.lanes import Floats, padded
from cubelike.kernels.recombination import (
    BAO_CROSS,
    BAO_SQUARE,
    CHI,
    CORRECTION,
    LOG_LIKELIHOOD,
    RADIATION,
    Z_STAR,
)
from cubelike.probes.gaussian import CMB
from cubelike.probes.ratios import Bao

MEAN = np.array([1.750235, 301.4707, 0.02235976])  # R, l_A, ω_b
INVERSE_COVARIANCE = np.array(
    [
        [94392.3971, -1360.4913, 1664517.2916],
        [-1360.4913, 161.4349, 3671.6180],
        [1664517.2916, 3671.6180, 79719182.5162],
    ]
)
_DATA = np.vstack([np.linalg.cholesky(INVERSE_COVARIANCE).T, MEAN])


@dataclass(frozen=True, eq=False)
class Planck:
    """ln ∫ exp(−χ²/2) dH0 dω_b in each cell. BAO, whose r_d depends on both, goes inside the integral."""

    bao: Bao | None = None
    name: str = "planck2018"
    description: str = "planck2018: R, l_A and omega_b of Chen, Huang & Wang 2019"
    data: str | None = CMB
    cost: float = 2.0

    def log_likelihood(self, cells: Cells) -> Floats:
        results = np.zeros((recombination.RESULTS, cells.size))
        if self.bao is not None:
            results[BAO_CROSS], results[BAO_SQUARE] = self.bao.sums(cells)
        results[LOG_LIKELIHOOD] = -np.inf
        which = np.flatnonzero(
            cells.possible & (cells[MATTER] > 0) & (np.round(cells[W] + cells[WA], 12) < 0)
        )
        for attempt in range(6):
            if not which.size:
                break
            columns = np.resize(which, padded(len(which)))
            found = results.take(columns, axis=1)
            table = cells.table.take(columns, axis=1)
            recombination.marginalise(
                table, cells.knots, _DATA, attempt == 0, recombination.workspace(), found
            )
            found = results[:, which] = found[:, : len(which)]
            # A small correction barely moves the peak, so it still holds there.
            check = np.isfinite(found[CHI]) & ((attempt == 0) | (abs(found[CORRECTION]) > 1e-4 * found[CHI]))
            which, found = which[check], found[:, check]
            error = comoving_distance(cells, which, found[Z_STAR], found[RADIATION].copy()) - found[CHI]
            results[CORRECTION, which] += error
            which = which[~(abs(error) <= 1e-7 * found[CHI])]
        return results[LOG_LIKELIHOOD] - (0 if self.bao is None else self.bao.white @ self.bao.white / 2)
