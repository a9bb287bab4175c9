"""Load a catalogue: a release by name, or a user's own table and covariance."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from cubelike.catalog import meaning
from cubelike.catalog.columns import ROLES, is_photometric, mend, recognise
from cubelike.catalog.origin import Matrix, Origin, open_origin, user_matrix
from cubelike.catalog.registry import releases
from cubelike.catalog.rows import checked_rows, redshift_cut
from cubelike.catalog.sample import with_cut
from cubelike.catalog.table import listed
from cubelike.catalog.total import KINDS, check_size, cut, infer_kind, total_covariance

CONTAMINANT_ERROR = 1.0  # mag; DES inflates the errors of likely contaminants past this


def load_catalog(
    name_or_path: Any,
    *,
    covariance: bool | str | os.PathLike[str] | ArrayLike = True,
    columns: Mapping[str, str | int] | None = None,
    absolute_magnitude: float | None = None,
    z_min: float | None = None,
    z_max: float | None = None,
    covariance_kind: str | None = None,
) -> xr.Dataset:
    """Load a supernova catalogue, by the name of a release or from your own table.

    Parameters
    ----------
    name_or_path : str, path, pandas.DataFrame, astropy.table.Table or xarray.Dataset
        A release that ``cubelike catalogs`` lists, or a table as text, FITS or netCDF.
    covariance : bool, path or array_like
        True uses the catalogue's own covariance, where it has one; False uses the statistical errors.
        A file or an array has one row for each row of the table, before any cut.
    columns : mapping, optional
        Maps ``name``, ``z``, ``z_hel``, ``mu``, ``mu_err``, ``survey`` or ``votes`` to a column's name, or
        to its number from 1. Needed only where the names are unusual or ambiguous.
    absolute_magnitude : float, optional
        Turns apparent magnitudes into distance moduli, ``mu = m - absolute_magnitude``.
    z_min, z_max : float, optional
        Keep ``z_min <= z <= z_max``. Rows are cut before they are checked. `z_min` takes the place of a
        release's own cut.
    covariance_kind : {"total", "systematic", "inverse"}, optional
        What your matrix holds. It is needed where the table's errors leave that in doubt.

    Returns
    -------
    xarray.Dataset
        Over ``sn``: ``name``, ``z``, ``z_hel``, ``mu`` and ``mu_err`` (mag), the table's other columns, and
        the total ``covariance(sn, sn_other)`` (mag²) where there is one. The attributes record the source,
        its hash, the cuts, the errors in use and the kind of magnitudes.

    Examples
    --------
    >>> sne = load_catalog("perlmutter1999", z_min=0.15)
    >>> sne.sizes["sn"], sne.attrs["magnitudes"]
    (42, 'apparent')
    """
    own = covariance is None or isinstance(covariance, bool | np.bool_)
    if covariance_kind is not None and (own or covariance_kind not in KINDS):
        raise ValueError(
            f"covariance_kind is {covariance_kind!r}; it must be one of {', '.join(KINDS)}, and goes with a "
            "covariance of your own (--covariance FILE)"
        )
    try:
        origin = open_origin(name_or_path, (columns or {}).get("name"))
        roles = _roles(origin, columns or {})
        if "mu_err" not in roles and own and origin.own_matrix is None:
            raise _no_errors(origin.table)
    except ValueError as error:
        if advice := _advice_to_load_by_name(name_or_path):
            raise ValueError(f"{error}. {advice}") from None
        raise
    if z_min is None and origin.release:
        z_min = origin.release.z_min
    keep, cut_in_words = redshift_cut(origin.table, roles["z"], z_min, z_max)
    catalog = checked_rows(origin.table.iloc[keep], roles)
    catalog = catalog.assign_coords(sn=keep if origin.labels is None else origin.labels[keep])
    catalog = _described(with_cut(catalog.assign_attrs(origin.attrs), cut_in_words), origin, roles)
    if absolute_magnitude is not None:
        catalog = meaning.with_absolute_magnitude(catalog, absolute_magnitude)

    if not own:
        return _with_covariance(catalog, user_matrix(covariance, covariance_kind), origin, keep)
    if origin.own_matrix and (covariance or covariance is None):
        return _with_covariance(catalog, origin.own_matrix(), origin, keep)
    return _with_errors_alone(catalog, origin, roles, keep)


def _roles(origin: Origin, columns: Mapping[str, str | int]) -> dict[str, int]:
    """Recognise the columns. One that is zero throughout, like Union3's errors, only holds a place."""
    known = {role: name for role, name in origin.columns.items() if role != "mu_err" or "mu" not in columns}
    roles = recognise(origin.table, {**known, **columns})
    for role in ("mu_err", "z_hel"):
        if role in roles and len(origin.table) > 1 and (origin.table.iloc[:, roles[role]] == 0).all():
            del roles[role]
    return roles


def _no_errors(table: pd.DataFrame) -> ValueError:
    plots_only = any(name.upper().endswith("_DIAG") for name in table.columns)
    return ValueError(
        f"{table.attrs['source']} has no column that plainly holds mu_err, the error of mu (or it is 0 on "
        f"every row){'; the _DIAG columns are for plots, not for fits' if plots_only else ''}. Its columns "
        f"are {listed(list(table.columns))}. Give a covariance with --covariance FILE (covariance=), or "
        f"name the errors with {mend('mu_err')}"
    )


def _advice_to_load_by_name(source: Any) -> str | None:
    if isinstance(source, str | os.PathLike) and Path(source).expanduser().is_file():
        for release in releases().values():
            if Path(source).name in (Path(release.table).name, *release.other_files):
                return f"For the published release with its authors' conventions, load {release.name} by name"
    return None


def _described(catalog: xr.Dataset, origin: Origin, roles: dict[str, int]) -> xr.Dataset:
    """Add what the magnitudes mean and who votes. A release's table says the same by path as by name."""
    read_from = ", ".join(f"{role}={origin.table.columns[roles[role]]}" for role in ROLES if role in roles)
    attrs: dict[str, Any] = {
        "columns": read_from,
        "credit": "",
        "magnitudes": meaning.kind_of_magnitudes(catalog),
    }
    if same_magnitudes := meaning.matching_release(origin.table, roles["mu"]):
        attrs |= meaning.release_attrs(same_magnitudes)
    if release := origin.release or same_magnitudes:
        attrs |= {"credit": release.credit} | ({"compressed": 1} if release.compressed else {})
    elif all(re.fullmatch(r"bin\d+", name) for name in catalog["name"].to_numpy()):
        attrs["compressed"] = 1
    contaminated = is_photometric(origin.table) or (release and release.contaminated)
    if contaminated and "mu_err" in catalog and "votes" not in catalog:
        catalog = catalog.assign(votes=catalog["mu_err"] <= CONTAMINANT_ERROR)
    return catalog.assign_attrs(attrs | catalog.attrs)


def _with_covariance(
    catalog: xr.Dataset, matrix: Matrix, origin: Origin, keep: NDArray[np.intp]
) -> xr.Dataset:
    check_size(matrix.values, len(origin.table), matrix.source, origin.table.attrs["source"])
    errors = catalog["mu_err"].to_numpy() if "mu_err" in catalog else None
    other_columns = not set(catalog.data_vars) <= set(ROLES)
    kind = matrix.kind or infer_kind(
        cut(matrix.values, keep), errors, matrix.source, other_columns=other_columns
    )
    total = total_covariance(matrix.values, kind, keep, errors, matrix.source)
    if errors is None:
        catalog = catalog.assign(mu_err=("sn", np.sqrt(np.diagonal(total))))
    catalog = catalog.assign(covariance=(("sn", "sn_other"), total))
    attrs = {"errors": KINDS[kind]} | matrix.attrs
    return catalog.assign_coords(sn_other=catalog["sn"].to_numpy()).assign_attrs(attrs)


def _with_errors_alone(
    catalog: xr.Dataset, origin: Origin, roles: dict[str, int], keep: NDArray[np.intp]
) -> xr.Dataset:
    if "mu_err" not in roles and origin.own_matrix:
        catalog = _with_covariance(catalog, origin.own_matrix(), origin, keep).drop_dims("sn_other")
        return catalog.assign_attrs(errors="diagonal of the total covariance, without its correlations")
    if "errors" in catalog.attrs and origin.own_matrix is None:  # saved as it was loaded
        return catalog
    column = origin.table.columns[roles["mu_err"]]
    statistical = origin.release and column == origin.release.columns.get("mu_err")
    catalog.attrs = {key: value for key, value in catalog.attrs.items() if not key.startswith("covariance_")}
    words = "statistical errors" if statistical else f"column {column}, no covariance"
    return catalog.assign_attrs(errors=words)
