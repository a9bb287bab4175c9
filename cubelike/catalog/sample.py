"""A catalogue as checked bare arrays, and subsets of a catalogue."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from cubelike.catalog.definite import symmetrised
from cubelike.catalog.total import KINDS


@dataclass(frozen=True, eq=False)
class Sample:
    """The numbers that a likelihood uses, one row for each row of the catalogue.

    `covariance` is None unless some rows are correlated: a diagonal one is folded into `mu_err`.
    The arrays are copies, so editing the catalogue later cannot change a lazy cube.
    """

    name: NDArray[np.str_] | None
    z: NDArray[np.float64]
    z_hel: NDArray[np.float64]
    mu: NDArray[np.float64]
    mu_err: NDArray[np.float64]
    covariance: NDArray[np.float64] | None
    votes: NDArray[np.bool_]
    attrs: dict[str, Any]

    def digest(self) -> str:
        """Return the SHA-256 of the rows in use, which tells a cut or edited catalogue from its source."""
        errors = self.mu_err if self.covariance is None else self.covariance
        digest = hashlib.sha256()
        for array in (self.z, self.z_hel, self.mu, errors, self.votes):
            digest.update(np.ascontiguousarray(array).data)
        if self.name is not None:
            digest.update("\n".join(self.name.tolist()).encode())
        return digest.hexdigest()


def as_sample(catalog: xr.Dataset) -> Sample:
    """Check a catalogue, whether loaded, cut with ``isel`` or built by hand, and return its arrays."""
    check_layout(catalog)
    z = _numbers(catalog, "z", positive=True)
    if (covariance := aligned_covariance(catalog)) is not None:
        _check_rows(catalog, "the covariance's diagonal", np.diagonal(covariance), positive=True)
        covariance = symmetrised(covariance, "the catalogue's covariance")
    if covariance is not None and np.count_nonzero(covariance) == len(z):
        mu_err, covariance = np.sqrt(np.diagonal(covariance)), None
    elif covariance is not None and "mu_err" not in catalog:
        mu_err = np.sqrt(np.diagonal(covariance))
    else:
        mu_err = _numbers(catalog, "mu_err", positive=True)
    return Sample(
        name=_names(catalog),
        z=z,
        z_hel=_numbers(catalog, "z_hel", positive=True) if "z_hel" in catalog else z,
        mu=_numbers(catalog, "mu"),
        mu_err=mu_err,
        covariance=covariance,
        votes=_votes(catalog),
        attrs=true_attrs(catalog),
    )


def select(catalog: xr.Dataset, mask: xr.DataArray | ArrayLike) -> xr.Dataset:
    """Keep the rows of a catalogue where `mask` is true, and their part of the covariance.

    Parameters
    ----------
    catalog : xarray.Dataset
        A catalogue over ``sn``.
    mask : array_like of bool
        One value for each row. A DataArray is matched to the rows by its ``sn`` labels.

    Returns
    -------
    xarray.Dataset
        The subset, with the cut noted in ``attrs["cuts"]``.

    Examples
    --------
    >>> import cubelike as cl
    >>> sne = cl.load_catalog("riess1998")
    >>> cl.select(sne, sne["sample"] == "distant").sizes["sn"]
    16
    """
    check_layout(catalog)
    rows = catalog.sizes["sn"]
    if isinstance(mask, xr.DataArray) and "sn" in mask.indexes and "sn" in catalog.indexes:
        if not catalog.indexes["sn"].isin(mask.indexes["sn"]).all():
            raise ValueError("the mask lacks some of the catalogue's sn labels; build it from this catalogue")
        mask = mask.sel(sn=catalog["sn"])
    keep = np.asarray(mask)
    if isinstance(mask, xr.DataArray) and keep.dtype.kind in "iu" and np.isin(keep, (0, 1)).all():
        keep = keep.astype(bool)  # a flag column; a bare list of integers would more likely mean positions
    if keep.dtype != bool or keep.shape != (rows,):
        raise ValueError(
            f"the mask holds {keep.dtype} with shape {keep.shape}; it must be one True or False for each of "
            f"the {rows} rows, such as catalog.z > 0.1 (to pick rows by position, use catalog.isel(sn=...))"
        )
    if not keep.any():
        raise ValueError(f"the mask keeps none of the {rows} rows; loosen the cut")
    subset = catalog.isel(sn=keep)
    subset.attrs = true_attrs(catalog)
    if "sn_other" in catalog.dims:
        subset = subset.isel(sn_other=_own_columns(catalog)[keep])
    return with_cut(subset, f"selected {keep.sum()} of {rows} rows")


def with_cut(catalog: xr.Dataset, cut: str) -> xr.Dataset:
    """Add a cut, in words, to those that the catalogue records."""
    cuts = [words for words in (catalog.attrs.get("cuts", ""), cut) if words not in ("", "none")]
    return catalog.assign_attrs(cuts="; ".join(cuts) or "none", rows=catalog.sizes["sn"])


def true_attrs(catalog: xr.Dataset) -> dict[str, Any]:
    """A catalogue's attributes, corrected for rows or a covariance that were dropped with plain xarray."""
    rows = catalog.sizes["sn"]
    if (recorded := catalog.attrs.get("rows", rows)) != rows:
        catalog = with_cut(catalog, f"edited from {recorded} to {rows} rows")
    attrs = dict(catalog.attrs)
    if "covariance" not in catalog and attrs.get("errors") in KINDS.values():
        attrs = {key: value for key, value in attrs.items() if not key.startswith("covariance_")}
        attrs["errors"] = "mu_err, with the covariance dropped"
    return attrs


def check_layout(catalog: xr.Dataset) -> None:
    """Refuse anything but a Dataset with uniquely labelled rows along ``sn``."""
    if not isinstance(catalog, xr.Dataset):
        raise ValueError(
            f"the catalogue is a {type(catalog).__name__}, not an xarray Dataset; use load_catalog"
        )
    if not catalog.sizes.get("sn"):
        raise ValueError(
            f"the catalogue has no rows along a dimension named sn (its sizes are {dict(catalog.sizes)}); "
            "it needs z, mu and mu_err over sn, with at least one row"
        )
    for dim in ("sn", "sn_other"):
        if dim in catalog.indexes and not (labels := catalog.indexes[dim]).is_unique:
            raise ValueError(
                f"the catalogue has the duplicate {dim} label {labels[labels.duplicated()][0]}; "
                "each row must appear once, under a label of its own"
            )


def _column(catalog: xr.Dataset, name: str) -> NDArray[Any]:
    if name not in catalog:
        raise ValueError(f"the catalogue has no {name}; it needs z, mu and mu_err over sn")
    if catalog[name].dims != ("sn",):
        raise ValueError(f"the catalogue's {name} is over {catalog[name].dims}; it must be over sn alone")
    return catalog[name].to_numpy()


def _numbers(catalog: xr.Dataset, name: str, *, positive: bool = False) -> NDArray[np.float64]:
    values = _column(catalog, name)
    if values.dtype.kind not in "fiu":
        raise ValueError(f"the catalogue's {name} holds {values.dtype}; convert it with .astype(float)")
    values = values.astype(np.float64)
    _check_rows(catalog, name, values, positive=positive)
    return values


def _check_rows(catalog: xr.Dataset, name: str, values: NDArray[np.float64], *, positive: bool) -> None:
    good = np.isfinite(values) & (values > (0 if positive else -np.inf))
    if not good.all():
        row = int(np.argmin(good))
        raise ValueError(
            f"catalogue row sn={catalog['sn'].values[row]}: {name} is {values[row]:g}; it must be "
            f"{'positive and ' * positive}finite (cubelike.select drops rows)"
        )


def _names(catalog: xr.Dataset) -> NDArray[np.str_] | None:
    """Names as text. Rows with no name get one each, so that they are not taken for one supernova."""
    if "name" not in catalog:
        return None
    given = _column(catalog, "name")
    names = given.astype(str)
    blank = pd.isna(given) | (names == "")
    if blank.all():
        return None
    if blank.any():
        names = np.where(blank, np.strings.add("unnamed ", catalog["sn"].to_numpy().astype(str)), names)
    return names


def _votes(catalog: xr.Dataset) -> NDArray[np.bool_]:
    if "votes" not in catalog:
        return np.ones(catalog.sizes["sn"], dtype=bool)
    votes = _column(catalog, "votes")
    if not np.isin(votes, (0, 1)).all():
        raise ValueError("the catalogue's votes must be True or False on every row")
    return votes.astype(bool)


def _own_columns(catalog: xr.Dataset) -> NDArray[np.intp]:
    """For each row, its position along sn_other: ``isel(sn=...)`` cuts and reorders the rows alone."""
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


def aligned_covariance(catalog: xr.Dataset) -> NDArray[np.float64] | None:
    """A copy of the catalogue's covariance, unchecked, with its columns in the order of its rows."""
    if "covariance" not in catalog:
        return None
    covariance = catalog["covariance"]
    if sorted(map(str, covariance.dims)) != ["sn", "sn_other"]:
        raise ValueError(
            f"the catalogue's covariance is over {covariance.dims}; it must be over (sn, sn_other)"
        )
    matrix, columns = covariance.transpose("sn", "sn_other").to_numpy(), _own_columns(catalog)
    if np.array_equal(columns, np.arange(matrix.shape[1])):
        return np.array(matrix, np.float64, order="C")
    return matrix.take(columns, axis=1).astype(np.float64, copy=False)
