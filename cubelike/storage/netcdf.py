"""The netCDF library, and the private parts of xarray that drive it, which are used nowhere else."""

import ctypes
import errno
import os
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Literal

import xarray as xr
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

LOCK = NETCDF4_PYTHON_LOCK
"""The library is not thread-safe. Every use of it holds this lock, which is the one that xarray takes."""

_CACHE_BYTES = 2**21  # a block meets each tile once, so netCDF's usual 64 MB for a variable would lie idle

# HDF5 opens no file where the file system refuses locks, as on many clusters. Products need none, since a
# finished one never changes and an unfinished one has our own. HDF5 reads this once, when it is imported.
os.environ.setdefault("HDF5_USE_FILE_LOCKING", "FALSE")


class ProductError(OSError, ValueError):
    """A file is not a whole product that this version can read."""


class LockRefusedError(OSError):
    """HDF5 was imported with its locks on, and a file system has refused one."""


def open_file(path: Path, mode: Literal["r", "r+", "w"]) -> Any:
    """Open a `netCDF4.Dataset` for reading or writing bare values, block by block."""
    try:
        file = _dataset(path, mode)
    except OSError as error:
        # netCDF reports a refused lock as a lack of permission.
        if error.errno == errno.EACCES and os.access(path, os.R_OK) and _refuses_locks(path):
            raise LockRefusedError(
                f"HDF5 cannot open or lock {path}; if its file system has no locks, set "
                "HDF5_USE_FILE_LOCKING=FALSE before starting Python"
            ) from None
        raise
    file.set_auto_maskandscale(False)
    file.set_auto_chartostring(False)
    for variable in file.variables.values():
        if isinstance(variable.chunking(), list):
            variable.set_var_chunk_cache(size=_CACHE_BYTES)
    return file


def _refuses_locks(path: Path) -> bool:
    if sys.platform == "win32":
        return False
    import fcntl

    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError:
            return True
    return False


def _dataset(path: Path, mode: Literal["r", "r+", "w"]) -> Any:
    """Call the library in a way that makes it open this very path, whatever characters that has."""
    import netCDF4

    if sys.platform == "win32":
        return netCDF4.Dataset(_in_code_page(path, mode), mode, encoding="mbcs")
    if "\\" not in str(path) and str(path).isprintable():
        return netCDF4.Dataset(path, mode)
    # The library takes a backslash for a slash, and only names in Unicode, so show it a link instead.
    with tempfile.TemporaryDirectory() as folder:
        (link := Path(folder, "product.nc")).symlink_to(path)
        return netCDF4.Dataset(link, mode)


def _in_code_page(path: Path, mode: str) -> str:
    """On Windows the library takes names in the system's code page, so use the file's short, ASCII name."""
    name = str(path)
    if sys.platform == "win32" and not name.isascii():
        if mode == "w":
            path.touch()  # only a file that exists has a short name
        short = ctypes.create_unicode_buffer(2**15)
        name = short.value if ctypes.windll.kernel32.GetShortPathNameW(name, short, len(short)) else name
        if name.encode("mbcs", "replace").decode("mbcs") != name:
            raise ValueError(f"netCDF cannot open {path} on this disk; use a path in plain Latin letters")
    return name


def attributes(holder: Any) -> dict[str, Any]:
    """Read the attributes of an open file or of one of its variables, as they are stored."""
    return {name: holder.getncattr(name) for name in holder.ncattrs()}


def as_dataset(file: Any) -> xr.Dataset:
    """Let xarray decode an open file. Its values stay on disk."""
    store = xr.backends.NetCDF4DataStore(file, lock=False)
    return xr.open_dataset(store, decode_timedelta=False, cache=False)


def define_dataset(dataset: xr.Dataset, file: Any) -> list[tuple[Any, Any]]:
    """Let xarray define a dataset in an open file. Returns each netCDF variable, with the values for it."""
    unwritten = []
    writer = SimpleNamespace(add=lambda values, target: unwritten.append((target.get_array(), values)))
    dataset.dump_to_store(xr.backends.NetCDF4DataStore(file, lock=False), writer=writer)
    return unwritten
