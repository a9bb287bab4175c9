"""Which rows are one supernova, and so vote once."""

import numpy as np
import pandas as pd
import pytest
from hubble_tables import hubble_table, moduli
from hypothesis import given
from hypothesis import strategies as st

import cubelike as cl
from cubelike.catalog.sample import as_sample
from cubelike.statistics.voters import voters


def voters_of(table):
    return voters(as_sample(cl.load_catalog(table)))


def survey(seed, rows=200, high=1.0):
    z = np.sort(np.random.default_rng(seed).uniform(0.02, high, rows))
    return pd.DataFrame({"name": np.arange(rows), "z": z, "mu": moduli(z), "mu_err": 0.15})


@given(st.integers(0, 1000), st.integers(2, 6), st.sampled_from([0.3, 1.0]))
def test_surveys_that_each_count_from_one_share_no_supernova(seed, count, high):
    stacked = pd.concat(survey([seed, k], high=high) for k in range(count))
    np.testing.assert_array_equal(voters_of(stacked).z, np.sort(stacked.z))


def test_a_true_repeat_among_such_surveys_still_votes_once():
    assert len(voters_of(pd.concat([survey(0), survey(1), survey(0)[:10]])).z) == 400


@pytest.mark.parametrize("names", [["SN"], ["near", "far"]])
def test_a_label_merges_nothing_even_where_rounded_redshifts_tie(names):
    table = hubble_table(300).round({"z": 2})
    assert len(voters_of(table.assign(name=np.resize(names, 300))).z) == 300


def test_light_curves_of_one_supernova_vote_at_their_medians_beside_a_namesake():
    z = np.array([0.0300, 0.0308, 0.0303, 0.5, 0.502, 0.1, 0.7, 0.9])
    table = pd.DataFrame({"name": list("aaabbccd"), "z": z, "mu": moduli(z), "mu_err": 0.1})
    found = voters_of(table)
    np.testing.assert_allclose(found.z, [0.0303, 0.1, 0.501, 0.7, 0.9])
    np.testing.assert_allclose(found.merged(np.arange(8.0)), [1, 5, 3.5, 6, 7])
    assert len(found.rows) == 8


def test_calibrators_do_not_vote():
    table = hubble_table(10)
    assert voters_of(table.assign(host_mu=table.mu[:3])).rows.tolist() == list(range(3, 10))
