import tracemalloc

import numpy as np
import pytest
import xarray as xr
from scipy import integrate, stats
from synthetic_cubes import cube_of, normal

import cubelike as cl

LINE = cl.grid(omega_m=(0, 1, 101))
PLANE = cl.grid(omega_m=(0, 1, 101), omega_lambda=(0, 1, 101))
CUBE = cube_of(LINE, normal(LINE.omega_m, 0.3, 0.1))


@pytest.mark.parametrize(
    ("shape", "law"),
    [
        ((0.2, 0.4), stats.uniform(0.2, 0.2)),
        ((0.2031, 0.3968), stats.uniform(0.2031, 0.1937)),
        ((0.301, 0.303), stats.uniform(0.301, 0.002)),
        ((0.053, 1, "log"), stats.loguniform(0.053, 1)),
        ((0.0001, 1, "log"), stats.loguniform(0.0001, 1)),
        (stats.norm(0.35, 0.02),) * 2,
        (stats.norm(0.3042, 0.0005),) * 2,
        (stats.beta(0.5, 2),) * 2,
    ],
)
def test_evidence_matches_quadrature_wherever_the_bounds_fall(shape, law):
    expected = integrate.quad(lambda u: np.exp(normal(law.ppf(u), 0.3, 0.1)), 0, 1)[0]
    prior = cl.prior(LINE, omega_m=shape)
    assert prior.integrate("omega_m").item() == pytest.approx(1)
    # A bound moved to the nearest node would be off by up to 0.05.
    assert cl.evidence(CUBE, prior).item() == pytest.approx(np.log(expected), abs=0.005)


def test_bare_log_is_one_over_x():
    prior = cl.prior(cl.grid(omega_m=(0.05, 1, 96)), omega_m="log")
    np.testing.assert_allclose(prior * prior.omega_m, 1 / np.log(20), rtol=2e-3)


def test_a_shape_on_a_derived_parameter_multiplies_in():
    prior = cl.prior(PLANE, omega_k=stats.norm(0, 0.05))
    np.testing.assert_allclose(prior / prior.max(), np.exp(normal(PLANE.omega_k, 0, 0.05)), rtol=1e-9)
    assert cl.prior(PLANE, omega_k=(0, 1)).max().item() == pytest.approx(2, rel=1e-3)
    np.testing.assert_allclose(
        cl.prior(LINE, omega_lambda=(0.5, 0.8)), cl.prior(LINE, omega_m=(0.2, 0.5)), atol=1e-9
    )


def test_an_array_as_a_shape_and_a_posterior_as_a_prior():
    np.testing.assert_allclose(cl.prior(LINE, omega_m=LINE.omega_m), 2 * LINE.omega_m)
    np.testing.assert_allclose(cl.posterior(CUBE, cl.posterior(CUBE)), cl.posterior(2 * CUBE), rtol=1e-10)


def test_a_prior_changed_in_place_is_used_as_changed():
    prior = cl.prior(LINE)
    prior[:50] = 0
    post = cl.posterior(CUBE, prior)
    assert post[0, 30] == 0
    assert post.attrs["prior"].startswith("an array")


def test_a_prior_on_a_plane_whose_derived_coordinate_is_lazy():
    grid = cl.grid(omega_m=(0, 1, 2101), omega_lambda=(0, 1, 2101))
    cube = xr.zeros_like(grid.omega_k).chunk(700).rename("log_likelihood").assign_coords(omega_k=grid.omega_k)
    found = cl.posterior(cube, cl.prior(cube, omega_k=(0, 1)), keep="omega_m")
    np.testing.assert_allclose(found, 2 * (1 - grid.omega_m), atol=1e-3)


def test_a_huge_prior_allocates_nothing():
    grid = cl.grid(
        omega_m=(0, 1, 100), omega_lambda=(0, 1, 100), w=(-2, 0, 100), alpha=(0, 8, 100), wa=(0, 1, 100)
    )
    tracemalloc.start()
    prior = cl.prior(grid, omega_m=(0.1, 1, "log"), omega_k=stats.norm(0, 0.1), w=(-1.5, -0.5))
    masked = prior.where(prior.w + prior.wa < 0)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert masked.size == 10**10
    assert peak < 5e7


@pytest.mark.parametrize(
    "other",
    [
        cl.grid(omega_m=(0, 1, 51)),
        cl.grid(omega_m=(0, 1, 101), w=-0.9),
        cl.grid(omega_m=(0, 1, 101), w=(-2, 0, 3)),
        cl.grid(omega_m=(0, 1, 101), omega_lambda=0),
        LINE.assign_coords(omega_m=np.linspace(0, 1, 101)),
    ],
)
def test_a_prior_on_another_grid_is_refused(other):
    with pytest.raises(ValueError, match="another grid"):
        cl.posterior(CUBE, cl.prior(other))


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"omega_m": "log"}, r'omega_m=\(0.01, 1, "log"\)'),
        ({"omega_m": "gaussian"}, "it must be"),
        ({"omega_m": 0.3}, "it must be"),
        ({"omega_m": (0, 1, 101)}, "it must be"),
        ({"omega_m": stats.poisson(3)}, "it must be"),
        ({"omega_m": stats.norm(0.3, -1)}, "check its arguments"),
        ({"omega_m": (0.5, 0.2)}, "the lower first"),
        ({"omega_m": (2, 3)}, "zero all over"),
        ({"omega_m": -LINE.omega_m}, "not negative"),
        ({"omega_m": xr.DataArray([1.0, 2], dims="omega_m")}, "another grid"),
        ({"w": (-2, 0)}, "fixed at -1"),
        ({"w0": (-2, 0)}, "not a parameter"),
        ({"h0": (60, 80)}, "not determined here. It needs calibrators"),
    ],
)
def test_bad_shapes(shapes, message):
    with pytest.raises(ValueError, match=message):
        cl.prior(LINE, **shapes)
