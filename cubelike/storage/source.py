"""One version of one file, read by the threads of this process or by the workers of a cluster."""

import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from dask.base import tokenize
from numpy.typing import NDArray
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

from cubelike.storage import relay
from cubelike.storage.layout import ProductError
from cubelike.storage.tiles import open_tiled


class Source:
    """A file as it was when first opened.

    It stays open, and so keeps its values when a save replaces the path. A pickled copy reads the path
    if it finds the same version there, and otherwise asks the original.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.version = _version(path)
        self.token = tokenize(str(path), self.version)
        self._served: bool | None = None  # on a copy, whether the original answers requests
        self._file: Any = None

    @contextmanager
    def opened(self) -> Iterator[Any]:
        """Yield the `netCDF4.Dataset`, under the lock that its library needs."""
        with NETCDF4_PYTHON_LOCK:
            try:
                if self._file is None:
                    self._file = self._open()
                    self._finalizer = weakref.finalize(self, _close_soon, self._file)
                    self._finalizer.atexit = False
                yield self._file
            except RuntimeError as error:
                raise ProductError(f"{self.path} is damaged ({error}); copy or compute it again") from None

    def read(self, name: str, box: relay.Box) -> NDArray[Any]:
        """Read a variable from `start` to `stop` along each axis."""
        try:
            with self.opened() as file:
                return np.asarray(file[name][tuple(slice(*ends) for ends in box)])
        except OSError:
            if self._served is None or not relay.on_worker():
                raise
        if not self._served:
            raise OSError(
                f"a worker cannot see {self.path}, and only dask's default client can send it; compute "
                "inside `with client.as_current():`, or put the file on a shared disk"
            )
        return relay.request(self.token, name, box, str(self.path))

    def close(self) -> None:
        """Close the file. A later read opens it again, unless it has changed."""
        with NETCDF4_PYTHON_LOCK:
            if self._file is not None:
                self._finalizer.detach()
                self._file.close()
                self._file = None

    def _open(self) -> Any:
        if _version(self.path) == self.version:
            file = open_tiled(self.path, "r")
            if _version(self.path) == self.version:
                return file
            file.close()
        raise ProductError(f"{self.path} has changed since it was opened; call open_cube again")

    def __getstate__(self) -> dict[str, Any]:
        served = relay.serve(self.token, self.read) if self._served is None else self._served
        kept = {name: getattr(self, name) for name in ("path", "version", "token")}
        return kept | {"_served": served, "_file": None}


@dataclass(frozen=True)
class StoredArray:
    """A variable of a `Source`, as `dask.array.from_array` needs it."""

    source: Source
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, index: tuple[Any, ...]) -> NDArray[Any]:
        """Read the box around `index`, then index that as NumPy does; netCDF's rules differ."""
        box, within = [], []
        for part, length in zip(index + (slice(None),) * self.ndim, self.shape, strict=False):
            cells = np.arange(*part.indices(length)) if isinstance(part, slice) else np.asarray(part) % length
            start, stop = (int(cells.min()), int(cells.max()) + 1) if cells.size else (0, 0)
            box.append((start, stop))
            within.append(slice(None, None, part.step) if isinstance(part, slice) else cells - start)
        return self.source.read(self.name, box)[tuple(within)].astype(self.dtype, copy=False)


def _version(path: Path) -> tuple[int, int, int]:
    """Tell versions of a file apart, by what is the same on every machine that mounts it."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _close_soon(file: Any) -> None:
    """Close a forgotten file. The garbage collector may call from a thread that holds the lock."""

    def close() -> None:
        with NETCDF4_PYTHON_LOCK:
            file.close()

    if NETCDF4_PYTHON_LOCK.acquire(blocking=False):
        NETCDF4_PYTHON_LOCK.release()
        close()
    else:
        threading.Thread(target=close).start()
