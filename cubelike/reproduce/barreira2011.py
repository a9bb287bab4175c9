"""Barreira & Avelino 2011: χ² beside the binned median, on the Union supernovae with CMB and BAO."""

from collections.abc import Iterator, Sequence

import pandas as pd
import xarray as xr

import cubelike as cl
from cubelike.reproduce.report import Picture, Table, beside_printed

TITLE = "Barreira & Avelino 2011: χ² versus median statistics in SNIa data analysis"
STATISTICS = {"chi2": "χ²", "binned_median": "median"}
CMB, BAO, PRINTED_BAO = "wmap7-shift", "sdss7-a", "sdss-a"

CURVED = cl.grid(omega_m=(0, 1, 401), omega_lambda=(0, 1.6, 401))
FLAT = cl.grid(omega_m=(0, 0.7, 401), w=(-3, -0.3, 401))
CURVED_ZOOM = cl.grid(omega_m=(0.15, 0.5, 701), omega_lambda=(0.5, 0.9, 801))
FLAT_ZOOM = cl.grid(omega_m=(0.18, 0.4, 551), w=(-1.3, -0.7, 601))


def reproduce() -> Iterator[Table | Picture]:
    """Make Table 1 and Figures 1 to 8."""
    sne = cl.load_catalog("union", covariance=False)
    fits = {
        "{} + CMB": posterior(sne, CURVED_ZOOM, [CMB]),
        "{} + CMB + BAO": posterior(sne, CURVED_ZOOM, [CMB, BAO]),
        "flat, {} + CMB + BAO": posterior(sne, FLAT_ZOOM, [CMB, BAO]),
    }
    yield table1(fits, posterior(sne, FLAT_ZOOM, [CMB, PRINTED_BAO]))
    yield from figure_pair(1, posterior(sne, CURVED), "supernovae alone")
    yield from figure_pair(3, posterior(sne, FLAT), "flat, supernovae alone")
    yield from figure_pair(5, fits["{} + CMB"], "supernovae and CMB")
    yield from figure_pair(7, fits["flat, {} + CMB + BAO"], "flat, supernovae, CMB and BAO")


def posterior(sne: xr.Dataset, grid: xr.Dataset, probes: Sequence[str] = ()) -> xr.DataArray:
    """Fit as the paper does: H0 fixed at 70.2, four redshift bins and a uniform prior."""
    cube = cl.likelihood(sne, grid, statistics=list(STATISTICS), h0=70.2, bins=4, probes=probes)
    return cl.posterior(cube).compute()


def extents(fit: str, post: xr.DataArray) -> pd.DataFrame:
    """Measure the two-dimensional 68.3% region of each statistic."""
    second = "w" if "w" in post.dims else "omega_lambda"
    regions = cl.contours(post, "omega_m", second, levels=[0.683]).squeeze("level")
    rows = {}
    for statistic, word in STATISTICS.items():
        region, name = regions.sel(statistic=statistic), fit.format(word)
        lower, upper = region.lower.values, region.upper.values
        rows[f"{name}: Ωm"] = {"lower": lower[0], "upper": upper[0]}
        if second == "w":
            rows[f"{name}: w"] = {"lower": lower[1], "upper": upper[1]}
        else:
            omega_k = 1 - region.x - region.y
            rows[f"{name}: Ωk"] = {"lower": lower.sum() - 1, "upper": upper.sum() - 1}
            rows[f"{name}: Ωk"] |= {"own lower": omega_k.min().item(), "own upper": omega_k.max().item()}
    return pd.DataFrame.from_dict(rows, orient="index").reindex(list(rows))


def table1(fits: dict[str, xr.DataArray], with_printed_bao: xr.DataArray) -> Table:
    """Give the paper's 1σ ranges, and the last fit again with the BAO value that its text prints."""
    rows = [extents(fit, post) for fit, post in fits.items()]
    rows.append(extents("flat, {} + CMB + A = 0.469", with_printed_bao))
    return Table(
        "table1",
        "Table 1: constraints at 1σ",
        beside_printed(pd.concat(rows).rename_axis("fit: parameter"), "barreira2011", "table1"),
        """The printed table comes back to 0.004 under four readings that its text does not give.

        First, the 307 supernovae are Union (2008) with statistical errors, not Union 2, which has 557.

        Second, the BAO value is A = 0.493, not the printed 0.469. The last four rows show what 0.469 gives.

        Third, a range is the extent of the two-dimensional 68.3% region, which is wider than a
        one-dimensional interval.

        Fourth, the Ωk rows hold Ωm + ΩΛ − 1, which has the opposite sign, at the corners of that region's
        bounding box. The "own" columns give 1 − Ωm − ΩΛ over the region itself, a range three to four times
        narrower.

        What remains is of the size of a grid step. These ranges follow the region's outline; the outermost
        cells of a grid lie up to a step inside it, and the paper does not state its grid.""",
    )


def figure_pair(first: int, post: xr.DataArray, data: str) -> Iterator[Picture]:
    """Draw one fit under each statistic, in the same frame and with the other's contours behind."""
    second = "w" if "w" in post.dims else "omega_lambda"
    for number, (statistic, word) in enumerate(STATISTICS.items(), first):
        ax = cl.plot.contours(post.sel(statistic=statistic), "omega_m", second)
        cl.plot.contours(
            post.drop_sel(statistic=statistic), "omega_m", second, ax=ax, color="0.5", linewidth=0.6
        )
        ax.set_title(f"Union, {data}", fontsize="medium")
        caption = "The regions of 68.3, 95.4 and 99.7%. Grey dashes show the other statistic."
        yield Picture(f"figure{number}", f"Figure {number}: {data}, {word}", ax, caption)
