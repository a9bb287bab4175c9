"""Gott et al. 2001, sections 5 to 8: what each supernova implies, and the likelihood of the signs."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import pyplot as plt
from matplotlib.axes import Axes

import cubelike as cl
from cubelike.reproduce.report import Picture, Table, beside_printed

RIESS_H0 = 65.2
PERLMUTTER_H0 = 70.0
PERLMUTTER_MAGNITUDE = -19.2055  # with that H0, a zero point of −3.431, inferred from the counts of Table 8
WIDE = cl.grid(omega_m=np.geomspace(0.01, 10, 301), omega_lambda=(-3, 3, 301))
NARROW = cl.grid(omega_m=(0, 1, 301), omega_lambda=(0, 1, 301))
CHI2_PLANE = cl.grid(omega_m=np.r_[0, np.geomspace(0.01, 10, 300)], omega_lambda=(-3, 5, 401))

LANDMARKS = (
    "Long dashes mark flat models, dots and dashes ΩΛ = 0, and dots the edge of those with no big bang."
)
CHI2 = """The lines enclose 68.3, 95.4 and 99.7% under χ² and a uniform prior, for all 43 supernovae with the
offset marginalised. The paper's come from Podariu & Ratra 2000, and need not be the same."""


def riess_distant() -> xr.Dataset:
    """Load the 16 distant supernovae of Riess et al. 1998, with their MLCS distances."""
    return cl.load_catalog("riess1998", z_min=0.15)


def perlmutter_distant() -> xr.Dataset:
    """Load the 42 distant supernovae of Perlmutter et al. 1999."""
    return cl.load_catalog("perlmutter1999", z_min=0.15, absolute_magnitude=PERLMUTTER_MAGNITUDE)


def table2() -> Table:
    """Rank each supernova's own Ωm at ΩΛ = 0, with the chance that the true median lies in each gap."""
    own = cl.loci(riess_distant(), "omega_m", h0=RIESS_H0, omega_lambda=0)
    ranked, gaps = own.sortby(-own), cl.median_statistics(own).probability.values[::-1]
    values = pd.DataFrame(
        {
            "supernova": ["", *ranked["name"].values],
            "Ωm": [np.nan, *ranked.values],
            "probability %": 100 * gaps,
            "relative likelihood": np.round(gaps / gaps[0]),
        }
    )
    return Table(
        "table2",
        "Table 2: each supernova's own Ωm at ΩΛ = 0, and the gap below it",
        beside_printed(values.rename_axis("rank"), "gott2001", "table2"),
        "The first row is the gap above all 16. Every value agrees in every printed digit.",
    )


def table8() -> Table:
    """Count the supernovae of Perlmutter et al. that are too bright and too faint for four models."""
    sne, rows = perlmutter_distant(), {}
    for omega_m, omega_lambda in [(1, 0), (0, 0), (0.28, 0.72), (0, 1)]:
        model = cl.grid(omega_m=omega_m, omega_lambda=omega_lambda)
        faint = sne.mu.values > cl.distance_modulus(sne.z.values, model, h0=PERLMUTTER_H0).values
        likelihood = np.exp(cl.likelihood(sne, model, statistics=["median"], h0=PERLMUTTER_H0).values[0])
        rows[f"{omega_m}, {omega_lambda}"] = (~faint).sum(), faint.sum(), likelihood
    values = pd.DataFrame(rows, index=["too bright", "too faint", "relative likelihood"]).T
    values["relative likelihood"] /= values.loc["0, 0", "relative likelihood"]
    return Table(
        "table8",
        "Table 8: the 42 distant supernovae of Perlmutter et al.",
        beside_printed(values.rename_axis("Ωm, ΩΛ"), "gott2001", "table8"),
        """The 32 of the first row is a misprint for the text's 38. The paper read its counts off a figure
        and states no zero point. The one used here, −3.431, is inferred from those counts, so this shows only
        that a single zero point gives all four rows; any from −3.4325 to −3.4303 does.""",
    )


def figures() -> Iterator[Picture]:
    """Make Figures 3 to 6."""
    for letter, grid in (("a", WIDE), ("b", NARROW)):
        ax = cl.plot.loci(cl.loci(riess_distant(), "omega_lambda", h0=RIESS_H0, omega_m=grid.omega_m))
        mark_landmarks(ax, grid)
        title = f"Figure 3{letter}: the models that fit each of the 16 supernovae"
        yield Picture(f"figure3{letter}", title, ax, LANDMARKS)
    for letter, grid in (("a", WIDE), ("b", NARROW)):
        ax = shade_likelihood(grid, CHI2_PLANE)
        mark_landmarks(ax, grid)
        title = f"Figure 4{letter}: the binomial likelihood of Ωm and ΩΛ"
        yield Picture(f"figure4{letter}", title, ax, f"{CHI2} {LANDMARKS}")
    yield figure5()
    field = cl.grid(omega_m=(0.05, 0.95, 181), alpha=(0, 8, 161))
    title = "Figure 6: the binomial likelihood of Ωm and α, for a flat scalar field"
    yield Picture("figure6", title, shade_likelihood(field, field), CHI2)


def shade_likelihood(grid: xr.Dataset, chi2_grid: xr.Dataset) -> Axes:
    """Show the binomial likelihood in grey over `grid`, under the χ² contours found over `chi2_grid`."""
    x, y = map(str, grid.dims)
    chi2 = cl.likelihood(cl.load_catalog("riess1998"), chi2_grid, statistics=["chi2"])
    ax = cl.plot.contours(cl.posterior(chi2), x, y, fill=False, color="#D55E00")
    signs = np.exp(
        cl.likelihood(riess_distant(), grid, statistics=["median"], h0=RIESS_H0).squeeze().compute()
    )
    shading = ax.pcolormesh(grid[x], grid[y], signs.T / signs.max(), cmap="Greys", vmin=0, vmax=1.3, zorder=0)
    bar = ax.figure.colorbar(shading, label="relative binomial likelihood")
    bar.ax.set_ylim(0, 1)
    if legend := ax.get_legend():
        legend.set_loc("upper right" if y == "alpha" else "lower right")
    ax.set(xlim=grid[x][[0, -1]], ylim=grid[y][[0, -1]])
    return ax


def mark_landmarks(ax: Axes, grid: xr.Dataset) -> None:
    """Frame a grid's plane, and mark the flat models, those with no Λ and those with no big bang."""
    omega_m, omega_lambda = grid.omega_m, grid.omega_lambda
    ax.plot(omega_m, 1 - omega_m, color="black", linewidth=1, dashes=(8, 3))
    ax.axhline(0, color="black", linewidth=1, linestyle="-.")
    impossible = ~np.isfinite(cl.likelihood(riess_distant(), grid, statistics=["chi2"]).squeeze().compute())
    if impossible.any():
        ax.plot(omega_m, omega_lambda.where(impossible).min("omega_lambda"), "k:", linewidth=1)
        ax.text(0.04, 0.95, "no big bang", transform=ax.transAxes, va="top")
    ax.set(xscale="log" if omega_m[0] > 0 else "linear", xlim=omega_m[[0, -1]], ylim=omega_lambda[[0, -1]])


def figure5() -> Picture:
    """Show the likelihood along the flat line, which steps at each supernova's own Ωm."""
    gaps = cl.median_statistics(cl.loci(riess_distant(), "omega_m", h0=RIESS_H0))
    _, ax = plt.subplots(figsize=(4.8, 3.6), layout="constrained")
    edges = np.append(gaps.gap_lower, np.inf).clip(0, 1)
    ax.stairs(gaps.probability / gaps.probability.max(), edges, fill=True, color="#0072B2", alpha=0.55)
    ax.set(xlim=(0, 1), xlabel=r"$\Omega_\mathrm{m}$", ylabel="relative binomial likelihood")
    best = gaps.sel(gap=8)
    return Picture(
        "figure5",
        "Figure 5: the binomial likelihood of flat models",
        ax,
        f"""The supernovae split 8 to 8 from Ωm = {best.gap_lower:.3f} to {best.gap_upper:.3f}. That is where
        section 7's odds of 3 to 1 over the empty model hold; at its Ωm = 0.24 they split 10 to 6.""",
    )
