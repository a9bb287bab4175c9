"""Cubes whose posteriors are known in closed form, for the tests of the reductions."""

import numpy as np
import xarray as xr
from hypothesis import strategies as st

import cubelike as cl
from cubelike.cube.axes import scanned


def cube_of(grid, *log_likelihoods):
    """Lay out one log-likelihood for each statistic, as `likelihood` does."""
    axes = scanned(grid)
    zeros = xr.Variable(axes, np.zeros([grid.sizes[axis] for axis in axes]))
    values = [(zeros + getattr(one, "variable", one)).values for one in log_likelihoods]
    coords = dict(grid.coords) | {"statistic": ["chi2", "binned_median"][: len(values)]}
    return xr.DataArray(values, coords, ("statistic", *axes), "log_likelihood", {"catalog": "synthetic"})


def normal(values, mean, sigma):
    return -0.5 * ((values - mean) / sigma) ** 2


@st.composite
def rough_cubes(draw, min_axes=1):
    """Small cubes on uneven axes, with plateaus, impossible cells and a large offset."""
    generator = np.random.default_rng(draw(st.integers(0, 10**6)))
    names = ["omega_m", "omega_lambda", "w", "wa"][: draw(st.integers(min_axes, 4))]
    grid = cl.grid(**{name: generator.uniform(0.02, 0.2, draw(st.integers(2, 7))).cumsum() for name in names})
    shape = (2, *(grid.sizes[name] for name in names))
    values = generator.normal(0, 2, shape).round(draw(st.sampled_from([0, 9])))
    values[:, generator.random(shape[1:]) < draw(st.sampled_from([0, 0.6]))] = -np.inf
    values.reshape(2, -1)[:, 0] = 0
    return cube_of(grid, *(values + draw(st.sampled_from([0, -5000]))))


def chunkings(cube):
    return st.fixed_dictionaries(
        {dim: st.integers((size + 2) // 3, size) for dim, size in cube.sizes.items()}
    )
