"""Sizes of the tiles (netCDF chunks) that an array is stored in, and of the blocks it is read in."""

import math
from collections.abc import Hashable, Sequence

TILE_CELLS = 2**15
"""256 kB of float64: small enough that a slice reads little, large enough to read at the disk's speed."""
BLOCK_CELLS = 2**20

# A tile's side is chosen to waste little disk. Two more costs count, each as if this share were wasted:
_STRADDLING = 0.03  # a tile that lies across two blocks is written twice
_SHORTENING = 0.025  # each halving of the side doubles the number of tiles


def tile_shape(dims: tuple[Hashable, ...], chunks: tuple[tuple[int, ...], ...]) -> tuple[int, ...]:
    """Cut the blocks of a dask array into near-cubic tiles, so that a slice along any axis is quick."""
    tile = [
        1 if dim == "statistic" else _best_side(max(sizes), sizes)
        for dim, sizes in zip(dims, chunks, strict=True)
    ]
    shape = tuple(map(sum, chunks))
    while math.prod(tile) > TILE_CELLS:
        options = [
            [*tile[:axis], _best_side(-(-side // 2), chunks[axis]), *tile[axis + 1 :]]
            for axis, side in enumerate(tile)
            if side > 0.6 * max(tile)
        ]
        tile = min(options, key=lambda option: stored_cells(shape, option))
    return tuple(tile)


def _best_side(limit: int, sizes: tuple[int, ...]) -> int:
    """Choose a side from a third of `limit` up to it, for an axis in blocks of these sizes."""
    length, block, limit = sum(sizes), max(sizes), min(limit, TILE_CELLS)

    def cost(side: int) -> float:
        padding = -length % side / length  # the last tile takes its full size on disk
        straddles = len(sizes) > 1 and block % side != 0
        return padding + _STRADDLING * straddles + _SHORTENING * math.log2(limit / side)

    return min(range(-(-limit // 3), limit + 1), key=cost)


def stored_cells(shape: Sequence[int], tile: Sequence[int]) -> int:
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
