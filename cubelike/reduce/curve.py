"""A density between the nodes of its axis."""

import numpy as np

from cubelike.reduce.layout import Floats


def interpolate(nodes: Floats, values: Floats, points: Floats) -> Floats:
    """Interpolate along the last axis with a cubic that never overshoots a step or goes negative.

    A straight line between nodes would widen a peak three cells across by 4%; this widens it by under 1%.
    Points beyond the axis take the value at its end. Rows of `points` go with the last rows of `values`.
    """
    steps = np.diff(nodes)
    secants = np.diff(values) / steps
    before = np.concatenate([secants[..., :1], secants], axis=-1)
    after = np.concatenate([secants, secants[..., -1:]], axis=-1)
    limit = 3 * np.minimum(abs(before), abs(after))
    padded = np.pad(steps, 1, mode="edge")
    slopes = (before * padded[1:] + after * padded[:-1]) / (padded[1:] + padded[:-1])
    # Only a summit may rise above its nodes, since a smooth peak seldom falls on one.
    lower_neighbour = np.minimum(np.roll(values, 1, -1), np.roll(values, -1, -1))
    summit = (before > 0) & (after < 0) & (values < 3 * lower_neighbour)
    slopes = np.where(summit, slopes, np.clip(slopes, -limit, limit) * (np.sign(before) == np.sign(after)))
    cell = np.clip(np.searchsorted(nodes, points) - 1, 0, len(steps) - 1)
    t = np.clip((points - nodes[cell]) / steps[cell], 0, 1)
    at = (..., cell) if points.ndim == 1 else (..., np.arange(len(points))[:, None], cell)
    secant = secants[at]
    bend = (1 - t) * (slopes[at] - secant) - t * (slopes[..., 1:][at] - secant)
    return np.maximum(values[at] + t * steps[cell] * (secant + (1 - t) * bend), 0)


def refined(nodes: Floats, values: Floats) -> tuple[Floats, Floats, Floats]:
    """Split each step of an axis; return the edges, and the density and the probability between them."""
    parts = int(np.clip(2**13 // len(nodes), 1, 32))
    edges = np.interp(np.arange((len(nodes) - 1) * parts + 1) / parts, np.arange(len(nodes)), nodes)
    density = interpolate(nodes, values, (edges[1:] + edges[:-1]) / 2)
    mass = density * np.diff(edges)
    return edges, density, mass / mass.sum()


def quantiles(edges: Floats, mass: Floats, level: float) -> Floats:
    """Return the lower bound, median and upper bound of the equal-tailed interval."""
    return np.interp([(1 - level) / 2, 0.5, (1 + level) / 2], np.append(0, mass.cumsum()), edges)


def densest(density: Floats, mass: Floats, levels: Floats) -> Floats:
    """Find the highest density at and above which lies at least each level of probability.

    Cells that differ only by rounding tie, and the threshold lets them all in.
    """
    order = np.argsort(density)[::-1]
    reached = np.searchsorted(mass[order].cumsum(), levels * mass.sum() * (1 - 1e-12))
    return density[order[reached]] * (1 - 1e-10)


def roughness(values: Floats, axis: int = -1) -> float:
    """Measure how much a density bends from node to node: (step/σ)² for a Gaussian, 4 for a spike."""
    return float(abs(np.diff(values, 2, axis)).sum() / values.sum())
