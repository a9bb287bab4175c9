"""From a stored matrix, whether total, systematic or inverse, to the total covariance of the rows kept."""

import numpy as np
from numpy.typing import NDArray

from cubelike.catalog.definite import cholesky, symmetrised

KINDS = {
    "total": "total covariance",
    "systematic": "statistical errors plus the systematic covariance",
    "inverse": "total covariance, inverted",
}
_STATE_KIND = "--covariance-kind total, systematic or inverse (in Python, covariance_kind=)"


def check_size(matrix: NDArray[np.float64], rows: int, source: str, table_source: str) -> None:
    """Refuse a matrix that has not one row for each row of its table."""
    if len(matrix) != rows:
        raise ValueError(
            f"{source} is {len(matrix)} x {len(matrix)} but {table_source} has {rows} rows; the covariance "
            "needs one row for each row of the table, in the same order and before any cut"
        )


def infer_kind(
    matrix: NDArray[np.float64], errors: NDArray[np.float64] | None, source: str, *, other_columns: bool
) -> str:
    """Tell a matrix's kind from its diagonal and the table's errors, where only one kind fits them.

    A total covariance cannot be below the statistical variances, nor an inverse above their reciprocals.
    If no `errors` were recognised, some of the table's `other_columns` may yet hold them.
    """
    diagonal = np.diagonal(matrix)
    typical = np.median(diagonal)
    if not (np.isfinite(diagonal) & (diagonal >= 0)).all():
        return "total"  # wrong for any kind, and refused as such
    if (diagonal == 1).all() and (errors is None or not np.allclose(errors, 1)):
        evidence = "its diagonal is all 1, like a correlation matrix's (to be multiplied by the errors)"
    elif errors is None:
        if typical > 4:
            return "inverse"
        if typical < 1 and not (other_columns and typical < 0.07**2):  # tighter than any one supernova
            return "total"
        evidence = (
            f"its diagonal is about {typical:.3g}, and the table has no plain mu_err to compare it with"
        )
    else:
        ratio = diagonal / errors**2
        if typical > 4 and np.median(diagonal * errors**2) < 2:
            return "inverse"
        if np.median(ratio) < 0.25:
            return "systematic"
        least = 0.8  # of mu_err², allowing for errors printed to two decimals
        if ratio.min() > least and (
            np.median(ratio) < 2 or (typical < 0.5 and _exceeds(matrix, least * errors**2))
        ):
            return "total"
        evidence = f"its diagonal is {ratio.min():.3g} to {ratio.max():.3g} times the table's mu_err²"
    raise ValueError(
        f"cannot tell what kind of matrix {source} is: {evidence}. Check that its rows are in the table's "
        f"order, and state the kind with {_STATE_KIND}"
    )


def _exceeds(matrix: NDArray[np.float64], variances: NDArray[np.float64]) -> bool:
    """Whether the matrix holds these variances in every direction, as systematics alone never do."""
    try:
        np.linalg.cholesky(matrix - np.diag(variances))
    except np.linalg.LinAlgError:
        return False
    return True


def total_covariance(
    matrix: NDArray[np.float64],
    kind: str,
    keep: NDArray[np.intp],
    errors: NDArray[np.float64] | None,
    source: str,
) -> NDArray[np.float64]:
    """The checked total covariance of the rows `keep`, whose statistical errors are `errors`."""
    if kind == "inverse":  # dropping rows of an inverse would condition on them, so invert first
        from scipy.linalg.lapack import dpotri

        lower, _ = dpotri(cholesky(symmetrised(matrix, source), source), lower=True)
        return cut(lower + np.tril(lower, -1).T, keep)
    total = cut(matrix, keep)
    if kind == "systematic":
        if errors is None:
            raise ValueError(
                f"{source} holds systematics only, but the table has no statistical errors to add to it; "
                "name them with --column mu_err=NAME (in Python, columns=)"
            )
        if (variances := np.diagonal(total)).min() < 0:
            raise ValueError(
                f"{source}, row {keep[variances.argmin()] + 1}: the variance is {variances.min():g}; "
                "it cannot be negative"
            )
        total = total + np.diag(errors**2)
    total = symmetrised(total, source, rows=keep)
    try:
        cholesky(total, source)
    except ValueError as error:
        raise ValueError(f"{error}. It was read as {kind}; to change that, use {_STATE_KIND}") from None
    return total


def cut(matrix: NDArray[np.float64], keep: NDArray[np.intp]) -> NDArray[np.float64]:
    """The rows and columns `keep` of a matrix."""
    return matrix if len(keep) == len(matrix) else matrix[np.ix_(keep, keep)]
