"""A summary as a table, as JSON and as a figure."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import cubelike as cl
from cubelike.cli.figure import save_figure
from cubelike.cli.output import print_json, table

if TYPE_CHECKING:
    import xarray as xr

DEFAULT_LEVEL = 0.683


def _checked_level(level: float | None) -> float | None:
    if level is not None and not 0 < level < 1:
        raise ValueError(f"--level is {level:g}; it is a probability between 0 and 1, such as 0.95")
    return level


Level = Annotated[
    float | None,
    typer.Option(
        metavar="P",
        callback=_checked_level,
        help=f"Probability in each interval; {DEFAULT_LEVEL} if left out.",
    ),
]

_STATUSES = {
    "upper_limit": "the grid or prior cuts the posterior below, so only the upper end says anything",
    "lower_limit": "the grid or prior cuts the posterior above, so only the lower end says anything",
    "unconstrained": "the grid or prior cuts the posterior on both sides, and so sets the interval",
    "unresolved": "the grid is too coarse for the posterior; use more cells or a narrower range",
    "disjoint": "the interval spans separate modes; look at the figure",
}
_PROVENANCE = {
    "catalog": "Catalogue",
    "cuts": "Cuts",
    "errors": "Errors",
    "h0": "H0",
    "bins": "Bins",
    "probes": "Probes",
    "model": "Model",
    "prior": "Prior",
}
_COMPARABLE = "Compare ln L and ln Z only within one statistic, catalogue, binning and set of probes."
_NO_EVIDENCE = "ln Z under this prior depends on what lies beyond the zoomed grid; fit again for it."
_PER_STATISTIC = {"max_log_likelihood": "max ln L", "log_evidence": "ln Z"}


def report(summary: "xr.Dataset", *, as_json: bool, plot: Path | None) -> None:
    """Print a summary, then draw it."""
    columns = by_statistic(summary, "interval", ("parameter", "bound"))
    if as_json:
        print_json(_as_json(summary, columns))
    else:
        print(_as_text(summary, columns), flush=True)
    if plot is not None:
        save_figure(cl.plot.corner(summary), plot)


def by_statistic(result: "xr.Dataset", name: str, dims: tuple[str, ...]) -> dict[str, "xr.Dataset"]:
    """Split a result by statistic, and by any other dimension of the variable `name` beyond `dims`."""
    import numpy as np

    others = [dim for dim in result[name].dims if dim not in dims]
    parts = {}
    for index in np.ndindex(*(result.sizes[dim] for dim in others)):
        part = result.isel(dict(zip(others, index, strict=True)))
        labels = [
            part[dim].item() if dim in part.coords else at for dim, at in zip(others, index, strict=True)
        ]
        label = " ".join(map(str, labels)) if others else str(np.asarray(part.get("statistic", "value")))
        if label in parts:
            raise ValueError(f"two results are both labelled {label!r}; give each a label of its own")
        parts[label] = part
    return parts


def heading(attrs: Mapping[Any, Any]) -> list[list[Any]]:
    """Return the rows that say what was fitted."""
    rows: list[list[Any]] = []
    for key, label in _PROVENANCE.items():
        value = attrs.get(key, "")
        many = isinstance(value, list) or getattr(value, "ndim", 0) > 0
        if text := ", ".join(map(str, value)) if many else str(value):
            rows.append([label, text])
    return rows


def _as_json(summary: "xr.Dataset", columns: dict[str, "xr.Dataset"]) -> dict[str, Any]:
    names = summary.parameter.values.tolist()

    def interval(part: "xr.Dataset") -> dict[str, Any]:
        bounds = dict(zip(part.bound.values, part.interval.values, strict=True))
        moments = {"mean": part.posterior_mean.values, "std": part.posterior_std.values}
        return bounds | {"status": part.status.item()} | moments

    result: dict[str, Any] = {"level": summary.level.item()}
    result["intervals"] = {
        label: {name: interval(part.sel(parameter=name)) for name in names} for label, part in columns.items()
    }
    if "best_fit" in summary:
        result["best_fit"] = {
            label: dict(zip(names, part.best_fit.values, strict=True)) for label, part in columns.items()
        }
        for name in (*_PER_STATISTIC, "n_tied"):
            result[name] = {label: part[name].values for label, part in columns.items()}
    return result | {"fixed": _fixed(summary), "provenance": summary.attrs}


def _as_text(summary: "xr.Dataset", columns: dict[str, "xr.Dataset"]) -> str:
    names, parts = summary.parameter.values.tolist(), columns.values()
    about = heading(summary.attrs)
    if fixed := _fixed(summary):
        about.append(["Fixed", ", ".join(f"{name} = {value:g}" for name, value in fixed.items())])
    title = f"Median, {100 * summary.level.item():g}% interval" if names else ""
    rows: list[list[Any]] = [[title, *columns]]
    rows += [[name, *(_interval(part.sel(parameter=name)) for part in parts)] for name in names]
    if "best_fit" in summary:
        rows += [[], ["Best cell"]] if names else []
        rows += [[name, *(f"{part.best_fit.sel(parameter=name):.6g}" for part in parts)] for name in names]
        if (summary.n_tied > 1).any():
            rows.append(["cells tied for best", *(part.n_tied.item() for part in parts)])
        for name, label in _PER_STATISTIC.items():
            rows.append([label, *(f"{part[name]:.3f}".replace("nan", "unknown") for part in parts)])
    notes = [[f"{_flag(status)}: {text}."] for status, text in _STATUSES.items() if status in summary.status]
    if "log_evidence" in summary:
        notes += [[_COMPARABLE], [_NO_EVIDENCE]][: 1 + bool(summary.log_evidence.isnull().any())]
    return "\n\n".join(table(block) for block in (about, rows, notes) if block)


def _interval(part: "xr.Dataset") -> str:
    """Write an interval with two figures of its shorter side. Only a clean one gets the form x +a -b."""
    lower, median, upper = part.interval.values
    side = min(upper - median, median - lower)
    decimals = min(max(1 - math.floor(math.log10(side)), 0), 12) if side > 0 else 3
    if (status := part.status.item()) != "ok":
        return f"{_flag(status)} ({lower:z.{decimals}f} to {upper:z.{decimals}f})"
    return f"{median:z.{decimals}f} +{upper - median:.{decimals}f} -{median - lower:.{decimals}f}"


def _flag(status: str) -> str:
    return status.replace("_", " ").upper()


def _fixed(summary: "xr.Dataset") -> dict[str, float]:
    from cubelike.cube.parameters import PARAMETERS

    return {
        name: summary[name].item() for name in PARAMETERS if name in summary.coords and not summary[name].ndim
    }
