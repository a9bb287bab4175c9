"""Credible intervals, each with a status that says whether it is a clean measurement."""

from statistics import NormalDist

import numpy as np
import xarray as xr

from cubelike.cube.parameters import LONG_NAMES
from cubelike.reduce import layout
from cubelike.reduce.curve import interpolate, roughness
from cubelike.reduce.derived import change_variables, parents
from cubelike.reduce.layout import Floats
from cubelike.reduce.posterior import marginal

BOUNDS = ["lower", "median", "upper"]
METHODS = ("equal_tailed", "hpd")
_MIN_CELLS = 3  # across the 68.3% interval: with fewer, its width is off by more than 1%
_MAX_ROUGHNESS = 1.2  # beyond this the marginal is a comb, as when a thin ridge falls between nodes
_LIMITS = {(False, False): "ok", (True, False): "upper_limit", (False, True): "lower_limit"}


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
    density = layout.as_density(post)
    layout.require_varying(density, [name])
    joint = marginal(post, *parents(density, name)).compute()
    return interval_of(joint, change_variables(joint, [name]), level, method)


def interval_of(joint: xr.DataArray, density: xr.DataArray, level: float, method: str) -> xr.DataArray:
    """Find the interval of a density over its last axis, given also the density over that axis's parents."""
    *dims, name = (str(dim) for dim in density.dims)
    nodes = density[name].values
    bounds = np.empty((*density.shape[:-1], 3))
    status = np.empty(density.shape[:-1], dtype=object)
    unsettled = name in str(density.attrs.get("unresolved", "")).split()
    planes = joint.values if joint.ndim > density.ndim else None
    for index in np.ndindex(status.shape):
        values = density.values[index]
        bounds[index], disjoint = _bounds(nodes, values, level, method)
        cut = _cut_ends(values, level)
        if planes is not None:
            x, y = (joint[dim].values for dim in joint.dims[-2:])
            cut |= _cut_by_parents(x, y, planes[index], level)
        if unsettled or _unresolved(nodes, values):
            status[index] = "unresolved"
        else:
            status[index] = _LIMITS.get((cut[0], cut[1]), "unconstrained")
            status[index] = "disjoint" if disjoint and not cut.all() else status[index]
    coords = layout.coords_over(density, dims) | {"bound": BOUNDS, "status": (dims, status.astype(str))}
    attrs = layout.provenance(density, LONG_NAMES[name], level=level, method=method)
    return xr.DataArray(bounds, coords, (*dims, "bound"), name, attrs)


def _refined(nodes: Floats, values: Floats) -> tuple[Floats, Floats, Floats]:
    """Split each step of an axis; return the edges, and the density and the probability between them."""
    parts = int(np.clip(2**16 // len(nodes), 1, 32))
    edges = np.interp(np.arange((len(nodes) - 1) * parts + 1) / parts, np.arange(len(nodes)), nodes)
    density = interpolate(nodes, values, (edges[1:] + edges[:-1]) / 2)
    mass = density * np.diff(edges)
    return edges, density, mass / mass.sum()


def _quantiles(edges: Floats, mass: Floats, level: float) -> Floats:
    return np.interp([(1 - level) / 2, 0.5, (1 + level) / 2], np.append(0, mass.cumsum()), edges)


def _bounds(nodes: Floats, values: Floats, level: float, method: str) -> tuple[Floats, bool]:
    """Return lower, median and upper, and whether the interval spans separate modes."""
    edges, density, mass = _refined(nodes, values)
    bounds = _quantiles(edges, mass, level)
    if method == "hpd":
        inside = density >= densest(density, mass, np.array(level))
        bounds[::2] = edges[:-1][inside][0], edges[1:][inside][-1]
        return bounds, np.diff(edges)[inside].sum() < 0.95 * (bounds[2] - bounds[0])
    banks = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    valley = (density < 0.1 * banks) & (edges[1:] > bounds[0]) & (edges[:-1] < bounds[2])
    return bounds, bool(valley.any())


def densest(density: Floats, mass: Floats, levels: Floats) -> Floats:
    """Find the highest density at and above which lies at least each level of probability.

    Cells that differ only by rounding tie, and the threshold lets them all in.
    """
    order = np.argsort(density)[::-1]
    reached = np.searchsorted(mass[order].cumsum(), levels * mass.sum() * (1 - 1e-12))
    return density[order[reached]] * (1 - 1e-10)


def _unresolved(nodes: Floats, values: Floats) -> bool:
    edges, _, mass = _refined(nodes, values)
    lower, _, upper = np.interp(_quantiles(edges, mass, 0.683), nodes, np.arange(len(nodes)))
    return upper - lower < _MIN_CELLS or roughness(values) > _MAX_ROUGHNESS


def _cut_ends(values: Floats, level: float) -> np.ndarray:
    """Say whether the density is still high where it ends below, and above.

    High means that a Gaussian would end within 1σ of the interval, which moves a bound by 4% of the width.
    """
    first, last = np.flatnonzero(values)[[0, -1]]
    # At a prior's bound the outermost cell is only partly filled, so its neighbour counts too.
    ends = values[first : first + 1 + (first > 0)], values[max(last - (last < len(values) - 1), 0) : last + 1]
    sigmas = NormalDist().inv_cdf((1 + level) / 2) + 1
    return np.array([end.max() for end in ends]) > values.max() * np.exp(-(sigmas**2) / 2)


def _cut_by_parents(x: Floats, y: Floats, plane: Floats, level: float) -> np.ndarray:
    """Say on which sides 1 − x − y is cut, by where it lies along each edge that cuts the plane."""
    mass = plane * np.outer(layout.cell_widths(x), layout.cell_widths(y))
    derived = 1 - x[:, None] - y
    mean = np.average(derived, weights=mass)
    spread = np.sqrt(np.average((derived - mean) ** 2, weights=mass))
    cut = np.zeros(2, dtype=bool)
    for nodes, rows, values in ((x, mass, derived), (y, mass.T, derived.T)):
        along = rows.sum(1) / layout.cell_widths(nodes)
        for edge in np.flatnonzero(along)[[0, -1]][_cut_ends(along, level)]:
            shift = np.average(values[edge], weights=rows[edge]) - mean
            cut |= [shift < -spread / 2, shift > spread / 2]
    return cut
