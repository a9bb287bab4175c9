"""What makes a matrix a covariance: finite, symmetric and positive definite.

A matrix may fill much of the memory, so the functions that return None work on it in place.
"""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray

# In units of sqrt(C_ii C_jj). Published text matrices are asymmetric by about 1e-6 from rounding alone.
ASYMMETRY_TOLERANCE = 1e-4
_TILE = 128  # rows; a tile and its mirror image stay in the processor's cache
_MOST_ROWS_FOR_NUMPY = 200  # NumPy factors two copies, but spares a probe the import of SciPy


def symmetrised(matrix: NDArray[np.float64], source: str = "the covariance") -> NDArray[np.float64]:
    """Return a square matrix with its rounding asymmetry averaged out; refuse any larger asymmetry."""
    symmetrise(copy := np.array(matrix, np.float64, order="C"), source)
    return copy


def symmetrise(matrix: NDArray[np.float64], source: str, rows: NDArray[np.intp] | None = None) -> None:
    """As `symmetrised`. If the matrix was cut from a larger one, `rows` are its positions there."""
    number = 1 + (np.arange(len(matrix)) if rows is None else rows)
    if not np.isfinite(matrix.min()) or not np.isfinite(matrix.max()):
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise ValueError(
            f"{source}, row {number[row]}, column {number[column]}: the entry is {matrix[row, column]}; "
            "every entry must be a finite number"
        )
    scale = np.sqrt(np.abs(np.diagonal(matrix)))
    for down, across in _upper_tiles(len(matrix)):
        tile, mirror = matrix[down, across], matrix[across, down].T
        if np.array_equal(tile, mirror):
            continue
        excess = np.abs(tile - mirror) - np.outer(ASYMMETRY_TOLERANCE * scale[down], scale[across])
        row, column = np.unravel_index(np.argmax(excess), excess.shape)
        if excess[row, column] > 0:
            raise ValueError(
                f"{source} is not symmetric: row {number[down][row]}, column {number[across][column]} is "
                f"{tile[row, column]:g} but its mirror is {mirror[row, column]:g}; give the whole matrix, "
                "with rows and columns in one order"
            )
        tile[:] = mirror[:] = (tile + mirror) / 2


def cholesky(covariance: NDArray[np.float64], source: str = "the covariance") -> NDArray[np.float64]:
    """Return the lower-triangular L with ``L @ L.T == covariance``, or refuse a matrix that has none.

    >>> cholesky(np.array([[4.0, 2.0], [2.0, 2.0]])).tolist()
    [[2.0, 0.0], [1.0, 1.0]]
    """
    to_cholesky(factor := np.array(covariance, np.float64, order="C"), source)
    return factor


def to_cholesky(matrix: NDArray[np.float64], source: str) -> None:
    """Replace a covariance in C order by its `cholesky` factor."""
    _factor_or_refuse(matrix, source)
    for index, row in enumerate(matrix):
        row[index + 1 :] = 0


def check_definite(matrix: NDArray[np.float64], source: str) -> None:
    """Refuse a symmetric matrix that is not positive definite. One that passes is left as it was."""
    variances = np.diagonal(matrix).copy()
    _factor_or_refuse(matrix, source)
    mirror_upper(matrix)
    np.fill_diagonal(matrix, variances)


def invert(matrix: NDArray[np.float64], source: str) -> None:
    """Replace a symmetric, positive definite matrix in C order by its inverse."""
    from scipy.linalg.lapack import dpotri

    _factor_or_refuse(matrix, source)
    dpotri(matrix.T, overwrite_c=True)
    mirror_upper(matrix.T)


def conditional_variances(matrix: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """Each row's variance given the rows above it, or None if the matrix is not positive definite."""
    factor = np.array(matrix, np.float64, order="C")
    return np.diagonal(factor) ** 2 if _factor(factor) else None


def mirror_upper(matrix: NDArray[np.float64]) -> None:
    """Copy the upper triangle onto the lower."""
    for down, across in _upper_tiles(len(matrix)):
        tile = matrix[down, across]
        below = np.tri(len(tile), dtype=bool) if down == across else True
        np.copyto(matrix[across, down], tile.T, where=below)


def _upper_tiles(size: int) -> Iterator[tuple[slice, slice]]:
    return combinations_with_replacement([slice(start, start + _TILE) for start in range(0, size, _TILE)], 2)


def _factor_or_refuse(matrix: NDArray[np.float64], source: str) -> None:
    if not _factor(matrix):
        raise ValueError(
            f"{source} is not positive definite; a total covariance must include the statistical variances, "
            "no correlation may exceed 1, and no row may repeat another"
        )


def _factor(matrix: NDArray[np.float64]) -> bool:
    """Write the Cholesky factor over the lower triangle of a matrix in C order, and say if there is one."""
    variances = np.diagonal(matrix).copy()
    if len(matrix) <= _MOST_ROWS_FOR_NUMPY:
        try:
            np.copyto(matrix, np.linalg.cholesky(matrix), where=np.tri(len(matrix), dtype=bool))
        except np.linalg.LinAlgError:
            return False
    else:
        from scipy.linalg.lapack import dpotrf

        if dpotrf(matrix.T, overwrite_a=True, clean=False)[1]:  # the transpose is in LAPACK's order
            return False
    # A singular matrix can factor by luck of rounding, and would then give one row unbounded weight.
    return bool((np.diagonal(matrix) ** 2 > 1e-12 * variances).all())
