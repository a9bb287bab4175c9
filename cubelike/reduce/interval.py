"""Credible intervals, each with a status that says whether it is a clean measurement."""

from itertools import combinations

import numpy as np
import xarray as xr

from cubelike.cube.parameters import LONG_NAMES
from cubelike.reduce import layout, status
from cubelike.reduce.curve import densest, quantiles, refined
from cubelike.reduce.derived import change_variables, parents
from cubelike.reduce.layout import Floats
from cubelike.reduce.marginals import Marginals, gather
from cubelike.reduce.posterior import source_of
from cubelike.scheduling import locally_if_unreachable

BOUNDS = ["lower", "median", "upper"]
METHODS = ("equal_tailed", "hpd")


@locally_if_unreachable
def interval(
    post: xr.DataArray, name: str, *, level: float = 0.683, method: str = "equal_tailed"
) -> xr.DataArray:
    """Find the median and a credible interval of one parameter.

    Parameters
    ----------
    post
        A posterior, or any marginal of it that still has `name`.
    name
        A scanned parameter, or the derived one (``omega_k`` or ``omega_lambda``).
    level
        The probability inside the interval.
    method
        ``"equal_tailed"``, or ``"hpd"`` for the hull of the densest region.

    Returns
    -------
    xarray.DataArray
        Over ``bound`` = lower, median, upper. Its ``status`` coordinate is ``ok``; ``upper_limit``,
        ``lower_limit`` or ``unconstrained`` if the grid or prior cuts the posterior below, above or on
        both sides; ``unresolved`` if the grid is too coarse; or ``disjoint`` if there are separate modes.

    Examples
    --------
    >>> import cubelike as cl
    >>> found = interval(cl.prior(cl.grid(omega_m=(0, 1, 11))), "omega_m", level=0.9)
    >>> found.values.round(3).tolist(), found.status.item()
    ([0.05, 0.5, 0.95], 'unconstrained')
    """
    layout.require_level(level)
    if method not in METHODS:
        raise ValueError(f"method is {method!r}; it must be one of {', '.join(METHODS)}")
    source, factors = source_of(post)
    layout.require_varying(source, [name])
    axes, own = layout.axes_of(source), set(parents(source, name))
    keys = [*combinations(axes, 1), *(pair for pair in combinations(axes, 2) if own.intersection(pair))]
    _, marginals = gather(source, factors, keys)
    joint = marginals[tuple(axis for axis in axes if axis in own)]
    return interval_of(change_variables(joint, [name]), joint, marginals, level, method)


def interval_of(
    density: xr.DataArray, joint: xr.DataArray, marginals: Marginals, level: float, method: str
) -> xr.DataArray:
    """Find the interval of a density over its last axis.

    Its status also depends on `joint`, the density over that axis's parents, and on the other marginals.
    """
    *dims, name = (str(dim) for dim in density.dims)
    nodes, own = density[name].values, parents(joint, name)
    bounds = np.empty((*density.shape[:-1], 3))
    words = np.empty(density.shape[:-1], dtype=object)
    unsettled = name in str(density.attrs.get("unresolved", "")).split()
    for index in np.ndindex(words.shape):
        values = density.values[index]
        bounds[index], disjoint = _bounds(nodes, values, level, method)
        cut = status.cut_ends(values, level)
        if len(own) == 2:
            x, y = (joint[dim].values for dim in joint.dims[-2:])
            cut |= status.cut_by_parents(x, y, joint.values[index], level)
        spoilt = _spoilt_by_others(own, marginals, index, np.ptp(bounds[index]))
        words[index] = status.status_of(
            unsettled or spoilt or status.too_coarse(nodes, values), cut, disjoint
        )
    coords = layout.coords_over(density, dims) | {"bound": BOUNDS, "status": (dims, words.astype(str))}
    attrs = layout.provenance(density, LONG_NAMES[name], level=level, method=method)
    return xr.DataArray(bounds, coords, (*dims, "bound"), name, attrs)


def _spoilt_by_others(
    own: tuple[str, ...], marginals: Marginals, index: tuple[int, ...], width: float
) -> bool:
    """Say whether the interval of a parameter with these parents suffers from the steps of another axis."""
    lines = {
        key[0]: (line[key[0]].values, line.values[index]) for key, line in marginals.items() if len(key) == 1
    }
    for pair in (key for key in marginals if len(key) == 2 and set(key) & set(own)):
        plane = marginals[pair].values[index]
        if status.falls_between_nodes(plane):
            return True
        for axis, other, rows in ((*pair, plane.T), (*pair[::-1], plane)):
            nodes, values = lines[other]
            if axis in own and status.too_coarse(nodes, values):
                step = np.gradient(nodes)[values.argmax()]
                if step > width / 3 if other in own else status.leans(marginals[pair][axis].values, rows):
                    return True
    return False


def _bounds(nodes: Floats, values: Floats, level: float, method: str) -> tuple[Floats, bool]:
    """Return lower, median and upper, and whether the interval spans separate modes."""
    edges, density, mass = refined(nodes, values)
    bounds = quantiles(edges, mass, level)
    if method == "hpd":
        inside = density >= densest(density, mass, np.array(level))
        bounds[::2] = edges[:-1][inside][0], edges[1:][inside][-1]
        return bounds, np.diff(edges)[inside].sum() < 0.95 * (bounds[2] - bounds[0])
    banks = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    valley = (density < 0.1 * banks) & (edges[1:] > bounds[0]) & (edges[:-1] < bounds[2])
    return bounds, bool(valley.any())
