"""Distances of a batch of cells: as curves over a catalogue's redshifts, or at single redshifts."""

import copy
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cubelike.kernels import panels
from cubelike.kernels.cells import Cells
from cubelike.kernels.chebyshev import ORDER, tile_at
from cubelike.kernels.expansion import CURVATURE
from cubelike.kernels.jit import kernel
from cubelike.kernels.lanes import WIDTH, Floats, Integers, aligned, padded, set_row
from cubelike.kernels.panels import CELL, START, piece_values

SPEED_OF_LIGHT = 299792.458  # km/s
MAX_REDSHIFT = 1e5
_BLOCK_VALUES = 2**17


def check_redshifts(name: str, z: Floats) -> Floats:
    """Return redshifts, if they are within the range that the series cover."""
    if (bad := ~((z > 0) & (z <= MAX_REDSHIFT))).any():
        raise ValueError(f"{name} is {z[bad][0]:g}; it must be positive and at most {MAX_REDSHIFT:g}")
    return z


def conformal(z: Floats) -> Floats:
    """v = 2(1 − 1/√(1 + z)), the variable of the series."""
    return -2 * np.expm1(-0.5 * np.log1p(z))


def baseline_modulus(z: Floats, z_hel: Floats, h0: float) -> Floats:
    """μ less the curve: what does not depend on the model."""
    return 5 * np.log10((1 + z_hel) * conformal(z) * SPEED_OF_LIGHT / h0) + 25


class Redshifts:
    """Increasing redshifts, as v. The whole panel ends at the last of them, or at a given ``top``."""

    def __init__(self, z: Floats, top: float | None = None) -> None:
        self.count = len(z)
        self.top = top or float(conformal(z[-1:])[0])
        self.v = np.append(np.minimum(conformal(z), self.top), [self.top] * WIDTH)

    def local(self, panel: int = 1, start: int = 0, stop: int | None = None) -> Floats:
        """Redshifts as positions in [−1, 1] on a panel."""
        low, half_width = panels.bounds.py_func(panel, self.top)
        return (self.v[: self.count][start:stop] - low) / half_width - 1

    def series_panels(self, depth: int) -> Integers:
        """Rows of (panel, start, stop): the whole panel, and those down to ``depth`` that give a series."""
        levels = []
        for count in 2 ** np.arange(depth + 1):
            edges = np.searchsorted(self.v[: self.count], self.top * (np.arange(1, count) / count), "right")
            levels.append(np.c_[np.arange(count, 2 * count), np.r_[0, edges], np.r_[edges, self.count]])
        spans = np.vstack(levels)
        return spans[(spans[:, 2] - spans[:, 1] > panels.FEW) | (spans[:, 0] == 1)]


class Pieces(NamedTuple):
    """The curves of rough cells. The i-th has rows ``spans[i]:spans[i + 1]`` of the table and series."""

    table: Integers
    series: Floats
    spans: Integers
    curvature: Floats
    v: Floats


class Curves:
    """The curves g of a batch of cells over given redshifts.

    Attributes
    ----------
    series
        Tiles of coefficients on the whole panel, over (group of cells, order, lane). They hold for the
        cells listed in ``smooth``.
    rough
        The other possible cells. Their curves are in ``pieces``.
    """

    def __init__(self, cells: Cells, redshifts: Redshifts) -> None:
        self.cells = cells
        self.series = aligned(padded(cells.size) // WIDTH, ORDER, WIDTH)
        resolved = np.empty(padded(cells.size), bool)
        panels.fit_whole(cells.table, cells.knots, redshifts.top, panels.workspace(), self.series, resolved)
        resolved = resolved[: cells.size]
        self.smooth = np.flatnonzero(cells.possible & resolved)
        self.rough = np.flatnonzero(cells.possible & ~resolved)
        self._cut_into_pieces(redshifts)

    def over(self, redshifts: Redshifts) -> "Curves":
        """The same curves over other redshifts that have the same ``top``."""
        if redshifts is self.redshifts:
            return self
        other = copy.copy(self)
        other._cut_into_pieces(redshifts)
        return other

    def _cut_into_pieces(self, redshifts: Redshifts) -> None:
        top = np.full(len(self.rough), redshifts.top)
        chi, pieces, series = _walk(self.cells, self.rough, top, 0 * top, redshifts.v[: redshifts.count])
        self.redshifts, self.rough = redshifts, self.rough[np.isfinite(chi)]
        self.pieces = Pieces(
            *_by_cell(pieces, series, np.isfinite(chi)), self.cells[CURVATURE][self.rough], redshifts.v
        )

    def blocks(self) -> Iterator[tuple[Integers, Floats]]:
        """Yield every possible cell once, in blocks: their numbers, and their curves over (cell, redshift).

        Rows of the curves run on, with no meaning, for at least WIDTH past the last redshift.
        """
        yield from self.smooth_blocks(self.smooth)
        yield from self.rough_blocks()

    def smooth_blocks(self, cells: Integers) -> Iterator[tuple[Integers, Floats]]:
        """The same for some of the smooth cells."""
        whole = np.array([0, 1, 0, self.redshifts.count, True])  # as a piece
        for some in self._split(len(cells)):
            values = self._room(len(some))
            _smooth_values(self.series, cells[some], self.redshifts.v, np.empty(ORDER), whole, values)
            yield cells[some], values

    def rough_blocks(self, among: Integers | None = None) -> Iterator[tuple[Integers, Floats]]:
        """The same for the rough cells, or for those at the positions ``among`` in ``rough``."""
        among = np.arange(len(self.rough)) if among is None else among
        for some in self._split(len(among)):
            values = self._room(len(some))
            _rough_values(self.pieces, among[some], values)
            yield self.rough[among[some]], values

    def distances(self) -> Floats:
        """H0 D_M/c over (redshift, cell), for a few redshifts."""
        count, v = self.redshifts.count, self.redshifts.v
        values = aligned(count + 3, len(self.series) * WIDTH)
        _few_values(self.series, np.pad(self.redshifts.local(), (0, 3)), values)
        for cells, rough in self.rough_blocks():
            values[:count, cells] = rough[:, :count].T
        return v[:count, None] * np.exp(values[:count, : self.cells.size] / panels.MAGNITUDES)

    def _split(self, count: int) -> Iterator[Integers]:
        size = padded(_BLOCK_VALUES // self.redshifts.count) or (WIDTH if self.redshifts.count < 2**19 else 1)
        return (np.arange(first, min(first + size, count)) for first in range(0, count, size))

    def _room(self, count: int) -> Floats:
        return aligned(count, padded(self.redshifts.count) + 2 * WIDTH)


def comoving_distance(cells: Cells, which: Integers, z: Floats, radiation: Floats) -> Floats:
    """χ = ∫dz/E of the listed cells, each to its own z and with its own Ωr."""
    return _walk(cells, which, conformal(z), radiation, np.empty(0))[0]


def transverse_distance(cells: Cells, z: Floats | float, *, whole_history: bool = True) -> Floats:
    """H0 D_M/c of each cell at its own z, or NaN where it is impossible.

    Without ``whole_history``, E² need be positive only up to that z.
    """
    z = np.broadcast_to(z, cells.shape).ravel()
    which = np.flatnonzero(cells.possible if whole_history else cells.expands_since(np.log1p(z)))
    chi = comoving_distance(cells, which, z[which], np.zeros(len(which)))
    distance = np.full(padded(cells.size), np.nan)
    distance[which] = chi
    panels.bend(cells.table, distance, np.empty(WIDTH))
    return distance[: cells.size]


def _walk(
    cells: Cells, which: Integers, top: Floats, radiation: Floats, v: Floats
) -> tuple[Floats, Integers, Floats]:
    chi = np.empty(len(which))
    room = needed = 8 * len(which) if len(v) else 0
    while True:
        pieces, series = np.empty((room, 5), np.int64), np.empty((room, ORDER))
        if len(which):
            walk = np.zeros((4, WIDTH), np.int64)
            walk[0] = -1
            inputs = cells.table, cells.knots, which, top, radiation, v
            needed = panels.fit_pieces(*inputs, panels.workspace(), walk, chi, pieces, series)
        if needed <= room:
            return chi, pieces[:needed], series[:needed]
        room = needed


def _by_cell(pieces: Integers, series: Floats, finished: np.ndarray) -> tuple[Integers, Floats, Integers]:
    """Group the pieces by cell, keeping those of each finished cell's last walk."""
    last_start = np.zeros(len(finished), np.int64)
    starts = np.flatnonzero(pieces[:, START] == 0)
    np.maximum.at(last_start, pieces[starts, CELL], starts)
    owner = pieces[:, CELL]
    kept = np.flatnonzero(finished[owner] & (np.arange(len(pieces)) >= last_start[owner]))
    kept = kept[np.argsort(owner[kept], kind="stable")]
    spans = np.append(np.searchsorted(owner[kept], np.flatnonzero(finished)), len(kept))
    return pieces.take(kept, axis=0), series.take(kept, axis=0), spans


@kernel
def _smooth_values(
    tiles: Floats, cells: Integers, v: Floats, series: Floats, whole: Integers, out: Floats
) -> None:
    for position, cell in enumerate(cells):
        for k in range(ORDER):
            series[k] = tiles[cell // WIDTH, k, cell % WIDTH]
        piece_values(whole, series, 0.0, v, out[position])


@kernel
def _few_values(tiles: Floats, t: Floats, out: Floats) -> None:
    for group in range(len(tiles)):
        for at in range(0, len(t) - 3, 4):
            for step, value in enumerate(tile_at(tiles[group], t, at)):
                set_row(out[at + step], group, value)


@kernel
def _rough_values(pieces: Pieces, which: Integers, out: Floats) -> None:
    for position, cell in enumerate(which):
        for piece in range(pieces.spans[cell], pieces.spans[cell + 1]):
            piece_values(
                pieces.table[piece], pieces.series[piece], pieces.curvature[cell], pieces.v, out[position]
            )
