"""Cut a table in redshift, check the rows that remain, and make a Dataset of them."""

import re
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from cubelike.catalog.columns import ROLES
from cubelike.catalog.table import as_array, as_text, column_label, numbers, place

MAX_NAME_LENGTH = 100
# Each value must lie strictly inside its range, which also shuts out the sentinels -9, -999 and 99.
_REDSHIFT = (20, "a redshift, positive and below 20")
_RANGES = {
    "z": _REDSHIFT,
    "z_hel": _REDSHIFT,
    "mu": (99, "a magnitude, positive and below 99"),
    "mu_err": (np.inf, "positive"),
}
_TRUTH = {
    "1": True,
    "1.0": True,
    "true": True,
    "yes": True,
    "0": False,
    "0.0": False,
    "false": False,
    "no": False,
}


def redshift_cut(
    table: pd.DataFrame, column: int, z_min: float | None, z_max: float | None
) -> tuple[NDArray[np.intp], str]:
    """The positions of the rows with ``z_min <= z <= z_max``, and the cut in words."""
    z = numbers(table, column)
    keep = (z >= (-np.inf if z_min is None else z_min)) & (z <= (np.inf if z_max is None else z_max))
    limits = {">=": z_min, "<=": z_max}
    cut = " and ".join(f"z {sign} {limit:g}" for sign, limit in limits.items() if limit is not None)
    if not keep.any():
        raise ValueError(
            f"{table.attrs['source']}: the cut {cut} keeps no rows, as z runs from {z.min():g} to "
            f"{z.max():g}; change z_min or z_max"
        )
    return np.flatnonzero(keep), cut and f"{cut} keeps {keep.sum()} of {len(z)} rows"


def checked_rows(table: pd.DataFrame, roles: dict[str, int]) -> xr.Dataset:
    """The table over ``sn``: recognised columns under our names, and the others under their own."""
    data: dict[str, NDArray[Any]] = {"name": _names(table, roles.get("name"))}
    for role in _RANGES:
        if role in roles:
            data[role] = _in_range(table, roles[role], role)
        elif role == "z_hel":
            data[role] = data["z"].copy()
    if "survey" in roles:
        data["survey"] = as_array(table.iloc[:, roles["survey"]])
    if "votes" in roles:
        data["votes"] = _votes(table, roles["votes"])
    for j, name in enumerate(table.columns):
        if j not in roles.values():
            name = re.sub(r"\W+", "_", name).strip("_")[:MAX_NAME_LENGTH] or str(j + 1)  # as netCDF allows
            while name in (*data, *ROLES, "sn", "sn_other", "covariance") or name.isdecimal():
                name = f"column_{name}"
            data[name] = as_array(table.iloc[:, j])
    return xr.Dataset({name: ("sn", values) for name, values in data.items()})


def _in_range(table: pd.DataFrame, column: int, role: str) -> NDArray[np.float64]:
    values, (limit, rule) = numbers(table, column), _RANGES[role]
    bad = (values <= 0) | (values >= limit)
    if not bad.any():
        return values
    row, name = int(np.argmax(bad)), column_label(table.columns[column])
    label, value = role if name == role else f"{role} ({name})", f"{values[row]:.10g}"
    sentinel = ", which marks a missing value" if re.fullmatch(r"-9+|99+", value) else ""
    others = f" (the first of {bad.sum()} such rows)" if bad.sum() > 1 else ""
    raise ValueError(
        f"{place(table, row)}: {label} is {value}{sentinel}{others}; it must be {rule}. Correct the row, "
        "remove it, or cut it with --z-min or --z-max (in Python, z_min= or z_max=)"
    )


def _names(table: pd.DataFrame, column: int | None) -> NDArray[np.str_]:
    if column is None:
        return np.full(len(table), "")
    names = as_text(table.iloc[:, column]).to_numpy(dtype=object)
    row = int(np.argmax([len(name) for name in names]))
    if len(names[row]) > MAX_NAME_LENGTH:  # NumPy would give every name this much room
        raise ValueError(f"{place(table, row)}: the name is past the limit of {MAX_NAME_LENGTH} characters")
    return names.astype(str)


def _votes(table: pd.DataFrame, column: int) -> NDArray[np.bool_]:
    cells = as_text(table.iloc[:, column]).to_numpy(dtype=object)
    votes = [_TRUTH.get(cell.lower()) for cell in cells]
    if None in votes:
        row = votes.index(None)
        raise ValueError(
            f"{place(table, row)}: votes is {cells[row][:40]!r}; it must be true or false, 1 or 0"
        )
    return np.array(votes, dtype=bool)
