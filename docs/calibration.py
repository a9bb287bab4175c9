"""Make the default statistics' tables in calibration.md: ``python docs/calibration.py [MOCKS [PART…]]``."""

import sys
from functools import cache
from typing import Any
from unittest import mock

import numpy as np
import xarray as xr
from markdown_tables import row, signed, table
from scipy.special import expit, logsumexp

import cubelike as cl
from cubelike.statistics import robust
from cubelike.statistics.pseudo_data import Smoothing

MOCKS = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
TRUTH = {"omega_m": 0.3}
STATISTICS = ["chi2", "rank", "smooth_median"]
HEADINGS = [f"`{name}`" for name in STATISTICS]
FORECAST = "Forecast of 100,000"
RELEASES = {"Pantheon+": "pantheon+", "DES-Dovekie": "des-dovekie", "Union": "union"}
AS_STATED = {"systematics": "as_stated"}
CASES: dict[str, dict[str, Any]] = {
    "Gaussian": {},
    "Student-t(2)": {"noise": "student_t:2"} | AS_STATED,
    "Cauchy": {"noise": "cauchy"} | AS_STATED,
    "10% are 5 times wider": {"noise": "contaminated"} | AS_STATED,
    "0.6 to 1.8 times stated": {"error_scale": lambda z: np.interp(z, [0, z.max()], [0.6, 1.8])},
    "Own errors 0.6 of stated": {"error_scale": 0.6} | AS_STATED,
}


@cache
def catalog(label: str) -> xr.Dataset:
    if label != FORECAST:
        return cl.load_catalog(RELEASES[label])
    counts = {(0.02, 0.1): 10_000, (0.1, 1.2): 85_000, (1.2, 2.5): 5000}
    return cl.forecast_catalog(counts, TRUTH, seed=0, mu_err=lambda z: 0.12 + 0.05 * z)


def fitted(label: str, case: dict[str, Any]) -> list[xr.Dataset]:
    """Mocks of Ωm in flat ΛCDM, and of w in flat wCDM. The forecast has both in wCDM, and Union has no w."""

    def mocks(model: str) -> xr.Dataset:
        # Heavy tails throw χ² onto thin ridges far from the truth, which in two dimensions are slow to find.
        names = STATISTICS[1:] if case and model == "flat-wcdm" else STATISTICS
        return cl.coverage(
            catalog(label), TRUTH, model=model, mocks=MOCKS, statistics=names, shifts=not case, **case
        )

    first = mocks("flat-wcdm" if label == FORECAST else "flat-lcdm")
    second = [] if label == "Union" else [first if label == FORECAST else mocks("flat-wcdm")]
    return [first.sel(parameter="omega_m"), *(each.sel(parameter="w") for each in second)]


def percentages(found: xr.Dataset, names: list[str]) -> list[str]:
    shares = 100 * found.coverage.reindex(statistic=names).values
    return ["" if np.isnan(one) else f"{one:.0f} / {two:.0f}" for one, two in shares]


def coverage() -> None:
    gaussian = {}
    table(
        "Catalogue", "Errors", *(f"Ωm: {name}" for name in HEADINGS), *(f"w: {name}" for name in HEADINGS[1:])
    )
    for label in [*RELEASES, FORECAST]:
        for words, case in CASES.items():
            omega_m, *w = found = fitted(label, case)
            gaussian.setdefault(label, found)
            row(
                label,
                words,
                *percentages(omega_m, STATISTICS),
                *percentages(*w, STATISTICS[1:]) if w else ("", ""),
            )
    kinds = "Scatter over χ²'s:", "Scatter of the shift:"
    table("Catalogue", "Parameter", *(f"{kind} {name}" for kind in kinds for name in HEADINGS[1:]))
    for label, found in gaussian.items():
        for one in found:
            ratios = one.scatter.values[1:] / one.scatter.values[0]
            row(
                label,
                one.parameter.item(),
                *(f"{each:.2f}" for each in (*ratios, *one.shift_sigma.std("mock")[1:])),
            )


def biases() -> None:
    """The bias of the posterior median, in units of its scatter."""
    growing = {"error_growth": 0.1, "model": "flat-lcdm"}
    cases = [
        (FORECAST, "w0 = −0.7, wa = −1", {"w": -0.7, "wa": -1}, {"model": "flat-w0wa"}),
        (FORECAST, "scalar field, α = 2", {"alpha": 2}, {"model": "flat-phicdm"}),
        ("DES-Dovekie", "errors grow with a faint fluctuation", {}, growing),
    ]
    table("Catalogue", "Truth", "Parameter", *HEADINGS)
    for label, words, truth, options in cases:
        found = cl.coverage(catalog(label), TRUTH | truth, mocks=MOCKS, **options)
        for name in found.parameter.values:
            row(label, words, name, *map(signed, (found.bias / found.scatter).sel(parameter=name).values))


def odds() -> None:
    """Half the mocks have w = −1, and half any w. Calibrated odds are right as often as they claim."""
    sne, generator = catalog("Pantheon+"), np.random.default_rng(0)
    omega_m, w = np.linspace(0.2, 0.4, 41), np.linspace(-1.5, -0.5, 101)
    is_wcdm = np.arange(MOCKS) % 2 == 1
    truths = {
        "omega_m": generator.choice(omega_m, MOCKS),
        "w": np.where(is_wcdm, generator.choice(w, MOCKS), -1),
    }
    truths = xr.Dataset({name: ("mock", values) for name, values in truths.items()})
    changes = cl.distance_modulus(sne.z.values, truths, h0=70) - cl.distance_modulus(
        sne.z.values, cl.grid(**TRUTH), h0=70
    )
    changes, likelihood = changes.transpose("mock", ...).values, cl.Likelihood(sne)
    table("Errors", "Claimed P(wCDM)", *HEADINGS)
    for words in "Gaussian", "Student-t(2)":
        log_odds = []
        for mu in cl.mock_catalog(sne, TRUTH, seed=0, mocks=MOCKS, **CASES[words]).mu.values + changes:
            by_w = logsumexp(likelihood.with_mu(mu).at(omega_m=omega_m[:, None], w=w), axis=1)
            log_odds.append(logsumexp(by_w, axis=1) - np.log(len(w)) - by_w[:, len(w) // 2])
        for low, high in (0, 0.3), (0.3, 0.5), (0.5, 0.9), (0.9, 1):
            cells = []
            for claimed in expit(log_odds).T:
                some = (claimed > low) & (claimed <= high)
                cells.append(f"{claimed[some].mean():.2f} / {is_wcdm[some].mean():.2f} of {some.sum()}")
            row(words, f"{low} to {high}", *cells)


def stability() -> None:
    """How far w moves on the real Pantheon+, in its own σ."""
    sne = catalog("Pantheon+")
    omega_m, w = np.linspace(0.01, 0.8, 80), np.linspace(-3, -0.3, 271)

    def moments(likelihood: cl.Likelihood) -> tuple[np.ndarray, np.ndarray]:
        by_w = logsumexp(likelihood.at(omega_m=omega_m[:, None], w=w), axis=1)
        weights = np.exp(by_w - logsumexp(by_w, axis=1, keepdims=True))
        return weights @ w, np.sqrt(weights @ w**2 - (weights @ w) ** 2)

    mean, sigma = moments(likelihood := cl.Likelihood(sne))

    def report(words: str, changed: Any) -> None:
        moves = np.max([abs(moments(each)[0] - mean) / sigma for each in changed], 0)
        row(words, *(f"{each:.2f}" for each in moves))

    def smoothed(**factors: float) -> cl.Likelihood:
        with mock.patch.object(robust, "SMOOTHING", Smoothing(**factors)):
            return cl.Likelihood(sne)

    table("Change", *HEADINGS)
    outliers = 5 * np.eye(sne.sizes["sn"])
    report(
        "5 mag added to one supernova: the worst of all", map(likelihood.with_mu, sne.mu.values + outliers)
    )
    for name in "curve", "errors", "scores":
        report(f"Smoothing of the {name} halved or doubled", (smoothed(**{name: by}) for by in (0.5, 2)))


def hubble_constant() -> None:
    sne = cl.load_catalog("pantheon+sh0es")
    table("Errors", *HEADINGS)
    for words in "Gaussian", "Student-t(2)", "Own errors 0.6 of stated":
        found = cl.coverage(sne, TRUTH | {"h0": 73}, mocks=MOCKS, **CASES[words])
        row(words, *percentages(found.sel(parameter="h0"), STATISTICS))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (stability, odds, hubble_constant, coverage, biases)}
    for name in sys.argv[2:] or parts:
        parts[name]()
