"""What a probe may ask about a batch of models."""

import numpy as np
from numpy.typing import ArrayLike

from cubelike.kernels import expansion
from cubelike.kernels.cells import Cells
from cubelike.kernels.distances import Curves, Redshifts, check_redshifts, transverse_distance
from cubelike.kernels.lanes import Floats


class Background:
    """The expansion histories of a batch of cells. Distances are in units of c/H0, without radiation.

    A single redshift gives an array over the cells, and a list gives one over (redshift, cell). Values in
    impossible cells have no meaning, and are not used.

    Attributes
    ----------
    omega_m, omega_lambda, omega_k, w, wa
        The parameters of each cell.
    """

    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        self.omega_m, self.omega_lambda = cells[expansion.MATTER], cells[expansion.DARK_ENERGY]
        self.omega_k, self.w, self.wa = cells[expansion.CURVATURE], cells[expansion.W], cells[expansion.WA]

    def hubble_rate(self, z: ArrayLike) -> Floats:
        """E(z) = H(z)/H0."""
        return self._cells.hubble_rate(_checked(z)).reshape(*np.shape(z), -1)

    def transverse_distance(self, z: ArrayLike) -> Floats:
        """H0 D_M/c."""
        distinct, which = np.unique(_checked(z), return_inverse=True)
        if len(distinct) == 1:
            distances = transverse_distance(self._cells, distinct[0])[None]
        else:
            distances = Curves(self._cells, Redshifts(distinct)).distances()
        return distances[which].reshape(*np.shape(z), -1)


def _checked(z: ArrayLike) -> Floats:
    return check_redshifts("a probe's z", np.array(z, float).ravel())
