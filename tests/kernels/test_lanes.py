"""The vector building blocks against NumPy."""

import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cubelike.kernels.elementary import exp, log
from cubelike.kernels.lanes import WIDTH, row, set_row
from cubelike.kernels.sorting import sort_lanes


@numba.njit
def exp_and_log(exponents, positives):
    for i in range(len(exponents)):
        set_row(exponents, i, exp(row(exponents, i)))
        set_row(positives, i, log(row(positives, i)))


@numba.njit
def sort(tile):
    sort_lanes(tile)


def test_exp_and_log_to_rounding():
    x = np.r_[np.linspace(-3, 3, 100 * WIDTH), np.linspace(-599, 599, 100 * WIDTH)].reshape(-1, WIDTH)
    exponentials, logarithms = x.copy(), np.exp(x)
    exp_and_log(exponentials, logarithms)
    assert (abs(exponentials / np.exp(x) - 1) < 4e-16 * (1 + abs(x))).all()
    np.testing.assert_allclose(logarithms, np.log(np.exp(x)), rtol=5e-16)


def test_nan_stays_nan():
    tiles = np.full((2, 1, WIDTH), np.nan)
    exp_and_log(*tiles)
    assert np.isnan(tiles).all()


@given(st.integers(0, 700), st.integers(2, 1000))
def test_sorting(rows, distinct):
    tile = np.random.default_rng(rows).integers(-distinct, distinct, (rows, WIDTH)).astype(float)
    expected = np.sort(tile, axis=0)
    sort(tile)
    np.testing.assert_array_equal(tile, expected)
