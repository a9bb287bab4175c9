"""The results that a figure shows, whatever their kind."""

from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from cubelike.analysis.extras import as_posterior
from cubelike.analysis.table import as_mapping
from cubelike.plot.style import MAX_OVERLAID, split
from cubelike.reduce import conditional, layout
from cubelike.reduce.draws import Draws, is_draws
from cubelike.reduce.posterior import marginal_on_grid
from cubelike.reduce.samples import as_draws, needs_draws
from cubelike.reduce.summary import is_summary, summary, summary_marginal


class Shown:
    """A posterior, a cube, draws or a summary, under its label."""

    def __init__(self, label: str, result: Any) -> None:
        if not (isinstance(result, xr.DataArray) or is_summary(result) or is_draws(result)):
            raise ValueError(
                f"this {type(result).__name__} is not a summary, a posterior or draws; give one of those"
            )
        self.label, self.result = label, result

    @cached_property
    def summary(self) -> xr.Dataset:
        return self.result if is_summary(self.result) else summary(self.result, planes=False)

    @property
    def names(self) -> list[str]:
        """The parameters that vary."""
        if isinstance(self.result, xr.DataArray):
            return [*layout.varying(self.result), *conditional.names_in(self.result)]
        return self.result.parameter.values.tolist() if is_summary(self.result) else self._draws.names

    def densities(self, *names: str) -> list[tuple[str, xr.DataArray]]:
        """The density of some parameters under each statistic that determines them, with its label."""
        if not is_summary(self.result) and needs_draws(self.result, names):
            density = self._draws.marginal(*names)
        elif is_summary(self.result) or "summary" in vars(self):
            density = summary_marginal(self.summary, *names)
        else:
            density = marginal_on_grid(self.result, *names).compute()
        return [
            (label, part)
            for label, part in self.labelled(density, len(names))
            if not np.isnan(part.values).any()
        ]

    def labelled(self, array: Any, own_dims: int) -> list[tuple[str, Any]]:
        """Split an array along all but its last dimensions, and name each part."""
        parts = split(array, array.dims[: array.ndim - own_dims])
        return [(", ".join(filter(None, [self.label, name])) or "posterior", part) for name, part in parts]

    @cached_property
    def _draws(self) -> Draws:
        return Draws(as_draws(as_posterior(self.result)))


def shown(results: Any, label: str | None = None) -> list[Shown]:
    """Take one result, or a mapping of labels to results."""
    named = as_mapping(results)
    if len(named) > MAX_OVERLAID:
        raise ValueError(f"there are {len(named)} results, but a figure overlays at most {MAX_OVERLAID}")
    return [Shown(", ".join(filter(None, [label, own])), result) for own, result in named.items()]
