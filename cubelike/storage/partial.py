"""A product while it is being written: a netCDF file that survives a kill, and a journal of its blocks.

Every tile gets its place in the file before any is computed. Writing a block then changes none of HDF5's
own records, which a kill could leave inconsistent. The journal holds a checksum of each block, and a
resumed run keeps only the blocks that still match, so the order in which writes reached the disk does not
matter.
"""

import itertools
import shutil
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import netCDF4
import numpy as np
import xarray as xr
from dask.typing import Key
from numpy.typing import NDArray
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

from cubelike.storage.atomic import beside, commit
from cubelike.storage.layout import TYPE
from cubelike.storage.tiles import open_tiled

SUFFIX = ".partial"

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_MASK = b"PARTIAL\n"  # stands in for the signature, so that no netCDF reader opens the file
_RECORD = struct.Struct("<QI")  # a block's number and CRC-32

_unclosed: list[Any] = []
"""Files that HDF5 would not close, because their disk was full. The next save tries again."""


@dataclass(frozen=True)
class Block:
    """One chunk of a lazy variable: its place in the journal, in the graph and in the file."""

    number: int
    key: Key
    variable: str
    region: tuple[slice, ...]


class PartialFile:
    """The working files of one save. The caller holds the lock on `target`."""

    def __init__(self, target: Path) -> None:
        self.target = target
        self.path = beside(target, SUFFIX)
        self.journal = beside(target, ".journal")
        self.done: set[int] = set()
        self._file: Any = None

    def resume(self, token: str, blocks: list[Block]) -> bool:
        """Take over the sound blocks of an earlier run with the same `token`. Say if there are any."""
        with suppress(OSError, IndexError), self._netcdf():
            _close_what_can_be()
            header, _, records = self.journal.read_bytes().partition(b"\n")
            if header == token.encode():
                records = records[: len(records) - len(records) % _RECORD.size]
                self._open()
                for number, checksum in _RECORD.iter_unpack(records):
                    block = blocks[number]
                    if _checksum(self._file[block.variable][block.region]) == checksum:
                        self.done.add(number)
                with self.journal.open("r+b") as journal:
                    journal.truncate(len(header) + 1 + len(records))
        return bool(self.done)

    def create(self, token: str, dataset: xr.Dataset) -> None:
        """Start afresh: write all but the lazy variables, and give those their places."""
        self.close()
        with self._netcdf():
            self._file = netCDF4.Dataset(self.path, "w", format="NETCDF4")
            self._file.set_fill_off()
            store = xr.backends.NetCDF4DataStore(self._file, lock=False)
            dataset.dump_to_store(store, writer=SimpleNamespace(add=_write_or_reserve))
            self._file.close()
            self._open()
            self.journal.write_text(token + "\n", newline="")

    def write(self, block: Block, values: NDArray[Any]) -> None:
        """Store one block and record it. Safe from any thread."""
        with self._netcdf():
            if self._file is None:  # a thread that outlived an interrupted save
                return
            variable = self._file[block.variable]
            values = np.asarray(values, dtype=variable.dtype)
            if shutil.disk_usage(self.path).free < 2 * values.nbytes:  # stop while the file can be closed
                raise OSError("no space left")
            variable[block.region] = values
            self._file.sync()
            with self.journal.open("ab") as journal:
                journal.write(_RECORD.pack(block.number, _checksum(values)))
            self.done.add(block.number)

    def finish(self, kind: str) -> None:
        """Mark the file as a whole product, and move it to its path."""
        with self._netcdf():
            self._file.setncattr(TYPE, kind)
            self._file.close()
            self._file = None
        self._sign(_HDF5_SIGNATURE)
        commit(self.path, self.target)
        self.done.clear()

    def close(self) -> None:
        """Let go of the file. It stays on disk only if it holds finished blocks."""
        with NETCDF4_PYTHON_LOCK:
            if self._file is not None:
                _unclosed.append(self._file)
                self._file = None
            _close_what_can_be()
        if self.done:
            with suppress(OSError):
                self._sign(_MASK)
        else:
            self.journal.unlink(missing_ok=True)
            self.path.unlink(missing_ok=True)

    def _open(self) -> None:
        self._sign(_HDF5_SIGNATURE)
        self._file = open_tiled(self.path, "r+")
        self._file.sync()
        self._sign(_MASK)

    def _sign(self, signature: bytes) -> None:
        with self.path.open("r+b") as file:
            file.write(signature)

    @contextmanager
    def _netcdf(self) -> Iterator[None]:
        """Use the netCDF library, which is not thread-safe and does not say why a write failed."""
        with NETCDF4_PYTHON_LOCK:
            try:
                yield
            except NotImplementedError as error:
                raise ValueError(f"cannot save to {self.target}: {error}") from None
            except (RuntimeError, OSError) as error:
                raise OSError(
                    f"could not write {self.target} ({error}); the disk or a quota may be full. Any earlier "
                    "file there is intact. Free some space and run again, which keeps the finished parts"
                ) from error


def _close_what_can_be() -> None:
    for file in _unclosed:
        with suppress(RuntimeError):
            if file.isopen():
                file.close()
    _unclosed[:] = [file for file in _unclosed if file.isopen()]


def _write_or_reserve(source: Any, target: Any) -> None:
    """Write an array now or, if it is lazy, only the first cell of each tile, which allocates the tile."""
    if not hasattr(source, "dask"):
        target[...] = source
    elif source.ndim:
        variable = target.get_array()
        variable.set_var_chunk_cache(size=1)  # or HDF5 would write whole tiles of zeros
        tile = variable.chunking()
        corners = [range(0, length, side) for length, side in zip(source.shape, tile, strict=True)]
        for corner in itertools.product(*corners[:-1]):  # a row at a time, as HDF5 takes 8 kB for each tile
            variable[(*corner, slice(None, None, tile[-1]))] = 0
    else:
        target[...] = 0


def _checksum(values: NDArray[Any]) -> int:
    return zlib.crc32(np.ascontiguousarray(values).data)
