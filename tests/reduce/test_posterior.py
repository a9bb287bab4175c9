import dask
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from synthetic_cubes import chunkings, cube_of, normal, rough_cubes

import cubelike as cl
from cubelike.cube.axes import scanned

GRID = cl.grid(omega_m=(0, 1, 101), w=(-2, 0, 81))
CUBE = cube_of(GRID, *(normal(GRID.omega_m, 0.3, s) + normal(GRID.w, -1, 2 * s) for s in (0.03, 0.05)))


def plain_posterior(cube, prior):
    """The slow, obvious twin: the posterior and ln Z."""
    axes = list(scanned(cube))
    peak = cube.max(axes)
    weighted = np.exp(cube - peak) * prior / prior.integrate(axes)
    return weighted / weighted.integrate(axes), peak + np.log(weighted.integrate(axes))


@given(rough_cubes(), st.data())
def test_reductions_match_plain_xarray_for_any_chunking_and_order(cube, data):
    axes = list(scanned(cube))
    prior = cl.prior(cube, omega_m="log") * (1 + cube[axes[-1]])
    expected, log_z = plain_posterior(cube, prior)
    other = cube.transpose(*data.draw(st.permutations(cube.dims)))
    other = other.chunk(data.draw(chunkings(cube))) if data.draw(st.booleans()) else other
    prior = prior.chunk(data.draw(chunkings(prior))) if data.draw(st.booleans()) else prior
    post = cl.posterior(other, prior)
    np.testing.assert_allclose(post, expected, rtol=1e-10)
    np.testing.assert_allclose(post.integrate(axes), 1)
    np.testing.assert_allclose(cl.evidence(other, prior), log_z, rtol=1e-12, atol=1e-12)
    keep = data.draw(st.lists(st.sampled_from(axes), unique=True))
    rest = [axis for axis in axes if axis not in keep]
    wanted = expected.integrate(rest).transpose("statistic", *keep)
    for found in (
        cl.posterior(other, prior, keep=keep),
        cl.marginal(post, *keep),
        cl.marginal(post * 3, *keep),
    ):
        assert found.dims == wanted.dims
        np.testing.assert_allclose(found, wanted, rtol=1e-10)
    np.testing.assert_array_equal(cl.profile(other, *keep), cube.max(rest).transpose("statistic", *keep))


def test_evidence_of_a_gaussian():
    expected = np.log(2 * np.pi * 2 * np.array([0.03, 0.05]) ** 2 / 2)
    np.testing.assert_allclose(cl.evidence(CUBE), expected, atol=1e-8)


def test_impossible_cells_keep_their_prior_weight():
    grid = cl.grid(omega_m=(0.005, 0.995, 100))
    cube = cube_of(grid, xr.where(grid.omega_m < 0.5, 0, -np.inf)).chunk(omega_m=10)
    assert cl.evidence(cube).values == pytest.approx(np.log(0.5))


def test_a_prior_far_from_the_peak_does_not_underflow():
    grid = cl.grid(omega_m=(0, 1, 20001))
    cube = cube_of(grid, normal(grid.omega_m, 0.1, 0.01))
    expected = stats.norm.logsf(50) + np.log(0.01 * np.sqrt(2 * np.pi) / 0.4)
    # The likelihood falls by 22% a step there, which the trapezoid rule follows to 0.5%.
    assert cl.evidence(cube, cl.prior(grid, omega_m=(0.6, 1))).item() == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("reduce", [cl.posterior, cl.summary, cl.best_fit])
@pytest.mark.parametrize("chunks", [None, 30])
def test_an_impossible_cube_is_refused_but_has_an_evidence(reduce, chunks):
    cube = xr.full_like(CUBE, -np.inf)
    cube = cube.chunk(chunks) if chunks else cube
    assert (cl.evidence(cube) == -np.inf).all()
    with pytest.raises(ValueError, match="impossible universe"):
        reduce(cube).compute()


def test_masks_mean_zero():
    inside = GRID.omega_m + GRID.w < -0.7
    expected = cl.posterior(CUBE.where(inside, -np.inf))
    for post in cl.posterior(CUBE.where(inside)), cl.posterior(CUBE, cl.prior(GRID).where(inside)):
        np.testing.assert_allclose(post, expected, rtol=1e-10)
    np.testing.assert_allclose(cl.marginal(cl.posterior(CUBE).where(inside), "w"), cl.marginal(expected, "w"))


def test_a_selected_statistic_a_slice_and_a_point():
    one = CUBE.sel(statistic="binned_median")
    xr.testing.assert_allclose(
        cl.summary(one).interval, cl.summary(CUBE).interval.sel(statistic=one.statistic)
    )
    for line in CUBE.sel(w=-1), CUBE.sel(w=[-1]):
        assert cl.posterior(line).integrate("omega_m").values == pytest.approx(1)
        assert cl.summary(line).w == -1
    point = CUBE.sel(w=-1, omega_m=0.33)
    for cube in point, point.chunk(), point[0], point[0].chunk():
        np.testing.assert_allclose(cl.evidence(cube), cube)
        np.testing.assert_allclose(cl.summary(cube).log_evidence, cube)
        np.testing.assert_allclose(cl.posterior(cube), 1)


def test_lazy_reductions_compute_nothing():
    def refuse(*args, **kwargs):
        raise AssertionError("computed")

    with dask.config.set(scheduler=refuse):
        cube = CUBE.chunk(w=20)
        post = cl.posterior(cube, cl.prior(cube, w=(-1.5, 0)))
        results = [post, cl.marginal(post, "w"), cl.evidence(cube), cl.profile(cube, "w")]
    assert all(result.chunks for result in results)


def test_results_carry_provenance_and_their_own_names():
    prior = cl.prior(GRID, omega_m=(0.1, 0.5, "log"))
    post = cl.posterior(CUBE.assign_attrs(long_name="log-likelihood"), prior)
    results = post, cl.marginal(post, "w"), cl.evidence(CUBE, prior), cl.interval(post, "w")
    for result in (*results, cl.contours(post, "omega_m", "w"), cl.summary(CUBE, prior)):
        assert result.attrs["catalog"] == "synthetic"
        assert result.attrs["prior"] == "omega_m log-uniform from 0.1 to 0.5, w uniform from -2 to 0"
        assert result.attrs.get("long_name") != "log-likelihood"


POINTS = xr.DataArray([0.0, 1], {"omega_m": ("point", [0.2, 0.3])}, "point")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cl.marginal(CUBE, "w"), "log-likelihood, not a density"),
        (lambda: cl.interval(CUBE.rename("mine"), "w"), "not negative"),
        (lambda: cl.posterior(cl.posterior(CUBE)), "this is a posterior"),
        (lambda: cl.posterior(CUBE.rename("p_value")), "these are p-values"),
        (lambda: cl.posterior(POINTS), "scattered points"),
        (lambda: cl.posterior(GRID), "got a Dataset"),
        (lambda: cl.posterior(CUBE.where(CUBE.w < -1, np.inf)), r"\+inf"),
        (lambda: cl.posterior(CUBE.isel(w=slice(None, None, -1))), "sortby"),
        (lambda: cl.posterior(CUBE.sel(w=slice(5, 6))), "no values"),
        (lambda: cl.posterior(CUBE, keep="alpha"), "fixed at 0"),
        (lambda: cl.posterior(CUBE, keep=["w", "w"]), "named twice"),
        (lambda: cl.posterior(CUBE, keep="statistic"), "not a parameter"),
        (lambda: cl.posterior(CUBE, keep=["omega_m", "omega_lambda"]), "no joint density"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("reduction", [cl.posterior, cl.evidence, cl.best_fit])
def test_a_density_that_lost_its_name_is_not_taken_for_a_log_likelihood(reduction, lazy):
    post = cl.posterior(CUBE.chunk(w=20) if lazy else CUBE)
    product = cl.prior(GRID) * post
    assert product.name is None
    with pytest.raises(ValueError, match="a density; pass the cube"):
        reduction(product).compute()
    np.testing.assert_allclose(cl.summary(product).interval, cl.summary(post).interval)
    reduction(np.log(product + 1e-300).rename("log_likelihood")).compute()


@pytest.mark.parametrize("level", [68, [0.68, 0.95], "0.68", np.nan])
def test_a_level_is_one_probability(level):
    with pytest.raises(ValueError, match="between 0 and 1"):
        cl.interval(cl.posterior(CUBE), "w", level=level)
