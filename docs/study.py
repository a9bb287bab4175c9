"""Make the tables and the figure of study.md: ``python docs/study.py [MOCKS]``."""

import sys
from pathlib import Path
from unittest import mock

import numpy as np
import xarray as xr
from markdown_tables import row, signed, table
from matplotlib import pyplot as plt

import cubelike as cl
from cubelike.statistics import robust
from cubelike.statistics.pseudo_data import Smoothing

MOCKS = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
CATALOGS = {"Pantheon+": ("pantheon+", "z<0.1"), "DES-Dovekie": ("des-dovekie", "survey!=10")}
MODELS = ["flat-lcdm", "flat-w0wa"]


def analyse(name: str, nearby: str) -> xr.Dataset:
    sne, bao = cl.load_catalog(name), {"probes": "desi-dr2"}
    offset = bao | {"nuisance": f"nearby={nearby}"}
    # Mocks are drawn from the best fit of the first model, and gains are measured from it.
    null, lean = (cl.compare(sne, order, mocks=MOCKS, **bao) for order in (MODELS, MODELS[::-1]))
    found = null.sel(model=MODELS[1], drop=True)
    summary = cl.summary(cl.fit(sne, MODELS[1], **bao)).sel(parameter=["w", "wa"])
    return found.drop_dims("parameter").assign(
        ln_b=null.log_evidence.diff("model").squeeze("model", drop=True),
        gain_if_true=-lean.mock_gain.sel(model=MODELS[0], drop=True),
        interval=summary.interval,
        shift=summary.shift_sigma,
        gain_with_one_scale=with_one_scale(sne),
        offset=cl.summary(cl.fit(sne, MODELS[0], **offset)).interval.sel(parameter="nearby", drop=True),
        gain_with_offset=cl.compare(sne, MODELS, **offset).chi2_gain.sel(model=MODELS[1], drop=True),
    )


def with_one_scale(sne: xr.Dataset) -> xr.DataArray:
    """The gain when the robust step may rescale the errors only all together."""
    with mock.patch.object(robust, "SMOOTHING", Smoothing(errors=100)):
        return cl.compare(sne, MODELS, probes="desi-dr2").chi2_gain.sel(model=MODELS[1], drop=True)


def spread(bounds: np.ndarray, decimals: int) -> str:
    lower, median, upper = bounds
    return f"{signed(median, decimals)} +{upper - median:.{decimals}f} −{median - lower:.{decimals}f}"


def fit_cells(one: xr.Dataset, chi2: xr.Dataset) -> list[str]:
    shift = "" if one["shift"].isnull().all() else f"{abs(one['shift']).max():.1f}"
    sigmas = f"{one.significance:.1f}σ", f"{one.mock_significance:.1f}σ"
    intervals = (spread(each, 2) for each in one.interval.values)
    return [*intervals, shift, f"{one.chi2_gain:.1f}", *sigmas, signed(one.ln_b.item(), 1)]


def loss_cells(one: xr.Dataset, chi2: xr.Dataset) -> list[str]:
    """What a statistic loses against chi2, in the mocks of w0wa whose gain in χ² is near the data's."""
    alike = (abs(chi2.gain_if_true - chi2.chi2_gain) < 2).values
    loss, in_mocks = (
        (chi2.chi2_gain - one.chi2_gain).item(),
        (chi2.gain_if_true - one.gain_if_true).values[alike],
    )
    share = f"{np.mean(in_mocks >= loss):.0%} of {alike.sum()}"
    return [
        f"{loss:.1f}",
        spread(np.quantile(in_mocks, [0.16, 0.5, 0.84]), 1),
        share,
        f"{chi2.chi2_gain - one.gain_with_one_scale:.1f}",
    ]


def offset_cells(one: xr.Dataset, chi2: xr.Dataset) -> list[str]:
    return [spread(one.offset.values, 3), f"{one.chi2_gain:.1f}", f"{one.gain_with_offset:.1f}"]


def report(results: dict[str, xr.Dataset]) -> None:
    for headings, cells, first in (
        (["w0", "wa", "Shift", "Gain", "By Wilks", "By mocks", "ln B"], fit_cells, 0),
        (
            ["Loss in the data", "In the mocks", "Mocks that lose as much", "Loss with one scale"],
            loss_cells,
            1,
        ),
        (["Offset in ΛCDM (mag)", "Gain", "Gain with the offset"], offset_cells, 0),
    ):
        table("Supernovae", "Statistic", *headings)
        for label, found in results.items():
            for name in found.statistic.values[first:]:
                row(label, f"`{name}`", *cells(found.sel(statistic=name), found.sel(statistic="chi2")))


def draw(results: dict[str, xr.Dataset]) -> None:
    figure, panels = plt.subplots(1, 2, figsize=(8, 4), sharex=True, sharey=True, layout="constrained")
    for ax, (label, found) in zip(panels, results.items(), strict=True):
        pair = found.sel(statistic=["chi2", "rank"]).transpose("statistic", ...)
        ax.scatter(
            *pair.gain_if_true.values, 6, "#D55E00", marker="^", linewidths=0, label="mocks of the best w₀wₐ"
        )
        ax.scatter(*pair.mock_gain.values, 6, "#0072B2", linewidths=0, label="mocks of the best ΛCDM")
        ax.scatter(*pair.chi2_gain.values, 150, "white", marker="*", edgecolors="black", label="data")
        ax.set(title=f"DESI DR2 + {label}", xlabel="gain under χ²", xlim=(0, 20), ylim=(0, 20))
    panels[0].set_ylabel("gain under rank")
    figure.legend(*panels[0].get_legend_handles_labels(), frameon=False, loc="outside lower center", ncols=3)
    figure.savefig(Path(__file__).parent / "figures" / "study.png", dpi=90)


if __name__ == "__main__":
    results = {label: analyse(*arguments) for label, arguments in CATALOGS.items()}
    report(results)
    draw(results)
