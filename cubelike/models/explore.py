"""Find where a model's posterior lies, by adaptive importance sampling on rising powers of the likelihood.

Every round's points are kept and weighed against the mixture of all the rounds' proposals, so a mode
that was once seen is not forgotten.
"""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from cubelike.cube.likelihood import Likelihood
from cubelike.cube.parameters import PARAMETERS
from cubelike.models.model import Model, holds
from cubelike.models.proposal import Proposal
from cubelike.reduce.layout import Floats

_ROUND_SIZES = {1: 1024, 2: 4096, 3: 8192, 4: 8192, 5: 16384}
_MAX_ROUNDS = 24
_FINAL_POWER = 0.8  # of the likelihood that the Gaussians follow: a little wider than the posterior
_GOOD_EFFICIENCY = 0.2
_CLIMBERS, _ELITE, _MAX_CLIMBS = 256, 24, 30


@dataclass(frozen=True)
class Target:
    """A model, and its log-likelihood for each statistic. With no likelihood it is the prior alone."""

    model: Model
    likelihood: Likelihood | None = None

    @property
    def prior(self) -> Proposal:
        """The model's prior before its cut, as something to draw from."""
        return Proposal(tuple(self.model.shapes.values()))

    def allows(self, points: Floats) -> NDArray[np.bool_]:
        """Say which points are within the prior's bounds and its cut."""
        allowed = np.ones(points.shape[1], dtype=bool)
        for shape, row in zip(self.model.shapes.values(), points, strict=True):
            allowed &= (row >= shape.low) & (row <= shape.high)
        if self.model.where is not None and allowed.any():
            allowed[allowed] = holds(self.model.where, self.model.at(points[:, allowed])).values
        return allowed

    def evaluate(self, parameters: xr.Dataset) -> Floats:
        """Return the log-likelihood over (statistic, point)."""
        n_points = parameters.sizes.get("point", 1)
        if self.likelihood is None:
            return np.zeros((1, n_points))
        if n_points == 0:
            return np.empty((len(self.likelihood.statistics), 0))
        values = {name: parameters.variables[name].values for name in PARAMETERS if name != "omega_k"}
        return self.likelihood.at(**values).reshape(-1, n_points)


@dataclass(frozen=True)
class Cloud:
    """Weighted points that stand for the posterior of each statistic."""

    points: Floats
    log_likelihood: Floats
    log_volume: Floats
    """The log of the share of the prior that each point stands for."""
    proposal: Proposal
    """What the last round drew from."""

    @property
    def log_weights(self) -> Floats:
        """Over (statistic, point). The weights of a statistic add up to its evidence."""
        return self.log_likelihood + self.log_volume


def explore(target: Target, generator: np.random.Generator) -> Cloud:
    """Draw rounds of points, each from a proposal fitted to the earlier ones, until it fits them well."""
    n = _ROUND_SIZES[len(target.model.free)]
    proposal, proposals, efficiencies = target.prior, [], []
    points, density = np.empty((len(target.model.free), 0)), np.empty(0)
    log_likelihoods: list[Floats] = []
    for _ in range(_MAX_ROUNDS):
        drawn = proposal.draw(n, 1, generator)[:, 0]
        drawn = drawn[:, target.allows(drawn)]
        log_likelihoods.append(target.evaluate(target.model.at(drawn)))
        own = proposal.over_prior(drawn)
        earlier = sum(other.over_prior(drawn) for other in proposals)
        density = np.concatenate([density + proposal.over_prior(points), own + earlier])
        points, proposals = np.hstack([points, drawn]), [*proposals, proposal]
        cloud = Cloud(points, np.hstack(log_likelihoods), -np.log(n * density), proposal)
        possible = np.isfinite(cloud.log_likelihood).any(1)
        if not possible.any():
            continue
        powers = [_power(row, cloud.log_volume, n / 16) for row in cloud.log_likelihood[possible]]
        if min(powers) == _FINAL_POWER:
            efficiencies.append(min(map(effective_size, log_likelihoods[-1][possible] - np.log(own))) / n)
            stalled = len(efficiencies) > 3 and efficiencies[-1] < 1.1 * efficiencies[-3]
            if stalled or efficiencies[-1] > _GOOD_EFFICIENCY:
                break
        tempered = np.array(powers)[:, None] * cloud.log_likelihood[possible] + cloud.log_volume
        proposal = proposal.following(points, normalised(tempered).mean(0), generator).allotted(n)
    return cloud


def climb(
    target: Target, cloud: Cloud, statistic: int, generator: np.random.Generator
) -> tuple[Floats, float]:
    """Climb from the best points of a cloud to the highest likelihood within the prior.

    Each step scatters points around the best so far, with the spread of the runners-up. It needs no
    gradient, so it takes steps, ridges and bounds alike.
    """
    points, heights = cloud.points, cloud.log_likelihood[statistic]
    lows, highs = np.array([[shape.low, shape.high] for shape in target.model.shapes.values()]).T[..., None]
    for _ in range(_MAX_CLIMBS):
        elite = np.argsort(-heights)[:_ELITE]
        points, heights = points[:, elite], heights[elite]
        if heights[-1] > heights[0] - 1e-4:
            break
        steps = (points - points[:, :1]) @ generator.standard_normal((len(elite), _CLIMBERS))
        tried = np.clip(points[:, :1] + steps * 1.2 / np.sqrt(len(elite)), lows, highs)
        tried = tried[:, target.allows(tried)]
        points = np.hstack([points, tried])
        heights = np.append(heights, target.evaluate(target.model.at(tried))[statistic])
    return points[:, heights.argmax()], heights.max()


def normalised(log_weights: Floats) -> Floats:
    """Turn the logs of weights into weights that add up to 1 along the last axis."""
    weights = np.exp(np.maximum(log_weights - log_weights.max(-1, keepdims=True), -300))
    return weights / weights.sum(-1, keepdims=True)


def effective_size(log_weights: Floats) -> float:
    """Count how many equally weighted points these are worth."""
    return float(1 / (normalised(log_weights) ** 2).sum()) if np.isfinite(log_weights).any() else 0.0


def _power(log_likelihood: Floats, log_volume: Floats, size: float) -> float:
    """Find the highest power of the likelihood that leaves the points worth `size` equal ones."""

    def enough(power: float) -> bool:
        return effective_size(power * log_likelihood + log_volume) >= size

    low, high = 1e-12, _FINAL_POWER
    if enough(high):
        return high
    for _ in range(9):
        middle = np.sqrt(low * high)
        low, high = (middle, high) if enough(middle) else (low, middle)
    return low
