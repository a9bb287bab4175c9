"""The probability of the numbers of positive residuals in each bin."""

import math
from typing import NamedTuple

import numpy as np

from cubelike.kernels.binomial import log_binomial
from cubelike.kernels.elementary import multiply
from cubelike.kernels.jit import inline, routine
from cubelike.kernels.lanes import WIDTH, Floats, Integers, Lanes, aligned, fma, padded, row, set_row, spread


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
    precision = aligned(-(-len(sizes) // 4) * 4, padded(len(sizes)))
    precision[...] = 0
    precision[: len(sizes), : len(sizes)] = _on_lattice(
        (inverse + inverse.T) / 2, float(sizes @ abs(inverse) @ sizes)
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
        for each in range(counts.shape[1]):
            work[0, j, each] = law.table[law.table_start[j] + int(counts[j, each])]
    for j in range(bins):
        value += row(work[0], j)
    return value


@routine
def log_law_range(law: CountLaw, fewest: Floats, most: Floats, work: Floats) -> tuple[Lanes, Lanes]:
    """ln P midway between two tiles of counts, and a bound on it between them. ``work`` is three tiles."""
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
    if len(law.precision):
        _normal_steps(law.precision, work[1], bins, mask, work[2], out)
    else:
        _binomial_steps(law, counts, bins, mask, work[2], out)
    return start


@inline
def _normal_steps(
    precision: Floats, pulls: Floats, bins: Integers, mask: int, own: Floats, out: Floats
) -> None:
    """``own`` holds each lane's pulls, precision @ (counts − half), WIDTH bins to a row."""
    rows = precision.shape[1] // WIDTH
    for each in range(bins.shape[1]):
        for j in range(len(precision)):
            own[each * rows + j // WIDTH, j % WIDTH] = pulls[j, each] - 0.5 * precision[j, j]
        for j in range(len(precision), rows * WIDTH):
            own[each * rows + j // WIDTH, j % WIDTH] = 0.0
    if rows == 1:  # the usual case, spared the inner loop
        for i in range(len(bins)):
            for each in range(WIDTH):
                j = bins[i, each] & mask
                out[i, each] = own[each, np.uint64(j)]
                set_row(own, each, row(own, each) - row(precision, j))
        return
    for i in range(len(bins)):
        for each in range(bins.shape[1]):
            j = bins[i, each] & mask
            out[i, each] = own[each * rows + j // WIDTH, j % WIDTH]
            for part in range(rows):
                set_row(
                    own, each * rows + part, row(own, each * rows + part) - row(precision, j * rows + part)
                )


@inline
def _binomial_steps(
    law: CountLaw, counts: Floats, bins: Integers, mask: int, places: Floats, out: Floats
) -> None:
    """``places`` holds each count's place in the law's table."""
    for j in range(len(law.half)):
        set_row(places, j, row(counts, j) + law.table_start[j])
    for i in range(len(bins)):
        for each in range(bins.shape[1]):
            own = np.uint64(bins[i, each] & mask)
            before = np.uint32(places[own, each])
            after = np.uint32(before - (before > 0))  # padding may overdraw a bin
            places[own, each], out[i, each] = after, law.table[after] - law.table[before]
