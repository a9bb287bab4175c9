"""Student-t and mixture likelihoods against brute-force sums on fine grids, and users' own statistics."""

import numpy as np
import pytest
import twins
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp

import cubelike as cl

CELLS = [(0.3, 0.7), (1, 0), (0, 1), (0.3, 1.71), (5, -3)]
GRID = twins.points(CELLS)


def residuals(sne):
    return [sne.mu.values - twins.modulus(sne.z, *cell) for cell in CELLS]


def offsets(r, h0):
    """Nodes and weights: even over the residuals, and ever wider beyond them."""
    if h0:
        return np.zeros(1), np.ones(1)
    x = np.linspace(-7, 7, 701)
    return np.median(r) + 0.4 * np.sinh(x), 0.4 * np.cosh(x) * (x[1] - x[0])


def offsets_near_spikes(r, sigma):
    """Gauss-Legendre panels: those of `offsets`, cut ever finer towards each row with a small error."""
    sharp, reach = sigma < 0.05, np.outer([-1, 1], 2.0 ** np.arange(-4, 30)).ravel()
    cuts = (r[sharp, None] + sigma[sharp, None] * reach)[sigma[sharp, None] * abs(reach) < 0.1]
    edges = np.unique(np.r_[offsets(r, None)[0][::5], cuts])
    nodes, weights = np.polynomial.legendre.leggauss(5)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (nodes + 1)).ravel(), (half * weights).ravel()


def student_t(r, sigma, dof, deltas, weights, step=0.05):
    log_scale = np.arange(-7, 19, step)[:, None]
    peak = stats.t.logpdf(0, dof) - log_scale - np.log(sigma)
    pulls = ((r - delta) / sigma * np.exp(-log_scale) for delta in deltas)
    terms = [(peak - (dof + 1) / 2 * np.log1p(z * z / dof)).sum(1) for z in pulls]
    return logsumexp(terms, b=weights[:, None] * step)


@pytest.mark.parametrize("h0", [None, 70])
@pytest.mark.parametrize(("count", "dof"), [(5, 4), (20, 1), (140, 4), (30, 100)])
def test_student_t(count, dof, h0):
    sne = twins.catalog(count, tails=2)
    expected = [student_t(r, sne.mu_err.values, dof, *offsets(r, h0)) for r in residuals(sne)]
    mine = cl.likelihood(sne, GRID, statistics="student_t", dof=dof, h0=h0)[0]
    np.testing.assert_allclose(mine, expected, rtol=0, atol=1e-3)


def mixture_terms(r, sigma, h0, scale=1.0, rule=None):
    """ln of each (offset, fraction) node's part of the integral, and the rows' chances of being bad there."""
    deltas, weights = rule or offsets(r, h0)
    nodes, node_weights = np.polynomial.legendre.leggauss(len(r) // 2 + 1)  # exact for this polynomial
    fraction = (nodes[:, None] + 1) / 2
    bad = np.log(fraction) + stats.norm.logpdf(r - deltas[:, None, None], 0, np.hypot(sigma, scale))
    either = np.logaddexp(bad, np.log1p(-fraction) + stats.norm.logpdf(r - deltas[:, None, None], 0, sigma))
    return either.sum(-1) + np.log(weights[:, None] * node_weights / 2), np.exp(bad - either)


@pytest.mark.parametrize("h0", [None, 70])
@pytest.mark.parametrize(
    ("count", "tails", "scale"), [(1, 9, 1), (6, 9, 1), (30, 1, 3), (110, 100, 1), (110, 2, 0.3)]
)
def test_mixture(count, tails, scale, h0):
    sne = twins.catalog(count, tails=tails)
    expected = [logsumexp(mixture_terms(r, sne.mu_err.values, h0, scale)[0]) for r in residuals(sne)]
    mine = cl.likelihood(sne, GRID, statistics="mixture", outlier_scale=scale, h0=h0)[0]
    np.testing.assert_allclose(mine, expected, rtol=0, atol=1e-3)


def test_mixture_finds_both_peaks_of_a_split_catalogue():
    sne = twins.catalog(110)
    sne["mu"] = sne.mu + 2.5 * (sne.sn % 2)
    expected = [logsumexp(mixture_terms(r, sne.mu_err.values, None, 3)[0]) for r in residuals(sne)]
    np.testing.assert_allclose(
        cl.likelihood(sne, GRID, statistics="mixture", outlier_scale=3)[0], expected, atol=1e-3
    )


def with_errors(sne, errors):
    """Give the first rows these errors, and leave their values as scattered as they were."""
    return sne.assign(mu_err=("sn", np.r_[errors, sne.mu_err[len(errors) :]]))


@pytest.mark.parametrize("errors", [[0.003], [1e-4], [1e-9], [0.01, 1e-3, 1e-6]], ids=str)
def test_mixture_counts_the_narrow_peak_of_a_very_small_error(errors):
    sne = with_errors(twins.catalog(120), errors)
    sigma, some = sne.mu_err.values, residuals(sne)[:2]
    terms = [mixture_terms(r, sigma, None, rule=offsets_near_spikes(r, sigma)) for r in some]
    mine = cl.likelihood(sne, GRID, statistics="mixture")[0, :2]
    np.testing.assert_allclose(mine, [logsumexp(each) for each, _ in terms], rtol=0, atol=1e-3)
    chances = np.tensordot(np.exp(terms[0][0] - logsumexp(terms[0][0])), terms[0][1])
    np.testing.assert_allclose(cl.outlier_probability(sne, {"omega_m": 0.3}), chances, atol=1e-3)


@given(
    st.integers(4, 14),
    st.lists(st.floats(-4, -1.5), max_size=4),
    st.sampled_from([0, 0.5, 3]),
    st.sampled_from([1, 4, 30]),
)
def test_any_errors_in_a_catalogue_with_two_groups(count, log_errors, split, dof):
    sne = with_errors(twins.catalog(count, seed=count), 10.0 ** np.array(log_errors))
    sne["mu"] = sne.mu + split * (sne.sn % 3 == 0)
    r, sigma = residuals(sne)[0], sne.mu_err.values
    rule = offsets_near_spikes(r, sigma)
    expected = [logsumexp(mixture_terms(r, sigma, None, rule=rule)[0]), student_t(r, sigma, dof, *rule, 0.2)]
    mine = cl.likelihood(sne, GRID, statistics=["mixture", "student_t"], dof=dof)[:, 0]
    np.testing.assert_allclose(mine, expected, rtol=0, atol=1e-3)


def test_a_residual_whose_square_overflows_has_no_likelihood():
    sne = twins.catalog(9)
    sne["mu"] = sne.mu + 1e160 * (sne.sn == 3)
    assert (cl.likelihood(sne, GRID, statistics=["mixture", "student_t"]) == -np.inf).all()


def test_an_error_too_small_to_resolve_is_refused():
    with pytest.raises(ValueError, match="mu_err of 1e-12, and mixture needs at least 1e-09"):
        cl.likelihood(with_errors(twins.catalog(9), [1e-12]), GRID, statistics="mixture")


@pytest.mark.parametrize("h0", [None, 70])
def test_outlier_probabilities(h0):
    sne = twins.catalog(40)
    sne["mu"] = sne.mu + 2 * (sne.sn == 7)
    terms, bad = mixture_terms(residuals(sne)[0], sne.mu_err.values, h0)
    expected = np.tensordot(np.exp(terms - logsumexp(terms)), bad)
    np.testing.assert_allclose(cl.outlier_probability(sne, {"omega_m": 0.3}, h0=h0), expected, atol=1e-3)
    marginalised = cl.outlier_probability(sne, "flat-lcdm", h0=h0)
    assert marginalised.sel(sn=7) > 0.999
    assert marginalised.median() < 0.2


def test_errorless_data_stay_finite():
    sne = twins.catalog(30)
    sne["mu"] = cl.distance_modulus(sne.z, cl.grid(omega_m=0.3)).variable
    cube = cl.likelihood(sne, GRID, statistics=["scaled_chi2", "student_t", "mixture"]).compute()
    assert np.isfinite(cube).all()
    assert (cube.argmax("point") == 0).all()


def test_a_plain_function_is_a_statistic():
    def laplace(residuals, mu_err):
        return -abs(residuals / mu_err).sum(axis=-1)

    sne = twins.catalog(30)
    cube = cl.likelihood(sne, GRID, statistics=["chi2", laplace], h0=70)
    expected = [laplace(r, sne.mu_err.values) for r in residuals(sne)]
    np.testing.assert_allclose(cube.sel(statistic="laplace"), expected, rtol=1e-7)


@pytest.mark.parametrize(
    ("function", "correlated", "words"),
    [
        (lambda r: -abs(r).sum(-1), False, "offset is free"),
        (lambda r: -r.std(), False, "one value for each cell"),
        (lambda r: r.std(-1) * np.nan, False, "NaN"),
        (lambda r: -r.std(-1), True, "covariance=False"),
    ],
)
def test_a_function_that_would_mislead_is_refused(function, correlated, words):
    with pytest.raises(ValueError, match=words):
        cl.likelihood(twins.catalog(9, correlated=correlated), GRID, statistics={"mine": function})
