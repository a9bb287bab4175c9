"""Read any table into a DataFrame that remembers where each row came from. Nothing here knows supernovae."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cubelike.catalog import astro
from cubelike.catalog.layout import BRACKETED
from cubelike.catalog.source import MAX_ROWS, check_limit, read_bytes
from cubelike.catalog.text import parse_text, text_lines


def read_table(
    source: Any,
    *,
    expected: Callable[[str], bool] = lambda name: False,
    is_text: Callable[[str], bool] = lambda name: False,
) -> pd.DataFrame:
    """Read a table from a file, a pandas DataFrame or an astropy Table.

    Parameters
    ----------
    source : path, pandas.DataFrame or astropy.table.Table
        A file may be delimited text, SNANA, VizieR, CDS, ECSV, VOTable or FITS, and may be gzipped.
    expected : callable, optional
        Whether a column name is one that the caller looks for; it tells the header from a title.
    is_text : callable, optional
        Whether a column must stay text though it looks like numbers, as the name ``007`` does.

    Returns
    -------
    pandas.DataFrame
        Indexed by ``line`` of a text file, or else by ``row``, from 1. With no header, the columns are
        ``"1"``, ``"2"``, ... and ``attrs["header"]`` is False. ``attrs["source"]`` names the table in
        messages, and a file's hash is in ``attrs["sha256"]``.

    Examples
    --------
    >>> from cubelike.catalog.registry import shipped
    >>> table = read_table(shipped("newton_g_codata2022.csv"))
    >>> list(table.columns), int(table.index[0])
    (['id', 'G', 'sigma'], 7)
    """
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        label, data = str(source), read_bytes(path)
        frame = _parse(data, path, label, expected, is_text)
        frame.attrs["sha256"] = hashlib.sha256(data).hexdigest()
    elif isinstance(source, pd.DataFrame):
        named_index = any(name is not None and name not in source.columns for name in source.index.names)
        label, frame = "the DataFrame", source.reset_index(drop=not named_index)
        frame.attrs = {}
    elif hasattr(source, "colnames"):
        label, frame = "the Table", astro.from_astropy(source)
    else:
        raise ValueError(
            f"a {type(source).__name__} is not a table; give a path, a DataFrame or an astropy Table"
        )
    if frame.empty:
        raise ValueError(f"{label} has no rows; give a table with at least one")
    check_limit(label, len(frame), MAX_ROWS, "rows")
    if frame.index.name != "line":
        frame.index = pd.RangeIndex(1, len(frame) + 1, name="row")
    frame.columns = pd.Index([str(name).strip() for name in frame.columns])
    frame.attrs = {"header": True, "decimal": ".", **frame.attrs, "source": label}
    for j, dtype in enumerate(frame.dtypes):
        if dtype.kind in "OS":
            frame.isetitem(j, frame.iloc[:, j].map(_stripped, na_action="ignore"))
    return frame


def _parse(
    data: bytes, path: Path, source: str, expected: Callable[[str], bool], is_text: Callable[[str], bool]
) -> pd.DataFrame:
    if data.startswith(b"SIMPLE  ="):
        return astro.read_fits(data, source)
    if b"<VOTABLE" in data[:2000]:
        return astro.read_votable(data, source)
    lines = text_lines(data, source)
    if (description := astro.cds_description(lines, path)) is not None:
        return astro.read_cds(lines, source, description)
    return parse_text(lines, source, expected, is_text)


def _stripped(value: Any) -> Any:
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    return value.strip() if isinstance(value, str) else value


def simplified(name: str) -> str:
    """A column name without case, units or punctuation.

    >>> simplified("MU_ERR (mag)"), simplified("σ_μ"), simplified("+/-")
    ('muerr', 'sigmamu', 'err')
    """
    name = unicodedata.normalize("NFKC", name).lower()
    name = re.sub(r"\((?=mu|μ|z\)|cmb|hel|hd)", " ", name)  # sigma(mu) and z(CMB) hold no unit
    for symbol, word in {"μ": "mu", "σ": "sigma", "±": "err", "+/-": "err", "+-": "err"}.items():
        name = name.replace(symbol, word)
    return re.sub(r"[\W_]", "", BRACKETED.sub("", name) or name)


def find_column(table: pd.DataFrame, wanted: str | int) -> int:
    """The position, from 0, of the column that a user names, in any case or by its number from 1."""
    names, wanted = list(table.columns), str(wanted).strip()
    for same in (str, str.lower, simplified):
        found = [j for j, name in enumerate(names) if same(name) == same(wanted)]
        if len(found) == 1:
            return found[0]
        if found:
            raise ValueError(
                f"{table.attrs['source']} has {len(found)} columns called {wanted!r}; name the one you want "
                f"by its number ({' or '.join(str(j + 1) for j in found)})"
            )
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    raise ValueError(f"{table.attrs['source']} has no column {wanted!r}; its columns are {listed(names)}")


def listed(names: list[str]) -> str:
    """Names for a message, with control characters escaped and a long list cut short."""
    return ", ".join(repr(name[:40])[1:-1] for name in names[:60]) + ", ..." * (len(names) > 60)


def place(table: pd.DataFrame, row: int) -> str:
    """Where the row at this position came from, such as ``sn.csv, line 14``."""
    return f"{table.attrs['source']}, {table.index.name} {table.index[row]}"


def numbers(table: pd.DataFrame, column: str | int) -> NDArray[np.float64]:
    """A column, by name or by position from 0, as finite floats; else an error with file, line and value."""
    cells = table.iloc[:, column if isinstance(column, int) else find_column(table, column)]
    if cells.dtype.kind in "fiu":
        values = cells.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)
    else:
        marks = str.maketrans(",.", ".,") if table.attrs["decimal"] == "," else {}
        values = np.array([_number(str(cell).translate(marks)) for cell in cells.tolist()], dtype=np.float64)
    if not (finite := np.isfinite(values)).all():
        row = int(np.argmin(finite))
        cell = cells.iloc[row]
        shown = "missing (blank or NaN)" if pd.isna(cell) or cell == "" else repr(str(cell)[:40])
        hint = (
            f" with {table.attrs['decimal']!r} as its only mark" if re.search(r"^'[-\d.,]+'$", shown) else ""
        )
        raise ValueError(
            f"{place(table, row)}: {column_label(cells.name)} is {shown}; it must be a finite number{hint}, "
            "so correct or remove that row"
        )
    return values


def as_text(cells: pd.Series) -> pd.Series:
    """A column as text, in which a missing cell is empty."""
    return cells.astype(str).where(cells.notna(), "")


def as_array(cells: pd.Series) -> NDArray[Any]:
    """A column in a type that netCDF can hold."""
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "fiub":
        return cells.to_numpy(copy=True)
    if cells.dtype.kind in "fiu":
        return cells.to_numpy(dtype=float, na_value=np.nan)
    return as_text(cells).to_numpy(dtype=object)


def column_label(name: Any) -> str:
    """A column's name as a message gives it."""
    return f"column {name}" if name.isdecimal() else listed([name])


def _number(text: str) -> float:
    try:
        return np.nan if "_" in text else float(text)
    except ValueError:
        return np.nan
