"""``cubelike median``: median statistics of a list of measurements."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import cubelike as cl
from cubelike.cli.figure import Plot, save_figure
from cubelike.cli.output import Json, check_outputs, note, print_json, table
from cubelike.measurements.digits import with_error, with_interval
from cubelike.storage.kinds import FIGURE

if TYPE_CHECKING:
    import xarray as xr

ESTIMATE = ("count", "estimate", "lower", "upper", "coverage")
MEANS = ("mean", "mean_error", "weighted_mean", "weighted_mean_error", "chi2")
Column = Annotated[str | None, typer.Option(metavar="NAME", help="The values' column, by name or number.")]
By = Annotated[str | None, typer.Option(metavar="NAME", help="Group by this column, such as the method.")]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="CUT", help="Keep rows where, say, 'year>=1990' or 'type=S|T'. Repeatable."),
]
Errors = Annotated[
    list[str] | None,
    typer.Option("--error", metavar="NAME", help="Errors for the weighted mean; twice for lower and upper."),
]


def command(
    file: Annotated[str, typer.Argument(help="A table, or the name of a compilation.")],
    column: Column = None,
    by: By = None,
    where: Where = None,
    errors: Errors = None,
    level: Annotated[float, typer.Option(help="The least coverage of each interval.")] = 0.95,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Find the median of any measurements and its exact interval, with the means beside it.

    FILE is a table, or one of huchra, divalentino2021, newton-g, neutron-lifetime, deuterium and pluto.
    """
    from cubelike.measurements.load import load_measurements

    check_outputs([(plot, FIGURE)], [file])
    values = load_measurements(file, column=column, errors=errors, where=where or (), labels=by or ())
    weights = "error" if "errors" in values.attrs else None
    result = cl.median_statistics(values, level=level, groups=by, errors=weights)
    if as_json:
        print_json(_as_dict(result))
    else:
        print("\n\n".join(table(rows) for rows in _tables(result, by)))
    if "comment" in result.attrs:
        note(f"Note: {result.attrs['comment']}")
    if math.isinf(result["lower"]):
        note(f"Note: a finite interval at this level takes {math.ceil(1 - math.log2(1 - level))} values.")
    if plot is not None:
        _draw(result, plot)


def _fields(result: "xr.Dataset", prefix: str = "") -> dict[str, Any]:
    return {name: result[prefix + name].values.tolist() for name in ESTIMATE if prefix + name in result}


def _by_group(result: "xr.Dataset", prefix: str) -> dict[str, dict[str, Any]]:
    rows = zip(result["group"].values.tolist(), *_fields(result, prefix).values(), strict=True)
    return {label: dict(zip(ESTIMATE, row, strict=True)) for label, *row in rows}


def _as_dict(result: "xr.Dataset") -> dict[str, Any]:
    found = result.attrs | _fields(result) | {name: result[name].item() for name in MEANS if name in result}
    found["next"] = _fields(result, "next_") | {"probability": result["next_probability"].item()}
    if "group" in result.dims:
        found["groups"], found["without"] = _by_group(result, "group_"), _by_group(result, "without_")
        found["medians"], found["systematic"] = _fields(result, "medians_"), result["systematic"].item()
    return found


def _cells(fields: dict[str, Any]) -> list[str]:
    """Give the count, the median, the interval and its coverage."""
    estimate, interval = with_interval(fields.get("estimate", math.nan), fields["lower"], fields["upper"])
    reach = ["too few", ""] if math.isinf(fields["lower"]) else [interval, f"{fields['coverage']:.2%}"]
    return [str(fields.get("count", "")), estimate.replace("nan", ""), *reach]


def _tables(result: "xr.Dataset", by: str | None) -> list[list[list[str]]]:
    found = _as_dict(result)
    about = [["data", found["catalog"]], ["values", f"{found['long_name']}  {found.get('units', '')}"]]
    about += [[key, found[key]] for key in ("credit", "errors") if key in found]
    about += [["cuts", f"{found['cuts']} ({found['count']} of {found['rows_read']} rows)"]]
    header = ["N", "median", "interval", "coverage"]
    estimates = [["", *header], ["true median", *_cells(found)], ["next measurement", *_cells(found["next"])]]
    means = [["mean (± 1σ)", with_error(found["mean"], found["mean_error"])]]
    if "weighted_mean" in found:
        scatter = f"χ² = {found['chi2']:.5g} for {found['count'] - 1} degrees of freedom"
        means += [
            ["weighted mean", with_error(found["weighted_mean"], found["weighted_mean_error"]), scatter]
        ]
    if by is None:
        return [about, estimates, means]
    spread = f"systematic error ± {found['systematic']:.3g}" if math.isfinite(found["systematic"]) else ""
    estimates += [["median of the groups", *_cells(found["medians"]), spread]]
    groups = [[by, *header, "median without it", "interval"]] + [
        [label or "(blank)", *_cells(own), *_cells(found["without"][label])[1:3]]
        for label, own in found["groups"].items()
    ]
    return [about, estimates, means, groups]


def _draw(result: "xr.Dataset", path: Path) -> None:
    from cubelike.plot.style import new_figure

    grouped = "group" in result.dims
    figure = new_figure(4.8 * (1 + grouped), 4.4)
    cl.plot.median_histogram(result, ax=figure.add_subplot(1, 1 + grouped, 1))
    if grouped:
        cl.plot.group_medians(result, ax=figure.add_subplot(1, 2, 2))
    save_figure(figure, path)
