"""The cosmological parameters, and grids over them."""

import warnings
from collections.abc import Hashable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

LONG_NAMES = {
    "omega_m": "matter density Ωm",
    "omega_lambda": "dark-energy density ΩΛ",
    "omega_k": "curvature density Ωk",
    "w": "equation of state w",
    "alpha": "scalar-field exponent α",
    "wa": "equation-of-state slope wa",
}
PARAMETERS = tuple(LONG_NAMES)
"""Every parameter, in the order of a cube's dimensions."""

DEFAULTS = {"w": -1.0, "alpha": 0.0, "wa": 0.0}
LIMITS = dict.fromkeys(PARAMETERS, (-1e6, 1e6)) | {"w": (-100, 100), "wa": (-100, 100), "alpha": (0, 20)}
MAX_AXIS_LENGTH = 100_000_000
DECIMALS = 12
_LAZY_ABOVE = 2**22  # cells of a derived coordinate

Axis = float | tuple[float, float, int] | Sequence[float] | NDArray[np.floating] | xr.DataArray


def grid(
    *,
    omega_m: Axis,
    omega_lambda: Axis | None = None,
    omega_k: Axis | None = None,
    w: Axis = -1,
    alpha: Axis = 0,
    wa: Axis = 0,
) -> xr.Dataset:
    """Make a grid of cosmological models.

    Each parameter is a number (fixed), a tuple ``(start, stop, count)``, or a list or array of
    increasing values. Values are rounded to 12 decimals, so that ``sel(omega_m=0.3)`` works.

    Parameters
    ----------
    omega_m
        Today's matter density.
    omega_lambda, omega_k
        Today's dark-energy density, or the curvature Ωk = 1 − Ωm − ΩΛ (positive is open). Give at most
        one; with neither the model is flat.
    w, wa
        The equation of state, w(z) = w + wa z/(1 + z).
    alpha
        Exponent of the Peebles–Ratra potential V ∝ φ^−α, from 0 (no field) to 20.

    Returns
    -------
    xarray.Dataset
        Coordinates only: scanned parameters are dimensions, and the others are scalar or derived.

    Examples
    --------
    >>> dict(grid(omega_m=(0, 1, 11), w=[-1.2, -1, -0.8]).sizes)
    {'omega_m': 11, 'w': 3}
    """
    if omega_lambda is not None and omega_k is not None:
        raise ValueError("give omega_lambda or omega_k, not both: omega_k = 1 - omega_m - omega_lambda")
    given = {"omega_m": omega_m, "omega_lambda": omega_lambda, "omega_k": omega_k}
    given |= {"w": w, "alpha": alpha, "wa": wa}
    return as_grid(
        xr.Dataset(coords={name: _axis(name, spec) for name, spec in given.items() if spec is not None})
    )


def as_grid(source: xr.Dataset | xr.DataArray) -> xr.Dataset:
    """Return all six parameters of a grid, cube or list of points, checked, as coordinates.

    Missing ones take their defaults or are derived. The labels of other dimensions are kept, bar
    ``statistic``, and so is the model's prior that a fitted grid records.
    """
    if not isinstance(source, xr.Dataset | xr.DataArray):
        raise ValueError(f"the grid is a {type(source).__name__}; make one with cubelike.grid(...)")
    dataset = source if isinstance(source, xr.Dataset) else source.coords.to_dataset()
    if "omega_m" not in dataset.variables:
        raise ValueError(f"the grid has no omega_m, only {list(dataset.variables)}; see cubelike.grid")
    values = {name: xr.Variable((), value) for name, value in DEFAULTS.items()}
    values |= {name: dataset.variables[name] for name in PARAMETERS if name in dataset.variables}
    free, derived = curvature_roles(dataset)
    values.setdefault(free, xr.Variable((), 0.0))
    stated = values.pop(derived, None)
    values = {name: xr.Variable(each.dims, check_range(name, each.values)) for name, each in values.items()}
    values[derived] = _derived(values["omega_m"], values[free])
    if stated is not None and stated.chunks is None and (abs(stated - values[derived]) > 1e-6).any():
        raise ValueError(f"omega_m, omega_lambda and omega_k of the grid do not add up to 1; drop {derived}")
    coords: dict[Hashable, xr.Variable] = {
        name: xr.Variable(values[name].dims, values[name].data, {"long_name": long_name, "units": "1"})
        for name, long_name in LONG_NAMES.items()
    }
    used = {dim for variable in coords.values() for dim in variable.dims}
    labels = {dim: dataset.variables[dim] for dim in used - set(PARAMETERS) if dim in dataset.variables}
    priors = {name: each for name, each in dataset.variables.items() if str(name).startswith("prior_")}
    return xr.Dataset(coords=coords | labels | priors)


def curvature_roles(source: xr.Dataset | xr.DataArray) -> tuple[str, str]:
    """Name which of ``omega_lambda`` and ``omega_k`` was given (scanned or fixed), then the derived one."""
    known = source.variables if isinstance(source, xr.Dataset) else source.coords
    if "omega_lambda" in known and "omega_k" in known:
        by_lambda = "omega_k" not in source.dims and known["omega_lambda"].ndim <= known["omega_k"].ndim
    else:
        by_lambda = "omega_lambda" in known
    return ("omega_lambda", "omega_k") if by_lambda else ("omega_k", "omega_lambda")


def scanned(source: xr.Dataset | xr.DataArray) -> tuple[str, ...]:
    """Name the parameters that are dimensions, in the order of a cube."""
    return tuple(name for name in PARAMETERS if name in source.dims)


def remainder(omega_m: Any, other: Any) -> Any:
    """Ωk from ΩΛ, or ΩΛ from Ωk, rounded so that a flat cell is exactly flat."""
    return (1 - omega_m - other).round(DECIMALS) + 0.0


def check_range(name: str, values: ArrayLike) -> NDArray[np.float64]:
    """Return a parameter's values as floats, if they are within its limits."""
    values = np.asarray(values, dtype=float)
    low, high = LIMITS[name]
    if (bad := ~((values >= low) & (values <= high))).any():
        raise ValueError(f"{name} is {values[bad][0]:g}; it must lie between {low:g} and {high:g}")
    return values


def _axis(name: str, spec: Axis) -> NDArray[np.float64]:
    forms = "a number, a tuple (start, stop, count) or a list of increasing values"
    try:
        values = np.asarray(spec, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} is {spec!r}; it must be {forms}") from None
    if isinstance(spec, tuple):
        if len(spec) != 3 or not isinstance(spec[2], Integral) or not 2 <= spec[2] <= MAX_AXIS_LENGTH:
            raise ValueError(
                f"{name} is {spec}; a tuple means (start, stop, count), with a whole count from 2 to "
                f"{MAX_AXIS_LENGTH:,}. Give single values as a list"
            )
        check_range(name, values[:2])
        values = np.linspace(values[0], values[1], int(spec[2]))
    if values.ndim > 1 or values.size == 0:
        raise ValueError(f"{name} has shape {values.shape}; it must be {forms}")
    values = np.round(values, DECIMALS) + 0.0
    if values.ndim and (stalls := np.flatnonzero(np.diff(values) <= 0)).size:
        before, after = values[stalls[0] : stalls[0] + 2]
        raise ValueError(f"{name} goes from {before:g} to {after:g}; the values of an axis must increase")
    return values


def _derived(omega_m: xr.Variable, other: xr.Variable) -> xr.Variable:
    if omega_m.dims == other.dims or omega_m.size * other.size <= _LAZY_ABOVE:
        return remainder(omega_m, other)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Increasing number of chunks")  # as any outer sum does
        return remainder(omega_m.chunk(2048), other.chunk(2048))
