"""The ``cubelike`` program: gathers the commands and turns a user's mistake into one message."""

import atexit
import gc
import importlib
import io
import pkgutil
import sys

import typer

from cubelike.cli import commands
from cubelike.cli.output import note, warnings_as_notes

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def cubelike() -> None:
    """Supernova cosmology on likelihood cubes, with chi-square and median statistics."""


for module in pkgutil.iter_modules(commands.__path__):
    app.command(module.name)(importlib.import_module(f"{commands.__name__}.{module.name}").command)


def main() -> None:
    """Run the command line."""
    # Imports make many objects that live on, which the collector would search for cycles again and again,
    # and at exit. Of the 1.80 s that `cubelike fit perlmutter1999` took, the first line saves 0.12 s and
    # the second 0.26 s (processor time, the best of six runs).
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Ω or ± must not cost a run its result
    try:
        with warnings_as_notes():
            app()
    except (ValueError, OSError) as error:
        note(f"Error: {error}")
        raise SystemExit(1) from None
