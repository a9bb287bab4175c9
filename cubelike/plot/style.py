"""The look that all figures share: colours, dashes, axis labels, and text that stays text."""

import math
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

MAX_OVERLAID = 20
Labelled = TypeVar("Labelled", xr.DataArray, xr.Dataset)

# Okabe & Ito's palette for colour-blind readers; the dashes tell the lines apart in grey print too.
BLUE, VERMILION, GREEN = "#0072B2", "#D55E00", "#009E73"
COLOURS = (BLUE, VERMILION, GREEN, "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
VERBATIM: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Text properties for anything that a user named, so that a dollar sign is not taken for mathematics."""

Entries = list[tuple[str, Artist]]
"""A legend's labels, each with its key."""

SYMBOLS: dict[Hashable, str] = {
    "omega_m": r"$\Omega_\mathrm{m}$",
    "omega_lambda": r"$\Omega_\Lambda$",
    "omega_k": r"$\Omega_k$",
    "w": "$w$",
    "alpha": r"$\alpha$",
    "wa": "$w_a$",
}


def split(results: Labelled, dims: Sequence[Hashable]) -> Iterator[tuple[str, Labelled]]:
    """Yield the results to overlay along `dims`, each named by its labels, a lone statistic's included."""
    shape = [results.sizes[dim] for dim in dims]
    if math.prod(shape) > MAX_OVERLAID:
        raise ValueError(
            f"there are {math.prod(shape):,} results along {list(dims)}, but a figure overlays at most "
            f"{MAX_OVERLAID}; pick some with .sel or .isel"
        )
    for index in np.ndindex(*shape):
        place = dict(zip(dims, index, strict=True))
        part = results.isel(place)
        named = [dim for dim in dict.fromkeys([*dims, "statistic"]) if dim not in SYMBOLS]
        words = [part[dim].values if dim in part.coords else place.get(dim) for dim in named]
        yield ", ".join(str(word) for word in words if word is not None), part


def look_of(index: int) -> dict[str, Any]:
    """Style the `index`-th of several overlaid results. Only the first is filled, as more would blur."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": DASHES[index % len(DASHES)],
        "fill": not index,
    }


def new_figure(width: float, height: float) -> Figure:
    """Open a figure of this size in inches, which ``plt.show`` and notebooks will display."""
    from matplotlib import pyplot as plt

    return plt.figure(figsize=(width, height), dpi=150, layout="constrained")


def own_axes(ax: Axes | None) -> Axes:
    """Return the caller's axes, or those of a new figure, with ticks as journals print them."""
    ax = new_figure(4.8, 4.0).add_subplot() if ax is None else ax
    ax.tick_params(which="both", direction="in", top=True, right=True)
    return ax


def label_axes(ax: Axes, x: Hashable | None = None, y: Hashable | None = None) -> None:
    """Label the axes that are named, with a parameter's symbol or else with the name as it stands."""
    for axis, name in ((ax.xaxis, x), (ax.yaxis, y)):
        if name in SYMBOLS:
            axis.set_label_text(SYMBOLS[name], fontsize="large", parse_math=True)
        elif name is not None:
            axis.set_label_text(str(name), **VERBATIM)


def add_legend(parent: Axes | Figure, entries: Entries, **options: Any) -> None:
    """Add a legend that shows each label as it stands, even one that begins with an underscore."""
    legend = parent.legend([key for _, key in entries], ["label"] * len(entries), edgecolor="none", **options)
    legend.get_title().set(multialignment="center", **VERBATIM)
    for text, (label, _) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, **VERBATIM)


def legend_entries(ax: Axes) -> Entries:
    """Return what the axes' legend holds already."""
    if (legend := ax.get_legend()) is None:
        return []
    pairs = zip(legend.get_texts(), legend.legend_handles, strict=True)
    return [(text.get_text(), key) for text, key in pairs if key is not None]


def percent(level: float) -> str:
    """Write a probability as in 68.3%."""
    return f"{100 * level:g}%"
