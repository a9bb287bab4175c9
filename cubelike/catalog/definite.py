"""What makes a matrix a covariance: finite, symmetric and positive definite."""

import numpy as np
from numpy.typing import NDArray

# In units of sqrt(C_ii C_jj). Published text matrices are asymmetric by about 1e-6 from rounding alone.
ASYMMETRY_TOLERANCE = 1e-4


def symmetrised(
    matrix: NDArray[np.float64], source: str = "the covariance", rows: NDArray[np.intp] | None = None
) -> NDArray[np.float64]:
    """Return a square matrix with its rounding asymmetry averaged out; refuse any larger asymmetry.

    If the matrix was cut from a larger one, `rows` are its positions there, for the messages.
    """
    number = 1 + (np.arange(len(matrix)) if rows is None else rows)
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise ValueError(
            f"{source}, row {number[row]}, column {number[column]}: the entry is {matrix[row, column]}; "
            "every entry must be a finite number"
        )
    if np.array_equal(matrix, matrix.T):
        return matrix
    scale = np.sqrt(np.abs(np.diagonal(matrix)))
    excess = np.abs(matrix - matrix.T)
    excess -= np.outer(ASYMMETRY_TOLERANCE * scale, scale)
    row, column = np.unravel_index(np.argmax(excess), excess.shape)
    if excess[row, column] > 0:
        raise ValueError(
            f"{source} is not symmetric: row {number[row]}, column {number[column]} is "
            f"{matrix[row, column]:g} but its mirror is {matrix[column, row]:g}; give the whole matrix, "
            "with rows and columns in one order"
        )
    return (matrix + matrix.T) / 2


def cholesky(covariance: NDArray[np.float64], source: str = "the covariance") -> NDArray[np.float64]:
    """Return the lower-triangular L with ``L @ L.T == covariance``, or say where that fails.

    >>> cholesky(np.array([[4.0, 2.0], [2.0, 2.0]])).tolist()
    [[2.0, 0.0], [1.0, 1.0]]
    """
    try:
        factor = np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        pass
    else:
        # A singular matrix can factor by luck of rounding, and would then give one row unbounded weight.
        if (np.diagonal(factor) ** 2 > 1e-12 * np.diagonal(covariance)).all():
            return factor.astype(np.float64, copy=False)
    raise ValueError(
        f"{source} is not positive definite: its smallest eigenvalue is "
        f"{np.linalg.eigvalsh(covariance)[0]:.3g}; a total covariance must include the statistical "
        "variances, and no row may repeat another"
    )
