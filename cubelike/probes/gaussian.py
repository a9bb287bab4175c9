"""Gaussian measurements of any function of the expansion history."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from cubelike.catalog.definite import cholesky, symmetrised
from cubelike.kernels.cells import Cells
from cubelike.kernels.lanes import Floats
from cubelike.probes.background import Background

CMB, GALAXIES = "the CMB", "galaxies that SDSS and DESI both cover"


class Probe(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def description(self) -> str:
        """The name and the numbers, for a product's provenance."""

    @property
    def data(self) -> str | None:
        """What it measures, if other probes measure that too. Two such are refused together."""

    @property
    def cost(self) -> float:
        """Roughly, microseconds a cell."""

    def log_likelihood(self, cells: Cells) -> Floats: ...


class GaussianProbe:
    """A measurement with Gaussian errors: ln L = −χ²/2.

    Parameters
    ----------
    name
        For messages and provenance.
    predict
        Takes a `Background` and gives the prediction over its cells, or over (measurement, cell).
    mean
        The measured value or values.
    error, covariance
        Their standard errors, or their covariance.
    data
        Names the underlying data. Probes that share it are refused together.

    Examples
    --------
    >>> def alcock_paczynski(model):
    ...     return model.transverse_distance(2.33) * model.hubble_rate(2.33)
    >>> GaussianProbe("ap", alcock_paczynski, 4.52, error=0.1).description
    'ap: 4.52 ± 0.1'
    """

    cost = 0.2

    def __init__(
        self,
        name: str,
        predict: Callable[[Background], ArrayLike],
        mean: ArrayLike,
        *,
        error: ArrayLike | None = None,
        covariance: ArrayLike | None = None,
        data: str | None = None,
    ) -> None:
        self.name, self.predict, self.data = name, predict, data
        self.mean = np.array(mean, float).ravel()
        if not np.isfinite(self.mean).all():
            raise ValueError(f"{name}: the measurement is {mean!r}; it must be finite")
        if (error is None) == (covariance is None):
            raise ValueError(f"{name}: give either error or covariance")
        if error is not None:
            if not (np.asarray(error, float) > 0).all():
                raise ValueError(f"{name}: the error is {error!r}; it must be positive")
            covariance = np.diag(np.array(error, float).ravel() ** 2)
        matrix = np.array(covariance, float, ndmin=2)
        self.whitening = whitening(matrix, len(self.mean), f"the covariance of {name}")
        errors = np.sqrt(np.diagonal(matrix))
        self.description = f"{name}: " + ", ".join(
            f"{m:.12g} ± {e:.12g}" for m, e in zip(self.mean, errors, strict=True)
        )

    def log_likelihood(self, cells: Cells) -> Floats:
        predicted = np.array(self.predict(Background(cells)), float, ndmin=2)
        if predicted.shape != (len(self.mean), cells.size):
            raise ValueError(
                f"{self.name} predicts shape {predicted.shape}; it must be (measurement, cell), "
                f"here {len(self.mean), cells.size}"
            )
        return -0.5 * (times(self.whitening, predicted - self.mean[:, None]) ** 2).sum(axis=0)


def whitening(covariance: Floats, count: int, source: str) -> Floats:
    """L⁻¹, where L Lᵀ is the checked covariance of ``count`` measurements."""
    if covariance.shape != (count, count):
        raise ValueError(f"{source} has shape {covariance.shape}, but there are {count} measurements")
    return np.tril(np.linalg.inv(cholesky(symmetrised(covariance, source), source)))


def times(matrix: Floats, columns: Floats) -> Floats:
    """matrix @ columns for a small, mostly empty matrix, without the BLAS threads that fight dask's."""
    product = np.zeros((len(matrix), columns.shape[1]))
    for i, j in np.argwhere(matrix):
        product[i] += matrix[i, j] * columns[j]
    return product


def shift(value: float, error: float, z: float = 1090.97, *, name: str = "shift") -> GaussianProbe:
    """The CMB shift parameter R = √Ωm H0 D_M(z)/c, without radiation."""
    return GaussianProbe(f"{name} R({z:.12g})", partial(_shift, z=z), value, error=error, data=CMB)


def acoustic(value: float, error: float, z: float = 0.35, *, name: str = "a") -> GaussianProbe:
    """Eisenstein et al.'s (2005) BAO parameter A = √Ωm E^(−1/3) (H0 D_M/(c z))^(2/3)."""
    data = GALAXIES if z == 0.35 else f"A({z:g})"
    return GaussianProbe(f"{name} A({z:.12g})", partial(_acoustic, z=z), value, error=error, data=data)


def _shift(model: Background, z: float) -> Floats:
    return np.sqrt(model.omega_m) * model.transverse_distance(z)


def _acoustic(model: Background, z: float) -> Floats:
    return np.sqrt(model.omega_m) * np.cbrt((model.transverse_distance(z) / z) ** 2 / model.hubble_rate(z))


def is_users_own(probe: Probe) -> bool:
    """Whether the probe runs code that its description does not pin down."""
    if isinstance(probe, GaussianProbe):
        return getattr(probe.predict, "func", None) not in (_shift, _acoustic)
    return not type(probe).__module__.startswith("cubelike.")
