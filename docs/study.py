"""Make the tables and the figure of study.md: ``python docs/study.py [MOCKS]``."""

import sys
from pathlib import Path

import numpy as np
import xarray as xr
from matplotlib import pyplot as plt
from scipy.special import logsumexp

import cubelike as cl

CATALOGS = {"Pantheon+": "pantheon+", "DES-Dovekie": "des-dovekie"}
MODELS = {"ΛCDM": "flat-lcdm", "w0wa": "flat-w0wa"}
STATISTICS = ["chi2", "scaled_chi2", "binned_median"]
OPTIONS = {"statistics": STATISTICS, "probes": "desi-dr2"}
BINS = [4, 6, 8, 10, 12, 16]
DRAWS = {"flat-lcdm": 2_000, "flat-w0wa": 10_000}


class QuickOdds:
    """ln B for many mocks: the BAO's evidence, times the supernovae's mean likelihood over its posterior."""

    def __init__(self) -> None:
        self.bao = cl.compare(None, MODELS.values(), probes="desi-dr2").log_evidence.diff("model").item()
        self.draws = [
            cl.to_samples(cl.fit(None, model, probes="desi-dr2"), DRAWS[model], seed=0).squeeze()
            for model in MODELS.values()
        ]

    def __call__(self, likelihood: cl.Likelihood) -> np.ndarray:
        lcdm, w0wa = (
            logsumexp(likelihood.at(**draws.data_vars), axis=1) - np.log(draws.sizes["draw"])
            for draws in self.draws
        )
        return self.bao + w0wa - lcdm


def analyse(name: str, quick: QuickOdds, mocks: int) -> xr.Dataset:
    sne = cl.load_catalog(name)
    odds, likelihood = cl.compare(sne, MODELS.values(), **OPTIONS), cl.Likelihood(sne, statistics=STATISTICS)
    simulated = []
    for seed, model in enumerate(MODELS.values()):
        truth = odds.best_fit.sel(statistic="chi2", model=model).to_dataset("parameter")
        magnitudes = cl.mock_catalog(sne, truth, seed=seed, mocks=mocks).mu.values
        simulated.append([quick(likelihood.with_mu(mu)) for mu in magnitudes])
    rebinned = (cl.Likelihood(sne, statistics="binned_median", bins=bins) for bins in BINS)
    checked = cl.check(sne, model="flat-lcdm", distant=0.4)
    return xr.Dataset(
        {
            "ln_b": odds.log_evidence.diff("model").squeeze("model", drop=True),
            "ln_b_error": np.sqrt((odds.log_evidence_error**2).sum("model")),
            "quick_ln_b": ("statistic", quick(likelihood)),
            "gain": 2 * odds.max_log_likelihood.diff("model").squeeze("model", drop=True),
            "interval": cl.summary(cl.fit(sne, "flat-w0wa", **OPTIONS)).interval.sel(
                parameter=["omega_m", "w", "wa"]
            ),
            "ln_b_by_bins": ("bins", [quick(each).item() for each in rebinned]),
            "gaussian_aic": checked.pull_delta_aic.sel(law="gaussian", drop=True),
            "mock_ln_b": (("truth", "mock", "statistic"), simulated),
            "spearman": checked.spearman.sel(subset="distant", drop=True),
            "spearman_sigma": checked.spearman_sigma.sel(subset="distant", drop=True),
        },
        {"truth": list(MODELS)},
    )


def table(headings: list[str], rows: list[list[str]]) -> None:
    print("", *(f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows)), sep="\n")


def spread(lower: float, median: float, upper: float, decimals: int = 2) -> str:
    return f"{median:.{decimals}f} +{upper - median:.{decimals}f} −{median - lower:.{decimals}f}".replace(
        "-", "−"
    )


def signed(value: float | xr.DataArray) -> str:
    return f"{value:+.2f}".replace("-", "−")


def middle(values: np.ndarray) -> str:
    return spread(*np.quantile(values, [0.16, 0.5, 0.84]), 1)


def fit_row(one: xr.Dataset) -> list[str]:
    intervals = [
        spread(*bounds, places) for bounds, places in zip(one.interval.values, (3, 2, 2), strict=True)
    ]
    return [*intervals, f"{one.gain:.1f}", signed(one.ln_b)]


def mock_row(one: xr.Dataset) -> list[str]:
    (lcdm, w0wa), data = one.mock_ln_b.values, one.quick_ln_b.item()
    return [
        signed(data),
        middle(w0wa),
        f"{np.mean(w0wa <= data):.0%}",
        middle(lcdm),
        f"{np.mean(lcdm >= data):.0%}",
    ]


def loss_row(found: xr.Dataset) -> list[str]:
    """What binned_median loses against chi2, in all w0wa mocks and in those that chi2 finds alike."""
    pair = found.sel(statistic=["chi2", "binned_median"], truth="w0wa")
    (chi2, median), (chi2_data, median_data) = pair.mock_ln_b.values.T, pair.quick_ln_b.values
    as_large, alike = chi2 - median >= chi2_data - median_data, abs(chi2 - chi2_data) < 1
    shares = f"{as_large.mean():.0%}", f"{as_large[alike].mean():.0%} of {alike.sum()}"
    return [signed(chi2_data - median_data), middle(chi2 - median), *shares]


def report(results: dict[str, xr.Dataset]) -> None:
    for headings, row in (
        (["Ωm", "w", "wa", "2 Δ ln L", "ln B"], fit_row),
        (["Data", "w0wa mocks", "At or below the data", "ΛCDM mocks", "At or above the data"], mock_row),
    ):
        rows = [
            [label, f"`{statistic}`", *row(found.sel(statistic=statistic))]
            for label, found in results.items()
            for statistic in STATISTICS
        ]
        table(["Supernovae", "Statistic", *headings], rows)
    table(
        ["Supernovae", "Loss in the data", "In w0wa mocks", "Mocks that lose as much", "Among those alike"],
        [[label, *loss_row(found)] for label, found in results.items()],
    )
    table(
        ["Supernovae", *(f"{bins} bins" for bins in BINS)],
        [[label, *map(signed, found.ln_b_by_bins)] for label, found in results.items()],
    )
    print()
    for label, found in results.items():
        error, gap = found.ln_b_error.max(), abs(found.ln_b - found.quick_ln_b).max()
        print(f"{label}: ln B is good to {error:.2f}, and its quick form is within {gap:.2f} of it")
        print(f"{label}: Gaussian pulls have an AIC {found.gaussian_aic:.0f} above the best law's")
        print(f"{label}: Spearman {found.spearman:.2f} ({abs(found.spearman_sigma):.1f}σ) beyond z = 0.4")


def draw(results: dict[str, xr.Dataset]) -> None:
    figure, panels = plt.subplots(1, 2, figsize=(8, 3.8), sharex=True, sharey=True, layout="constrained")
    for ax, (label, found) in zip(panels, results.items(), strict=True):
        pair = found.sel(statistic=["chi2", "binned_median"])
        for truth, colour, marker in zip(MODELS, ("#0072B2", "#D55E00"), "o^", strict=True):
            x, y = pair.mock_ln_b.sel(truth=truth).values.T
            ax.scatter(x, y, 9, colour, marker=marker, linewidths=0, label=f"mocks of the best {truth}")
        ax.scatter(*pair.quick_ln_b.values, 170, "white", marker="*", edgecolors="black", label="data")
        ax.set(title=f"DESI DR2 + {label}", xlabel="ln B under chi2")
    panels[0].set_ylabel("ln B under binned_median")
    figure.legend(*panels[0].get_legend_handles_labels(), frameon=False, loc="outside lower center", ncols=3)
    figure.savefig(Path(__file__).parent / "figures" / "study.png", dpi=90)


if __name__ == "__main__":
    quick, mocks = QuickOdds(), int(sys.argv[1]) if len(sys.argv) > 1 else 400
    results = {label: analyse(name, quick, mocks) for label, name in CATALOGS.items()}
    print(f"{mocks} mocks of each truth. DESI DR2 alone: ln B = {quick.bao:+.2f}")
    report(results)
    draw(results)
