import itertools
import math
from fractions import Fraction

import dask
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import cubelike as cl
from cubelike.robustness import null_law

TRUTH = {"omega_m": 0.3}


def by_whole_numbers(sizes):
    """Every outcome's ln L and p-value, with ties found in exact arithmetic."""
    ways = [
        math.prod(map(math.comb, sizes, counts))
        for counts in itertools.product(*(range(n + 1) for n in sizes))
    ]
    total = 2 ** sum(sizes)
    p = {way: Fraction(sum(other for other in ways if other <= way), total) for way in set(ways)}
    return np.log([way / total for way in p]), np.array([float(value) for value in p.values()])


@given(st.lists(st.integers(1, 9), min_size=1, max_size=4))
def test_the_null_law_matches_exact_arithmetic(sizes):
    heights, expected = by_whole_numbers(sizes)
    np.testing.assert_allclose(null_law.null_law(np.array(sizes)).p_value(heights), expected, rtol=1e-12)


@pytest.mark.parametrize("sizes", [[7, 8, 9], [76, 76, 76, 79], [900, 901]])
def test_the_convolution_is_never_too_small_and_close_far_into_the_tail(sizes, monkeypatch):
    exact = null_law.null_law(np.array(sizes))
    monkeypatch.setattr(null_law, "_MAX_OUTCOMES", 0)
    rounded = null_law.null_law(np.array(sizes))
    assert exact.exact and not rounded.exact
    deficits = exact.tables[0][0][exact.tables[0][0] < 600]
    heights = exact.peak - deficits
    assert (rounded.p_value(heights) >= exact.p_value(heights) * (1 - 1e-12)).all()
    slack = len(sizes) * np.where(deficits < 20, 0.0004, 0.012)  # a lattice step for each bin
    assert (rounded.p_value(heights) <= exact.p_value(heights + slack) * (1 + 1e-12)).all()


def test_many_bins_reject_as_often_as_they_claim():
    sizes = np.array([159] * 10)
    heights = stats.binom.logpmf(np.random.default_rng(0).binomial(159, 0.5, (100_000, 10)), 159, 0.5).sum(1)
    p = null_law.null_law(sizes).p_value(heights)
    for alpha in (0.317, 0.05, 0.003):
        assert (p <= alpha).mean() == pytest.approx(alpha, abs=4 * (alpha / len(p)) ** 0.5)


def test_the_median_gives_the_sign_test_and_the_classical_interval(survey):
    mock, grid = cl.mock_catalog(survey(41), TRUTH, seed=1, noise="cauchy"), cl.grid(omega_m=(0, 1, 401))
    above = (mock.mu > cl.distance_modulus(mock.z, grid)).sum("sn").values
    p = cl.p_value(mock, grid, h0=70, statistics="median")
    np.testing.assert_allclose(p[0], [stats.binomtest(count, 41).pvalue for count in above], rtol=1e-10)
    region = cl.confidence_region(p, levels=0.95).squeeze()
    accepted = (above >= 14) & (above <= 27)  # the sign test's table for 41
    assert (region.inside.values == accepted).all()
    assert region.upper == pytest.approx(grid.omega_m[accepted].max() + 0.0025)


def test_p_values_are_lazy_and_know_nothing_of_chunks(survey, tmp_path):
    mock = cl.mock_catalog(survey(60), TRUTH, seed=2)
    grid = cl.grid(omega_m=(0, 1, 21), omega_lambda=(0, 2, 31))
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        p = cl.p_value(mock, grid, h0=70)
    xr.testing.assert_identical(p, cl.p_value(mock, grid, h0=70, chunks=7))
    assert (p.sel(omega_m=0, omega_lambda=2) == 0).all()
    cl.save(p, tmp_path / "p.nc")
    region = cl.confidence_region(cl.open_cube(tmp_path / "p.nc"))
    xr.testing.assert_equal(region.inside, cl.confidence_region(p).inside)
    assert (region.inside == (p > 1 - region.level)).all()
    xr.testing.assert_equal(cl.confidence_region(p, "omega_m").inside, region.inside.any("omega_lambda"))
    cl.save(region, tmp_path / "region.nc")
    xr.testing.assert_equal(cl.open_cube(tmp_path / "region.nc"), region)


def test_regions_cover_under_cauchy_noise_with_repeated_rows(survey):
    catalog = survey(24).isel(sn=np.r_[:24, :12]).assign(name=("sn", np.r_[:24, :12].astype(str)))
    mocks = cl.mock_catalog(catalog, TRUTH, seed=0, noise="cauchy", mocks=1000)
    likelihood = cl.Likelihood(catalog, statistics="binned_median", h0=70)
    law = null_law.null_law(np.array([6] * 4))
    p = law.p_value(np.array([likelihood.with_mu(mu).at(**TRUTH)[0] for mu in mocks.mu.values]))
    assert cl.p_value(mocks.isel(mock=0), cl.grid(**TRUTH), h0=70).values[1] == p[0]
    assert (p > 0.317).mean() > 0.683 - 3 * 0.015 and (
        p > 0.05
    ).mean() > 0.95 - 3 * 0.007  # three standard errors


def test_a_region_says_when_it_is_empty_or_cut(survey):
    mock = cl.mock_catalog(survey(400), TRUTH, seed=4)
    for axis, status in [((0.8, 1, 5), "empty"), ((0.3, 1, 71), "upper_limit"), ((0, 1, 101), "ok")]:
        region = cl.confidence_region(cl.p_value(mock, cl.grid(omega_m=axis), h0=70), levels=0.99)
        assert (region.status == status).all()
        assert (region.lower.isnull() == (status == "empty")).all()


def test_what_is_no_fair_coin_is_refused(survey):
    grid, plain = cl.grid(omega_m=(0, 1, 5)), cl.mock_catalog(survey(20), TRUTH, seed=0)
    for catalog, options, words in [
        (survey(20, correlation=0.2), {"h0": 70}, "covariance=False"),
        (plain, {}, "needs h0"),
        (plain, {"h0": 70, "probes": "sdss-a"}, "probe"),
        (plain, {"h0": 70, "statistics": "chi2"}, "exist for median"),
    ]:
        with pytest.raises(ValueError, match=words):
            cl.p_value(catalog, grid, **options)
    with pytest.raises(ValueError, match="credible"):
        cl.confidence_region(cl.posterior(cl.likelihood(plain, grid)))
    with pytest.raises(ValueError, match="derived"):
        cl.confidence_region(cl.p_value(plain, grid, h0=70), "omega_lambda")
    with pytest.raises(ValueError, match="p-value"):
        cl.posterior(cl.p_value(plain, grid, h0=70))
