"""The vector building blocks against NumPy."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cubelike.kernels.elementary import exp, log
from cubelike.kernels.lanes import WIDTH, load, product, row, set_row, total, where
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


def first_row_sum(values):
    return total(row(values, 0))


def test_sums_and_products_across_the_lanes():
    values = np.linspace(1, 2, WIDTH)
    across = numba.njit(lambda values: (total(row(values, 0)), product(row(values, 0))))
    np.testing.assert_allclose(across(values), [values.sum(), values.prod()], rtol=1e-15)


@pytest.mark.parametrize(
    "values",
    [np.ones(WIDTH, np.int64), np.ones(WIDTH, np.float32), np.ones(2 * WIDTH)[::2]],
    ids=["int", "single", "strided"],
)
def test_an_array_of_the_wrong_type_is_refused_when_compiling(values):
    with pytest.raises(numba.TypingError, match="needs a C-contiguous float64 array"):
        numba.njit(first_row_sum)(values)


@pytest.mark.parametrize(
    ("function", "wanted"),
    [
        (lambda values: set_row(values, 0, 1.0), "a writable"),
        (lambda values: total(where(row(values, 0), 1.0, 0.0)), "a mask"),
        (lambda values: total((row(values, 0) > 0.0) * 2.0), "lanes or a number"),
    ],
)
def test_other_wrong_types_are_refused(function, wanted):
    read_only = np.ones(WIDTH)
    read_only.flags.writeable = False
    with pytest.raises(numba.TypingError, match=f"needs {wanted}"):
        numba.njit(function)(read_only)


def test_checked_loads_and_stores(monkeypatch):
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 1)
    copy = numba.njit(lambda values, source, target: set_row(values, target, load(values, source)))
    values = np.arange(2.0 * WIDTH)
    copy(values, WIDTH, 0)
    assert values[0] == WIDTH
    for source, target in (WIDTH + 1, 0), (-1, 0), (0, 2), (0, -1):
        with pytest.raises(IndexError, match="out of bounds"):
            copy(values, source, target)
