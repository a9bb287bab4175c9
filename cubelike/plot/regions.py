"""Credible regions in a plane."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path

from cubelike.cube.parameters import PARAMETERS
from cubelike.plot.style import add_legend, label_axes, legend_entries, look_of, own_axes, percent, split
from cubelike.reduce.contours import contours as find_contours
from cubelike.reduce.posterior import marginal
from cubelike.reduce.summary import summary_marginal
from cubelike.scheduling import locally_if_unreachable

SHADE = 0.2  # opacity of one region; nested ones add up


@locally_if_unreachable
def contours(
    post: xr.DataArray | xr.Dataset,
    x: str,
    y: str,
    *,
    levels: float | Sequence[float] = (0.683, 0.954, 0.997),
    ax: Axes | None = None,
    label: str | None = None,
    **style: Any,
) -> Axes:
    """Draw the regions that `cubelike.contours` finds, with the statistics overlaid.

    A second call on the same axes takes the next colours and adds to the legend.

    Parameters
    ----------
    post
        A posterior or a summary. Its other dimensions, such as ``statistic``, are overlaid.
    x, y
        Scanned or derived parameters.
    levels
        The probabilities to enclose.
    ax
        The axes to draw in.
    label
        Goes before each statistic's name in the legend.
    **style
        For the regions, such as ``color``, ``linestyle`` or ``fill=False``.

    Examples
    --------
    >>> import cubelike as cl
    >>> cube = cl.likelihood(cl.load_catalog("riess1998"), cl.grid(omega_m=(0, 1, 41), w=(-3, 0, 41)))
    >>> ax = contours(cl.posterior(cube), "omega_m", "w")
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['chi2', 'binned_median']
    """
    plane = (
        summary_marginal(as_summary(post), x, y)
        if isinstance(post, xr.Dataset)
        else marginal(post, x, y).compute()
    )
    series = list(overlaid(plane, label))
    found = [find_contours(density, x, y, levels=levels) for _, density in series]
    ax = own_axes(ax)
    entries, legend, own = legend_entries(ax), ax.get_legend(), level_words(levels)
    title = own if legend is None else legend.get_title().get_text()
    for (name, _), regions in zip(series, found, strict=True):
        look = look_of(len(entries)) | style
        for patch in draw_regions(ax, regions, **look):
            patch.sticky_edges.x[:], patch.sticky_edges.y[:] = (
                plane[x].values[[0, -1]],
                plane[y].values[[0, -1]],
            )
        entries.append((name if title == own else f"{name} ({own})", key_patch(**look)))
    ax.autoscale_view()
    add_legend(ax, entries, title=title, fontsize="small", title_fontsize="small")
    label_axes(ax, x, y)
    return ax


def as_summary(result: xr.Dataset) -> xr.Dataset:
    """Refuse any other Dataset."""
    if "scanned" not in result.attrs:
        raise ValueError("this Dataset is not a summary; give what cubelike.summary or posterior returns")
    return result


def overlaid(density: xr.DataArray, label: str | None = None) -> Iterator[tuple[str, xr.DataArray]]:
    """Split a density along the dimensions that are not parameters, and name each part."""
    for name, part in split(density, [dim for dim in density.dims if dim not in PARAMETERS]):
        yield ", ".join(filter(None, [label, name])) or "posterior", part


def draw_regions(ax: Axes, regions: xr.Dataset, **look: Any) -> list[PathPatch]:
    """Add one result's nested regions. Holes stay open, since their outlines run the other way round."""
    patches = []
    for x, y in zip(regions["x"].values, regions["y"].values, strict=True):
        pieces = np.ma.clump_unmasked(np.ma.masked_invalid(x))
        rings = (Path(np.column_stack([x[piece], y[piece]]), closed=True) for piece in pieces)
        patch = PathPatch(Path.make_compound_path(*rings), **_patch_style(**look))
        ax.add_artist(patch)  # add_patch would walk the path in Python to find its extent
        ax.update_datalim(patch.get_path().vertices)
        patches.append(patch)
    return patches


def key_patch(**look: Any) -> Patch:
    """Return what stands for a result's regions in a legend."""
    return Patch(**_patch_style(**look))


def level_words(levels: float | Sequence[float]) -> str:
    """Say which regions are drawn, as in "68.3%, 95.4%"."""
    return ", ".join(map(percent, np.atleast_1d(levels)))


def _patch_style(color: Any, **style: Any) -> dict[str, Any]:
    return {"edgecolor": color, "facecolor": to_rgba(color, SHADE), "linewidth": 1.2} | style
