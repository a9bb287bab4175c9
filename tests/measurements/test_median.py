"""Median statistics against exact integer arithmetic, SciPy's quantile test and Gott et al. 2001."""

from fractions import Fraction
from math import comb

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import cubelike as cl

ESTIMATE = ("estimate", "lower", "upper", "coverage")
tied_values = st.lists(st.integers(-8, 8).map(float), min_size=1, max_size=60)
levels = st.sampled_from([0.3, 0.5, 0.683, 0.75, 0.95, 0.997])


def obvious(values, level):
    """Try every rank in exact fractions."""
    ends, count = [-np.inf, *sorted(values), np.inf], len(values)
    coverages = [
        Fraction(sum(comb(count, i) for i in range(rank, count + 1 - rank)), 2**count)
        for rank in range(count // 2 + 1)
    ]
    rank = max(rank for rank, coverage in enumerate(coverages) if coverage >= level)
    return np.median(values) if count else np.nan, ends[rank], ends[-1 - rank], float(coverages[rank])


def read(result, prefix=""):
    return [result[prefix + name].item() for name in ESTIMATE]


@given(tied_values, levels)
def test_interval_is_the_narrowest_that_reaches_the_level(values, level):
    result = cl.median_statistics(values, level=level)
    np.testing.assert_allclose(read(result), obvious(values, level), rtol=1e-13)
    assert result.coverage >= level - 1e-13


def test_gap_probabilities_are_gotts_table_2():
    result = cl.median_statistics(np.arange(16.0)[::-1])
    np.testing.assert_allclose(result.probability * 2**16, [comb(16, i) for i in range(17)], rtol=1e-12)
    assert (result.gap_lower[8], result.gap_upper[8]) == (7, 8)
    assert (result.gap_lower[0], result.gap_upper[-1]) == (-np.inf, np.inf)


def test_thirteen_values_reach_the_papers_97_8_per_cent():
    assert read(cl.median_statistics(np.arange(1, 14))) == pytest.approx([7, 3, 11, 0.978], abs=5e-4)


def test_five_values_cannot_reach_95_per_cent_but_six_can():
    assert read(cl.median_statistics([1, 2, 3, 4, 5])) == [3, -np.inf, np.inf, 1]
    assert read(cl.median_statistics([1, 2, 3, 4, 5, 6])) == pytest.approx([3.5, 1, 6, 31 / 32])


def test_a_million_penguins():
    weights = np.random.default_rng(0).normal(100, 10, 1_000_000)
    result = cl.median_statistics(weights)
    expected = stats.quantile_test(weights, p=0.5).confidence_interval(0.95)
    assert (result.lower, result.upper) == (expected.low, expected.high)
    inside = (result.gap_lower >= result.lower) & (result.gap_upper <= result.upper)
    # ln N! is 1e7, so its rounding leaves 1e-9 in each probability
    assert result.probability[inside].sum() == pytest.approx(result.coverage.item(), rel=1e-8)
    assert result.next_probability == 1 / 1_000_001


def test_coverage_holds_for_cauchy_errors():
    trials = xr.DataArray(np.random.default_rng(1).standard_cauchy((25, 20_000)), dims=["n", "trial"])
    result = cl.median_statistics(trials[:-1], dim="n", level=0.8)
    # 0.01 is over three standard errors of 20,000 trials
    assert ((result.lower < 0) & (result.upper > 0)).mean() == pytest.approx(result.coverage.item(), abs=0.01)
    caught = (result.next_lower < trials[-1]) & (result.next_upper > trials[-1])
    assert caught.mean() == pytest.approx(result.next_coverage.item(), abs=0.01)
    assert result.next_coverage == pytest.approx(21 / 25)


def test_ties_are_binned_as_in_gotts_figure_1():
    result = cl.median_statistics([60, 67, 67, 67, 70])  # the gaps hold 1, 5, 10, 10, 5, 1 parts in 32
    assert result.value.values.tolist() == [60, 67, 70]
    np.testing.assert_allclose(result.bin_probability * 32, [1 + 2.5, 2.5 + 10 + 10 + 2.5, 2.5 + 1])


@given(tied_values)
def test_bins_add_up_to_one(values):
    assert cl.median_statistics(values).bin_probability.sum() == pytest.approx(1)


@given(st.lists(st.tuples(st.integers(-20, 20), st.sampled_from("rRST")), min_size=1, max_size=60), levels)
def test_groups_match_one_call_for_each(rows, level):
    values, labels = map(np.array, zip(*rows, strict=True))
    result = cl.median_statistics(values, groups=labels, level=level)
    for label in set(labels):
        one, member = result.sel(group=label), labels == label
        np.testing.assert_allclose(read(one, "group_"), obvious(values[member], level))
        np.testing.assert_allclose(read(one, "without_"), obvious(values[~member], level))
        assert (one.group_count, one.without_count) == (member.sum(), (~member).sum())
    np.testing.assert_allclose(read(result, "medians_"), obvious(result.group_estimate.values, level))
    assert result.systematic == (result.medians_upper - result.medians_lower) / 2


@pytest.mark.parametrize("order", [("a", "n", "b"), ("n", "b", "a")])
def test_any_dimension_gives_what_each_slice_does(order):
    rng = np.random.default_rng(2)
    coords = {"a": [10, 20], "team": ("n", rng.integers(0, 4, 30))}
    values = xr.DataArray(rng.normal(size=(2, 30, 3)), dims=["a", "n", "b"], coords=coords)
    values.coords["sigma"] = (("n", "a"), rng.uniform(1, 2, (30, 2)))
    options = {"groups": "team", "errors": "sigma"}
    whole = cl.median_statistics(values.transpose(*order).chunk(), dim="n", **options)
    for a, b in np.ndindex(2, 3):
        one = cl.median_statistics(values.isel(a=a, b=b), **options)
        xr.testing.assert_allclose(whole.isel(a=a, b=b), one.drop_dims("value"))


def test_means_beside_the_median():
    result = cl.median_statistics(pd.Series([1.0, 2, 6]), errors=[1, 1, 2])
    assert [result[name].item() for name in ("mean", "mean_error")] == pytest.approx(
        [3, stats.sem([1, 2, 6])]
    )
    assert [result.weighted_mean, result.weighted_mean_error, result.chi2] == pytest.approx([2, 2 / 3, 5])


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([], {}, "at least one"),
        (3, {}, "at least one"),
        (["a"], {}, "of numbers"),
        ([1, np.nan], {}, r"values\[1\] is nan"),
        (np.ma.masked_equal([1, -99], -99), {}, r"values\[1\] is nan"),
        ([[1, 2], [3, 4]], {}, "name the dimension"),
        ([1, 2], {"level": 95}, "between 0 and 1"),
        ([1, 2], {"groups": ["a"]}, "one for each of 2"),
        ([1, 2], {"groups": "team"}, "coordinates are"),
        ([1, 2], {"groups": ["a", None]}, r"groups\[1\] is missing"),
        ([1, 2], {"errors": [1, 0]}, r"errors\[1\] is 0"),
        (xr.DataArray([1, 2], {"n": [0, 1]}), {"errors": xr.DataArray([1, 2], {"n": [1, 0]})}, "align"),
    ],
)
def test_bad_input_is_refused(values, options, message):
    with pytest.raises(ValueError, match=message):
        cl.median_statistics(values, **options)
