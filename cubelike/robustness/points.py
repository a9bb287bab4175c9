"""A model's posterior as weighted points: as good as `fit` for an interval, and quick enough to repeat."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from cubelike.cube.likelihood import Likelihood
from cubelike.models.cloud import Target, effective_size, normalised
from cubelike.models.explore import explore
from cubelike.models.model import Model
from cubelike.reduce.layout import Floats

_FIRST_CELLS, _PARTS, _MAX_ROUNDS = 64, 5, 14
_LARGEST_SHARE = 1 / 64  # of the integral of √L that a cell may hold; the root keeps the tails fine too
_NET_POINTS = 2048  # times 2 for each free parameter
_NET_POWER = 0.25  # of the likelihood, which makes a net twice as wide as a posterior
_FEWEST_EFFECTIVE = 400


@dataclass(frozen=True)
class Points:
    """`values` is over (free parameter, point), and the others over (statistic, point)."""

    values: Floats
    log_likelihood: Floats
    weights: Floats

    def quantiles(self, probabilities: Sequence[float] | Floats) -> Floats:
        """Find quantiles of each marginal, over (statistic, parameter, probability)."""
        found = np.empty((len(self.weights), len(self.values), len(probabilities)))
        for column, row in enumerate(self.values):
            order = row.argsort()
            for statistic, weights in enumerate(self.weights[:, order]):
                found[statistic, column] = np.interp(
                    probabilities, weights.cumsum() - weights / 2, row[order]
                )
        return found

    def best(self) -> Floats:
        """Find the highest point, over (statistic, parameter). On a plateau, the nearest to its centre."""
        found = []
        for heights, weights in zip(self.log_likelihood, self.weights, strict=True):
            top = heights >= heights.max() - 1e-9
            tied = self.values[:, top].T
            found.append(tied[((tied - np.average(tied, 0, weights[top])) ** 2).sum(1).argmin()])
        return np.array(found)


@dataclass(frozen=True, eq=False)
class Net:
    """Points spread over where the posteriors of one truth's mocks fall, which spares each its search."""

    free: dict[str, Floats]
    fixed: dict[str, float]
    log_volume: Floats

    @classmethod
    def around(cls, pilots: Sequence[Likelihood], model: Model, generator: np.random.Generator) -> "Net":
        """Follow a low power of the mean likelihood of a few mocks."""
        target, size = _Widened(model, pilots[0], pilots), _NET_POINTS * 2 ** len(model.free)
        proposal = explore(target, generator)[1].allotted(size)
        values = proposal.draw(size, 1, generator)[:, 0]
        values = values[:, target.allows(values)]
        return cls(
            dict(zip(model.free, values, strict=True)), model.fixed, -np.log(proposal.over_prior(values))
        )

    def catch(self, likelihood: Likelihood) -> Points | None:
        """Weigh the points for one mock; None if too few lie under some statistic's posterior."""
        heights = likelihood.at(**self.fixed, **self.free)
        if min(map(effective_size, heights + self.log_volume)) < _FEWEST_EFFECTIVE:
            return None
        return Points(np.array(list(self.free.values())), heights, normalised(heights + self.log_volume))


@dataclass(frozen=True)
class _Widened(Target):
    pilots: Sequence[Likelihood] = ()

    def evaluate(self, parameters: xr.Dataset) -> Floats:
        return _NET_POWER * np.mean(
            [Target(self.model, each).evaluate(parameters) for each in self.pilots], 0
        )


def posterior_points(likelihood: Likelihood, model: Model, generator: np.random.Generator) -> Points:
    """Cover a model's whole prior with points, closest together where any statistic's posterior lies."""
    target = Target(model, likelihood)
    if len(model.free) > 1:
        cloud, _ = explore(target, generator)
        values, heights, log_volume = cloud.points, cloud.log_likelihood, cloud.log_volume
    elif model.free:
        values, heights, log_volume = _along_line(target, likelihood)
    else:
        values, heights, log_volume = np.empty((0, 1)), target.evaluate(model.on({})), np.zeros(1)
    if not np.isfinite(heights).any(1).all():
        raise ValueError(f"model {model.name!r} holds only impossible universes; widen its ranges")
    return Points(values, heights, normalised(heights + log_volume))


def _along_line(target: Target, likelihood: Likelihood) -> tuple[Floats, Floats, Floats]:
    """Cut one parameter's prior into equal cells, then split the heavy ones again and again."""
    ((name, shape),) = target.model.shapes.items()

    def evaluate(shares: Floats) -> Floats:
        values = shape.quantile(shares)
        heights = likelihood.at(**target.model.fixed, **{name: values})
        return np.where(target.allows(values[None]), heights, -np.inf)

    widths = np.full(_FIRST_CELLS, 1 / _FIRST_CELLS)
    centres = np.cumsum(widths) - widths / 2
    heights = evaluate(centres)
    for _ in range(_MAX_ROUNDS if np.isfinite(heights).any(1).all() else 0):
        roots = np.pad(np.exp((heights - heights.max(1, keepdims=True)) / 2), ((0, 0), (1, 1)))
        # A peak may hide anywhere between a cell's centre and its neighbours'.
        bounds = np.maximum(np.maximum(roots[:, :-2], roots[:, 2:]), roots[:, 1:-1]) * widths
        heavy = (bounds > _LARGEST_SHARE * bounds.sum(1, keepdims=True) * (1 + 1e-9)).any(0)
        if not heavy.any():
            break
        parts = np.where(heavy, _PARTS, 1)
        widths, heights, new = (np.repeat(each, parts, -1) for each in (widths / parts, heights, heavy))
        centres = np.cumsum(widths) - widths / 2
        heights[:, new] = evaluate(centres[new])
    return shape.quantile(centres)[None], heights, np.log(widths)
