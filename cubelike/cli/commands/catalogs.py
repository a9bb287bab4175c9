"""``cubelike catalogs``: list the releases, or fetch and describe one."""

from typing import TYPE_CHECKING, Annotated

import typer

from cubelike.catalog import files
from cubelike.catalog.registry import Release, find_release, releases, remote_files
from cubelike.cli.catalog_options import CatalogOptions
from cubelike.cli.groups import with_groups
from cubelike.cli.output import table

if TYPE_CHECKING:
    import xarray as xr

_MAGNITUDES = {
    "distance": "distance moduli",
    "apparent": "apparent magnitudes (--h0 needs --absolute-magnitude)",
    "arbitrary": "distance moduli with an arbitrary zero point",
}


@with_groups
def command(
    options: CatalogOptions,
    name: Annotated[
        str | None, typer.Argument(help="A release to fetch and describe, or a table's path.")
    ] = None,
) -> None:
    """List the supernova releases, or fetch and describe one, or show how a table of yours is read."""
    if name is not None:
        description = _description(options.load(name), find_release(name))
        print(table([row for row in description.items() if row[1]]))
    elif options != CatalogOptions():
        raise ValueError(
            "those options say how to read a catalogue; name one, as in `cubelike catalogs union`"
        )
    else:
        print(table([("name", "rows", "redshifts", "cached", "citation"), *map(_row, releases().values())]))


def _row(release: Release) -> tuple[object, ...]:
    return release.name, release.rows, _span(*release.z_range), _status(release), release.credit


def _span(low: float, high: float) -> str:
    return f"{low:.4g} to {high:.4g}"


def _status(release: Release) -> str:
    if release.table not in remote_files():
        return "shipped"
    if not files.locate(release.table):
        return "no"
    return "yes" if not release.covariance or files.locate(files.covariance_file(release)) else "table only"


def _description(catalog: "xr.Dataset", release: Release | None) -> dict[str, str]:
    import numpy as np

    from cubelike.catalog.sample import as_sample
    from cubelike.statistics.voters import voters

    attrs = {key: str(value) for key, value in catalog.attrs.items()}
    sample, rows = as_sample(catalog), f"{catalog.sizes['sn']}"
    flow = np.ones(len(sample.z), bool) if sample.host_mu is None else np.isnan(sample.host_mu)
    if attrs.get("compressed") == "1":
        rows += " (compressed: not supernovae, so chi2 only)"
    elif (count := len(voters(sample).z) if (sample.votes & flow).any() else 0) < len(sample.z):
        rows += f" ({count} vote in sign statistics)"
    zero_point = f" at H0 = {catalog.attrs['h0']:g}" if "h0" in attrs else ""
    return {
        "catalog": attrs["catalog"] + (f": {release.title}" if release else ""),
        "rows": rows,
        "calibrators": "" if flow.all() else f"{(~flow).sum()}",
        "redshifts": _span(sample.z[flow].min(), sample.z[flow].max()) if flow.any() else "",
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
