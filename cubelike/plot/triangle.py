"""The corner plot: every one- and two-axis marginal."""

import textwrap
from collections.abc import Sequence
from itertools import combinations, combinations_with_replacement
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cubelike.plot.regions import SHADE, as_summary, draw_regions, key_patch, level_words, overlaid
from cubelike.plot.style import Entries, add_legend, label_axes, look_of, new_figure, own_axes
from cubelike.reduce.contours import contours
from cubelike.reduce.interval import interval
from cubelike.reduce.summary import summary, summary_marginal

FRAMED = 0.999  # the probability of each marginal that the frame holds at least
MAX_POINTS = 4000  # of a curve; finer detail than this cannot be seen


def corner(
    result: xr.Dataset | xr.DataArray,
    *,
    parameters: Sequence[str] | None = None,
    levels: Sequence[float] = (0.683, 0.954),
    fig: Figure | None = None,
) -> Figure:
    """Draw each parameter's density with its interval marked, and each pair's credible regions.

    The statistics are overlaid, and the panels frame the region that holds the probability.

    Parameters
    ----------
    result
        A summary, which is drawn with no further pass over the cube; or a posterior or a cube, which is
        summarised first.
    parameters
        Which to show, in order; by default the scanned ones.
    levels
        The probabilities that the regions enclose.
    fig
        An empty figure to draw in.

    Examples
    --------
    >>> import cubelike as cl
    >>> cube = cl.likelihood(cl.load_catalog("riess1998"), cl.grid(omega_m=(0, 1, 41), w=(-3, 0, 41)))
    >>> len(corner(cl.summary(cube)).axes)
    3
    """
    result = as_summary(result) if isinstance(result, xr.Dataset) else summary(result)
    names = _chosen(result, parameters)
    curves = [summary_marginal(result, name) for name in names]
    labels = [label for label, _ in overlaid(curves[0])]
    looks = [look_of(index) for index in range(len(labels))]
    planes = {
        (column, row): [
            contours(density, x, y, levels=levels) for _, density in overlaid(summary_marginal(result, x, y))
        ]
        for (column, x), (row, y) in combinations(enumerate(names), 2)
    }
    side = 1.6 + 1.75 * len(names)
    fig = fig or (new_figure(side, side) if planes else new_figure(4.8, 3.6))
    panels = _panels(fig, names, [_frame(curve, max(FRAMED, 0.9 + 0.1 * max(levels))) for curve in curves])
    for index, curve in enumerate(curves):
        _draw_densities(panels[index, index], curve, result["level"].item(), looks)
    for place, found in planes.items():
        for regions, look in zip(found, looks, strict=True):
            draw_regions(panels[place], regions, **look)
    entries: Entries = [(label, key_patch(**look)) for label, look in zip(labels, looks, strict=True)]
    title = _title(result.attrs, levels if planes else result["level"].item())
    corner_at = (
        {"loc": "upper right", "bbox_to_anchor": (0.98, 0.98)} if planes else {"loc": "outside upper center"}
    )
    add_legend(fig, entries, title=title, ncols=1 if planes else 3, **corner_at)
    return fig


def _chosen(result: xr.Dataset, parameters: Sequence[str] | None) -> list[str]:
    names = result.attrs["scanned"].split() if parameters is None else np.atleast_1d(parameters).tolist()
    if not names:
        raise ValueError("there is nothing to draw, as every parameter is fixed; scan at least one")
    return names


def _frame(curve: xr.DataArray, level: float) -> tuple[float, float]:
    """Bound the bulk of every overlaid density, with a margin that stops at the axis's ends."""
    name = str(curve.dims[-1])
    bounds, nodes = interval(curve, name, level=level).values, curve[name].values
    low, high = bounds.min(), bounds.max()
    margin = 0.05 * (high - low)
    return max(low - margin, nodes[0]), min(high + margin, nodes[-1])


def _panels(fig: Figure, names: list[str], frames: list[tuple[float, float]]) -> dict[tuple[int, int], Axes]:
    """Lay out the lower triangle, by (column, row), with labels on its outer sides alone."""
    count, panels = len(names), {}
    places = fig.add_gridspec(count, count, hspace=0.03, wspace=0.03)
    for column, row in combinations_with_replacement(range(count), 2):
        ax = panels[column, row] = own_axes(fig.add_subplot(places[row, column], xlim=frames[column]))
        ax.xaxis.set_major_locator(MaxNLocator(4 if count > 1 else 7, steps=[1, 2, 4, 5, 10]))
        ax.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 4, 5, 10]))
        ax.ticklabel_format(useOffset=False)
        ax.tick_params(labelbottom=row == count - 1, labelleft=column == 0)
        ax.tick_params("x", labelrotation=45 * (count > 2))
        if row == column:
            ax.set_yticks([])
        else:
            ax.set_ylim(frames[row])
        label_axes(ax, names[column] if row == count - 1 else None, names[row] if column == 0 < row else None)
    if count == 1:
        label_axes(panels[0, 0], y="probability density")
    fig.align_labels()
    return panels


def _draw_densities(ax: Axes, curve: xr.DataArray, level: float, looks: list[dict[str, Any]]) -> None:
    name = str(curve.dims[-1])
    for (_, density), look in zip(overlaid(curve), looks, strict=True):
        nodes, heights = density[name].values, density.values
        first, last = np.flatnonzero(heights > 1e-5 * heights.max())[[0, -1]]
        shown = slice(max(first - 1, 0), last + 2, 1 + (last - first) // MAX_POINTS)
        ax.plot(nodes[shown], heights[shown], color=look["color"], linestyle=look["linestyle"], linewidth=1.4)
        ends = interval(density, name, level=level).values[[0, -1]]
        if look["fill"]:
            inside = np.unique(np.clip(nodes[shown], *ends))
            ax.fill_between(inside, np.interp(inside, nodes, heights), color=look["color"], alpha=SHADE, lw=0)
        else:
            ax.vlines(ends, 0, np.interp(ends, nodes, heights), look["color"], look["linestyle"], lw=0.7)
    ax.set_ylim(0, 1.08 * curve.values.max())


def _title(attrs: dict[Any, Any], levels: float | Sequence[float]) -> str:
    """Name the data and the levels, in lines short enough for the empty corner."""
    probes = (words.partition(":")[0] for words in str(attrs.get("probes", "")).split("; "))
    parts = [str(attrs.get("catalog", "")), *probes]
    data = ", ".join(part.rsplit("/", 1)[-1] for part in parts if part not in ("", "none"))
    return "\n".join(
        [*textwrap.wrap(data, 24, max_lines=4, placeholder=" …", break_on_hyphens=False), level_words(levels)]
    )
