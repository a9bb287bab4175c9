"""``cubelike fit``: constraints from a catalogue, on a given grid or on one chosen for a model."""

import ctypes
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

import cubelike as cl
from cubelike.cli.figure import Plot, output_option
from cubelike.cli.forecast import forecast
from cubelike.cli.grid_options import GridOptions, Priors, prior_shapes, with_priors
from cubelike.cli.groups import with_groups
from cubelike.cli.likelihood_options import LikelihoodOptions
from cubelike.cli.output import Json, check_outputs, note
from cubelike.cli.progress import following_dask, progress_bar
from cubelike.cli.scheduler_options import SchedulerOptions
from cubelike.cli.summary_report import DEFAULT_LEVEL, Level, report
from cubelike.storage.kinds import FIGURE, PRODUCT

if TYPE_CHECKING:
    import xarray as xr

DEFAULT_MODEL = "flat-lcdm"


@with_groups
def command(
    data: LikelihoodOptions,
    axes: GridOptions,
    where: SchedulerOptions,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help=f"A built-in model, such as lcdm or flat-wcdm. With no axis given, {DEFAULT_MODEL}.",
        ),
    ] = None,
    priors: Priors = None,
    level: Level = None,
    output: Annotated[
        Path | None, output_option("Save the cube as netCDF. An interrupted run resumes.")
    ] = None,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Fit a catalogue, and show each statistic's intervals side by side.

    CATALOG is a release that `cubelike catalogs` lists, a table's path, or `none` for probes alone.
    """
    check_outputs([(output, PRODUCT), (plot, FIGURE)], data.input_files())
    grid, shapes, options = axes.grid(model), prior_shapes(priors), data.keywords()
    if grid is None:
        (hypothesis,) = with_priors([model or DEFAULT_MODEL], shapes)
        summary = _fit_model(data.loaded(), hypothesis, options, where, output, level or DEFAULT_LEVEL)
    else:
        summary = _fit_grid(data, grid, shapes, options, where, output, level or DEFAULT_LEVEL)
    report(summary, as_json=as_json, plot=plot)


def _fit_model(
    catalog: "xr.Dataset | None",
    model: Any,
    options: dict[str, Any],
    where: SchedulerOptions,
    output: Path | None,
    level: float,
) -> "xr.Dataset":
    from cubelike.models.fit import fitted_cube

    with where.connected(), following_dask("Fitting"):
        cube = fitted_cube(catalog, model, **options)
    if output is not None:
        _save(cube, output)
    return cl.summary(cube, level=level)


def _fit_grid(
    data: LikelihoodOptions,
    grid: "xr.Dataset",
    shapes: dict[str, Any],
    options: dict[str, Any],
    where: SchedulerOptions,
    output: Path | None,
    level: float,
) -> "xr.Dataset":
    """Evaluate each cell once: into the summary, or into the file that is then summarised here."""
    from cubelike.cube.likelihood import Likelihood
    from cubelike.storage.write import room_needed

    likelihood = Likelihood(data.loaded(), **options)
    cube = likelihood.cube(grid)
    size = None if output is None else room_needed(cube, output)
    prior = cl.prior(cube, **shapes) if shapes else None  # a mistake in it shows before the long run
    with where.connected():
        forecast(likelihood, cube, size)
        del likelihood  # with its N x N matrices; the cube holds only the reduced data
        _return_freed_memory()
        if output is None:
            with following_dask("Computing"):
                return cl.summary(cube, prior, level=level)
        history = _save(cube, output)
    _return_freed_memory()
    with cl.open_cube(output) as saved, SchedulerOptions().connected(), following_dask("Summarising"):
        if saved.attrs.get("history") != history:
            raise OSError(f"another run has replaced {output} already; give each run a file of its own")
        return cl.summary(cast("xr.DataArray", saved), prior, level=level)


def _return_freed_memory() -> None:
    """glibc keeps what each thread has freed, so the peaks of a run's stages would otherwise add up."""
    with suppress(AttributeError, OSError, TypeError):  # another C library
        ctypes.CDLL(None).malloc_trim(0)


def _save(cube: "xr.DataArray", output: Path) -> str:
    """Save a cube with this command as its `history`, and return that."""
    from cubelike.storage.encoding import command_line

    history, reports = command_line(), 0
    with progress_bar("Computing") as update:

        def progress(done: int, total: int) -> None:
            nonlocal reports
            if done and not reports:
                note(f"Resuming: {done:,} of {total:,} parts are done")
            reports += 1
            update(done, total)

        try:
            cl.save(cube.assign_attrs(history=history), output, progress=progress)
        except KeyboardInterrupt:
            note(f"Interrupted, with {output} as it was. The same command resumes from the finished parts")
            raise
    note(f"Wrote {output}")
    return history
