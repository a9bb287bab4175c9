"""Match a catalogue's covariance to its rows by label: ``isel(sn=...)`` cuts and reorders the rows alone."""

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray


def own_columns(catalog: xr.Dataset) -> NDArray[np.intp]:
    """For each row, its position along sn_other."""
    rows = catalog.sizes["sn"]
    if "sn" in catalog.indexes and "sn_other" in catalog.indexes:
        columns = catalog.indexes["sn_other"].get_indexer(catalog.indexes["sn"])
        if (columns >= 0).all():
            return columns
    elif catalog.sizes["sn_other"] == rows:
        return np.arange(rows)
    raise ValueError(
        "the catalogue's covariance lacks a column for some rows; give sn and sn_other the same unique "
        "labels, and cut the catalogue with cubelike.select"
    )


def stored_covariance(catalog: xr.Dataset) -> NDArray[np.float64]:
    """The catalogue's covariance over (sn, sn_other) in C order, not copied if it is so already."""
    covariance = catalog["covariance"]
    if sorted(map(str, covariance.dims)) != ["sn", "sn_other"]:
        raise ValueError(
            f"the catalogue's covariance is over {covariance.dims}; it must be over (sn, sn_other)"
        )
    return np.ascontiguousarray(covariance.variable.transpose("sn", "sn_other").values, np.float64)


def aligned_covariance(catalog: xr.Dataset) -> NDArray[np.float64] | None:
    """A copy of the catalogue's covariance, unchecked, with its columns in the order of its rows."""
    if "covariance" not in catalog:
        return None
    matrix, columns = stored_covariance(catalog), own_columns(catalog)
    whole = np.array_equal(columns, np.arange(matrix.shape[1]))
    return matrix.copy() if whole else matrix.take(columns, axis=1)


def by_label(catalog: xr.Dataset, column: object) -> xr.DataArray | None:
    """A user's column as a DataArray, if it can be matched to the rows by ``sn`` labels, and else None."""
    if isinstance(column, pd.Series) and column.index.name == "sn":  # as from to_dataframe
        column = xr.DataArray(column)
    has_labels = isinstance(column, xr.DataArray) and "sn" in column.indexes and "sn" in catalog.indexes
    return column if has_labels else None  # type: ignore[return-value]
