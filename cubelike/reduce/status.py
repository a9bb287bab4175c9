"""Whether an interval is a clean measurement, or is shaped by the grid's edges or steps."""

from statistics import NormalDist

import numpy as np

from cubelike.reduce import layout
from cubelike.reduce.curve import quantiles, refined, roughness
from cubelike.reduce.layout import Floats

_MIN_CELLS = 3  # across the 68.3% interval: with fewer, its width is off by more than 1%
_MAX_ROUGHNESS = 1.2  # beyond this the marginal is a comb, as when a thin ridge falls between nodes
_MAX_RIDGE_ROUGHNESS = 2.2  # σ is about half a step, below which a sum across the ridge fails
_MAX_SHIFT = 1.5  # of a ridge from one node of another axis to the next, in units of its own σ


def status_of(unresolved: bool, cut: np.ndarray, disjoint: bool) -> str:
    """Name the gravest fault of an interval. `cut` says whether it is cut below, and above."""
    faults = {
        "unresolved": unresolved,
        "unconstrained": cut.all(),
        "disjoint": disjoint,
        "upper_limit": cut[0],
        "lower_limit": cut[1],
    }
    return next((name for name, found in faults.items() if found), "ok")


def too_coarse(nodes: Floats, values: Floats) -> bool:
    """Say whether an axis has too few nodes for the density along it."""
    if roughness(values) > _MAX_ROUGHNESS:
        return True
    shares = values * layout.cell_widths(nodes)
    if shares.max() < 0.1 * shares.sum():  # the interval spans at least six cells
        return False
    edges, _, mass = refined(nodes, values)
    lower, _, upper = np.interp(quantiles(edges, mass, 0.683), nodes, np.arange(len(nodes)))
    return upper - lower < _MIN_CELLS


def falls_between_nodes(plane: Floats) -> bool:
    """Say whether a plane holds a ridge that neither axis resolves, so that its nodes sample it by luck."""
    return min(roughness(plane, 0), roughness(plane, 1)) > _MAX_RIDGE_ROUGHNESS


def leans(nodes: Floats, plane: Floats) -> bool:
    """Say whether a density along `nodes` jumps between the two heaviest rows of a plane.

    If the axis of the rows is too coarse, such a marginal is only a slice of the true one.
    """
    mass = plane * layout.cell_widths(nodes)
    second, first = mass[np.argsort(mass.sum(1))[-2:]]
    if not second.any():
        return True
    mean = np.average(nodes, weights=first)
    sigma = np.sqrt(np.average((nodes - mean) ** 2, weights=first))
    return abs(np.average(nodes, weights=second / second.max()) - mean) > _MAX_SHIFT * sigma


def cut_ends(values: Floats, level: float) -> np.ndarray:
    """Say whether the density is still high where it ends below, and above.

    High means that a Gaussian would end within 1σ of the interval, which moves a bound by 4% of the width.
    """
    first, last = np.flatnonzero(values)[[0, -1]]
    # At a prior's bound the outermost cell is only partly filled, so its neighbour counts too.
    ends = values[first : first + 1 + (first > 0)], values[max(last - (last < len(values) - 1), 0) : last + 1]
    sigmas = NormalDist().inv_cdf((1 + level) / 2) + 1
    return np.array([end.max() for end in ends]) > values.max() * np.exp(-(sigmas**2) / 2)


def cut_by_parents(x: Floats, y: Floats, plane: Floats, level: float) -> np.ndarray:
    """Say on which sides 1 − x − y is cut, by where it lies along each edge that cuts the plane."""
    mass = plane * np.outer(layout.cell_widths(x), layout.cell_widths(y))
    derived = 1 - x[:, None] - y
    mean = np.average(derived, weights=mass)
    spread = np.sqrt(np.average((derived - mean) ** 2, weights=mass))
    cut = np.zeros(2, dtype=bool)
    for nodes, rows, values in ((x, mass, derived), (y, mass.T, derived.T)):
        along = rows.sum(1) / layout.cell_widths(nodes)
        for edge in np.flatnonzero(along)[[0, -1]][cut_ends(along, level)]:
            shift = np.average(values[edge], weights=rows[edge]) - mean
            cut |= [shift < -spread / 2, shift > spread / 2]
    return cut
