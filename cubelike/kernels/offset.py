"""Sign counts with the offset δ integrated out: ln ∫ P(k(δ)) dδ, a sum over gaps between sorted residuals.

Only a window of δ matters. A histogram of bounds on the residuals gives a bound on P outside it, and the
window widens until that is negligible, so a badly fitting cell is as right as a good one. Which gaps
count is decided by the cell alone, never by its block.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from cubelike.kernels.chebyshev import ORDER, tile_at
from cubelike.kernels.counts import CountLaw, log_law_range, log_law_steps
from cubelike.kernels.distances import Curves
from cubelike.kernels.elementary import LANE_NUMBERS, LN2, binary_exponent, exp, log
from cubelike.kernels.envelope import ROUNDING, Ballot, bound_residuals, gather, scatter, similar_together
from cubelike.kernels.jit import inline, kernel, routine
from cubelike.kernels.lanes import (
    WIDTH,
    Floats,
    Integers,
    Lanes,
    aligned,
    any_lane,
    fma,
    keep_bits,
    lane,
    largest,
    load,
    padded,
    row,
    set_bits,
    set_row,
    smallest,
    spread,
    store,
    where,
)
from cubelike.kernels.sorting import sort_lanes

_BLOCK = 64
_NEGLIGIBLE = 14.0  # all dropped gaps together are below e^−this of the largest term
_FAR = 2.0**500  # a residual that sorts last


class _Work(NamedTuple):
    low: Floats  # bounds on each residual, then on its bucket
    high: Floats
    histogram: Floats  # tiles over (fewest or most, group of buckets, bin, bucket)
    bound: Floats  # on ln P in each bucket
    chosen: Integers
    t: Floats
    keys: Floats  # a tile of residuals, with the bin in their lowest bits
    key_bits: Integers
    levels: Floats
    tiles: Floats  # three for the law, then the counts at the start of each lane's window
    window: Floats  # a tile: lowest δ, highest δ, the bound on ln P outside, and ln(range of residuals)
    mask: int


def free_offset(curves: Curves, voters: Ballot, law: CountLaw, core: Floats, out: Floats) -> None:
    """Write the integral for each possible cell. ``core`` bounds the bulk of ``voters.y``, then all of it."""
    count, bins = len(voters.bin), len(law.half)
    buckets = padded(min(round(6 * math.sqrt(count)), 4 * count // bins))
    keys = aligned(count + 4, WIDTH)
    work = _Work(
        low=aligned(padded(count) + WIDTH),
        high=aligned(padded(count) + WIDTH),
        histogram=aligned(2, buckets // WIDTH, bins, WIDTH),
        bound=aligned(buckets),
        chosen=np.zeros(count + 4, np.int64),
        t=np.zeros(count + 4),
        keys=keys,
        key_bits=keys.view(np.int64),
        levels=aligned(count, WIDTH),
        tiles=aligned(4, padded(bins), WIDTH),
        window=aligned(4, WIDTH),
        mask=2 ** math.ceil(math.log2(bins)) - 1,
    )
    cells = similar_together(curves, voters.axes[1:], _BLOCK)
    _smooth(curves.series, cells, voters, law, core, aligned(_BLOCK // WIDTH + 3, ORDER, WIDTH), work, out)
    left_over = curves.smooth_blocks(cells[np.isnan(out[cells])])
    for cells, values in itertools.chain(left_over, curves.rough_blocks()):
        _one_by_one(values, cells, voters, law, core, work, out)


@routine
def _survey(voters: Ballot, law: CountLaw, start: float, width: float, work: _Work) -> float:
    """Bound ln P in buckets of δ, the outer two open-ended. Returns a guess at the level that will matter."""
    fewest, most = work.histogram[0], work.histogram[1]
    buckets, bins = len(work.bound), len(law.half)
    for at in range(0, len(voters.bin), WIDTH):
        store(work.low, at, min(max((load(work.low, at) - start) * (1 / width), 0.0), buckets - 1))
        store(work.high, at, min(max((load(work.high, at) - start) * (1 / width), 0.0), buckets - 1))
    for at in range(0, work.histogram.size, WIDTH):
        store(work.histogram, at, spread(0.0))
    for i in range(len(voters.bin)):
        low, high, own = np.uint64(work.low[i]), np.uint64(work.high[i]), np.uint64(voters.bin[i])
        fewest[low // np.uint64(WIDTH), own, low % np.uint64(WIDTH)] += 1
        most[high // np.uint64(WIDTH), own, high % np.uint64(WIDTH)] += 1
    for j in range(bins):
        surely = perhaps = 2 * law.half[j]
        for bucket in range(buckets):
            place = np.uint64(bucket // WIDTH), np.uint64(j), np.uint64(bucket % WIDTH)
            surely -= fewest[place]
            fewest[place], most[place], perhaps = surely, perhaps, perhaps - most[place]
    guess = spread(-np.inf)
    for group in range(buckets // WIDTH):
        middle, bound = log_law_range(law, fewest[group], most[group], work.tiles)
        set_row(work.bound, group, bound)
        guess = max(guess, middle - 0.3 * (bound - middle))
    return largest(guess) - _NEGLIGIBLE - math.log(30.0 * buckets)


@routine
def _choose(voters: Ballot, start: float, width: float, level: float, lanes: range, work: _Work) -> int:
    """Open these lanes' window on the buckets that may reach ``level``, and list who may be in it."""
    first, last, outside = 0, len(work.bound) - 1, -np.inf
    while first < last and work.bound[first] < level:
        first, outside = first + 1, max(outside, work.bound[first])
    while last > first and work.bound[last] < level:
        last, outside = last - 1, max(outside, work.bound[last])
    for each in lanes:
        work.window[0, each] = start + first * width if first else -np.inf
        work.window[1, each] = start + (last + 1) * width if last < len(work.bound) - 1 else _FAR / 2
        work.window[2, each] = outside
        for j in range(work.histogram.shape[2]):
            work.tiles[3, j, each] = work.histogram[1, first // WIDTH, j, first % WIDTH]
    count = 0
    for i in range(len(voters.bin)):
        work.chosen[count] = i
        count += (work.high[i] >= first) & (work.low[i] < last + 1)
    return count


@routine
def _integrate(law: CountLaw, count: int, work: _Work) -> tuple[Lanes, Lanes]:
    """Sum each lane's window of keys. Returns ln of the sum, and the level below which gaps were dropped."""
    keys, levels = work.keys, work.levels
    sort_lanes(keys[:count])
    level = log_law_steps(law, work.tiles[3], work.key_bits[:count], work.mask, work.tiles, levels)
    lowest, highest = row(work.window, 0), row(work.window, 1)
    peak = spread(-_FAR)
    for i in range(count - 1):
        left, right = keep_bits(row(keys, i), ~work.mask), keep_bits(row(keys, i + 1), ~work.mask)
        level += row(levels, i)
        kept = where((left >= lowest) & (right <= highest) & (right > left), level, -np.inf)
        set_row(levels, i, kept)
        set_row(keys, i, right - left)
        peak = max(fma(binary_exponent(right - left), LN2, kept), peak)
    cut = peak - row(work.window, 3) - _NEGLIGIBLE
    total = spread(0.0)
    for i in range(count - 1):
        counted = row(levels, i) >= cut
        if any_lane(counted):
            total += where(counted, exp(row(levels, i) - peak) * row(keys, i), 0.0)
    return where(total > 0.0, peak + log(total) + law.constant, -np.inf), cut


@inline
def _buckets(core: Floats, floor: float, ceiling: float, work: _Work) -> tuple[float, float]:
    """The start and width of buckets that span the bulk of the residuals from curves within these limits."""
    return core[0] - ceiling, max(core[1] - core[0] + ceiling - floor, ROUNDING) / len(work.bound)


@routine
def _survey_block(
    tiles: Floats, spare: Floats, voters: Ballot, law: CountLaw, core: Floats, work: _Work
) -> tuple:
    """Survey a block of smooth cells at once. Returns the buckets' start and width, and the guessed level."""
    for group in range(len(tiles)):  # δ absorbs a curve's mean, and without it the curves lie closer
        mean = spread(0.0)
        for k in range(1, voters.axes.shape[1]):
            mean = fma(row(tiles[group], k), voters.axes[0, k], mean)
        set_row(tiles[group], 0, -mean)
    bound_residuals(tiles, voters, spare, work.low, work.high)
    reach = abs(spare[2, ORDER // 2, 0] - spare[2, 0, 0])
    start, width = _buckets(core, -reach, reach, work)
    return start, width, _survey(voters, law, start, width, work)


@routine
def _fill_keys(tile: Floats, voters: Ballot, count: int, core: Floats, work: _Work) -> None:
    amplitude = spread(0.0)
    for k in range(1, len(tile)):
        amplitude += abs(row(tile, k))
    set_row(work.window, 3, log(fma(amplitude, 2.0, core[3] - core[2] + ROUNDING)))
    for at in range(0, count, 4):
        for step, model in enumerate(tile_at(tile, work.t, at)):
            i = work.chosen[min(at + step, count - 1)]
            set_row(work.keys, at + step, set_bits(keep_bits(voters.y[i] - model, ~work.mask), voters.bin[i]))


@kernel
def _smooth(
    series: Floats,
    cells: Integers,
    voters: Ballot,
    law: CountLaw,
    core: Floats,
    tiles: Floats,
    work: _Work,
    out: Floats,
) -> None:
    """Cells so unlike their block that they are quicker done one by one get NaN."""
    too_many = 0.35 * len(voters.bin) + 35 * math.sqrt(len(voters.bin))
    for first in range(0, len(cells), _BLOCK):
        block = cells[first : first + _BLOCK]
        groups = gather(series, block, tiles)
        start, width, level = _survey_block(tiles[:groups], tiles[-3:], voters, law, core, work)
        count = -1
        for group in range(groups):
            while True:
                if count < 0:
                    count = _choose(voters, start, width, level, range(WIDTH), work)
                    for i in range(count):
                        work.t[i] = voters.t[work.chosen[i]]
                value = spread(np.nan)
                if count > too_many:
                    break
                _fill_keys(tiles[group], voters, count, core, work)
                value, cut = _integrate(law, count, work)
                if not any_lane(row(work.window, 2) > cut):
                    break
                level, count = smallest(cut), -1
            scatter(value, block[group * WIDTH :], out)


@routine
def _survey_cell(model: Floats, voters: Ballot, law: CountLaw, core: Floats, each: int, work: _Work) -> tuple:
    """The same as `_survey_block` for one cell, in lane ``each``, from its curve at every voter."""
    voting = len(voters.bin)
    lowest, highest = spread(np.inf), spread(-np.inf)
    for at in range(0, voting, WIDTH):
        residual = load(voters.y, at) - load(model, at)
        store(work.low, at, residual - ROUNDING)
        store(work.high, at, residual + ROUNDING)
        residual = where(load(LANE_NUMBERS, 0) < voting - at, residual, np.nan)
        lowest, highest = min(residual, lowest), max(residual, highest)
    work.window[3, each] = math.log(largest(highest) - smallest(lowest) + ROUNDING)
    near, far = model[0], model[voting * 9 // 10]
    start, width = _buckets(core, min(near, far), max(near, far), work)
    return start, width, _survey(voters, law, start, width, work)


@kernel
def _one_by_one(
    values: Floats, cells: Integers, voters: Ballot, law: CountLaw, core: Floats, work: _Work, out: Floats
) -> None:
    """Each lane has a window, and a list of voters, of its own."""
    for first in range(0, len(cells), WIDTH):
        lanes, cut = min(WIDTH, len(cells) - first), spread(np.inf)
        while True:
            rows = 0
            for each in range(lanes):
                model = values[first + each]
                start, width, level = _survey_cell(model, voters, law, core, each, work)
                count = _choose(voters, start, width, min(level, lane(cut, each)), range(each, WIDTH), work)
                for i in range(rows, count):
                    set_row(work.keys, i, spread(_FAR))
                rows = max(rows, count)
                for at in range(count):
                    i = work.chosen[at]
                    work.keys[at, each] = voters.y[i] - model[i]
                    work.key_bits[at, each] = work.key_bits[at, each] & ~work.mask | voters.bin[i]
            value, cut = _integrate(law, rows, work)
            if not any_lane((row(work.window, 2) > cut) & (load(LANE_NUMBERS, 0) < lanes)):
                break
        scatter(value, cells[first:], out)
