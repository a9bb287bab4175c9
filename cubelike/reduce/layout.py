"""What every reduction needs to know of its input: its kind, its axes and their quadrature weights."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import xarray as xr
from dask.base import tokenize
from numpy.typing import NDArray

from cubelike.cube.parameters import LONG_NAMES, PARAMETERS, scanned

Floats = NDArray[np.float64]


def as_cube(cube: xr.DataArray, *, scattered: bool = False) -> xr.DataArray:
    """Check that this is a log-likelihood, and put its axes last, in their usual order."""
    _require_array(cube, "log-likelihood cube", "cubelike.likelihood")
    if cube.name in ("posterior", "prior"):
        raise ValueError(
            f"this is a {cube.name}, a density; pass the cube instead, which cubelike.likelihood(catalog, "
            f"{cube.name}) computes on the same grid"
        )
    return cube if scattered else on_axes(cube).transpose(..., *axes_of(cube))


def as_density(post: xr.DataArray) -> xr.DataArray:
    """Check that this is a density, and put its axes last, in their usual order."""
    _require_array(post, "posterior", "cubelike.posterior")
    if post.name == "log_likelihood":
        raise ValueError("this is a log-likelihood, not a density; pass cubelike.posterior(cube) instead")
    return on_axes(post).transpose(..., *axes_of(post))


def on_axes(array: xr.DataArray) -> xr.DataArray:
    """Refuse what cannot be integrated over, and fix each parameter that has a single value."""
    array = array.squeeze([name for name in scanned(array) if array.sizes[name] == 1])
    if strays := [dim for dim in parameter_dims(array) if dim not in PARAMETERS]:
        raise ValueError(
            f"the parameters are scattered points along {strays[0]!r}, which have no volume to integrate "
            "over; use a grid from cubelike.grid(...)"
        )
    for name in scanned(array):
        if name not in array.coords or not array.sizes[name]:
            raise ValueError(f"the {name} axis has no values; select a range that the grid covers")
        if not (np.diff(array[name].values) > 0).all():
            raise ValueError(
                f"the values of {name} do not increase; use .sortby({name!r}).drop_duplicates({name!r})"
            )
    return array


def axes_of(array: xr.DataArray) -> tuple[str, ...]:
    """Name the parameters that are integrated over."""
    return tuple(name for name in scanned(array) if array.sizes[name] > 1)


def parameter_dims(array: xr.DataArray) -> list[Hashable]:
    """Name the dimensions along which some parameter changes."""
    used = {dim for name in PARAMETERS if name in array.coords for dim in array[name].dims}
    return [dim for dim in array.dims if dim in used or dim in PARAMETERS]


def varying(array: xr.DataArray) -> tuple[str, ...]:
    """Name the axes, then the derived parameter if it changes along them."""
    axes = axes_of(array)
    derived = (name for name in PARAMETERS if name in array.coords and name not in axes)
    return (*axes, *(name for name in derived if array[name].size > 1))


def require_varying(array: xr.DataArray, names: Iterable[str]) -> None:
    """Refuse a name that is repeated, fixed, integrated out or no parameter at all."""
    names, known = list(names), varying(array)
    for name in names:
        if name not in known:
            fixed = name in PARAMETERS and name in array.coords
            problem = f"is fixed at {float(array[name]):g}" if fixed else "is not a parameter here"
            raise ValueError(f"{name!r} {problem}; those that vary are: {', '.join(known) or 'none'}")
        if names.count(name) > 1:
            raise ValueError(f"{name!r} is named twice; name each parameter once")


def require_level(level: float) -> None:
    """Refuse a probability outside (0, 1)."""
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise ValueError(f"level is {level}; it is one probability between 0 and 1, such as 0.683")


def cell_edges(nodes: Floats) -> Floats:
    """Bound the stretch of an axis that each node stands for: midway to its neighbours."""
    return np.concatenate([nodes[:1], (nodes[1:] + nodes[:-1]) / 2, nodes[-1:]])


def cell_widths(nodes: Floats) -> Floats:
    """Return the weights of the trapezoid rule, which `DataArray.integrate` uses too."""
    return np.diff(cell_edges(nodes))


def coords_over(array: xr.DataArray, dims: Iterable[Hashable]) -> dict[Hashable, xr.Variable]:
    """Pick the coordinates that still mean something when only `dims` are left."""
    dims = set(dims)
    return {
        name: coord.variable
        for name, coord in array.coords.items()
        if dims.issuperset(coord.dims) and not str(name).startswith("prior_")
    }


def named(long_name: str) -> dict[str, str]:
    """Return the CF attributes of a pure number."""
    return {"long_name": long_name, "units": "1"}


def parameter_attrs(name: str) -> dict[str, str]:
    """Return the CF attributes of a parameter."""
    return named(LONG_NAMES[name])


def provenance(source: xr.DataArray | xr.Dataset, long_name: str | None = None, **more: Any) -> dict:
    """Return the attributes of a result: those of its source, under its own name."""
    attrs = {key: value for key, value in source.attrs.items() if key not in ("long_name", "units")}
    return attrs | more | (named(long_name) if long_name else {})


@dataclass(frozen=True)
class _Origin:
    token: str
    parts: Any

    def __deepcopy__(self, memo: dict) -> "_Origin":
        return self


def remember(array: xr.DataArray, parts: Any) -> xr.DataArray:
    """Note what an array was built from, so that a reduction can work from those smaller parts."""
    array.encoding["origin"] = _Origin(_fingerprint(array), parts)
    return array


def recall(array: xr.DataArray) -> Any:
    """Return what `remember` noted, or None if the array has been changed since."""
    origin = array.encoding.get("origin")
    return origin.parts if origin and origin.token == _fingerprint(array) else None


def _fingerprint(array: xr.DataArray) -> str:
    return tokenize(array.data, array.dims, [index.values for index in array.indexes.values()])


def _require_array(array: object, kind: str, maker: str) -> None:
    if not isinstance(array, xr.DataArray):
        raise ValueError(f"expected a {kind}, as {maker} returns, but got a {type(array).__name__}")
    if array.name == "p_value":
        raise ValueError(f"these are p-values, not a {kind}; use cubelike.confidence_region")
