import tracemalloc

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from synthetic_cubes import chunkings, cube_of, normal, rough_cubes

import cubelike as cl
from cubelike.reduce import posterior as posterior_module
from cubelike.reduce import samples, stream
from cubelike.reduce.summary import summary_marginal

GRID = cl.grid(omega_m=(0, 0.6, 31), omega_lambda=(0.2, 1.2, 41), w=(-2, 0, 37))
SHAPE = (
    normal(GRID.omega_m, 0.3, 0.05) + normal(GRID.omega_k, 0, 0.08) + normal(GRID.w + GRID.omega_m, -0.7, 0.1)
)
CUBE = cube_of(GRID, SHAPE, SHAPE / 1.5 - 40)


def counted(cube):
    """Return a lazy copy of a cube, and the list of the chunk sizes that have been evaluated."""
    sizes = []

    def evaluate(block):
        sizes.append(block.size)
        return block

    return cube.copy(
        data=cube.chunk(omega_m=8, w=10).data.map_blocks(evaluate, meta=np.empty((0,) * 4))
    ), sizes


@pytest.mark.parametrize(
    "question",
    [
        cl.summary,
        cl.evidence,
        cl.best_fit,
        lambda cube: cl.summary(cube, cl.prior(cube).where(cube.omega_k > 0)),
        lambda cube: cl.posterior(cube, keep=["omega_k", "w"]),
        lambda cube: cl.interval(cl.posterior(cube), "w"),
        lambda cube: cl.profile(cube, "w"),
    ],
)
def test_each_cell_is_evaluated_once(question):
    cube, sizes = counted(CUBE)
    question(cube).compute()
    assert sum(sizes) == CUBE.size


def test_a_large_posterior_takes_two_passes_instead_of_holding_the_cube(monkeypatch):
    monkeypatch.setattr(posterior_module, "_HOLD_UP_TO", 10)
    cube, sizes = counted(CUBE)
    np.testing.assert_allclose(cl.posterior(cube).values, cl.posterior(CUBE), rtol=1e-10)
    assert sum(sizes) == 2 * CUBE.size


def test_memory_does_not_grow_with_the_cube():
    peaks = []
    for length in 40, 400:
        grid = cl.grid(omega_m=(0, 1, length), w=(-2, 0, 30), alpha=(0, 1, 30), wa=(0, 1, 30))
        values = da.zeros((length, 30, 30, 30), chunks=(8, -1, -1, -1)) + 1
        tracemalloc.start()
        with dask.config.set(scheduler="synchronous"):
            found = cl.summary(xr.DataArray(values, grid.coords, tuple(grid.dims)))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert found.n_tied == values.size
    assert peaks[1] < 1.2 * peaks[0]


@given(rough_cubes(), st.data())
def test_summary_agrees_with_the_single_questions_for_any_chunking(cube, data):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stream, "_PIECE", data.draw(st.sampled_from([40, 2**19])))
        found = cl.summary(cube.chunk(data.draw(chunkings(cube))), level=0.9)
    post, best = cl.posterior(cube), cl.best_fit(cube)
    np.testing.assert_allclose(found.log_evidence, cl.evidence(cube), atol=1e-10)
    np.testing.assert_array_equal(found.n_tied, (cube == cube.max(cube.dims[1:])).sum(cube.dims[1:]))
    for name in found.parameter.values:
        np.testing.assert_allclose(
            found.interval.sel(parameter=name), cl.interval(post, name, level=0.9), atol=1e-7
        )
        np.testing.assert_array_equal(found.best_fit.sel(parameter=name), best[name])
    at_best = cube.sel({axis: best[axis] for axis in cube.dims[1:]})
    np.testing.assert_array_equal(at_best, found.max_log_likelihood)


def test_summary_of_a_gaussian_from_a_file_and_back(tmp_path):
    CUBE.to_netcdf(tmp_path / "cube.nc")
    with xr.open_dataarray(tmp_path / "cube.nc") as cube:
        cl.summary(cube).to_netcdf(tmp_path / "summary.nc")
    found = xr.load_dataset(tmp_path / "summary.nc")
    assert found.parameter.values.tolist() == ["omega_m", "omega_lambda", "w", "omega_k"]
    np.testing.assert_allclose(found.posterior_mean[0], [0.3, 0.7, -1, 0], atol=1e-4)
    np.testing.assert_allclose(
        found.posterior_std[0], np.hypot([0.05, 0.05, 0.05, 0], [0, 0.08, 0.1, 0.08]), rtol=5e-3
    )
    assert (found.status == "ok").all()
    for names in ["w"], ["omega_k"], ["w", "omega_m"], ["omega_m", "omega_lambda"], ["omega_k", "omega_m"]:
        xr.testing.assert_allclose(summary_marginal(found, *names), cl.posterior(CUBE, keep=names))
    with pytest.raises(ValueError, match="no marginal"):
        summary_marginal(found, "omega_k", "w")


def test_marginals_of_a_flat_summary_keep_the_derived_parameter():
    grid = cl.grid(omega_m=(0, 1, 21), w=(-2, 0, 11))
    cube = cube_of(grid, normal(grid.omega_m + grid.w, -0.7, 0.2))
    for names in ["omega_m"], ["omega_lambda"], ["w"], ["omega_lambda", "w"]:
        xr.testing.assert_allclose(summary_marginal(cl.summary(cube), *names), cl.posterior(cube, keep=names))


def test_summary_of_a_posterior():
    found = cl.summary(cl.posterior(CUBE))
    xr.testing.assert_allclose(found.interval, cl.summary(CUBE).interval)
    assert "log_evidence" not in found


def test_a_huge_plane_is_binned():
    grid = cl.grid(omega_m=(0, 1, 2300), omega_lambda=(0, 1.4, 700))
    cube = cube_of(grid, normal(grid.omega_m, 0.3, 0.03) + normal(grid.omega_lambda, 0.7, 0.04))
    found = cl.summary(cube.chunk(omega_m=500)).squeeze("statistic")
    plane = summary_marginal(found, "omega_m", "omega_lambda")
    assert plane.shape == (767, 700)
    np.testing.assert_allclose(cl.interval(plane, "omega_m"), found.interval[0], atol=1e-5)
    np.testing.assert_allclose(found.interval.sel(parameter="omega_k"), [-0.05, 0, 0.05], atol=1e-4)


def test_best_fit_is_central_on_a_ring_shaped_plateau_and_obeys_the_prior():
    grid = cl.grid(omega_m=(0, 1, 11), w=(-2, 0, 11))
    cube = cube_of(grid, -abs(grid.omega_m - 0.4).clip(min=0.25) - abs(grid.w + 1).clip(min=0.3))
    best = cl.best_fit(cube.chunk(2))
    assert (best.omega_m, best.w, best.omega_lambda, best.n_tied) == (0.4, -1, 0.6, 15)
    assert cl.summary(cube, cl.prior(grid, omega_m=(0.76, 1))).best_fit[0, 0] == 0.8


def test_best_fit_of_scattered_points():
    points = xr.DataArray([-3.0, -1, -2], {"omega_m": ("point", [0.2, 0.3, 0.4])}, "point")
    assert cl.best_fit(points).omega_m == 0.3


def test_every_scheduler_gives_the_same_bits():
    from distributed import Client

    cube = CUBE.chunk(omega_m=8, w=10)
    prior = cl.prior(cube, omega_m=(0.1, 1, "log"))
    with dask.config.set(scheduler="synchronous"):
        expected = cl.summary(cube, prior)
    xr.testing.assert_identical(cl.summary(cube, prior), expected)
    with Client(
        processes=False,
        n_workers=2,
        threads_per_worker=1,
        dashboard_address=None,
        host="127.0.0.1",
        protocol="tcp",
    ):
        xr.testing.assert_identical(cl.summary(cube, prior), expected)
        np.testing.assert_allclose(cl.posterior(cube, prior), cl.posterior(CUBE, prior), rtol=1e-10)


@pytest.mark.parametrize("whole_up_to", [10, 10**9])
def test_samples_follow_the_posterior(monkeypatch, whole_up_to):
    monkeypatch.setattr(samples, "_WHOLE_UP_TO", whole_up_to)
    post = cl.posterior(CUBE).chunk(omega_m=16, w=20)
    draws = cl.to_samples(post, 3000, seed=1)
    xr.testing.assert_identical(draws, cl.to_samples(post, 3000, seed=1))
    np.testing.assert_allclose(draws.omega_m + draws.omega_lambda + draws.omega_k, 1)
    first = draws.sel(statistic="chi2", chain=0)
    assert stats.kstest(first.omega_k, stats.norm(0, 0.08).cdf).pvalue > 0.01
    assert stats.kstest(first.w[:1000], stats.norm(-1, np.hypot(0.05, 0.1)).cdf).pvalue > 0.01


def test_getdist_takes_the_samples():
    getdist = pytest.importorskip("getdist")
    draws = cl.to_samples(cl.posterior(CUBE.sel(statistic="chi2")), 20_000, seed=2)
    chain = getdist.MCSamples(samples=draws.to_dataframe()[list(draws)].to_numpy(), names=list(draws))
    limits = chain.getMargeStats().parWithName("omega_m").limits[0]
    np.testing.assert_allclose([limits.lower, limits.upper], [0.25, 0.35], atol=0.002)
