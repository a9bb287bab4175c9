"""Attributes as netCDF can hold them, so that each comes back as it was given."""

import json
import math
import os
import re
import unicodedata
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

_JSON = "cubelike_json"  # lists the attributes that netCDF cannot hold, and that are therefore JSON text
_ALIAS = "cubelike_attribute_"  # starts the stored name of an attribute that cannot be stored under its own
_FLOAT, _ITEMS = "cubelike_float", "cubelike_items"  # mark what JSON itself has no form for

# Readers of netCDF would act on these, rescaling or masking the values, or taking the text for names.
_CONVENTIONS = {"add_offset", "bounds", "coordinates", "dtype", "missing_value", "scale_factor"}
_CONVENTIONS |= {"least_significant_digit"}
_HDF5_RESERVED = {"CLASS", "DIMENSION_LIST", "NAME", "REFERENCE_LIST"}


def alias(name: str) -> str:
    """The name under which an attribute is stored when its own is taken or forbidden."""
    return _ALIAS + quote(name, safe="")


def with_safe_names(attrs: Mapping[Any, Any]) -> dict[str, Any]:
    """Rename those of a user's attributes that netCDF forbids, or that a reader would act on."""
    if odd := [name for name in attrs if not isinstance(name, str)]:
        raise ValueError(f"cannot save the attribute {odd[0]!r}; its name must be text")
    return {name if _is_safe(name, value) else alias(name): value for name, value in attrs.items()}


def with_true_names(attrs: Mapping[str, Any]) -> dict[str, Any]:
    """Undo `with_safe_names`."""
    return {
        unquote(name.removeprefix(_ALIAS)) if name.startswith(_ALIAS) else name: value
        for name, value in attrs.items()
    }


def _is_safe(name: str, value: Any) -> bool:
    is_date = name == "units" and isinstance(value, str) and "since" in value
    ours = re.fullmatch("cubelike_(added|dims|json|name|type|attribute_.*)", name)
    taken = is_date or ours or name in _CONVENTIONS | _HDF5_RESERVED
    allowed = re.fullmatch(r"[^\W_][\w .+-]*(?<! )", name) and unicodedata.is_normalized("NFC", name)
    return bool(allowed) and not taken


def encode_values(attrs: Mapping[str, Any]) -> dict[str, Any]:
    """Turn the values that netCDF would change or refuse into JSON text. A path becomes plain text."""
    attrs = {name: os.fspath(v) if isinstance(v, os.PathLike) else v for name, v in attrs.items()}
    as_json = {
        name: json.dumps(_for_json(value, name), allow_nan=False)
        for name, value in attrs.items()
        if not _survives(value)
    }
    return {**attrs, **as_json} | ({_JSON: json.dumps(list(as_json))} if as_json else {})


def decode_values(attrs: Mapping[str, Any]) -> dict[str, Any]:
    """Undo `encode_values`."""
    plain = {name: value.item() if isinstance(value, np.generic) else value for name, value in attrs.items()}
    as_json = json.loads(plain.pop(_JSON, "[]"))
    return {
        name: json.loads(value, object_hook=_from_json) if name in as_json else value
        for name, value in plain.items()
    }


def _survives(value: Any) -> bool:
    """Say whether netCDF returns an attribute as it was given. It makes a list of one a scalar."""
    if isinstance(value, str):
        return not re.search("[\0\ud800-\udfff]", value)
    if isinstance(value, list | tuple):
        alike = len({type(item) for item in value}) == 1 and all(map(np.isscalar, value))
        if len(value) < 2 or not alike or not all(map(_survives, value)):
            return False
        return isinstance(value[0], str) or np.asarray(value).tolist() == list(value)
    array = np.asarray(value)
    numeric = array.dtype.kind in "iu" or array.dtype in (np.float32, np.float64)
    return numeric and (array.ndim == 0 or (array.ndim == 1 and array.size > 1))


def _for_json(value: Any, name: str) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, float) and not math.isfinite(value):
        return {_FLOAT: repr(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple):
        return [_for_json(item, name) for item in value]
    if not isinstance(value, Mapping):
        raise ValueError(
            f"cannot save the attribute {name!r}, which holds a {type(value).__name__}; "
            "make it text or numbers"
        )
    if all(isinstance(key, str) and key not in (_FLOAT, _ITEMS) for key in value):
        return {key: _for_json(item, name) for key, item in value.items()}
    return {_ITEMS: _for_json(list(value.items()), name)}


def _from_json(mapping: dict[str, Any]) -> Any:
    if _ITEMS in mapping:
        return {tuple(key) if isinstance(key, list) else key: item for key, item in mapping[_ITEMS]}
    return float(mapping[_FLOAT]) if _FLOAT in mapping else mapping
