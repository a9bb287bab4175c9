"""Gott et al. 2001, sections 3 and 4: the Hubble constant and the mass of Pluto."""

from collections.abc import Iterator

import pandas as pd
import xarray as xr
from matplotlib import pyplot as plt

import cubelike as cl
from cubelike.reproduce.report import Picture, Table, beside_printed

LAST_DATE = 1999.458  # of the newest estimate that the paper used
METHODS = {  # Huchra's codes, under the paper's names
    "2": "SNe II",
    "A": "Global Summary",
    "B": "B Tully-Fisher",
    "C": "CMB fit",
    "D": "Dn-sigma",
    "F": "SB Fluctuations",
    "G": "Glob. Cluster LF",
    "H": "IR Tully-Fisher",
    "L": "Grav. Lensing",
    "N": "Novae",
    "O": "Other",
    "P": "Plan. Nebulae LF",
    "R": "I, R Tully-Fisher",
    "S": "SNe I",
    "T": "Tully-Fisher",
    "Z": "Sunyaev-Zeldovich",
    "r": "Red giants",
}


def reproduce() -> Iterator[Table | Picture]:
    """Make Table 1, the numbers of section 3, and Figures 1 and 2."""
    h0 = cl.load_measurements("huchra")
    by_method = cl.median_statistics(h0[h0.date <= LAST_DATE], groups="type")
    yield table1(by_method)
    yield section3(h0, by_method)
    yield Picture(
        "figure1",
        "Figure 1: the true median of H0",
        cl.plot.median_histogram(by_method),
        "Huchra's estimates to June 1999. A bin holds the gaps among its ties and half of each neighbour.",
    )
    yield figure2()


def table1(by_method: xr.Dataset) -> Table:
    """Give the number and the median of each method's estimates."""
    values = by_method[["group_count", "group_estimate"]].to_pandas().rename(index=METHODS)
    values = values.set_axis(["N", "median"], axis=1).rename_axis("method")
    return Table(
        "table1",
        "Table 1: Hubble constant medians by method",
        beside_printed(values, "gott2001", "table1"),
        f"""The paper used Huchra's list of June 1999, with 331 estimates. Only his final list, of 2010, is at
        hand. It has {by_method["count"].item()} up to the same date, evidently added to and reclassified, and
        the 331 cannot be picked out. That accounts for the counts and medians that differ, and for the
        methods that only one side has.""",
    )


def section3(h0: xr.DataArray, by_method: xr.Dataset) -> Table:
    """Give the median, its 95% interval and the mean for each selection that the text discusses."""
    early = h0[h0.date <= LAST_DATE]
    selections = {
        "to June 1999": early,
        "from Sandage 1958": early[early.date >= 1958.35],
        "from 1990": early[early.date >= 1990],
        "from 1996": early[early.date >= 1996],
        "June 1999 to August 2000": h0[
            (h0.date > LAST_DATE) & (h0.date <= 2000.59) & (h0.first_author != "Gott")
        ],
        "medians of the methods": by_method["group_estimate"],
        "the whole list, to 2010": h0,
    }
    columns = {"count": "N", "estimate": "median", "lower": "lower", "upper": "upper", "mean": "mean"}
    rows = {
        label: cl.median_statistics(values)[list(columns)].to_pandas() for label, values in selections.items()
    }
    return Table(
        "section3",
        "Section 3: the median of H0, with 95% limits",
        beside_printed(
            pd.DataFrame(rows).T.rename(columns=columns).rename_axis("estimates"), "gott2001", "section3"
        ),
        """The differences come from the later version of the list, as in Table 1. The paper's upper limit
        on the median of the methods, 74.5, is also not one of its 18 medians: their exact interval is 64.5
        to 76.5. The medians by team, and those of Press's 13 values and of the LMC's distance, need lists
        that are not at hand.""",
    )


def figure2() -> Picture:
    """Show the median of Pluto's mass led astray by early estimates."""
    mass = cl.load_measurements("pluto")
    _, (left, right) = plt.subplots(1, 2, figsize=(8, 3.6), sharex=True, sharey=True, layout="constrained")
    left.set_xscale("log")
    cl.plot.median_histogram(mass, ax=left).set_title("all six")
    cl.plot.median_histogram(mass[mass.year > 1950], ax=right, hatch="///").set(title="after 1950", ylabel="")
    left.figure.suptitle("An illustration from six landmark estimates, not the paper's 60")
    return Picture(
        "figure2",
        "Figure 2: the true median of Pluto's mass, from a short list",
        left,
        """Marcialis's 60 estimates are not at hand, so this cannot match the paper's medians of 0.7 Earth
        masses, and 0.00246 after 1950. Its lesson stands: a median fails when most values
        share an error.""",
    )
