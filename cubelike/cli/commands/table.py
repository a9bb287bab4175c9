"""``cubelike table``: saved results side by side."""

from typing import Annotated

import typer

import cubelike as cl
from cubelike.cli.saved_results import Expansions, Parameters, Results, Statistics, labelled_paths, opened
from cubelike.cli.summary_report import DEFAULT_LEVEL, Derived, Level


def command(
    results: Results,
    form: Annotated[
        str, typer.Option("--format", metavar="NAME", help="text, markdown, csv or latex.")
    ] = "text",
    parameters: Parameters = None,
    statistics: Statistics = None,
    level: Level = None,
    derived: Derived = None,
    models: Expansions = None,
) -> None:
    """Print saved results, or comparisons, as one table, rounded to their errors."""
    found = opened(labelled_paths(results), statistics, derived, models)
    print(
        cl.table(
            found, format=form.lower(), parameters=parameters or None, level=level or DEFAULT_LEVEL
        ).rstrip("\n")
    )
