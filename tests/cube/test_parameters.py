import numpy as np
import pytest

import cubelike as cl
from cubelike.cube.grids import as_grid


def test_flat_by_default_with_exact_labels():
    grid = cl.grid(omega_m=(0, 1, 11))
    assert grid.omega_k.item() == 0
    assert grid.sel(omega_m=0.3).omega_lambda.item() == 0.7
    assert (grid.w.item(), grid.alpha.item(), grid.wa.item()) == (-1, 0, 0)


def test_flat_cells_of_a_plane_are_exactly_flat():
    grid = cl.grid(omega_m=(0, 1, 201), omega_lambda=(-0.5, 1.5, 201))
    assert (grid.omega_k == 0).sum() == 101


def test_curvature_may_be_the_axis():
    grid = cl.grid(omega_m=[0.2, 0.3], omega_k=(-0.1, 0.1, 3))
    assert list(grid.dims) == ["omega_m", "omega_k"]
    np.testing.assert_array_equal(grid.omega_lambda, [[0.9, 0.8, 0.7], [0.8, 0.7, 0.6]])


def test_a_large_derived_coordinate_is_lazy():
    assert cl.grid(omega_m=(0, 1, 100_001), omega_lambda=(0, 1, 100_001)).omega_k.chunks is not None


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"omega_m": (0, 1)}, "start, stop, count"),
        ({"omega_m": (0.1, 0.2, 0.3)}, "as a list"),
        ({"omega_m": (1, 0, 5)}, "must increase"),
        ({"omega_m": [0.1, 0.1]}, "must increase"),
        ({"omega_m": []}, "has shape"),
        ({"omega_m": "a"}, "must be a number"),
        ({"omega_m": np.nan}, "omega_m is nan"),
        ({"omega_m": (0, 1, 10**12)}, "whole count"),
        ({"omega_m": 0.3, "alpha": -1}, "alpha is -1"),
        ({"omega_m": 0.3, "omega_lambda": 0.7, "omega_k": 0}, "not both"),
    ],
)
def test_bad_axes_are_named(options, words):
    with pytest.raises(ValueError, match=words):
        cl.grid(**options)


def test_an_edited_grid_must_still_add_up():
    with pytest.raises(ValueError, match="do not add up"):
        as_grid(cl.grid(omega_m=(0, 1, 3)).assign_coords(omega_lambda=0.6))
