"""A likelihood as the plain function that samplers and optimisers take."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cubelike.cube.chunks import evaluate
from cubelike.cube.evaluator import Evaluator
from cubelike.parameters import Parameter


class LogProb:
    """See `Likelihood.log_prob`."""

    def __init__(self, evaluator: Evaluator, free: Sequence[Parameter], fixed: Mapping[str, float]) -> None:
        self.evaluator, self.names, self.fixed = evaluator, [each.name for each in free], dict(fixed)
        self.low, self.high = np.reshape([each.limits for each in free], (-1, 2)).T

    def __call__(self, point: ArrayLike) -> Any:
        points = np.asarray(point, float)
        if points.ndim not in (1, 2) or points.shape[-1] != len(self.names):
            raise ValueError(f"the point has shape {points.shape}; give a value for each of {self.names}")
        rows = np.atleast_2d(points)
        inside = ((rows >= self.low) & (rows <= self.high)).all(1)
        given: dict[str, Any] = self.fixed | dict(zip(self.names, rows[inside].T, strict=True))
        out = np.full(len(rows), -np.inf)
        if inside.any():
            out[inside] = evaluate(self.evaluator, 1, given | self.evaluator.expansion.completed(given))[0]
        return out if points.ndim == 2 else float(out[0])
