"""Posterior probabilities of whole models, and of regions of parameter space."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from cubelike.cube.likelihood import Likelihood
from cubelike.cube.parameters import PARAMETERS
from cubelike.models.builtin import as_model
from cubelike.models.cloud import Target
from cubelike.models.explore import climb, explore
from cubelike.models.integrate import at_point, integrate, prior_integral
from cubelike.models.model import Model, Region
from cubelike.reduce.layout import Floats, named, provenance

_LONG_NAMES = {
    "log_evidence": "log evidence ln Z",
    "log_evidence_error": "bound on the numerical error of ln Z",
    "max_log_likelihood": "highest log-likelihood within the prior",
    "best_fit": "value at the best fit",
    "prior_probability": "prior probability of the model",
    "probability": "posterior probability of the model",
    "region_prior": "prior probability of the model and the region together",
    "region_probability": "posterior probability of the model and the region together",
    "log_evidence_by_prior": "log evidence under each kind of prior on the positive parameters",
    "probability_by_prior": "posterior probability under each kind of prior on the positive parameters",
}
_PRIOR_KINDS = ["uniform", "log"]


def compare(
    catalog: xr.Dataset | None,
    models: Iterable[Model | str],
    *,
    model_prior: str | Mapping[str, float] = "equal",
    regions: Mapping[str, Region] | None = None,
    sensitivity: bool = False,
    **likelihood_options: Any,
) -> xr.Dataset:
    """Weigh models against each other by their evidence, Z = ∫ L π, each under its own normalised prior.

    ln Z is good to 0.005 with up to two free parameters, and to 0.05 with more. The same call gives the
    same numbers.

    Parameters
    ----------
    catalog
        Supernovae, or None for the probes alone.
    models
        `Model` objects or built-in names.
    model_prior
        ``"equal"``; ``"occam"``, where the models with n free parameters share 2^−(n+1); or a weight for
        each model's name. It is normalised over the models given.
    regions
        Names, and functions of the Dataset of parameters, such as ``lambda p: p.omega_lambda > 0``.
    sensitivity
        Add ``log_evidence_by_prior`` and ``probability_by_prior``, over ``positive_prior``: the results
        with uniform, and with log, priors on Ωm and α. A log prior that would start at 0 starts at 0.01.
    **likelihood_options
        As for `likelihood`.

    Returns
    -------
    xarray.Dataset
        Over ``statistic`` and ``model``: ``log_evidence``, its bound ``log_evidence_error``,
        ``prior_probability``, ``probability``, ``max_log_likelihood`` and ``best_fit`` (over ``parameter``
        too); and ``region_prior`` and ``region_probability`` over ``region``, which add up over ``model``.
        The coordinates ``n_free`` and ``prior`` describe each model.

    Examples
    --------
    >>> import cubelike as cl
    >>> odds = compare(cl.load_catalog("perlmutter1999"), ["eds", "flat-lcdm"], statistics=["chi2"])
    >>> odds.probability.round(3).values.tolist()
    [[0.0, 1.0]]
    """
    chosen = [as_model(model) for model in ([models] if isinstance(models, Model | str) else models)]
    weights = xr.Variable("model", _model_priors(chosen, model_prior))
    if regions is not None and not (isinstance(regions, Mapping) and all(map(callable, regions.values()))):
        raise ValueError("regions must map names to functions, as in {'open': lambda p: p.omega_k > 0}")
    likelihood_options.pop("chunks", None)  # no cube is made
    likelihood = Likelihood(catalog, **likelihood_options)
    found = _stacked([_weigh(Target(model, likelihood), regions or {}) for model in chosen])
    found["prior_probability"] = weights.set_dims(found.log_evidence.sizes).copy()
    found["probability"] = _probability(found.log_evidence, weights)
    if regions:
        found["region_prior"] = found.region_prior * found.prior_probability
        found["region_probability"] = found.region_probability * found.probability
    if sensitivity:
        found["log_evidence_by_prior"] = _by_prior(chosen, likelihood, found.log_evidence.values)
        found["probability_by_prior"] = _probability(found.log_evidence_by_prior, weights)
    for name, variable in found.data_vars.items():
        variable.attrs = named(_LONG_NAMES[str(name)])
    found.attrs = provenance(xr.Dataset(attrs=likelihood.attrs))
    return found.assign_attrs(
        model_prior=model_prior if isinstance(model_prior, str) else "given"
    ).assign_coords(
        statistic=list(likelihood.statistics),
        model=[model.name for model in chosen],
        n_free=("model", [len(model.free) for model in chosen], named("number of free parameters")),
        prior=("model", [model.describe() for model in chosen], {"long_name": "prior on the parameters"}),
    )


def _model_priors(models: list[Model], model_prior: str | Mapping[str, float]) -> Floats:
    names = [model.name for model in models]
    if not names or len(set(names)) < len(names):
        raise ValueError(f"the models are {names}; give one or more, each with its own name")
    if isinstance(model_prior, Mapping):
        if set(model_prior) != set(names):
            raise ValueError(f"model_prior names {list(model_prior)}; give a weight for each of {names}")
        weights = np.array([model_prior[name] for name in names], dtype=float)
        if not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
            raise ValueError(
                f"model_prior is {dict(model_prior)}; give finite weights, not negative or all 0"
            )
    elif model_prior in ("equal", "occam"):
        peers = Counter(len(model.free) for model in models)
        occam = np.array([0.5 ** (len(model.free) + 1) / peers[len(model.free)] for model in models])
        weights = occam if model_prior == "occam" else np.ones(len(models))
    else:
        raise ValueError(f"model_prior is {model_prior!r}; it must be 'equal', 'occam' or a dict of weights")
    return weights / weights.sum()


def _weigh(target: Target, regions: Mapping[str, Region], *, seed: int = 0) -> xr.Dataset:
    """Find one model's evidence and best fit, and the share of its prior and posterior in each region."""
    model, tests, generator = target.model, list(regions.values()), np.random.default_rng(seed)
    prior = prior_integral(model, tests, generator)
    if model.free:
        cloud, proposal = explore(target, generator)
        integral = integrate(cloud, proposal, tests)
        tops = [climb(cloud, row) for row in range(len(integral.error))]
        best, heights = model.at(np.transpose([point for point, _ in tops])), [height for _, height in tops]
    else:
        integral = at_point(target, tests)
        best, heights = model.on({}), list(integral.log_value)
    best_fit = np.transpose([np.broadcast_to(best[name], len(heights)) for name in PARAMETERS])
    variables = {
        "log_evidence": ("statistic", integral.log_value - prior.log_value),
        "log_evidence_error": ("statistic", np.hypot(integral.error, prior.error)),
        "max_log_likelihood": ("statistic", heights),
        "best_fit": (("statistic", "parameter"), np.where(np.isfinite(heights)[:, None], best_fit, np.nan)),
    }
    found = xr.Dataset(variables, {"parameter": list(PARAMETERS)})
    if regions:
        found["region_prior"] = ("statistic", "region"), np.broadcast_to(prior.shares, integral.shares.shape)
        found["region_probability"] = ("statistic", "region"), integral.shares
        found["region"] = list(regions)
    return found


def _stacked(results: list[xr.Dataset]) -> xr.Dataset:
    return xr.concat(results, "model", data_vars="all", join="exact").transpose("statistic", "model", ...)


def _by_prior(models: list[Model], likelihood: Likelihood, stated: Floats) -> xr.DataArray:
    """Find ln Z under each kind of prior on the positive parameters. The stated one is already known."""
    values = np.repeat(stated[..., None], len(_PRIOR_KINDS), -1)
    for row, column in np.ndindex(values.shape[1:]):
        other = models[row].with_positive_priors(_PRIOR_KINDS[column])
        if other.shapes != models[row].shapes:
            values[:, row, column] = _weigh(Target(other, likelihood), {}).log_evidence
    return xr.DataArray(values, {"positive_prior": _PRIOR_KINDS}, ("statistic", "model", "positive_prior"))


def _probability(log_evidence: xr.DataArray, weights: xr.Variable) -> xr.DataArray:
    log_evidence = log_evidence.where(weights > 0, -np.inf)
    peak = log_evidence.max("model")
    if (peak == -np.inf).any():
        raise ValueError("each model holds only impossible universes; widen their ranges, or add another")
    odds = xr.apply_ufunc(np.exp, log_evidence - peak) * weights
    return odds / odds.sum("model")
