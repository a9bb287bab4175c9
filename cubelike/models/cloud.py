"""Weighted points that stand for a model's posterior."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from cubelike.cube.likelihood import Likelihood
from cubelike.cube.parameters import PARAMETERS
from cubelike.models.model import Model, holds
from cubelike.models.proposal import Proposal
from cubelike.reduce.layout import Floats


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


class Cloud:
    """Rounds of points, each weighed against the mixture of all the rounds' proposals.

    So a mode that one round saw is never forgotten, and a lucky point in a poor round does not dominate.
    """

    def __init__(self, target: Target, generator: np.random.Generator) -> None:
        self.target, self.generator = target, generator
        self.points = np.empty((len(target.model.free), 0))
        self.log_likelihood = target.evaluate(target.model.at(self.points))
        self._rounds: list[tuple[int, Proposal]] = []
        self._density = np.empty(0)  # points drawn per unit of prior, at each point

    @property
    def log_volume(self) -> Floats:
        """The log of the share of the prior that each point stands for."""
        return -np.log(self._density)

    @property
    def log_weights(self) -> Floats:
        """Over (statistic, point). The weights of a statistic add up to its evidence."""
        return self.log_likelihood + self.log_volume

    def extend(self, proposal: Proposal, n: int) -> Floats:
        """Draw a round of points, and return the logs of their weights under its proposal alone."""
        proposal = proposal.allotted(n)
        drawn = proposal.draw(n, 1, self.generator)[:, 0]
        drawn = drawn[:, self.target.allows(drawn)]
        values = self.target.evaluate(self.target.model.at(drawn))
        own = n * proposal.over_prior(drawn)
        earlier = sum(size * other.over_prior(drawn) for size, other in self._rounds)
        self._density = np.concatenate([self._density + n * proposal.over_prior(self.points), own + earlier])
        self._rounds.append((n, proposal))
        self.points = np.hstack([self.points, drawn])
        self.log_likelihood = np.hstack([self.log_likelihood, values])
        return values - np.log(own)


def normalised(log_weights: Floats) -> Floats:
    """Turn the logs of weights into weights that add up to 1 along the last axis."""
    weights = np.exp(np.maximum(log_weights - log_weights.max(-1, keepdims=True), -300))
    return weights / weights.sum(-1, keepdims=True)


def effective_size(log_weights: Floats) -> float:
    """Count how many equally weighted points these are worth."""
    return float(1 / (normalised(log_weights) ** 2).sum()) if np.isfinite(log_weights).any() else 0.0
