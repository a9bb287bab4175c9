"""What a catalogue's magnitudes mean: their kind, their zero point, and whether the rows are supernovae."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cubelike.catalog.registry import Release, releases


def matching_release(table: pd.DataFrame, mu_column: int) -> Release | None:
    """The release whose magnitudes these are, however the table has been renamed, sorted or saved since."""
    candidates = [release for release in releases().values() if release.file_rows == len(table)]
    mean = pd.to_numeric(table.iloc[:, mu_column], errors="coerce").mean() if candidates else np.nan
    for release in candidates:
        # Even a rounded copy of a compressed release must be known; a mock of another release must not be.
        if abs(release.mean_mu - mean) < (2e-3 if release.compressed else 2e-6):
            return release
    return None


def release_attrs(release: Release) -> dict[str, Any]:
    """The attributes that say what a release's magnitudes mean."""
    attrs: dict[str, Any] = {"magnitudes": release.magnitudes}
    if release.h0 is not None:
        attrs["h0"] = float(release.h0)
    return attrs


def kind_of_magnitudes(catalog: xr.Dataset) -> str:
    """Tell distance moduli from apparent magnitudes, which for supernovae lie 19 mag lower."""
    z, mu = catalog["z"].to_numpy(), catalog["mu"].to_numpy()
    empty_universe = 5 * np.log10(z * (1 + z / 2)) + 43.16  # at H0 = 70; any likely model is within 1 mag
    return "apparent" if np.median(mu - empty_universe) < -10 and np.median(mu) < 30 else "distance"


def with_absolute_magnitude(catalog: xr.Dataset, absolute_magnitude: float) -> xr.Dataset:
    """Turn apparent magnitudes into distance moduli."""
    if not -np.inf < absolute_magnitude <= 0:
        raise ValueError(
            f"absolute_magnitude is {absolute_magnitude}; it must be negative, about -19.3 for SNe Ia"
        )
    if (kind := catalog.attrs["magnitudes"]) != "apparent":
        zero_point = " with an arbitrary zero point" if kind == "arbitrary" else ""
        raise ValueError(
            f"{catalog.attrs['catalog']} holds distance moduli{zero_point}, not apparent magnitudes; "
            "leave out absolute_magnitude (--absolute-magnitude)"
        )
    catalog = catalog.assign(mu=catalog["mu"] - absolute_magnitude)
    return catalog.assign_attrs(magnitudes="distance", absolute_magnitude=float(absolute_magnitude))
