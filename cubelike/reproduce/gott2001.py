"""Gott, Vogeley, Podariu & Ratra 2001, from the tables that ship with the package."""

from collections.abc import Iterator

from cubelike.reproduce import gott_measurements, gott_odds, gott_supernovae
from cubelike.reproduce.report import Picture, Table

TITLE = "Gott, Vogeley, Podariu & Ratra 2001: Median statistics, H0, and the accelerating universe"


def reproduce() -> Iterator[Table | Picture]:
    """Make Tables 1 to 8, the numbers of sections 3 and 8, and Figures 1 to 6."""
    yield from gott_measurements.reproduce()
    yield gott_supernovae.table2()
    yield from gott_supernovae.figures()
    yield from gott_odds.tables()
    yield gott_supernovae.table8()
    yield gott_odds.section8()
