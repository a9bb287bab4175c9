"""χ² and the sign counts against their twins, in good fits, far tails and past the antipode."""

import numpy as np
import pytest
import twins
import xarray as xr
from scipy import integrate

import cubelike as cl
from cubelike.catalog.sample import as_sample
from cubelike.statistics.voters import bin_sizes, voters

HARD = [
    (0.3, 1.71, -1, 0),
    (0.3, 1.7134, -1, 0),
    (0.05, 1.0809, -2, 0),
    (1, 1.198, -8, 0),
    (0.3, 0.7, -30, 0),
]
CELLS = np.r_[
    np.random.default_rng(2).uniform([0, -0.5, -2, -1], [1, 1, -0.4, 0], (40, 4)),
    np.random.default_rng(3).normal([0.3, 0.7, -1, 0], 0.003, (70, 4)),
    HARD,
]
GRID = twins.points(CELLS)


def residuals(sne):
    return (sne.mu - cl.distance_modulus(sne.z, GRID)).transpose("point", "sn").values


def covariance_of(sne):
    return sne["covariance"].values if "covariance" in sne else None


@pytest.mark.parametrize("h0", [None, 70])
@pytest.mark.parametrize(("count", "correlated"), [(1, 0), (5, 0), (30, 1), (200, 1), (700, 0), (700, 1)])
def test_chi2(count, correlated, h0):
    sne = twins.catalog(count, correlated=correlated, z_max=2.3)
    inverse = np.linalg.inv(covariance_of(sne) if correlated else np.diag(sne.mu_err**2))
    r = residuals(sne)
    expected = ((r @ inverse) * r).sum(1) - (h0 is None) * (r @ inverse).sum(1) ** 2 / inverse.sum()
    assert np.isfinite(expected).all()
    mine = -2 * cl.likelihood(sne, GRID, statistics="chi2", h0=h0).values[0]
    np.testing.assert_allclose(mine[: -len(HARD)], expected[: -len(HARD)], rtol=1e-10, atol=1e-9)
    np.testing.assert_allclose(mine, expected, rtol=3e-7, atol=1e-9)  # the last resort's factor is float32


def test_chi2_of_many_supernovae_past_the_antipode():
    rng = np.random.default_rng(0)
    z = np.r_[rng.uniform(0.01, 2.3, 30_000), [1.0] * 100]
    sne = xr.Dataset({"z": ("sn", z), "mu": ("sn", 43 + 5 * np.log10(z)), "mu_err": ("sn", 0.1 + z / 10)})
    expected = ((residuals(sne) / sne.mu_err.values) ** 2).sum(1)
    np.testing.assert_allclose(
        -2 * cl.likelihood(sne, GRID, statistics="chi2", h0=70)[0], expected, rtol=1e-10
    )


@pytest.mark.parametrize("h0", [None, 70])
@pytest.mark.parametrize("correlated", [False, True])
def test_scaled_chi2_is_the_integral_over_the_scale(correlated, h0):
    sne = twins.catalog(12, correlated=correlated)
    covariance = covariance_of(sne) if correlated else np.diag(sne.mu_err**2)
    chi2, freedom = twins.chi2(residuals(sne)[0], covariance, h0 is None), 12 - (h0 is None)
    expected = integrate.quad(
        lambda s: s ** (-freedom - 1) * np.exp(-chi2 / (2 * s * s)), 0.05, 1e3, points=[1, 10]
    )[0]
    assert cl.likelihood(sne, GRID, statistics="scaled_chi2", h0=h0).values[0, 0] == pytest.approx(
        np.log(expected)
    )


@pytest.mark.parametrize("h0", [None, 70])
@pytest.mark.parametrize(
    ("count", "bins", "correlated", "tails"),
    [
        (2, 2, 0, 9),
        (17, 4, 1, 9),
        (60, 60, 0, 9),
        (150, 19, 1, 9),
        (400, 5, 0, 1),
        (400, 5, 1, 9),
        (900, 8, 0, 9),
    ],
)
@pytest.mark.filterwarnings("ignore:with .* bins")
def test_binned_median(count, bins, correlated, tails, h0):
    sne = twins.catalog(count, correlated=correlated, z_max=2.3, tails=tails)
    mine = cl.likelihood(sne, GRID, statistics="binned_median", bins=bins, h0=h0).values[0]
    some = np.r_[0:110:3, 110:115]
    expected = [
        twins.sign_statistic(r, sne.z.values, bins, covariance_of(sne), h0 is None)
        for r in residuals(sne)[some]
    ]
    np.testing.assert_allclose(mine[some], expected, rtol=1e-9, atol=1e-7)


@pytest.mark.parametrize("correlated", [False, True])
def test_median(correlated):
    sne = twins.catalog(150, correlated=correlated, z_max=2.3)
    expected = [twins.sign_statistic(r, sne.z.values, 1, covariance_of(sne), False) for r in residuals(sne)]
    np.testing.assert_allclose(cl.likelihood(sne, GRID, statistics="median", h0=70)[0], expected, rtol=1e-9)


@pytest.mark.parametrize("scatter", [1e-6, 1e-3])
def test_free_offset_with_separate_peaks_and_tied_residuals(scatter):
    """Each bin balances at its own offset, so the integral has four peaks; the last rows are exact copies."""
    sne = twins.catalog(200).sortby("z").assign(mu_err=("sn", np.full(200, scatter)))
    sne["mu"] = (
        "sn",
        twins.modulus(sne.z, *CELLS[0]) + np.repeat([0, 3, -2, 40], 50) + scatter * np.sin(np.arange(200)),
    )
    sne = xr.concat([sne, sne.isel(sn=[199] * 3)], "sn").drop_vars("sn")
    expected = [twins.sign_statistic(r, sne.z.values, 4, None, True) for r in residuals(sne)[:9]]
    np.testing.assert_allclose(
        cl.likelihood(sne, GRID, statistics="binned_median")[0, :9], expected, rtol=1e-7
    )


@pytest.mark.parametrize("h0", [None, 70])
def test_many_supernovae_in_unlike_cells(h0):
    sne = twins.catalog(5000)
    mine = cl.likelihood(sne, GRID, statistics="binned_median", bins=5, h0=h0).values[0, :3]
    expected = [twins.sign_statistic(r, sne.z.values, 5, None, h0 is None) for r in residuals(sne)[:3]]
    np.testing.assert_allclose(mine, expected, rtol=1e-9)


def test_pantheon_plus_far_along_its_degeneracy(data_folder):
    sne = cl.load_catalog("pantheon+").sortby(["z", "name"])
    covariance = sne["covariance"].sel(sn_other=sne.sn.values).values
    cells = [(0.42, 0.58, -1.4), (0.05, 0.95, -0.6), (0.3, 1.71, -1)]
    r = [sne.mu.values - twins.modulus(sne.z, *cell, z_hel=sne.z_hel.values) for cell in cells]
    chi2, binned = cl.likelihood(sne, twins.points(cells), statistics=["chi2", "binned_median"]).values
    np.testing.assert_allclose(-2 * chi2, [twins.chi2(each, covariance, True) for each in r], rtol=1e-7)
    expected = [twins.sign_statistic(each, sne.z.values, 10, covariance, True) for each in r]
    np.testing.assert_allclose(binned, expected, rtol=0, atol=1e-5)


def test_repeats_vote_once_at_their_medians_and_non_voters_never():
    sne = twins.catalog(90, z_max=2.3)
    sne = sne.assign(name=("sn", [f"sn{i // 3 if i < 30 else i}" for i in range(90)]), votes=sne.sn % 7 > 0)
    sne["z"][:30] = sne.z.values[:30:3].repeat(3)
    merged = sne.to_dataframe().query("votes").groupby("name")[["z", "mu", "mu_err"]].median()
    merged = merged.reset_index(drop=True).rename_axis("sn").to_xarray()
    for h0 in None, 70:
        names = ["binned_median", "runs"]
        mine, expected = (cl.likelihood(each, GRID, h0=h0, statistics=names) for each in (sne, merged))
        np.testing.assert_allclose(mine, expected, rtol=1e-7)


def test_with_a_covariance_repeats_all_vote_but_non_voters_do_not():
    sne = twins.catalog(40, correlated=True)
    marked = sne.assign(name=("sn", ["same"] * 40), votes=sne.sn >= 5)
    mine, expected = (
        cl.likelihood(each, GRID, statistics="binned_median")
        for each in (marked, sne.isel(sn=slice(5, None)))
    )
    np.testing.assert_allclose(mine, expected, rtol=1e-7)


def test_ties_in_redshift_are_ordered_by_name():
    sne = twins.catalog(4).assign(z=("sn", [0.5, 0.5, 0.1, 0.5]), name=("sn", ["c", "a", "z", "b"]))
    assert voters(as_sample(sne)).rows.tolist() == [2, 1, 3, 0]


def test_too_many_bins_draw_a_warning():
    with pytest.warns(UserWarning, match="too narrow; use at most 6"):
        cl.likelihood(twins.catalog(307), GRID, bins=16)


def test_bin_sizes():
    assert bin_sizes(np.arange(307.0), None).tolist() == [76, 76, 76, 79]
    assert len(bin_sizes(np.arange(1590.0), None)) == 10
    assert len(bin_sizes(np.arange(20_000.0), None)) == 12
    assert bin_sizes(np.arange(3.0), None).tolist() == [1, 1, 1]
    assert bin_sizes(np.array([0.1, 0.2, 0.5, 0.5, 1]), [0.1, 0.3, 0.4, 0.5, 1]).tolist() == [2, 3]
