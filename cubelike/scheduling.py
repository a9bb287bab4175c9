"""Computing on this machine what a cluster's workers cannot read."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import dask

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class UnreachableFileError(OSError):
    """A worker does not find a file that the client has opened."""


def locally_if_unreachable(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Run a function again, on this machine's threads, if a worker could not read a file for it."""

    @functools.wraps(function)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            return function(*args, **kwargs)
        except UnreachableFileError:
            with dask.config.set(scheduler="threads"):
                return function(*args, **kwargs)

    return run
