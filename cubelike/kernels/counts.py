"""The probability of the numbers of positive residuals in each bin."""

import math
from typing import NamedTuple

import numpy as np

from cubelike.kernels.binomial import log_binomial
from cubelike.kernels.elementary import multiply, row, set_row
from cubelike.kernels.jit import routine
from cubelike.kernels.lanes import WIDTH, Floats, Integers, Lanes, fma, load, padded, spread, store


class CountLaw(NamedTuple):
    """A product of binomials, tabulated bin after bin; or a normal law, if ``precision`` has rows.

    Entries lie on a binary lattice on which every sum that the kernels form is exact, so a value does
    not depend on the order in which counts were changed to reach it.
    """

    half: Floats  # N_j/2
    table: Floats
    table_start: Integers
    precision: Floats  # the inverse covariance of the counts, padded with zeros
    constant: float


def binomial_law(sizes: Integers) -> CountLaw:
    tables = {size: log_binomial(size) for size in set(sizes.tolist())}
    table = _on_lattice(np.concatenate([tables[size] for size in sizes.tolist()]), sizes.sum())
    return CountLaw(sizes / 2, table, np.cumsum(sizes + 1) - (sizes + 1), np.zeros((0, 0)), 0.0)


def normal_law(sizes: Integers, covariance: Floats) -> CountLaw:
    inverse = np.linalg.inv(covariance)
    precision = np.zeros((-(-len(sizes) // 4) * 4, padded(len(sizes))))
    precision[: len(sizes), : len(sizes)] = _on_lattice(
        (inverse + inverse.T) / 2, sizes @ abs(inverse) @ sizes
    )
    constant = -0.5 * np.linalg.slogdet(2 * np.pi * covariance)[1]
    return CountLaw(sizes / 2, np.zeros(0), np.zeros(0, np.int64), precision, float(constant))


def _on_lattice(values: Floats, largest_sum: float) -> Floats:
    step = 2.0 ** (math.ceil(math.log2(largest_sum)) - 51)
    return np.round(values / step) * step


@routine
def log_law(law: CountLaw, counts: Floats, work: Floats) -> Lanes:
    """ln P, less the law's constant, of a tile of counts.

    ``work`` is two tiles. For a normal law the second is left holding precision @ (counts − half).
    """
    bins = len(law.half)
    if len(law.precision):
        for j in range(law.precision.shape[1]):
            set_row(work[0], j, row(counts, j) - law.half[j] if j < bins else spread(0.0))
        multiply(law.precision, work[0], work[1])
        square = spread(0.0)
        for j in range(bins):
            square = fma(row(work[0], j), row(work[1], j), square)
        return -0.5 * square
    value = spread(0.0)
    for j in range(bins):
        for each in range(WIDTH):
            work[0, j, each] = law.table[law.table_start[j] + int(counts[j, each])]
    for j in range(bins):
        value += row(work[0], j)
    return value


@routine
def log_law_range(law: CountLaw, fewest: Floats, most: Floats, work: Floats) -> tuple[Lanes, Lanes]:
    """ln P midway between two tiles of counts, and a bound above it anywhere between. ``work`` is three tiles."""
    bins = len(law.half)
    for j in range(bins):
        set_row(work[2], j, 0.5 * (row(fewest, j) + row(most, j)))
    middle = bound = log_law(law, work[2], work)
    if len(law.precision):  # a concave function lies below its tangent
        for j in range(bins):
            bound = fma(abs(row(work[1], j)), 0.5 * (row(most, j) - row(fewest, j)), bound)
        return middle, bound
    for j in range(bins):
        set_row(work[2], j, min(max(row(fewest, j), law.half[j]), row(most, j)))
    return middle, log_law(law, work[2], work)


@routine
def log_law_steps(
    law: CountLaw, counts: Floats, bins: Integers, mask: int, work: Floats, out: Floats
) -> Lanes:
    """Take one from the count of bin ``bins[i] & mask``, row after row; ``out[i]`` is the change in ln P.

    Returns ln P at the start. ``work`` is three tiles.
    """
    start = log_law(law, counts, work)
    width = work.shape[1]
    state = work[2]  # for each lane in turn: precision @ (counts − half), or the places in the table
    correlated = len(law.precision) > 0
    for each in range(WIDTH):
        for j in range(len(law.half)):
            state.flat[each * width + j] = (
                work[1, j, each] if correlated else law.table_start[j] + counts[j, each]
            )
    for i in range(len(bins)):
        for each in range(WIDTH):
            j = bins[i, each] & mask
            value = state.flat[each * width + j]
            if correlated:
                out[i, each] = value - 0.5 * law.precision[j, j]
                for at in range(0, width, WIDTH):
                    place = each * width + at
                    store(state, place, load(state, place) - load(law.precision, j * width + at))
            else:
                place = max(int(value), 1)
                out[i, each] = law.table[place - 1] - law.table[place]
                state.flat[each * width + j] = value - 1
    return start
