"""The likelihood cube."""

import copy
import uuid
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from cubelike.catalog.sample import Sample, as_sample
from cubelike.cube.chunks import Chunks, evaluate, lazy_map
from cubelike.cube.parameters import as_grid, check_range, remainder
from cubelike.kernels.cells import Cells
from cubelike.kernels.distances import Curves, Redshifts
from cubelike.kernels.jit import SOURCE_STAMP
from cubelike.kernels.lanes import Floats
from cubelike.probes.gaussian import Probe, is_users_own
from cubelike.probes.registry import Probes, resolve_probes
from cubelike.statistics.design import Design, Statistic
from cubelike.statistics.options import Options, check_h0
from cubelike.statistics.registry import STATISTICS, Statistics, resolve_statistics
from cubelike.version import FORMAT_VERSION, __version__


def likelihood(
    catalog: xr.Dataset | None,
    grid: xr.Dataset | xr.DataArray,
    *,
    statistics: Statistics = None,
    h0: float | None = None,
    bins: int | Sequence[float] | None = None,
    probes: Probes = (),
    dof: float = Options.dof,
    outlier_scale: float = Options.outlier_scale,
    chunks: Chunks = "auto",
) -> xr.DataArray:
    """Build the lazy cube of log-likelihoods.

    Parameters
    ----------
    catalog
        From `load_catalog`, or a Dataset with ``z``, ``mu`` and ``mu_err`` over ``sn``. None gives the
        probes alone.
    grid
        From `grid`, or any Dataset whose parameters broadcast, such as a list of points.
    statistics
        Names among ``chi2``, ``scaled_chi2``, ``student_t``, ``mixture``, ``median``, ``binned_median``,
        ``runs`` and ``longest_run``, or functions of the residuals. The default is ``chi2`` and
        ``binned_median``; ``chi2`` alone for no catalogue or a compressed one.
    h0
        Fixes the magnitude offset, in km/s/Mpc. By default the offset is marginalised, since a
        release's zero point is a convention.
    bins
        The number of redshift bins of ``binned_median``, or their edges. The default is
        √N/4, rounded, from 4 to 12.
    probes
        CMB and BAO probes, by name or from `cubelike.probes`. They multiply every statistic.
    dof
        Degrees of freedom of ``student_t``.
    outlier_scale
        The extra scatter of a bad measurement in ``mixture``, in mag.
    chunks
        "auto", a size for every axis, or sizes by name. It changes no value beyond rounding.

    Returns
    -------
    xarray.DataArray
        ``log_likelihood`` over ``statistic`` and the grid's dimensions; −inf in impossible universes.
        Statistics have different normalisations, so compare values only within one.

    Examples
    --------
    >>> import cubelike as cl
    >>> cube = likelihood(cl.load_catalog("riess1998"), cl.grid(omega_m=(0, 1, 101), w=(-2, 0, 51)))
    >>> dict(cube.sizes)
    {'statistic': 2, 'omega_m': 101, 'w': 51}
    """
    grid = as_grid(grid)  # a mistake in it shows before the catalogue is reduced
    options = {"h0": h0, "bins": bins, "dof": dof, "outlier_scale": outlier_scale}
    return Likelihood(catalog, statistics=statistics, probes=probes, **options).cube(grid, chunks)


class Likelihood:
    """A catalogue and probes, reduced once, for use on many grids or points.

    The arguments are those of `likelihood`.

    Attributes
    ----------
    statistics
        The labels.
    attrs
        The provenance that its cubes carry.
    """

    def __init__(
        self,
        catalog: xr.Dataset | None,
        *,
        statistics: Statistics = None,
        probes: Probes = (),
        **options: Any,
    ) -> None:
        known = ["statistics", "probes", *(field.name for field in fields(Options))]
        if unknown := set(options) - set(known):
            raise ValueError(f"there is no likelihood option {min(unknown)}; choose among {', '.join(known)}")
        chosen = Options(**options)
        sample = None if catalog is None else as_sample(catalog)
        self._makers = resolve_statistics(statistics, sample)
        self.statistics = tuple(self._makers)
        self._probes, terms = resolve_probes(probes, chosen.h0)
        if sample is None and not terms:
            raise ValueError("there is neither a catalogue nor a probe; give at least one")
        if chosen.h0 is not None:
            check_zero_point(sample, chosen.h0)
        self.design = None if sample is None else Design(sample, chosen)
        self._evaluator = _Evaluator(None, (), terms)
        self._take(sample)

    def with_mu(self, mu: ArrayLike) -> "Likelihood":
        """The same likelihood for other magnitudes, such as a mock's. Work on the covariance is reused."""
        if self.design is None or np.shape(mu) != self.design.sample.mu.shape or not np.isfinite(mu).all():
            raise ValueError("mu must hold one finite value for each row of the catalogue")
        other = copy.copy(self)
        other._take(replace(self.design.sample, mu=np.array(mu, float)))
        return other

    def _take(self, sample: Sample | None) -> None:
        self._sample = sample
        if sample is not None and self.design is not None:
            made = tuple(make(self.design, sample.mu) for make in self._makers.values())
            self._evaluator = _Evaluator(self.design.redshifts, made, self._evaluator.probes)

    def at(
        self,
        *,
        omega_m: ArrayLike,
        omega_lambda: ArrayLike | None = None,
        omega_k: ArrayLike | None = None,
        w: ArrayLike = -1,
        alpha: ArrayLike = 0,
        wa: ArrayLike = 0,
    ) -> Floats:
        """Compute ln L now, in this thread, over (statistic, the parameters' broadcast shape)."""
        matter = check_range("omega_m", omega_m)
        if omega_lambda is None:
            omega_lambda = remainder(matter, check_range("omega_k", 0 if omega_k is None else omega_k))
        elif omega_k is not None and not np.allclose(remainder(matter, np.asarray(omega_k)), omega_lambda):
            raise ValueError("omega_m, omega_lambda and omega_k do not add up to 1; give only two of them")
        others = {"omega_lambda": omega_lambda, "w": w, "alpha": alpha, "wa": wa}
        checked = (check_range(name, values) for name, values in others.items())
        return evaluate(self._evaluator, len(self.statistics), matter, *checked)

    def cube(self, grid: xr.Dataset | xr.DataArray, chunks: Chunks = "auto") -> xr.DataArray:
        """The lazy cube over a grid."""
        grid, attrs = as_grid(grid), self.attrs
        cost = self._evaluator.cost
        if grid["alpha"].any():
            cost += 0.2 if grid["omega_k"].size == 1 and grid["omega_k"] == 0 else 3.0
        labels = xr.Variable("statistic", np.array(self.statistics), {"long_name": "statistic"})
        # A user's function may change between runs unseen, so its cube is never taken for an earlier one.
        users_own = any(map(is_users_own, self._probes)) or not set(self.statistics) <= set(STATISTICS)
        identity = attrs, self.statistics, SOURCE_STAMP, users_own and uuid.uuid4().hex
        cube = lazy_map(
            self._evaluator, grid, labels, cost=cost, chunks=chunks, name="log_likelihood", identity=identity
        )
        return cube.assign_attrs(attrs)

    @property
    def attrs(self) -> dict[str, Any]:
        attrs: dict[str, Any] = {"long_name": "log-likelihood", "units": "1", "catalog": "none"}
        if self._sample is not None and self.design is not None:
            attrs |= _catalog_attrs(self._sample) | _option_attrs(self.design, self.statistics)
        probes = "; ".join(probe.description for probe in self._probes) or "none"
        return attrs | {"probes": probes, "cubelike_version": __version__, "format_version": FORMAT_VERSION}


@dataclass(frozen=True, eq=False)
class _Evaluator:
    """All that a worker needs. Every statistic shares one evaluation of the distances."""

    redshifts: Redshifts | None
    statistics: tuple[Statistic, ...]
    probes: tuple[Probe, ...]

    @property
    def cost(self) -> float:
        return 0.1 + sum(each.cost for each in self.statistics) + sum(each.cost for each in self.probes)

    def __call__(self, cells: Cells) -> Floats:
        values = np.zeros((len(self.statistics) or 1, cells.size))
        defined = cells.possible
        if self.redshifts is not None:
            curves = Curves(cells, self.redshifts)
            defined = np.zeros(cells.size, bool)
            defined[curves.smooth] = defined[curves.rough] = True
            for statistic, out in zip(self.statistics, values, strict=True):
                statistic(curves, out)
        for probe in self.probes:
            with np.errstate(all="ignore"):
                values += probe.log_likelihood(cells)
        return np.where(defined & (values < np.inf), values, -np.inf)


def check_zero_point(sample: Sample | None, h0: float) -> None:
    """Refuse an ``h0`` that cannot fix the offset, and warn of one that is not the catalogue's own."""
    check_h0(h0)
    if sample is None:
        raise ValueError("h0 fixes the supernovae's offset, but there is no catalogue; leave h0 out")
    name, magnitudes = sample.attrs.get("catalog", "the catalogue"), sample.attrs.get("magnitudes")
    if magnitudes == "apparent":
        raise ValueError(
            f"{name} holds apparent magnitudes, so h0 does not fix its offset; load it with "
            "absolute_magnitude (--absolute-magnitude), or leave h0 out"
        )
    if magnitudes == "arbitrary":
        raise ValueError(f"the zero point of {name} is arbitrary, so h0 cannot fix its offset; leave h0 out")
    if (own := sample.attrs.get("h0")) is not None and own != h0:
        warnings.warn(
            f"the distances of {name} assume h0 = {own:g}, so h0 = {h0:g} shifts every residual by "
            f"{5 * np.log10(h0 / own):+.4f} mag",
            stacklevel=4,
        )


def _catalog_attrs(sample: Sample) -> dict[str, Any]:
    attrs: dict[str, Any] = {"catalog": "unnamed", "cuts": "none"}
    renamed = {"sha256": "catalog_sha256", "h0": "catalog_h0"}
    for key in (
        "catalog",
        "sha256",
        "cuts",
        "credit",
        "errors",
        "h0",
        "absolute_magnitude",
        "covariance_sha256",
        "mock",
    ):
        if key in sample.attrs:
            attrs[renamed.get(key, key)] = sample.attrs[key]
    if sample.covariance is None and "covariance_sha256" not in attrs:
        attrs.setdefault("errors", "mu_err, independent")
    return attrs | {"rows": len(sample.z), "data_sha256": sample.digest()}


def _option_attrs(design: Design, statistics: tuple[str, ...]) -> dict[str, Any]:
    attrs: dict[str, Any] = {"h0": "marginalised" if design.options.h0 is None else float(design.options.h0)}
    if "binned_median" in statistics:
        attrs["bins"] = len(design.voters.sizes)
        attrs["bin_sizes"] = " ".join(map(str, design.voters.sizes))
    if "student_t" in statistics:
        attrs["dof"] = float(design.options.dof)
    if "mixture" in statistics:
        attrs["outlier_scale"] = float(design.options.outlier_scale)
    return attrs
