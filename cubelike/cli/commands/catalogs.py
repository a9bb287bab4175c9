"""``cubelike catalogs``: list the releases, or fetch and describe one."""

from typing import TYPE_CHECKING, Annotated

import typer

from cubelike.catalog import files
from cubelike.catalog.registry import Release, find_release, releases, remote_files
from cubelike.cli import catalog_options

if TYPE_CHECKING:
    import xarray as xr

_MAGNITUDES = {
    "distance": "distance moduli",
    "apparent": "apparent magnitudes (--h0 needs --absolute-magnitude)",
    "arbitrary": "distance moduli with an arbitrary zero point",
}


def command(
    name: Annotated[
        str | None, typer.Argument(help="A release to fetch and describe, or a table's path.")
    ] = None,
    columns: catalog_options.Columns = None,
    covariance: catalog_options.Covariance = None,
    covariance_kind: catalog_options.CovarianceKind = None,
    no_covariance: catalog_options.NoCovariance = False,
    z_min: catalog_options.ZMin = None,
    z_max: catalog_options.ZMax = None,
    absolute_magnitude: catalog_options.AbsoluteMagnitude = None,
) -> None:
    """List the supernova releases, or fetch and describe one, or show how a table of yours is read."""
    if name is None:
        print(f"{'name':<17}{'rows':>4}  {'redshifts':<17}{'cached':<12}citation")
        for release in releases().values():
            redshifts = "{:.4g} to {:.4g}".format(*release.z_range)
            print(
                f"{release.name:<17}{release.rows:>4}  {redshifts:<17}{_status(release):<12}{release.credit}"
            )
        return
    catalog = catalog_options.load(
        name,
        columns=columns,
        covariance=covariance,
        covariance_kind=covariance_kind,
        no_covariance=no_covariance,
        z_min=z_min,
        z_max=z_max,
        absolute_magnitude=absolute_magnitude,
    )
    for key, value in _description(catalog, find_release(name)).items():
        if value:
            print(f"{key:<19}{value if value.isprintable() else repr(value)}")


def _status(release: Release) -> str:
    if release.table not in remote_files():
        return "shipped"
    if not files.locate(release.table):
        return "no"
    return "yes" if not release.covariance or files.locate(files.covariance_file(release)) else "table only"


def _description(catalog: "xr.Dataset", release: Release | None) -> dict[str, str]:
    attrs = {key: str(value) for key, value in catalog.attrs.items()}
    rows = f"{catalog.sizes['sn']}"
    if attrs.get("compressed") == "1":
        rows += " (compressed: not supernovae, so chi2 only)"
    elif "votes" in catalog:
        rows += f" ({int(catalog['votes'].sum())} vote in sign statistics)"
    zero_point = f" at H0 = {catalog.attrs['h0']:g}" if "h0" in attrs else ""
    return {
        "catalog": attrs["catalog"] + (f": {release.title}" if release else ""),
        "rows": rows,
        "redshifts": f"{float(catalog['z'].min()):.4g} to {float(catalog['z'].max()):.4g}",
        "mu": _MAGNITUDES.get(attrs["magnitudes"], attrs["magnitudes"]) + zero_point,
        "errors": attrs["errors"],
        "cuts": attrs["cuts"],
        "read from": attrs.get("columns", ""),
        "variables": " ".join(map(str, catalog.data_vars)),
        "citation": attrs["credit"],
        "table": str(files.locate(release.table)) if release else "",
        "sha256": attrs.get("sha256", ""),
        "covariance": attrs.get("covariance_file", ""),
        "covariance sha256": attrs.get("covariance_sha256", ""),
    }
