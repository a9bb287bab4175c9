"""Sizes of the tiles (netCDF chunks) that an array is stored in, and of the blocks it is read in."""

import math
from collections.abc import Hashable

TILE_CELLS = 2**15
"""256 kB of float64: small enough that a slice reads little, large enough to read at the disk's speed."""
BLOCK_CELLS = 2**20
_MAX_PADDING = 0.04  # along one axis; the last tile takes its full size on disk


def tile_shape(dims: tuple[Hashable, ...], chunks: tuple[tuple[int, ...], ...]) -> tuple[int, ...]:
    """Cut the blocks of a dask array into near-cubic tiles, so that a slice along any axis is quick.

    No tile straddles two regular blocks, and so each is written once.
    """
    tile = [
        1 if dim == "statistic" else _shrunk(max(sizes), sizes)
        for dim, sizes in zip(dims, chunks, strict=True)
    ]
    while math.prod(tile) > TILE_CELLS:
        axis = tile.index(max(tile))
        tile[axis] = _shrunk(min(-(-tile[axis] // 2), TILE_CELLS), chunks[axis])
    return tuple(tile)


def _shrunk(limit: int, sizes: tuple[int, ...]) -> int:
    """Return the longest side up to `limit` that pads little and, if one near it does, divides a block."""
    length = sum(sizes)
    sides = range(min(limit, TILE_CELLS), 0, -1)
    tight = [side for side in sides if -length % side <= _MAX_PADDING * length]
    aligned = (side for side in tight if max(sizes) % side == 0 and 3 * side >= tight[0])
    return next(aligned, tight[0]) if len(sizes) > 1 else tight[0]


def stored_cells(shape: tuple[int, ...], tile: tuple[int, ...]) -> int:
    """Count the cells on disk, padding included."""
    return math.prod(length + -length % side for length, side in zip(shape, tile, strict=True))


def block_shape(dims: tuple[Hashable, ...], shape: tuple[int, ...], tile: tuple[int, ...]) -> tuple[int, ...]:
    """Join whole tiles into a block to read: all statistics, then the last axes first."""
    block = [
        length if dim == "statistic" else side for dim, length, side in zip(dims, shape, tile, strict=True)
    ]
    for axis in reversed(range(len(block))):
        block[axis] = min(shape[axis], block[axis] * max(1, BLOCK_CELLS // math.prod(block)))
    return tuple(block)
