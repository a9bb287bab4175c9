"""The diagnostics of `check`, in six panels."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from cubelike.plot.style import (
    BLUE,
    VERBATIM,
    VERMILION,
    Entries,
    add_legend,
    label_axes,
    look_of,
    new_figure,
    own_axes,
)
from cubelike.robustness.residuals import LAWS

MAX_POINTS = 5_000
MAX_ROWS = 40  # of groups or surveys; the largest are shown
_SMALL: dict[str, Any] = {"fontsize": "small"}


def diagnostic_panels(
    found: xr.Dataset, *, parameter: str | None = None, fig: Figure | None = None
) -> Figure:
    """Draw what `check` found: pulls, residuals against errors, signs, bins, surveys and the shift.

    Parameters
    ----------
    found
        From `check`.
    parameter
        The one whose intervals are drawn, by default the model's first.
    fig
        An empty figure to draw in.

    Examples
    --------
    >>> import cubelike as cl
    >>> len(diagnostic_panels(cl.check(cl.load_catalog("perlmutter1999"))).axes)
    6
    """
    if not isinstance(found, xr.Dataset) or "pull" not in found:
        raise ValueError("diagnostic_panels draws the result of cubelike.check; pass that")
    names = found.parameter.values.tolist()
    if parameter is not None and parameter not in names:
        raise ValueError(f"{parameter!r} is not free in model {found.model}; choose among {names}")
    fig = fig or new_figure(13, 6.8)
    layout: Any = [["pulls", "errors", "signs", "surveys"], ["bins", "shift", "signs", "surveys"]]
    panels = {
        name: own_axes(ax) for name, ax in fig.subplot_mosaic(layout, width_ratios=[5, 5, 4, 4]).items()
    }
    _pulls(panels["pulls"], found)
    _errors(panels["errors"], found)
    _signs(panels["signs"], found)
    _shift(panels["shift"], found)
    if names:
        chosen = found.sel(parameter=parameter or names[0])
        _bins(panels["bins"], chosen)
        _surveys(panels["surveys"], chosen)
    else:
        panels["bins"].set_axis_off()
        panels["surveys"].set_axis_off()
    fig.suptitle(f"{str(found.attrs['catalog']).rsplit('/', 1)[-1][:60]}, {found.model}", **VERBATIM)
    return fig


def _line(index: int) -> dict[str, Any]:
    return {key: value for key, value in look_of(index).items() if key != "fill"}


def _pulls(ax: Axes, found: xr.Dataset) -> None:
    from scipy import stats

    pulls = found.pull.values
    reach = min(1.1 * abs(pulls).max(), 8 * np.quantile(abs(pulls), 0.75))
    counts, edges = np.histogram(pulls, int(np.clip(2 * np.sqrt(len(pulls)), 8, 50)), (-reach, reach))
    ax.stairs(counts, edges, fill=True, color="0.8")
    x = np.linspace(-reach, reach, 301)
    entries: Entries = []
    for index, (label, name) in enumerate(LAWS.items()):
        fit = found.sel(law=label)
        law = getattr(stats, name)
        density = law.pdf(
            x, *[fit.pull_dof.item()] * law.numargs, fit.pull_location.item(), fit.pull_scale.item()
        )
        (line,) = ax.plot(x, density * len(pulls) * (edges[1] - edges[0]), **_line(index))
        entries.append((f"{label}: {fit.pull_delta_aic:.0f}", line))
    outside = f" ({len(pulls) - counts.sum():,} outside the frame)" if counts.sum() < len(pulls) else ""
    ax.set(yscale="log", xlabel="pull" + outside, ylabel="supernovae")
    ax.set_ylim(0.5, 2 * counts.max() * (4 * counts.max()) ** 0.35)  # room for the legend
    add_legend(ax, entries, loc="upper center", ncols=2, fontsize="x-small")
    ax.set_title("Pulls, and each law's AIC above the best", **_SMALL)


def _errors(ax: Axes, found: xr.Dataset) -> None:
    distant = found.z.values > found.distant
    error, residual = found.mu_err.values[distant], found.residual.values[distant]
    shown = slice(None, None, -(-len(error) // MAX_POINTS))
    ax.plot(
        error[shown], residual[shown], "o", color="0.6", markersize=2.2, markeredgewidth=0, rasterized=True
    )
    parts = np.array_split(np.argsort(error, kind="stable"), np.clip(len(error) // 15, 1, 10))
    medians = np.transpose([(np.median(error[part]), np.median(residual[part])) for part in parts])
    add_legend(
        ax, [("median", ax.plot(*medians, "o-", color=VERMILION, markersize=4)[0])], fontsize="x-small"
    )
    ax.axhline(0, color="black", linewidth=0.6)
    reach = 4 * np.quantile(abs(residual), 0.75) or 0.1
    ax.set(ylim=(-reach, reach), xlabel="stated error (mag)", ylabel="residual (mag)")
    rho, sigma = (found[name].sel(subset="distant").item() for name in ("spearman", "spearman_sigma"))
    trend = f": Spearman {rho:.2f} ({abs(sigma):.1f}σ)" if np.isfinite(rho) else ""
    ax.set_title(f"z > {found.distant:g}{trend}", **_SMALL)


def _signs(ax: Axes, found: xr.Dataset) -> None:
    labels: list[str] = []
    for name, chance in zip(found.grouping.values, found.sign_p_value.values, strict=True):
        part = _largest(found.isel(group=found.grouped_by.values == name), "sign_count", MAX_ROWS // 2)
        ax.text(
            0.04,
            len(labels),
            f"{name}: p = {chance:.2g}",
            transform=ax.get_yaxis_transform(),
            va="center",
            size="small",
        )
        sigma = part.sign_sigma.values
        ax.barh(
            len(labels) + 1 + np.arange(len(sigma)), sigma, color=np.where(abs(sigma) > 3, VERMILION, BLUE)
        )
        labels += ["", *part.group_label.values]
    ax.axvspan(-2, 2, color="0.92", zorder=0)
    reach = max(4, 1.1 * float(abs(found.sign_sigma).max()))
    ax.set(xlim=(-reach, reach), xlabel="excess of positive residuals (σ)")
    _name_rows(ax, labels, "Sign balance")


def _bins(ax: Axes, found: xr.Dataset) -> None:
    counts, (lower, median, upper) = found["bins"].values, found.interval_by_bins.values.T
    colours = np.where(counts == found.attrs["bins"], "black", "0.55")
    ax.vlines(counts, lower, upper, colours.tolist())
    ax.scatter(counts, median, 16, colours)
    ax.set(xscale="log", xlabel="bins (black: in use)")
    crowded = abs(np.log(counts / found.attrs["bins"])) < 0.25
    ax.set_xticks(
        counts, np.where(crowded & (colours != "black"), "", counts.astype(str)), fontsize="x-small"
    )
    ax.xaxis.set_minor_locator(NullLocator())
    label_axes(ax, y=found.parameter.item())
    ax.set_title("binned_median against the number of bins", **_SMALL)


def _surveys(ax: Axes, found: xr.Dataset) -> None:
    labels, bounds = ["none"], found.interval.values[None]
    if "survey" in found.dims:
        part = _largest(found, "survey_count", MAX_ROWS)
        labels += [
            f"{name} ({count})"
            for name, count in zip(part.survey.values, part.survey_count.values, strict=True)
        ]
        bounds = np.concatenate([bounds, part.interval_without.values])
    for index in range(count := found.sizes["statistic"]):
        rows = np.arange(len(labels)) + 0.6 * ((index + 0.5) / count - 0.5)
        (lower, median, upper) = bounds[:, index].T
        ax.axvline(median[0], linewidth=0.6, **_line(index))
        ax.hlines(rows, lower, upper, _line(index)["color"], linewidth=1)
        ax.plot(median, rows, "o", color=_line(index)["color"], markersize=3)
    label_axes(ax, x=found.parameter.item())
    _name_rows(ax, labels, "Survey left out (its rows)")


def _shift(ax: Axes, found: xr.Dataset) -> None:
    entries: Entries = []
    now = found.log_odds.values
    for index, name in enumerate(found.statistic.values):
        (line,) = ax.plot(found["shift"], found.log_odds_by_shift[index], **_line(index))
        ax.plot(
            [0, found.shift_to_reverse[index]],
            [now[index], -now[index]],
            "o",
            color=line.get_color(),
            markersize=4,
        )
        entries.append((name, line))
    ax.axhline(0, color="black", linewidth=0.6)
    if (reach := 1.5 * abs(found.shift_to_reverse).max().item()) > 0:
        ax.set(xlim=(-reach, reach), ylim=np.array([-2.5, 2.5]) * abs(now).max())
    ax.set(xlabel=f"shift of z > {found.distant:g} (mag)", ylabel="ln odds")
    add_legend(ax, entries, fontsize="x-small")
    ax.set_title(f"Best {found.model} against best {found.rival}", **_SMALL, **VERBATIM)


def _largest(found: xr.Dataset, size: str, most: int) -> xr.Dataset:
    return found.isel({found[size].dims[0]: np.sort(np.argsort(-found[size].values, kind="stable")[:most])})


def _name_rows(ax: Axes, labels: list[str], title: str) -> None:
    ax.set_yticks(range(len(labels)), [label[:24] for label in labels], fontsize="x-small", **VERBATIM)
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(len(labels) - 0.3, -0.7)
    ax.set_title(title, **_SMALL)
