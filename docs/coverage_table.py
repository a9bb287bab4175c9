"""Measure the other statistics' tables in calibration.md: ``python docs/coverage_table.py [MOCKS]``."""

import sys
from typing import Any

import xarray as xr
from markdown_tables import row, table

import cubelike as cl

TRUTH = {"omega_m": 0.3}
CORRELATED = ["chi2", "scaled_chi2", "median", "binned_median"]
STATISTICS = [*CORRELATED, "student_t", "mixture", "runs", "longest_run"]


def measure(catalog: xr.Dataset, names: list[str], h0: float | None, **options: Any) -> dict[str, str]:
    """Give each statistic's coverage at 68.3% and 95%, in per cent."""
    names = [name for name in names if h0 or name != "median"]
    mocks = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    found = 100 * cl.coverage(catalog, TRUTH, statistics=names, h0=h0, mocks=mocks, **options).coverage
    return {name: "{:.0f} / {:.0f}".format(*found.sel(statistic=name)[0].values) for name in names}


def where_assumptions_hold(catalogs: dict[str, xr.Dataset]) -> None:
    table("Catalogue", "Rows", "Offset", *(f"`{name}`" for name in STATISTICS))
    for label, catalog in catalogs.items():
        for h0 in (70, None):
            names = CORRELATED if "covariance" in catalog else STATISTICS
            cells = measure(catalog, [name for name in names if name != "student_t"], h0)
            if "student_t" in names:
                cells |= measure(catalog, ["student_t"], h0, noise="student_t:4")
            row(
                label,
                catalog.sizes["sn"],
                "fixed" if h0 else "free",
                *(cells.get(name, "") for name in STATISTICS),
            )


def where_they_fail(union: xr.Dataset, pantheon: xr.Dataset) -> None:
    names = ["chi2", "scaled_chi2", "binned_median", "student_t", "mixture"]
    table("Mocks", *(f"`{name}`" for name in names))
    for noise in ("gaussian", "student_t:2", "cauchy", "contaminated"):
        row(f"Union, `{noise}`", *measure(union, names, None, noise=noise).values())
    variances = pantheon.covariance.values.diagonal()
    diagonal = pantheon.drop_vars("covariance").assign(mu_err=("sn", variances**0.5))
    cells = measure(diagonal, names[:3], None, drawn_from=pantheon)
    row("Pantheon+ covariance, fitted with its diagonal", *cells.values(), "", "")


def against_bins(cases: dict[str, tuple[xr.Dataset, list[int | None]]]) -> None:
    table("Catalogue", "Bins", "Fixed offset", "Free offset")
    for label, (catalog, counts) in cases.items():
        for bins in counts:
            cells = (measure(catalog, ["binned_median"], h0, bins=bins)["binned_median"] for h0 in (70, None))
            row(label, bins or "default", *cells)


def forecast() -> xr.Dataset:
    return cl.forecast_catalog({(0.02, 0.1): 4000, (0.1, 1.2): 16000}, TRUTH, seed=0)


if __name__ == "__main__":
    union, pantheon = cl.load_catalog("union", covariance=False), cl.load_catalog("pantheon+")
    where_they_fail(union, pantheon)
    where_assumptions_hold(
        {
            "Pantheon+, covariance": pantheon,
            "DES-Dovekie, covariance": cl.load_catalog("des-dovekie"),
            "Union, covariance": cl.load_catalog("union"),
            "Every 8th of Union, covariance": cl.load_catalog("union").isel(sn=slice(None, None, 8)),
            "Every 3rd of Riess": cl.load_catalog("riess1998").isel(sn=slice(None, None, 3)),
            "Perlmutter": cl.load_catalog("perlmutter1999"),
            "Union": union,
            "Pantheon+": cl.load_catalog("pantheon+", covariance=False),
        }
    )
    against_bins(
        {
            "Union": (union, [None, 16, 64]),
            "Union, covariance": (cl.load_catalog("union"), [None, 16, 64]),
            "Forecast of 20,000": (forecast(), [None, 35]),
        }
    )
