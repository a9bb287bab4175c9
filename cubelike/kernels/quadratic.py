"""A = rᵀWr and B = 1ᵀWr for residuals r = y − g, at a cost that does not grow with the catalogue.

A curve is a series with coefficients a, so A = yᵀWy − 2 aᵀ(TᵀWy) + aᵀ(TᵀWT)a, where T holds the
polynomials at the catalogue's redshifts. The brackets are computed once.
"""

import numpy as np
from numpy.typing import NDArray

from cubelike.kernels.chebyshev import ORDER
from cubelike.kernels.distances import Pieces
from cubelike.kernels.elementary import LANE_NUMBERS, multiply
from cubelike.kernels.jit import inline, kernel
from cubelike.kernels.lanes import (
    WIDTH,
    Floats,
    Integers,
    Lanes,
    fma,
    load,
    row,
    set_row,
    spread,
    store,
    total,
    where,
)
from cubelike.kernels.panels import IS_CURVE, PANEL, START, STOP, bounds, piece_values

# A panel's row of moments: Σ w T_|m| from m = 1 − ORDER up, then Σ w y T_m, then Σ w y².
ZEROTH, LINEAR, CONSTANT = ORDER - 1, 5 * WIDTH, 7 * WIDTH
MOMENTS = CONSTANT + 1
assert WIDTH <= ORDER <= 2 * WIDTH and ZEROTH + 2 * ORDER <= LINEAR  # a series is read in two loads


@inline
def _first(count: int, values: Lanes) -> Lanes:
    """The first ``count`` lanes, and zeros."""
    return where(load(LANE_NUMBERS, 0) < count, values, 0.0)


@kernel
def whole_sums(
    series: Floats, gram: Floats, linear: Floats, constant: float, tile: Floats, out: Floats
) -> None:
    """A and B, the two rows of ``out``, for every tile of series."""
    for group in range(len(series)):
        multiply(gram, series[group], tile)
        square = spread(constant)
        for k in range(ORDER):
            square = fma(row(series[group], k), row(tile, k) - 2 * linear[k], square)
        store(out[0], group * WIDTH, square)
        store(out[1], group * WIDTH, linear[0] - row(tile, 0))


@kernel
def panel_moments(spans: Integers, v: Floats, y: Floats, weight: Floats, tile: Floats, out: Floats) -> None:
    """The moments of each (panel, start, stop), for independent errors. T_m T_n = (T_m+n + T_|m−n|)/2."""
    for index in range(len(spans)):
        low, half_width = bounds(spans[index, 0], v[-1])
        for k in range(3 * ORDER):
            set_row(tile, k, spread(0.0))
        for at in range(spans[index, 1], spans[index, 2], WIDTH):
            t = min((load(v, at) - low) / half_width - 1.0, 1.0)
            observed = load(y, at)
            before = _first(spans[index, 2] - at, load(weight, at))
            last = before * t
            set_row(tile, 3 * ORDER - 1, fma(before * observed, observed, row(tile, 3 * ORDER - 1)))
            for m in range(2 * ORDER - 1):
                set_row(tile, ORDER + m, row(tile, ORDER + m) + before)
                if m < ORDER:
                    set_row(tile, m, fma(before, observed, row(tile, m)))
                before, last = last, fma(t + t, last, -before)
        for m in range(1 - ORDER, 2 * ORDER - 1):
            out[index, ZEROTH + m] = total(row(tile, ORDER + abs(m)))
        for m in range(ORDER):
            out[index, LINEAR + m] = total(row(tile, m))
        out[index, CONSTANT] = total(row(tile, 3 * ORDER - 1))


@kernel
def independent_sums(
    pieces: Pieces, slots: Integers, moments: Floats, y: Floats, weight: Floats, values: Floats, out: Floats
) -> None:
    """A and B of the rough cells. ``slots`` gives each panel's row of ``moments``."""
    for cell in range(out.shape[1]):
        square = plain = spread(0.0)
        out[0, cell] = out[1, cell] = 0.0
        for index in range(pieces.spans[cell], pieces.spans[cell + 1]):
            piece, series = pieces.table[index], pieces.series[index]
            if piece[IS_CURVE]:
                sums = moments[slots[piece[PANEL]]]
                out[0, cell] += sums[CONSTANT]
                out[1, cell] += sums[LINEAR]
                for at in (0, ORDER - WIDTH):  # the second overlaps the first, and counts only the rest
                    a = load(series, at) - _first(2 * WIDTH - ORDER if at else 0, load(series, at))
                    product = -4.0 * load(sums, LINEAR + at)
                    for m in range(ORDER):
                        product = fma(
                            load(sums, ZEROTH + at + m) + load(sums, ZEROTH + at - m), series[m], product
                        )
                    square = fma(0.5 * a, product, square)
                    plain -= a * load(sums, ZEROTH + at)
            else:
                piece_values(piece, series, pieces.curvature[cell], pieces.v, values)
                for at in range(piece[START], piece[STOP], WIDTH):
                    residual = _first(piece[STOP] - at, load(y, at) - load(values, at))
                    square = fma(residual * load(weight, at), residual, square)
                    plain = fma(residual, load(weight, at), plain)
        out[0, cell] += total(square)
        out[1, cell] += total(plain)


@kernel
def correlated_sums(
    pieces: Pieces,
    columns: Integers,
    tail_start: int,
    gram: Floats,
    linear: Floats,
    constant: float,
    values: Floats,
    terms: Floats,
    used: Integers,
    out: Floats,
) -> None:
    """A and B of the rough cells, or NaN where ``gram`` has no columns for one of a cell's pieces.

    ``columns`` gives each panel's first column, or −1. The last columns stand for single redshifts,
    from ``tail_start`` on. Rows of ``gram`` and ``linear`` are padded.
    """
    tail_column = len(gram) - (len(pieces.v) - WIDTH)
    for cell in range(out.shape[1]):
        count = 0
        for index in range(pieces.spans[cell], pieces.spans[cell + 1]):
            piece, source = pieces.table[index], pieces.series[index]
            if piece[IS_CURVE] and piece[PANEL] < len(columns) and columns[piece[PANEL]] >= 0:
                column = columns[piece[PANEL]]
            elif piece[START] >= tail_start:
                piece_values(piece, source, pieces.curvature[cell], pieces.v, values)
                column, source = tail_column + piece[START], values[piece[START] : piece[STOP]]
            else:
                count = -1
                break
            for k in range(len(source)):
                terms[column + k] = source[k]
            used[count, 0], used[count, 1] = column, column + len(source)
            count += 1
        square = plain = spread(0.0)
        for block in range(count):
            for at in range(used[block, 0], used[block, 1], WIDTH):
                product, other = -2.0 * load(linear, at), spread(0.0)
                for each in range(block + 1):
                    factor = 1.0 if each == block else 2.0
                    for column in range(used[each, 0], used[each, 1]):
                        product, other = other, fma(load(gram[column], at), factor * terms[column], product)
                a = _first(used[block, 1] - at, load(terms, at))
                square = fma(a, product + other, square)
                plain = fma(a, load(gram[0], at), plain)
        out[0, cell] = constant + total(square) if count >= 0 else np.nan
        out[1, cell] = linear[0] - total(plain)


@kernel
def whiten(factor: NDArray[np.float32], tile: Floats) -> None:
    """Solve L x = tile in place, for a lower triangle L packed row by row."""
    at = 0
    for i in range(len(tile)):
        a = b = c = d = spread(0.0)
        for j in range(0, i - 3, 4):
            a, b = fma(row(tile, j), factor[at + j], a), fma(row(tile, j + 1), factor[at + j + 1], b)
            c, d = fma(row(tile, j + 2), factor[at + j + 2], c), fma(row(tile, j + 3), factor[at + j + 3], d)
        for j in range(i - i % 4, i):
            a = fma(row(tile, j), factor[at + j], a)
        set_row(tile, i, (row(tile, i) - ((a + b) + (c + d))) / factor[at + i])
        at += i + 1
