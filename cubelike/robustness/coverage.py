"""How often each statistic's intervals hold the truth, measured on mocks."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Literal, cast

import dask
import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

from cubelike.catalog.sample import Sample, as_sample
from cubelike.cube.likelihood import Likelihood
from cubelike.models.builtin import as_model
from cubelike.models.cloud import Target
from cubelike.models.model import Model
from cubelike.reduce.layout import Floats
from cubelike.robustness.mocks import Truth, as_mock, in_words, true_moduli, true_values
from cubelike.robustness.noise import Noise, seeded
from cubelike.robustness.points import Net, posterior_points
from cubelike.robustness.results import LEVELS, as_levels, design_of, fit_attrs, labelled

MAX_MOCKS = 1_000_000
_BATCH = 20  # mocks in a task
_PILOTS = 6
_PRIOR_TRIES = 10_000
_STAND_IN = {"omega_m": 1}  # sets the likelihood up when each mock has a truth of its own


def coverage(
    catalog: xr.Dataset,
    truth: Truth | Literal["prior"],
    *,
    model: Model | str = "flat-lcdm",
    mocks: int = 1000,
    seed: int = 0,
    noise: str = "gaussian",
    levels: float | Sequence[float] = LEVELS,
    drawn_from: xr.Dataset | None = None,
    **likelihood_options: Any,
) -> xr.Dataset:
    """Fit many mocks of a catalogue, and measure each statistic's bias, width and coverage.

    There is no grid: every mock is fitted over the model's whole prior, finely where its own posterior
    lies. The intervals are equal-tailed, as those of `interval` are by default.

    Parameters
    ----------
    catalog
        Gives the redshifts and errors. Its own magnitudes are not used.
    truth
        As for `mock_catalog`, with ``h0`` by default the one that is fitted with. Or ``"prior"``, to draw
        each mock's truth from the model's prior; a right likelihood then covers exactly, bounds or none.
    model
        The `Model` to fit, or a built-in name. The truth may break what it fixes.
    mocks
        How many. They run through dask.
    seed, noise
        Mock number k is ``mock_catalog(catalog, truth, seed=[seed, k], noise=noise)``.
    levels
        The probability that each interval claims.
    drawn_from
        The same rows with the errors that the mocks really have, if the fit is to assume wrong ones: say,
        the catalogue with its covariance, when `catalog` has none.
    **likelihood_options
        As for `likelihood`, but no probes.

    Returns
    -------
    xarray.Dataset
        Over ``statistic`` and ``parameter``: the ``bias`` and ``scatter`` of the posterior median, and
        ``near_bound``, the share of mocks with a bound of the prior within 2σ of it. Over ``level`` too:
        ``coverage`` and the mean ``width``. ``bias_error``, ``coverage_error`` and ``width_error`` are
        standard errors. Over ``mock``: ``truth``, ``estimate``, ``lower`` and ``upper``.

    Examples
    --------
    >>> import cubelike as cl
    >>> found = coverage(cl.load_catalog("perlmutter1999"), {"omega_m": 0.3}, mocks=40)
    >>> found.coverage.dims
    ('statistic', 'parameter', 'level')
    """
    model, wanted = as_model(model), as_levels(levels)
    _check_request(model, mocks, seed, likelihood_options)
    sample, drawn = as_sample(catalog), isinstance(truth, str) and truth == "prior"
    h0 = likelihood_options.get("h0") or sample.attrs.get("h0")
    values = true_values(_STAND_IN if drawn else cast(Truth, truth), h0)
    point = None if drawn else _within_prior(model, values)
    errors = Noise.of(sample if drawn_from is None else _same_rows(sample, drawn_from), noise)
    words = f"{'drawn from the prior' if drawn else in_words(values)}; noise {errors}; seed {seed}"
    words += "; errors other than those fitted with" * (drawn_from is not None)
    mu = true_moduli(sample, values)
    likelihood = Likelihood(as_mock(catalog, values["h0"], words).assign(mu=("sn", mu)), **likelihood_options)
    probabilities = np.r_[0.5, 0.1585, 0.8415, (1 - wanted) / 2, (1 + wanted) / 2]
    trial = _Trial(likelihood, model, errors, seed, probabilities, values["h0"], point, mu)
    shared = dask.delayed(trial.with_net(), traverse=False)
    tasks = [shared.run(first, min(first + _BATCH, mocks)) for first in range(0, mocks, _BATCH)]
    with threadpool_limits(1), warnings.catch_warnings():  # dask supplies the threads
        warnings.filterwarnings("ignore", "Sending large graph")  # the covariance, which travels once
        truths, quantiles = map(np.concatenate, zip(*dask.compute(*tasks), strict=True))
    coords = {"statistic": list(likelihood.statistics), "parameter": list(model.free), "level": wanted}
    return xr.Dataset(
        _tallied(truths, quantiles, model), coords | {"mock": np.arange(mocks)}, fit_attrs(likelihood, model)
    )


@dataclass(frozen=True, eq=False)
class _Trial:
    """All that the mocks share. It enters the graph once."""

    likelihood: Likelihood
    model: Model
    noise: Noise
    seed: int
    probabilities: Floats
    h0: float
    point: Floats | None  # the truth's free parameters, or None to draw them
    mu: Floats
    net: Net | None = None

    def with_net(self) -> "_Trial":
        """Share one set of points between the mocks, where a search for each would be slow."""
        if self.point is None or len(self.point) == 1:
            return self
        generator = seeded([self.seed, MAX_MOCKS])
        pilots = [self.likelihood.with_mu(self.mu + self.noise.draw(generator)) for _ in range(_PILOTS)]
        return replace(self, net=Net.around(pilots, self.model, generator))

    def run(self, first: int, stop: int) -> tuple[Floats, Floats]:
        """Return the truths, and quantiles over (mock, statistic, parameter, probability)."""
        truths, quantiles = [], []
        for number in range(first, stop):
            generator = seeded([self.seed, number])
            errors = self.noise.draw(generator)
            point, mu = self._from_prior(generator) if self.point is None else (self.point, self.mu)
            mock = self.likelihood.with_mu(mu + errors)
            points = (self.net and self.net.catch(mock)) or posterior_points(mock, self.model, generator)
            truths.append(point)
            quantiles.append(points.quantiles(self.probabilities))
        return np.array(truths), np.array(quantiles)

    def _from_prior(self, generator: np.random.Generator) -> tuple[Floats, Floats]:
        model, design = self.model, design_of(self.likelihood)
        for _ in range(_PRIOR_TRIES):
            point = np.array([shape.quantile(generator.random(1)) for shape in model.shapes.values()])
            values = model.fixed | dict(zip(model.free, point[:, 0], strict=True))
            if Target(model).allows(point).all() and np.isfinite(self.likelihood.at(**values)).any():
                return point[:, 0], true_moduli(design.sample, values | {"h0": self.h0})
        raise ValueError(f"almost none of the prior of model {model.name!r} is possible; narrow its ranges")


def _check_request(model: Model, mocks: int, seed: int, likelihood_options: dict[str, Any]) -> None:
    if not (isinstance(mocks, Integral) and 2 <= mocks <= MAX_MOCKS):
        raise ValueError(f"mocks is {mocks!r}; it must be a whole number from 2 to {MAX_MOCKS:,}")
    if not (isinstance(seed, Integral) and seed >= 0):
        raise ValueError(f"seed is {seed!r}; it must be a whole number from 0 up")
    if not model.free:
        raise ValueError(f"model {model.name!r} has no free parameter, and so no interval; choose another")
    if likelihood_options.get("probes"):
        raise ValueError(
            "coverage simulates only the supernovae, and a probe's real measurement would pull every mock "
            "the same way; leave the probes out"
        )


def _same_rows(sample: Sample, other: xr.Dataset) -> Sample:
    if not np.array_equal((source := as_sample(other)).z, sample.z):
        raise ValueError(
            "drawn_from has other redshifts than the catalogue; give both the same cuts and order"
        )
    return source


def _within_prior(model: Model, values: dict[str, float]) -> Floats:
    point = np.array([values[name] for name in model.free])
    if not Target(model).allows(point[:, None]).all():
        raise ValueError(
            f"the truth ({in_words(values)}) is outside the prior of model {model.name!r} "
            f"({model.describe()}), so no interval could hold it; change one of them"
        )
    for name, shape in model.shapes.items():
        if values[name] in (shape.low, shape.high):
            warnings.warn(
                f"the true {name} = {values[name]:g} is a bound of the prior, which an equal-tailed interval "
                "never reaches",
                stacklevel=3,
            )
    return point


def _tallied(truths: Floats, quantiles: Floats, model: Model) -> dict[str, tuple]:
    count, estimate = len(truths), quantiles[..., 0]
    lower, upper = np.split(quantiles[..., 3:], 2, -1)
    miss, width = estimate - truths[:, None], upper - lower
    held = ((lower <= truths[:, None, :, None]) & (truths[:, None, :, None] <= upper)).sum(0)
    chance = (held + 1) / (count + 2)  # so that holding every time has an error too
    low, high = np.transpose([[shape.low, shape.high] for shape in model.shapes.values()])
    near = np.minimum(estimate - low, high - estimate) < quantiles[..., 2] - quantiles[..., 1]
    each, by_level = ("statistic", "parameter"), ("statistic", "parameter", "level")
    return {
        "coverage": labelled(by_level, held / count, "share of the intervals that hold the truth"),
        "coverage_error": labelled(by_level, np.sqrt(chance * (1 - chance) / count), "its standard error"),
        "width": labelled(by_level, width.mean(0), "mean width of the interval"),
        "width_error": labelled(by_level, width.std(0, ddof=1) / np.sqrt(count), "its standard error"),
        "bias": labelled(each, miss.mean(0), "mean of the posterior median less the truth"),
        "bias_error": labelled(each, miss.std(0, ddof=1) / np.sqrt(count), "its standard error"),
        "scatter": labelled(each, miss.std(0, ddof=1), "scatter of the posterior median about the truth"),
        "near_bound": labelled(each, near.mean(0), "share of mocks with a bound of the prior within 2 sigma"),
        "truth": labelled(("mock", "parameter"), truths, "true value"),
        "estimate": labelled(("mock", *each), estimate, "posterior median"),
        "lower": labelled(("mock", *by_level), lower, "lower end of the equal-tailed interval"),
        "upper": labelled(("mock", *by_level), upper, "upper end of the equal-tailed interval"),
    }
