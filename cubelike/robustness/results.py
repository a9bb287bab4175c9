"""Labelling that the results of this package share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cubelike.cube.likelihood import Likelihood
from cubelike.models.model import Model
from cubelike.reduce.layout import Floats, require_level

LEVELS = (0.683, 0.95)


def as_levels(levels: float | Sequence[float]) -> Floats:
    """Check one probability or several, and sort them."""
    wanted = np.unique(np.asarray(levels, float))
    for level in wanted if wanted.size else [np.nan]:
        require_level(level)
    return wanted


def labelled(dims: str | tuple[str, ...], values: Any, long_name: str, units: str = "1") -> tuple:
    """Describe a variable of a Dataset."""
    return dims, values, {"long_name": long_name, "units": units}


def fit_attrs(likelihood: Likelihood, model: Model) -> Mapping[str, Any]:
    """Record what was fitted to what."""
    attrs = {key: value for key, value in likelihood.attrs.items() if key not in ("long_name", "units")}
    return attrs | {"model": model.name, "prior": model.describe()}
