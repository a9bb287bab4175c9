"""A catalogue and the options, arranged for the statistics: all that does not depend on the measured μ."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np

from cubelike.catalog.sample import Sample
from cubelike.kernels.distances import Curves, Redshifts, baseline_modulus, check_redshifts
from cubelike.kernels.lanes import Floats
from cubelike.statistics.options import Options
from cubelike.statistics.voters import Voters, redshift_order, voters

Shared = TypeVar("Shared")


class Statistic(Protocol):
    """A statistic, made from ``(design, mu)``. It keeps only reduced data, since it travels to workers."""

    cost: float
    """Roughly, microseconds a cell. It sizes the chunks."""

    def __call__(self, curves: Curves, out: Floats) -> None:
        """Write ln L for each possible cell."""


class Design:
    """Rows in order of redshift, and a store for work that mocks and statistics share."""

    def __init__(self, sample: Sample, options: Options) -> None:
        check_redshifts("the catalogue's z", sample.z)
        self.sample, self.options = sample, options
        self.free_offset = options.h0 is None
        self.order = redshift_order(sample.z, sample.name)
        self.redshifts = Redshifts(sample.z[self.order])
        self._shared: dict[Callable[..., Any], Any] = {}

    def shared(self, compute: Callable[["Design"], Shared]) -> Shared:
        """``compute(self)``, computed once."""
        if compute not in self._shared:
            self._shared[compute] = compute(self)
        return self._shared[compute]

    def observed(self, mu: Floats) -> Floats:
        """The observed curve: each row's μ less the part that no model changes."""
        return self._curve(mu, self.sample.z, self.sample.z_hel)[self.order]

    def observed_by_voters(self, mu: Floats) -> Floats:
        return self._curve(self.voters.merged(mu), self.voters.z, self.voters.z_hel)

    def _curve(self, mu: Floats, z: Floats, z_hel: Floats) -> Floats:
        curve = mu - baseline_modulus(z, z_hel, self.options.h0 or 70.0)
        return curve - np.median(curve) if self.free_offset else curve

    @cached_property
    def voters(self) -> Voters:
        return voters(self.sample, self.options.bins)

    @cached_property
    def voter_redshifts(self) -> Redshifts:
        if len(self.voters.z) == self.redshifts.count:
            return self.redshifts
        return Redshifts(self.voters.z, self.redshifts.top)

    def require_supernovae(self, statistic: str) -> None:
        if self.sample.attrs.get("compressed"):
            raise ValueError(
                f"{statistic} needs single supernovae, but the rows of {self.label} summarise many; use chi2"
            )

    def require_independence(self, statistic: str) -> None:
        self.require_supernovae(statistic)
        if self.sample.covariance is not None:
            raise ValueError(
                f"{statistic} assumes independent errors, but {self.label} has a covariance; to do without "
                "it, load the catalogue with covariance=False (--no-covariance)"
            )

    @property
    def label(self) -> str:
        return str(self.sample.attrs.get("catalog", "the catalogue"))
