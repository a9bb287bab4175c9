"""Figures of the median statistics of plain measurements."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from cubelike.measurements.digits import with_interval
from cubelike.measurements.median import median_statistics
from cubelike.plot.style import BLUE, VERBATIM, VERMILION, Entries, add_legend, label_axes, own_axes, percent

UNSEEN = 1e-5  # probability left outside the frame, on each side
MAX_GROUPS = 40


def median_histogram(result: xr.Dataset | ArrayLike, *, ax: Axes | None = None, **style: Any) -> Axes:
    """Draw where the true median lies, with one bin for each distinct value (Gott et al. 2001, Figure 1).

    Parameters
    ----------
    result
        What `median_statistics` returned for one list of measurements, or that list.
    ax
        The axes to draw in. For logarithmic bins, set their x scale first.
    **style
        For the histogram, such as ``color`` or ``hatch``.

    Examples
    --------
    >>> import cubelike as cl
    >>> median_histogram(cl.load_measurements("huchra")).get_xlabel()
    'Hubble constant (km/s/Mpc)'
    """
    result = result if isinstance(result, xr.Dataset) else median_statistics(result)
    _require(result, "bin_probability")
    ax = own_axes(ax)
    probability = result["bin_probability"].values
    first, last = np.searchsorted(np.cumsum(probability), [UNSEEN, 1 - UNSEEN])
    scale = ax.xaxis.get_transform()
    centres = scale.transform(result["value"].values)
    padded = np.pad(centres, 1, "reflect", reflect_type="odd")
    if centres.size == 1:
        padded += np.array([-0.1, 0, 0.1]) * (abs(centres) or 1)
    edges = scale.inverted().transform(padded[:-1] / 2 + padded[1:] / 2)[first : last + 2]
    style = {"color": BLUE, "fill": True, "alpha": 0.55, **style}
    ax.stairs(probability[first : last + 1], edges, **style)
    ax.set_ylim(0, max(ax.get_ylim()[1], 1.3 * probability.max()))
    add_legend(ax, _mark_estimate(ax, result, top=0.82), loc="upper left", fontsize="small")
    label_axes(ax, _quantity(result), "probability of the true median, per bin")
    return ax


def group_medians(result: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """Draw each group's median and interval against those of all the measurements.

    Parameters
    ----------
    result
        What `median_statistics` returned with ``groups``. The 40 largest groups are shown; one too small
        for a finite interval is an open circle.
    ax
        The axes to draw in.

    Examples
    --------
    >>> import cubelike as cl
    >>> result = cl.median_statistics(cl.load_measurements("huchra"), groups="method")
    >>> len(group_medians(result).get_yticks())
    17
    """
    _require(result, "bin_probability", "group_estimate")
    ax = own_axes(ax)
    largest = np.argsort(-result["group_count"].values, kind="stable")[:MAX_GROUPS]
    shown = result.isel(group=largest).sortby("group_estimate")
    rows, bounded = np.arange(largest.size), np.isfinite(shown["group_lower"].values)
    ax.hlines(rows[bounded], shown["group_lower"][bounded], shown["group_upper"][bounded], color=BLUE)
    ax.scatter(shown["group_estimate"], rows, 18, np.where(bounded, BLUE, "white"), edgecolors=BLUE, zorder=3)
    _mark_estimate(ax, result, top=1)
    names = zip(shown["group"].values, shown["group_count"].values, strict=True)
    ax.set_yticks(rows, [f"{name} ({count})" for name, count in names], fontsize="x-small", **VERBATIM)
    if largest.size < result.sizes["group"]:
        ax.set_title(f"the {largest.size} largest of {result.sizes['group']:,} groups", fontsize="small")
    label_axes(ax, _quantity(result))
    return ax


def _require(result: xr.Dataset, *names: str) -> None:
    if missing := [name for name in names if name not in result]:
        raise ValueError(
            f"the result has no {missing[0]}; give what median_statistics returns for one list of values"
            + (" with groups" if len(names) > 1 else "")
        )


def _mark_estimate(ax: Axes, result: xr.Dataset, top: float) -> Entries:
    """Mark the median and its interval, up to the fraction `top` of the height."""
    estimate, lower, upper = (result[name].item() for name in ("estimate", "lower", "upper"))
    median, interval = with_interval(estimate, lower, upper)
    label = f"median of {result['count'].item():,}: {median}"
    marks: Entries = [(label, ax.axvline(estimate, ymax=top, color=VERMILION, linewidth=1.2))]
    if np.isfinite(lower):
        label = f"{percent(round(result['coverage'].item(), 3))} interval: {interval}"
        marks.append((label, ax.axvspan(lower, upper, ymax=top, color="0.9", zorder=0)))
    return marks


def _quantity(result: xr.Dataset) -> str:
    name, units = result.attrs.get("long_name", "value"), result.attrs.get("units")
    return f"{name} ({units})" if units else name
