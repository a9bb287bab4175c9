"""The product format: how a DataArray or Dataset is laid out in netCDF, and recovered from it."""

import json
import re
import shlex
import sys
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import xarray as xr
from pandas.api.types import infer_dtype

from cubelike.version import FORMAT_VERSION, __version__

TYPE = "cubelike_type"
"""Global attribute: "DataArray", "Dataset", or UNFINISHED until the last value is written."""
UNFINISHED = "unfinished"

_FORMAT = "format_version"
_ADDED = "cubelike_added"  # global attributes that a saved Dataset did not have itself
_JSON = "cubelike_json"  # attributes that netCDF cannot hold, and so are JSON text
_NAME = "cubelike_name"  # the true name of a variable that netCDF knows by another


class ProductError(OSError, ValueError):
    """A file is not a whole product that this version can read."""


def command_line() -> str:
    """Return the running command, for a `history` attribute."""
    return shlex.join([Path(sys.argv[0]).name or "python", *sys.argv[1:]])


def encode(obj: xr.DataArray | xr.Dataset) -> xr.Dataset:
    """Lay a result out as a Dataset that netCDF can hold exactly. Nothing is computed."""
    if not isinstance(obj, xr.DataArray | xr.Dataset):
        raise ValueError(f"cannot save a {type(obj).__name__}; give an xarray DataArray or Dataset")
    stamp = {_FORMAT: FORMAT_VERSION, "source": f"cubelike {__version__}", "history": command_line()}
    if isinstance(obj, xr.Dataset):
        data = {_stored_name(name): _encoded(obj.variables[name], name) for name in obj.data_vars}
        attrs = stamp | obj.attrs | {_ADDED: " ".join(key for key in stamp if key not in obj.attrs)}
    else:
        stored = "values" if obj.name is None else _stored_name(obj.name)
        stored += "_values" * (stored in obj.coords or stored in obj.dims)
        data = {stored: _encoded(obj.variable, obj.name, stored)}
        attrs = stamp | {"history": obj.attrs.get("history", stamp["history"])}
    coords = {_stored_name(name): _encoded(coord.variable, name) for name, coord in obj.coords.items()}
    return xr.Dataset(data, coords, _encoded_attrs(attrs) | {TYPE: UNFINISHED})


def decode(dataset: xr.Dataset, kind: str) -> xr.DataArray | xr.Dataset:
    """Recover the result that `encode` laid out."""
    data: dict[Hashable, xr.Variable] = {}
    coords: dict[Hashable, xr.Variable] = {}
    for stored, variable in dataset.variables.items():
        attrs = _decoded_attrs(variable.attrs)
        name = attrs.pop(_NAME, stored)
        (coords if stored in dataset.coords else data)[name] = _decoded(variable, attrs)
    if kind == "DataArray" and len(data) == 1:
        ((name, variable),) = data.items()
        return xr.DataArray(variable, coords, name=name)
    attrs = _decoded_attrs(dataset.attrs)
    added = [TYPE, *attrs.pop(_ADDED, "").split()]
    return xr.Dataset(data, coords, {key: value for key, value in attrs.items() if key not in added})


def product_type(dataset: xr.Dataset, path: Path) -> str:
    """Return "DataArray" or "Dataset", or say why the file is not a product.

    A product that plain xarray wrote again keeps its format version but may have lost its TYPE.
    """
    holders = [dataset.attrs, *(variable.attrs for variable in dataset.data_vars.values())]
    versions = [attrs[_FORMAT] for attrs in holders if _FORMAT in attrs]
    if not versions or not all(isinstance(version, int | np.integer) for version in versions):
        raise ProductError(
            f"{path} is a netCDF file but not a cubelike product; open it with xarray.open_dataset"
        )
    if max(versions) > FORMAT_VERSION:
        raise ProductError(
            f"{path} has the newer format version {max(versions)}, and cubelike {__version__} reads up to "
            f"{FORMAT_VERSION}; upgrade cubelike"
        )
    kind = dataset.attrs.get(TYPE, "Dataset" if _FORMAT in dataset.attrs else "DataArray")
    if kind == UNFINISHED:
        raise ProductError(f"{path} is unfinished; run the command that wrote it again")
    return kind


def _stored_name(name: Hashable) -> str:
    """netCDF forbids '/' and most first characters, and a space splits the list of coordinates."""
    text = str(name)
    return text if re.fullmatch(r"\w[^\s/]*", text) and text.isprintable() else "_" + quote(text, safe="")


def _encoded(variable: xr.Variable, name: Hashable, stored: str | None = None) -> xr.Variable:
    """Start from an empty encoding: one left over from a file truncates labels and misfits chunks."""
    renamed = {} if name == (stored or _stored_name(name)) else {_NAME: name}
    result = variable.to_base_variable()
    result.attrs = _encoded_attrs(
        {key: variable.attrs[key] for key in variable.attrs if key != _NAME} | renamed
    )
    result.encoding = {"_FillValue": None}
    if _is_text(result):
        # As characters: with variable-length strings, netCDF crashes a process that opens a file twice.
        result.encoding["dtype"] = "S1"
    return result


def _decoded(variable: xr.Variable, attrs: dict[Any, Any]) -> xr.Variable:
    return xr.Variable(
        variable.dims, variable.values.astype(str) if _is_text(variable) else variable.data, attrs
    )


def _is_text(variable: xr.Variable) -> bool:
    if variable.dtype.kind == "O" and variable.chunks is None:
        return infer_dtype(variable.values.ravel()) in ("string", "empty")
    return variable.dtype.kind in "UT"


def _encoded_attrs(attrs: Mapping[Any, Any]) -> dict[Any, Any]:
    as_json = {}
    for key, value in attrs.items():
        if not _survives(value):
            try:
                as_json[key] = json.dumps(value, default=lambda array: array.tolist())
            except (AttributeError, TypeError):
                raise ValueError(
                    f"cannot save the attribute {key!r}, a {type(value).__name__}; make it text or numbers"
                ) from None
    return {**attrs, **as_json} | ({_JSON: json.dumps(list(as_json))} if as_json else {})


def _survives(value: Any) -> bool:
    """Say whether netCDF returns an attribute as it was given. It makes a list of one a scalar."""
    if isinstance(value, str):
        return not re.search("[\0\ud800-\udfff]", value)
    if isinstance(value, list | tuple):
        kinds = {isinstance(item, str) for item in value}
        return len(value) > 1 and len(kinds) == 1 and all(np.isscalar(v) and _survives(v) for v in value)
    array = np.asarray(value)
    return array.dtype.kind in "iuf" and (array.ndim == 0 or (array.ndim == 1 and array.size > 1))


def _decoded_attrs(attrs: Mapping[Any, Any]) -> dict[Any, Any]:
    as_json = json.loads(attrs.get(_JSON, "[]"))
    plain = {key: value.item() if isinstance(value, np.generic) else value for key, value in attrs.items()}
    return {
        key: json.loads(value) if key in as_json else value for key, value in plain.items() if key != _JSON
    }
