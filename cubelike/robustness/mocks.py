"""Catalogues with simulated magnitudes: copies of a real one, and forecasts of a survey."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from cubelike.catalog.sample import Sample, as_sample
from cubelike.cube.distance import distance_modulus
from cubelike.cube.parameters import DEFAULTS, PARAMETERS, as_grid
from cubelike.reduce.layout import Floats
from cubelike.robustness.noise import Noise, Seed, seeded
from cubelike.robustness.results import labelled
from cubelike.statistics.options import check_h0
from cubelike.statistics.voters import Voters

Truth = Mapping[str, Any] | xr.Dataset

DEFAULT_H0 = 70.0
MAX_FORECAST = 10_000_000
MAX_VALUES = 200_000_000  # of mu, over all the mocks of one call


def mock_catalog(
    catalog: xr.Dataset, truth: Truth, *, seed: Seed, noise: str = "gaussian", mocks: int | None = None
) -> xr.Dataset:
    """Copy a catalogue, with ``mu`` simulated from a true model and the catalogue's errors or covariance.

    Parameters
    ----------
    catalog
        Gives the redshifts, the errors and all other columns.
    truth
        One value for any of the parameters of `grid`, and for ``h0`` (by default the catalogue's zero
        point, or 70). One statistic's `best_fit` serves too.
    seed
        A whole number, or a list of them. The same seed gives the same mock.
    noise
        ``"gaussian"``; ``"laplace"``, of the same variance; ``"student_t:DOF"`` (4 by default) or
        ``"cauchy"``, with the error as their scale; ``"contaminated:FRACTION:WIDTH"``, where a fraction
        (0.1) of the rows have errors that many (5) times too small; or ``"none"``. With a covariance a
        correlated Gaussian is drawn first, then each row is widened on its own.
    mocks
        Draw this many at once, along a dimension ``mock`` of ``mu``. Number k has the seed ``[seed, k]``.

    Returns
    -------
    xarray.Dataset
        ``mu`` holds distance moduli at ``attrs["h0"]``, even if the catalogue held apparent magnitudes.
        ``attrs["mock"]`` says how it was made.

    Examples
    --------
    >>> import cubelike as cl
    >>> mock_catalog(cl.load_catalog("riess1998"), {"omega_m": 0.3}, seed=1, noise="student_t:2").mock
    'omega_m = 0.3, omega_lambda = 0.7, h0 = 65.2; noise student_t:2; seed 1'
    """
    sample, generator = as_sample(catalog), seeded(seed)
    values, errors = true_values(truth, sample.attrs.get("h0")), Noise.of(sample, noise)
    if mocks is None:
        drawn = xr.Variable("sn", errors.draw(generator))
    elif isinstance(mocks, Integral) and 1 <= mocks <= MAX_VALUES // len(sample.z):
        seeds = ([*np.ravel(seed).tolist(), number] for number in range(mocks))
        drawn = xr.Variable(("mock", "sn"), [errors.draw(seeded(each)) for each in seeds])
    else:
        raise ValueError(
            f"mocks is {mocks!r}; it must be a whole number from 1 to {MAX_VALUES // len(sample.z):,}"
        )
    mu = true_moduli(sample, values) + drawn.values
    mock = as_mock(catalog, values["h0"], f"{in_words(values)}; noise {errors}; seed {seed}")
    return mock.assign(mu=labelled(drawn.dims, mu, "simulated distance modulus", "mag"))


def forecast_catalog(
    redshifts: Any,
    truth: Truth,
    *,
    seed: Seed,
    count: int | None = None,
    mu_err: float | Callable[[Floats], ArrayLike] = 0.15,
    noise: str = "gaussian",
) -> xr.Dataset:
    """Simulate a survey of independent supernovae from its redshift distribution.

    Parameters
    ----------
    redshifts
        A histogram ``{(low, high): number, ...}``, filled evenly at random within each bin; a frozen
        ``scipy.stats`` distribution; or a list of redshifts, such as ``catalog.z``.
    count
        How many supernovae to draw. A distribution needs it, a histogram is rescaled to it, and a list is
        resampled. Without it a histogram gives its own numbers, and a list is used as it is.
    mu_err
        The error of one supernova in mag, or a function of z that gives it.
    truth, seed, noise
        As for `mock_catalog`.

    Examples
    --------
    >>> survey = forecast_catalog({(0.02, 0.1): 500, (0.1, 1.2): 2000}, {"omega_m": 0.3}, seed=1)
    >>> survey.sizes["sn"], int((survey.z < 0.1).sum())
    (2500, 500)
    """
    z = np.sort(_redshifts(redshifts, count, seeded(seed).spawn(1)[0]))
    errors = np.asarray(mu_err(z) if callable(mu_err) else mu_err, float)
    if errors.ndim and not (callable(mu_err) and errors.shape == z.shape):
        raise ValueError(f"mu_err has shape {errors.shape}; give one number, or a function of the redshifts")
    columns = {"z": z, "z_hel": z, "mu": np.zeros(len(z)), "mu_err": np.full(len(z), errors)}
    survey = xr.Dataset(
        {name: ("sn", values) for name, values in columns.items()},
        {"sn": np.arange(len(z))},
        {"catalog": "a forecast survey", "cuts": "none"},
    )
    return mock_catalog(survey, truth, seed=seed, noise=noise)


def true_values(truth: Truth, h0: float | None) -> dict[str, float]:
    """Complete a truth: all six parameters, and its own ``h0`` or else the given one."""
    known = (*PARAMETERS, "h0")
    if isinstance(truth, xr.Dataset):
        truth = {name: truth[name] for name in known if name in truth.variables}
    if not isinstance(truth, Mapping) or "omega_m" not in truth or not set(truth) <= set(known):
        raise ValueError(
            f"truth is {truth!r}; give omega_m and any of {', '.join(known[1:])}, as in {{'omega_m': 0.3}}"
        )
    values = {}
    for name, value in ({"h0": h0 or DEFAULT_H0} | dict(truth)).items():
        if (number := np.asarray(value)).size != 1 or number.dtype.kind not in "fiu":
            raise ValueError(
                f"the true {name} is {number.tolist()!r}; it must be one number (from a best_fit, select "
                "one statistic)"
            )
        values[name] = float(number.item())
    check_h0(values["h0"])
    point = as_grid(xr.Dataset(coords=values))
    return {name: point[name].item() for name in PARAMETERS} | {"h0": values["h0"]}


def true_moduli(sample: Sample | Voters, values: Mapping[str, float]) -> Floats:
    """Compute each row's μ in the universe that `true_values` gave."""
    mu = distance_modulus(sample.z, xr.Dataset(coords=values), h0=values["h0"], z_hel=sample.z_hel).values
    if not np.isfinite(mu).all():
        raise ValueError(f"the truth ({in_words(values)}) is an impossible universe; choose another")
    return mu


def as_mock(catalog: xr.Dataset, h0: float, words: str) -> xr.Dataset:
    """Give a catalogue the attributes of a mock of it."""
    attrs = {key: value for key, value in catalog.attrs.items() if key != "absolute_magnitude"}
    name = "mock of " + str(attrs.get("catalog", "a catalogue")).removeprefix("mock of ")
    mock = catalog.copy()
    mock.attrs = attrs | {"catalog": name, "magnitudes": "distance", "h0": h0, "mock": words}
    return mock


def in_words(values: Mapping[str, float]) -> str:
    """Name the values that are not the defaults."""
    usual = DEFAULTS | {"omega_k": 0}
    return ", ".join(f"{name} = {value:.12g}" for name, value in values.items() if value != usual.get(name))


def _redshifts(given: Any, count: int | None, generator: np.random.Generator) -> Floats:
    if count is not None and not (isinstance(count, Integral) and 1 <= count <= MAX_FORECAST):
        raise ValueError(f"count is {count!r}; it must be a whole number from 1 to {MAX_FORECAST:,}")
    if isinstance(given, Mapping):
        return _from_histogram(given, count, generator)
    if hasattr(given, "rvs"):
        if count is None:
            raise ValueError("a distribution of redshifts needs count, the number of supernovae")
        if given.support()[0] < 0:
            raise ValueError(
                "the distribution reaches below z = 0; truncate it, as scipy.stats.truncnorm does"
            )
        return given.rvs(size=count, random_state=generator)
    z = np.asarray(given)
    if z.ndim != 1 or not z.size or z.dtype.kind not in "fiu":
        raise ValueError(
            "redshifts must be a histogram {(low, high): number}, a frozen scipy.stats distribution or a list"
        )
    return z.astype(float) if count is None else generator.choice(z.astype(float), count)


def _from_histogram(
    histogram: Mapping[Any, float], count: int | None, generator: np.random.Generator
) -> Floats:
    try:
        low, high, numbers = np.array([(*edges, number) for edges, number in histogram.items()], float).T
        valid = ((low >= 0) & (high > low) & np.isfinite(high + numbers) & (numbers >= 0)).all()
    except (TypeError, ValueError):
        valid = False
    if not valid or not numbers.any():
        raise ValueError(
            "the histogram must map redshift ranges to numbers of supernovae, as in "
            "{(0.02, 0.1): 500, (0.1, 1): 2000}"
        )
    total = count or round(numbers.sum())
    if not 1 <= total <= MAX_FORECAST:
        raise ValueError(f"the histogram holds {total:,} supernovae; give count, from 1 to {MAX_FORECAST:,}")
    sizes = np.diff(np.round(np.cumsum(numbers) * total / numbers.sum()), prepend=0).astype(int)
    return generator.uniform(np.repeat(low, sizes), np.repeat(high, sizes))
