"""Credible regions in the plane of two parameters."""

from collections.abc import Sequence

import contourpy
import numpy as np
import xarray as xr

from cubelike.reduce import layout
from cubelike.reduce.curve import densest
from cubelike.reduce.posterior import marginal
from cubelike.scheduling import locally_if_unreachable


@locally_if_unreachable
def contours(
    post: xr.DataArray, x: str, y: str, *, levels: float | Sequence[float] = (0.683, 0.954, 0.997)
) -> xr.Dataset:
    """Find the densest regions of a plane that hold given probabilities.

    Parameters
    ----------
    post
        A posterior, or any marginal of it that still has `x` and `y`.
    x, y
        Scanned or derived parameters.
    levels
        The probability to enclose. Cells tied with the threshold are all inside, so a plateau can make
        a region hold more.

    Returns
    -------
    xarray.Dataset
        Over ``statistic`` and ``level``: the density ``threshold``, the probability really ``enclosed``,
        the ``lower`` and ``upper`` extent of each ``parameter``, and closed outlines as ``x`` and ``y``
        over ``vertex``, with NaN between pieces. An outline follows the grid's edge where that cuts it.

    Examples
    --------
    >>> import cubelike as cl
    >>> flat = cl.prior(cl.grid(omega_m=(0, 1, 5), w=(-2, 0, 5)))
    >>> found = contours(flat, "omega_m", "w", levels=0.5).squeeze("level")
    >>> found.enclosed.item(), found.lower.values.tolist()
    (1.0, [0.0, -2.0])
    """
    wanted = np.atleast_1d(np.asarray(levels, dtype=float))
    for level in wanted if wanted.size else [np.nan]:
        layout.require_level(level)
    plane = marginal(post, y, x).compute()
    areas = np.outer(layout.cell_widths(plane[y].values), layout.cell_widths(plane[x].values))
    shape, dims = (*plane.shape[:-2], len(wanted)), (*plane.dims[:-2], "level")
    threshold, enclosed, outlines = np.empty(shape), np.empty(shape), []
    for index in np.ndindex(shape[:-1]):
        density = plane.values[index]
        mass = density * areas
        threshold[index] = densest(density.ravel(), mass.ravel(), wanted)
        enclosed[index] = [mass[density >= height].sum() / mass.sum() for height in threshold[index]]
        tracer = contourpy.contour_generator(
            plane[x].values, plane[y].values, density, fill_type="OuterOffset"
        )
        outlines += [_outline(tracer, height) for height in threshold[index]]
    vertices = np.full((len(outlines), max(map(len, outlines)), 2), np.nan)
    for padded, outline in zip(vertices, outlines, strict=True):
        padded[: len(outline)] = outline
    vertices = vertices.reshape(*shape, -1, 2)
    variables = {
        "threshold": (dims, threshold, layout.named("posterior density on the contour")),
        "enclosed": (dims, enclosed, layout.named("probability enclosed")),
        "lower": ((*dims, "parameter"), np.nanmin(vertices, -2), layout.named("lowest value in the region")),
        "upper": ((*dims, "parameter"), np.nanmax(vertices, -2), layout.named("highest value in the region")),
        "x": ((*dims, "vertex"), vertices[..., 0], layout.parameter_attrs(x)),
        "y": ((*dims, "vertex"), vertices[..., 1], layout.parameter_attrs(y)),
    }
    coords = layout.coords_over(plane, dims) | {"level": wanted, "parameter": [x, y]}
    return xr.Dataset(variables, coords, layout.provenance(plane, x_parameter=x, y_parameter=y))


def _outline(tracer: contourpy.ContourGenerator, height: float) -> layout.Floats:
    """Join the rings that bound the region above a height, with a row of NaN between them."""
    polygons = zip(*tracer.filled(height, np.inf), strict=True)
    rings = [ring for points, offsets in polygons for ring in np.split(points, offsets[1:-1])]
    return np.concatenate([np.vstack([ring, [np.nan, np.nan]]) for ring in rings])[:-1]
