"""BAO measurements of D_M/r_d, D_H/r_d and D_V/r_d."""

import hashlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from cubelike.catalog.covariance import read_matrix
from cubelike.catalog.table import numbers, place, read_table, simplified
from cubelike.kernels.cells import Cells
from cubelike.kernels.lanes import Floats, Integers
from cubelike.probes.background import Background
from cubelike.probes.gaussian import times, whitening

_QUANTITIES = {
    f"{distance}_over_{radius}": index
    for index, distance in enumerate(["dm", "dh", "dv"])
    for radius in ["rs", "rd"]
}
_COLUMNS = "z", "value", "quantity"
_LARGEST_RATIO = 200  # D_M/r_d is 95 at recombination
_SAME_SAMPLE = 0.005  # in z


@dataclass(frozen=True, eq=False)
class Bao:
    """The model is linear in c/(H0 r_d), and ln L = −χ²/2 at its best value."""

    name: str
    description: str
    data: str | None
    z: Floats
    quantity: Integers  # 0, 1, 2 for D_M, D_H, D_V
    whitening: Floats
    white: Floats  # the measurements, whitened
    cost: float = 0.2

    def sums(self, cells: Cells) -> tuple[Floats, Floats]:
        """mᵀWd and mᵀWm, for measurements d and the model m at c/(H0 r_d) = 1."""
        distinct, which = np.unique(self.z, return_inverse=True)
        background = Background(cells)
        transverse, radial = background.transverse_distance(distinct), 1 / background.hubble_rate(distinct)
        model = np.empty((len(which), cells.size))
        for out, at, quantity in zip(model, which, self.quantity, strict=True):
            if quantity == 2:
                out[:] = np.cbrt(distinct[at] * transverse[at] ** 2 * radial[at])
            else:
                out[:] = (transverse, radial)[quantity][at]
        model = times(self.whitening, model)
        return times(self.white[None], model)[0], (model * model).sum(axis=0)

    def log_likelihood(self, cells: Cells) -> Floats:
        cross, square = self.sums(cells)
        return -0.5 * np.maximum(self.white @ self.white - cross * cross / square, 0)


def bao(
    mean: str | PathLike[str],
    covariance: str | PathLike[str],
    *,
    name: str | None = None,
    data: str | None = None,
) -> Bao:
    """Read a Gaussian BAO likelihood.

    Parameters
    ----------
    mean
        A table of redshift, value and quantity: ``DM_over_rs``, ``DH_over_rs`` or ``DV_over_rs``.
    covariance
        The square covariance matrix, in the same order.
    name, data
        As for `GaussianProbe`.
    """
    table = read_table(Path(mean))
    if set(_COLUMNS) <= set(names := [simplified(str(column)) for column in table.columns]):
        table = table.iloc[:, [names.index(column) for column in _COLUMNS]]
    if table.shape[1] != 3:
        raise ValueError(f"{mean} has {table.shape[1]} columns; BAO means have three: z, value and quantity")
    z, values = numbers(table, 0), numbers(table, 1)
    labels = [str(label) for label in table.iloc[:, 2]]
    for position, label in enumerate(labels):
        if label.lower() not in _QUANTITIES:
            problem = f"the quantity is {label}; it must be DM_over_rs, DH_over_rs or DV_over_rs"
        elif z[position] <= 0:
            problem = f"z is {z[position]:g}; it must be positive"
        elif not 0 < values[position] < _LARGEST_RATIO:
            problem = (
                f"{label} is {values[position]:g}, which is no ratio to r_d; if the file is scaled by a "
                "fiducial r_d, divide that out of the values and the covariance"
            )
        else:
            continue
        raise ValueError(f"{place(table, position)}: {problem}")
    matrix = read_matrix(Path(covariance))
    inverse = whitening(matrix, len(z), str(covariance))
    quantity = np.array([_QUANTITIES[label.lower()] for label in labels])
    digest = hashlib.sha256(np.r_[z, values, quantity, matrix.ravel()].tobytes()).hexdigest()
    name = name or Path(mean).name
    return Bao(
        name, f"{name}: {len(z)} BAO ratios, sha256 {digest}", data, z, quantity, inverse, inverse @ values
    )


def joined(parts: Sequence[Bao]) -> Bao:
    """Independent BAO samples as one, since they share H0 r_d."""
    from scipy.linalg import block_diag

    for one, other in itertools.combinations(parts, 2):
        if (close := np.argwhere(abs(one.z[:, None] - other.z) < _SAME_SAMPLE)).size:
            raise ValueError(
                f"{one.name} and {other.name} both measure z = {one.z[close[0, 0]]:g}, so probably share "
                "galaxies; use one, or put both in one mean file with their joint covariance"
            )
    z, quantity, white = (
        np.concatenate([getattr(part, field) for part in parts]) for field in ("z", "quantity", "white")
    )
    return Bao("BAO", "", None, z, quantity, block_diag(*(part.whitening for part in parts)), white)
