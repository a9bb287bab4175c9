"""A model: which parameters are fixed, and the prior on the others."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import xarray as xr

from cubelike.cube.parameters import LIMITS, PARAMETERS, as_grid, grid
from cubelike.reduce.layout import Floats
from cubelike.reduce.shapes import Distribution, Logarithmic, Uniform, as_shape

Region = Callable[[xr.Dataset], Any]
"""A test on a Dataset of the six parameters, such as ``lambda p: p.omega_lambda > 0``."""

POSITIVE = ("omega_m", "alpha")
_LOG_FLOOR = 0.01  # where a log prior starts in place of zero, as in Gott et al. 2001, section 8


class Model:
    """A hypothesis: values for some parameters, and a normalised prior on the others.

    Parameters
    ----------
    name
        Its label in results.
    where
        Cuts the prior to a region, and renormalises it: a function of the Dataset of parameters, such as
        ``lambda p: p.w + p.wa < 0``. Results describe it by the first line of its docstring.
    **parameters
        Those of `grid`, with the same defaults. Each is a number, ``(low, high)`` for a uniform prior,
        ``(low, high, "log")``, or a frozen ``scipy.stats`` distribution.

    Examples
    --------
    >>> model = Model("open", omega_m=(0.05, 1, "log"), omega_lambda=0)
    >>> model.free, model.describe()
    (('omega_m',), 'omega_m log-uniform from 0.05 to 1, omega_lambda = 0')
    """

    def __init__(self, name: str, *, where: Region | None = None, **parameters: Any) -> None:
        if not isinstance(name, str) or not name:
            raise ValueError(f"a model's name is {name!r}; give it some text, as in Model('open', ...)")
        if unknown := [key for key in parameters if key not in PARAMETERS]:
            raise ValueError(f"model {name!r} has no parameter {unknown[0]!r}; use {', '.join(PARAMETERS)}")
        if where is not None and not callable(where):
            raise ValueError(f"where of model {name!r} must be a function, such as lambda p: p.w + p.wa < 0")
        self.name, self.where = name, where
        self.parameters = {key: parameters[key] for key in PARAMETERS if parameters.get(key) is not None}
        if "omega_m" not in self.parameters:
            raise ValueError(f"model {name!r} needs omega_m: a number, or a range such as (0.01, 1)")
        self.fixed = {key: float(spec) for key, spec in self.parameters.items() if isinstance(spec, Real)}
        self.shapes = {
            key: _shape(key, spec) for key, spec in self.parameters.items() if key not in self.fixed
        }
        grid(
            **self.fixed, **{key: [shape.low, shape.high] for key, shape in self.shapes.items()}
        )  # checks them

    def __repr__(self) -> str:
        return f"<Model {self.name}: {self.describe()}>"

    @property
    def free(self) -> tuple[str, ...]:
        """The parameters that have a prior, in the order of a cube."""
        return tuple(self.shapes)

    def describe(self) -> str:
        """Put the prior into words."""
        words = [f"{key} {shape}" for key, shape in self.shapes.items()]
        words += [f"{key} = {value:g}" for key, value in self.fixed.items()]
        words += ["flat"] * self.parameters.keys().isdisjoint(["omega_lambda", "omega_k"])
        return ", ".join(words + [self.describe_cut()] * (self.where is not None))

    def describe_cut(self) -> str:
        """Put `where` into words."""
        return "cut to " + (self.where.__doc__ or "a region").strip().partition("\n")[0].rstrip(".")

    def replace(self, **parameters: Any) -> "Model":
        """Copy the model with other values or priors. A bare ``"log"`` or ``"uniform"`` keeps the range."""
        for key, spec in parameters.items():
            if isinstance(spec, str) and type(shape := self.shapes.get(key)) in (Uniform, Logarithmic):
                assert shape is not None
                parameters[key] = (shape.low, shape.high, spec)
        return Model(self.name, where=self.where, **(self.parameters | parameters))

    def with_positive_priors(self, kind: str) -> "Model":
        """Make the priors on Ωm and α ``"uniform"`` or ``"log"``, where they are plain positive ranges."""
        changes = {}
        for key, shape in self.shapes.items():
            low = shape.low or (min(_LOG_FLOOR, shape.high / 100) if kind == "log" else 0)
            if key in POSITIVE and low >= 0 and not isinstance(shape, Distribution):
                changes[key] = (low, shape.high, kind)
        return self.replace(**changes)

    def at(self, points: Floats) -> xr.Dataset:
        """Label points, one row for each free parameter, and add the other parameters."""
        return self.on({name: ("point", row) for name, row in zip(self.free, points, strict=True)})

    def on(self, free: Mapping[str, Any]) -> xr.Dataset:
        """Complete coordinates of the free parameters with the other parameters."""
        return as_grid(xr.Dataset(coords={**self.fixed, **free}))


def holds(region: Region, parameters: xr.Dataset) -> xr.Variable:
    """Apply a test, and check that it gives a truth value for each model."""
    answer = region(parameters)
    labelled = isinstance(answer, xr.DataArray)
    if np.asarray(answer).dtype != bool or not (labelled or np.ndim(answer) == 0):
        raise ValueError(
            "a region must compare the parameters it is given, and so return a boolean DataArray, "
            "as in lambda p: (p.omega_k < 0) & (p.w > -1)"
        )
    return xr.Variable(answer.dims if labelled else (), np.asarray(answer))


def _shape(name: str, spec: Any) -> Uniform:
    if isinstance(spec, str):
        raise ValueError(
            f"the prior on {name} is {spec!r}; a model needs its range too: (low, high, {spec!r})"
        )
    return as_shape(name, spec, LIMITS[name], LIMITS[name])
