"""What a fit finds beside its posterior: how well it fits, and whether its statistics disagree."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from cubelike.arrays import Floats
from cubelike.cube.likelihood import Likelihood
from cubelike.models import linear
from cubelike.models.goodness import goodness, misfits
from cubelike.models.maximise import maximise
from cubelike.models.points import Points, Target
from cubelike.models.proposal import resampled
from cubelike.models.shifts import shifts

Records = dict[str, dict[str, Any]]
"""For each statistic: the ``mean``, ``std`` and ``shift_sigma`` of each parameter."""

_POINTS = 4096


def findings(likelihood: Likelihood, points: Points) -> tuple[dict[str, Any], Records, linear.Loadings]:
    """Return attributes for the result, the records of its statistics, and its linear parameters' loadings."""
    model, plain = points.target.model, likelihood.only("chi2")
    best = maximise(points, Target.of(model, plain, profile=True))[0][:, 0]
    attrs = fit_quality(likelihood, model.values(best), len(model.free))
    return attrs, *agreement(likelihood, *thinned(points))


def fit_quality(likelihood: Likelihood, best: Mapping[str, Any], n_free: int) -> dict[str, str]:
    """The attributes ``goodness_of_fit`` and, if any statistic is discredited, ``misfit``."""
    found = goodness(likelihood.only("chi2"), best, n_free)
    discredited = sorted({*misfits(found, likelihood.statistics), *likelihood.attrs.get("misfit", "").split()})
    return {"goodness_of_fit": json.dumps(found)} | ({"misfit": " ".join(discredited)} if discredited else {})


def thinned(points: Points) -> tuple[dict[str, Any], Floats]:
    """Keep a few thousand points that serve every statistic, and their weights over (statistic, point).

    The statistics share them, so the noise of the choice cancels in a difference between two.
    """
    weights = points.weights
    pooled = weights.mean(0)
    chosen, counts = np.unique(resampled(pooled, _POINTS, points.generator), return_counts=True)
    weights = weights[:, chosen] / pooled[chosen] * counts
    return points.target.model.completed(points.values[:, chosen]), weights / weights.sum(1, keepdims=True)


def agreement(likelihood: Likelihood, values: Mapping[str, Any], weights: Floats) -> tuple[Records, linear.Loadings]:
    """Measure each statistic's posterior, and its shift from chi2's, on weighted points."""
    found, records, parameters = likelihood.linear_at(values), {}, []
    for label, own, weight in zip(likelihood.statistics, found, weights, strict=True):
        axes = len(next(iter(own.values()), [0])) - 1
        varying = {name: np.pad(each[None], ((0, axes), (0, 0))) for name, each in values.items() if np.ndim(each) and np.ptp(each) > 1e-11}
        varying |= {name: np.nan_to_num(own[name]) for name in linear.reported(likelihood, own)}
        means = {name: float(each[0] @ weight) for name, each in varying.items()}
        squares = {name: (each[0] - means[name]) ** 2 + (each[1:] ** 2).sum(0) for name, each in varying.items()}
        records[label] = {"mean": means, "std": {name: float(np.sqrt(each @ weight)) for name, each in squares.items()}}
        parameters.append(varying | {name: np.nan_to_num(each) for name, each in own.items() if name.startswith("column ")})
    for label, moved in shifts(likelihood, values, weights, parameters).items():
        records[label]["shift_sigma"] = moved
    return records, linear.mean_loadings(likelihood, found, weights)
