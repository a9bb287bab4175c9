"""Sign counts at a fixed offset."""

import numpy as np

from cubelike.kernels.chebyshev import ORDER, tile_at
from cubelike.kernels.counts import CountLaw, log_law
from cubelike.kernels.distances import Curves
from cubelike.kernels.envelope import Ballot, bound_residuals, gather, scatter, similar_together
from cubelike.kernels.jit import kernel
from cubelike.kernels.lanes import WIDTH, Floats, Integers, aligned, padded, row, set_row, spread, where

_BLOCK = 128


def fixed_offset(curves: Curves, voters: Ballot, law: CountLaw, out: Floats) -> None:
    """Write ln P of the counts of positive residuals, for each possible cell."""
    count, rows = len(voters.bin), padded(len(law.half))
    cells = similar_together(curves, voters.axes[:2], _BLOCK)
    tiles = aligned(_BLOCK // WIDTH + 3, ORDER, WIDTH)
    lists, unsettled = aligned(3, count + WIDTH), np.zeros(count + WIDTH, np.int64)
    lists[2] = 0
    _smooth(curves.series, cells, voters, law, tiles, aligned(4, rows, WIDTH), lists, unsettled, out)
    for cells, values in curves.rough_blocks():
        _rough(values, cells, voters, law, aligned(3, rows, WIDTH), out)


@kernel
def _smooth(
    series: Floats,
    cells: Integers,
    voters: Ballot,
    law: CountLaw,
    tiles: Floats,
    work: Floats,
    lists: Floats,
    unsettled: Integers,
    out: Floats,
) -> None:
    low, high, t = lists[0], lists[1], lists[2]
    counts, settled = work[2], work[3]
    for first in range(0, len(cells), _BLOCK):
        block = cells[first : first + _BLOCK]
        groups = gather(series, block, tiles)
        bound_residuals(tiles[:groups], voters, tiles[-3:], low, high)
        count = stop = 0
        for j in range(len(law.half)):
            start, stop, above = stop, stop + int(2 * law.half[j]), 0
            for i in range(start, stop):
                unsettled[count] = i
                above += low[i] > 0
                count += (low[i] <= 0) & (high[i] > 0)
            set_row(settled, j, spread(above))
        for i in range(count):
            t[i] = voters.t[unsettled[i]]
        for group in range(groups):
            for j in range(len(law.half)):
                set_row(counts, j, row(settled, j))
            for at in range(0, count, 4):
                for step, model in enumerate(tile_at(tiles[group], t, at)):
                    if at + step < count:
                        i = unsettled[at + step]
                        j = voters.bin[i]
                        set_row(counts, j, row(counts, j) + where(model < voters.y[i], 1.0, 0.0))
            scatter(log_law(law, counts, work) + law.constant, block[group * WIDTH :], out)


@kernel
def _rough(values: Floats, cells: Integers, voters: Ballot, law: CountLaw, work: Floats, out: Floats) -> None:
    for first in range(0, len(cells), WIDTH):
        for each in range(WIDTH):
            model, stop = values[min(first + each, len(cells) - 1)], 0
            for j in range(len(law.half)):
                start, stop, above = stop, stop + int(2 * law.half[j]), 0
                for i in range(np.uint64(start), np.uint64(stop)):
                    above += model[i] < voters.y[i]
                work[2, j, each] = above
        scatter(log_law(law, work[2], work) + law.constant, cells[first:], out)
