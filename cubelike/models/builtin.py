"""The models that can be called by name."""

from typing import Any

import xarray as xr

from cubelike.models.model import Model


def _early_matter_era(parameters: xr.Dataset) -> xr.DataArray:
    """w + wa < 0"""
    return parameters.w + parameters.wa < 0


_FLAT: dict[str, Any] = {"omega_m": (0.01, 1)}
_CURVED: dict[str, Any] = _FLAT | {"omega_lambda": (-1, 2)}
_W: dict[str, Any] = {"w": (-3, 1)}
_W0WA: dict[str, Any] = _W | {"wa": (-3, 2), "where": _early_matter_era}

MODELS = {
    model.name: model
    for model in (
        Model("eds", omega_m=1),
        Model("open", **_FLAT, omega_lambda=0),
        Model("flat-lcdm", **_FLAT),
        Model("lcdm", **_CURVED),
        Model("flat-wcdm", **_FLAT, **_W),
        Model("wcdm", **_CURVED, **_W),
        Model("flat-w0wa", **_FLAT, **_W0WA),
        Model("w0wa", **_CURVED, **_W0WA),
        Model("flat-phicdm", **_FLAT, alpha=(0, 8)),
        Model("phicdm", **_FLAT, omega_lambda=(0, 1), alpha=(0, 8)),
    )
}


def as_model(model: Model | str) -> Model:
    """Return a model as it is, or the built-in one of that name.

    Examples
    --------
    >>> as_model("flat-wcdm").replace(omega_m="log")
    <Model flat-wcdm: omega_m log-uniform from 0.01 to 1, w uniform from -3 to 1, flat>
    """
    if isinstance(model, Model):
        return model
    if not isinstance(model, str) or model.lower() not in MODELS:
        raise ValueError(f"there is no model {model!r}; use one of {', '.join(MODELS)}, or a cubelike.Model")
    return MODELS[model.lower()]
