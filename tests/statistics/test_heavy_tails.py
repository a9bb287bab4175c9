"""Student-t and mixture likelihoods against brute-force sums on fine grids, and users' own statistics."""

import numpy as np
import pytest
import twins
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


@pytest.mark.parametrize("h0", [None, 70])
@pytest.mark.parametrize(("count", "dof"), [(5, 4), (20, 1), (140, 4), (30, 100)])
def test_student_t(count, dof, h0):
    sne = twins.catalog(count, tails=2)
    sigma, log_scale = sne.mu_err.values, np.linspace(-5, 9, 281)[:, None]
    peak, expected = stats.t.logpdf(0, dof), []
    for r in residuals(sne):
        deltas, weights = offsets(r, h0)
        pulls = ((r - delta) / sigma * np.exp(-log_scale) for delta in deltas)
        terms = [
            (peak - (dof + 1) / 2 * np.log1p(z * z / dof) - log_scale - np.log(sigma)).sum(1) for z in pulls
        ]
        expected.append(logsumexp(terms, b=weights[:, None] * 0.05))
    mine = cl.likelihood(sne, GRID, statistics="student_t", dof=dof, h0=h0)[0]
    np.testing.assert_allclose(mine, expected, rtol=0, atol=1e-3)


def mixture_terms(r, sigma, h0, scale=1.0):
    """ln of each (offset, fraction) node's part of the integral, and the rows' chances of being bad there."""
    deltas, weights = offsets(r, h0)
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
