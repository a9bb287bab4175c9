import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from scipy import stats
from synthetic_cubes import cube_of, normal, rough_cubes

import cubelike as cl

LINE = cl.grid(omega_m=(0, 1, 201))
X = LINE.omega_m
TAILS = [0.1585, 0.5, 0.8415]


def posterior_of(grid, log_likelihood, **shapes):
    return cl.posterior(cube_of(grid, log_likelihood), cl.prior(grid, **shapes)).squeeze("statistic")


@pytest.mark.parametrize("axis", [(0, 1, 35), (0, 1, 2001), np.geomspace(0.01, 1, 90)])
@pytest.mark.parametrize("method", ["equal_tailed", "hpd"])
def test_a_gaussian_on_coarse_fine_and_uneven_axes(axis, method):
    grid = cl.grid(omega_m=axis)
    found = cl.interval(posterior_of(grid, normal(grid.omega_m, 0.31, 0.05)), "omega_m", method=method)
    np.testing.assert_allclose(found, stats.norm(0.31, 0.05).ppf(TAILS), atol=0.0015)  # 1.5% of the width
    assert found.status == "ok"


def test_the_densest_region_of_a_skewed_density():
    law = stats.gamma(3, scale=0.05)
    lower, _, upper = cl.interval(posterior_of(LINE, law.logpdf(X)), "omega_m", method="hpd").values
    assert law.cdf(upper) - law.cdf(lower) == pytest.approx(0.683, abs=0.002)
    assert law.pdf(upper) == pytest.approx(law.pdf(lower), rel=0.01)


def test_a_plateau_is_taken_whole():
    post = posterior_of(LINE, xr.where(abs(X - 0.4) < 0.101, 0, -50))
    np.testing.assert_allclose(cl.interval(post, "omega_m", method="hpd"), [0.3, 0.4, 0.5], atol=1e-3)
    np.testing.assert_allclose(
        cl.interval(post, "omega_m"), stats.uniform(0.2975, 0.205).ppf(TAILS), atol=1e-6
    )


@pytest.mark.parametrize("method", ["equal_tailed", "hpd"])
@pytest.mark.parametrize(
    ("log_likelihood", "shapes", "status"),
    [
        (normal(X, 0.3, 0.1), {}, "ok"),
        (normal(X, 0.1, 0.1), {}, "upper_limit"),
        (normal(X, 1.2, 0.1), {}, "lower_limit"),
        (normal(X, 0.5, 0.5), {}, "unconstrained"),
        (normal(X, 0.5, 0.05), {"omega_m": (0.4524, 1)}, "upper_limit"),
        (normal(X, 0.5, 0.05), {"omega_m": (0.1, 0.9)}, "ok"),
        (normal(X, 0.5, 0.004), {}, "unresolved"),
        (normal(X, 0.5, 1e-5), {}, "unresolved"),
        (np.maximum(normal(X, 0.3, 0.03), normal(X, 0.7, 0.03)), {}, "disjoint"),
    ],
)
def test_status(log_likelihood, shapes, status, method):
    post = posterior_of(LINE, log_likelihood, **shapes)
    assert cl.interval(post, "omega_m", method=method).status == status
    mirrored = {"upper_limit": "lower_limit", "lower_limit": "upper_limit"}.get(status, status)
    assert cl.interval(post, "omega_lambda", method=method).status == mirrored


@pytest.mark.parametrize(("slope", "status"), [(0, "ok"), (0.5, "unresolved")])
def test_a_coarse_axis_spoils_a_parameter_that_leans_on_it(slope, status):
    grid = cl.grid(omega_m=(0, 1, 201), w=(-2, 0, 5))
    post = posterior_of(
        grid, normal(grid.w, -1, 0.1) + normal(grid.omega_m + slope * (grid.w + 1), 0.4, 0.02)
    )
    assert cl.interval(post, "omega_m").status == status
    assert cl.summary(post).status.values.tolist() == [status, "unresolved", status]


def test_a_ridge_that_drifts_slowly_off_the_nodes_is_unresolved():
    grid = cl.grid(omega_m=(0, 1, 101), omega_lambda=(0, 1, 101))
    ridge = normal(grid.omega_m, 0.5, 0.1) + normal(grid.omega_lambda + 1.01 * grid.omega_m, 1.005, 0.001)
    assert (cl.summary(cube_of(grid, ridge)).status == "unresolved").all()


def test_a_ridge_that_falls_between_nodes_is_unresolved():
    grid = cl.grid(omega_m=(0, 1, 101), w=(-2, 0, 41))
    ridge = normal(grid.omega_m, 0.5, 0.1) + normal(grid.w + 1.37 * grid.omega_m, -0.3, 0.004)
    assert cl.interval(posterior_of(grid, ridge), "omega_m").status == "unresolved"


@pytest.mark.parametrize(
    ("omega_m", "omega_lambda"),
    [
        ((0, 0.6, 61), (0.4, 1, 61)),
        ((0, 0.6, 47), (0.4, 1, 113)),
        ((0, 0.6, 301), (0.4, 1, 41)),
        (np.geomspace(0.05, 0.7, 120), (0.4, 1, 73)),
    ],
)
@pytest.mark.parametrize(("sigmas", "rho"), [((0.04, 0.05), 0), ((0.05, 0.05), -0.85), ((0.02, 0.05), 0.5)])
def test_derived_curvature_of_a_gaussian(omega_m, omega_lambda, sigmas, rho):
    grid = cl.grid(omega_m=omega_m, omega_lambda=omega_lambda)
    u, v = (grid.omega_m - 0.303) / sigmas[0], (grid.omega_lambda - 0.71) / sigmas[1]
    post = posterior_of(grid, -0.5 * (u**2 - 2 * rho * u * v + v**2) / (1 - rho**2))
    sigma = np.sqrt(sigmas[0] ** 2 + sigmas[1] ** 2 + 2 * rho * sigmas[0] * sigmas[1])
    found = cl.interval(post, "omega_k")
    np.testing.assert_allclose(found, stats.norm(-0.013, sigma).ppf(TAILS), atol=0.02 * sigma)
    assert found.status == "ok"


def test_derived_curvature_on_a_ridge_thinner_than_one_axis_step():
    grid = cl.grid(omega_m=(0, 0.6, 21), omega_lambda=(0.3, 1.1, 801))
    post = posterior_of(grid, normal(grid.omega_m, 0.3, 0.06) + normal(grid.omega_k, 0.002, 0.004))
    np.testing.assert_allclose(cl.interval(post, "omega_k"), stats.norm(0.002, 0.004).ppf(TAILS), atol=5e-5)
    sheared = cl.marginal(post, "omega_m", "omega_k")
    np.testing.assert_allclose(sheared.integrate("omega_m"), cl.marginal(post, "omega_k"), atol=1e-6)


def test_derived_parameter_of_a_flat_box_is_triangular_and_unconstrained():
    found = cl.interval(cl.prior(cl.grid(omega_m=(0, 1, 21), omega_k=(0, 1, 34))), "omega_lambda")
    np.testing.assert_allclose(found, stats.triang(0.5, -1, 2).ppf(TAILS), atol=1e-3)
    assert found.status == "unconstrained"


@given(rough_cubes(min_axes=2))
def test_contours_nest_and_enclose_what_they_say(cube):
    plane = cl.posterior(cube, keep=["omega_m", "omega_lambda"])
    found = cl.contours(plane, "omega_m", "omega_lambda")
    inside = plane.where(plane >= found.threshold, 0).integrate(["omega_m", "omega_lambda"])
    np.testing.assert_allclose(found.enclosed, inside)
    assert (found.enclosed >= found.level - 1e-9).all()
    assert (found.threshold.diff("level") <= 0).all()
    assert (found.lower.diff("level") <= 1e-12).all()
    assert (found.upper.diff("level") >= -1e-12).all()


def test_contours_of_a_gaussian_are_its_ellipses():
    grid = cl.grid(omega_m=(0, 1, 301), w=(-2, 0, 251))
    found = cl.contours(
        posterior_of(grid, normal(grid.omega_m, 0.4, 0.05) + normal(grid.w, -1, 0.2)), "w", "omega_m"
    )
    radius = np.sqrt(-2 * np.log(1 - found.level))
    distance = np.hypot((found.x + 1) / 0.2, (found.y - 0.4) / 0.05)
    assert abs(distance / radius - 1).max() < 0.005
    np.testing.assert_allclose(found.upper.sel(parameter="w"), -1 + 0.2 * radius, atol=0.002)


def test_separate_outlines_have_nan_between_them():
    grid = cl.grid(omega_m=(0, 1, 101), w=(-2, 0, 51))
    post = posterior_of(grid, normal(abs(grid.omega_m - 0.5), 0.3, 0.03) + normal(grid.w, -1, 0.2))
    assert cl.contours(post, "omega_m", "w", levels=0.9).x.isnull().sum() == 1


@pytest.mark.parametrize("options", [{"level": 68}, {"level": 0}, {"method": "shortest"}])
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        cl.interval(cl.prior(LINE), "omega_m", **options)
