"""The one place where compile options are set."""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

# Serial and without the GIL, since dask supplies the parallelism. No fast math: NaN and infinity keep
# their meaning, and a cell's value does not depend on its neighbours. Callers allocate every array, so
# reference counting (_nrt), which is costly between threads, is off.
_OPTIONS: Any = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_CALLEE: Any = _OPTIONS | {"no_cpython_wrapper": True}

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
SOURCE_STAMP = hashlib.sha256(_SOURCES).hexdigest()[:8]


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls, and keep the result on disk where a folder is writable."""
    # numba names a cache entry after the function, and would miss a change to a callee in another file.
    function.__qualname__ += f"_{SOURCE_STAMP}"
    compiled = numba.jit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
    return compiled


def routine(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call."""
    return numba.jit(**_CALLEE)(function)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a small function into each of its callers."""
    return numba.jit(**_CALLEE, forceinline=True)(function)
