"""Catalogues as checked arrays, however they were built or cut."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import cubelike as cl
from cubelike.catalog.sample import as_sample

FACTOR = np.random.default_rng(0).normal(size=(6, 9))
MATRIX = FACTOR @ FACTOR.T
BARE = xr.Dataset(
    {"z": ("sn", np.arange(1, 7) / 10), "mu": ("sn", np.arange(38, 44)), "mu_err": ("sn", [0.1] * 6)}
)
FULL = BARE.assign(covariance=(("sn", "sn_other"), MATRIX)).assign_coords(sn=range(6), sn_other=range(6))


def test_three_columns_are_a_catalogue():
    sample = as_sample(BARE)
    assert (sample.name, sample.covariance, sample.votes.all()) == (None, None, True)
    assert sample.mu.dtype == np.float64
    np.testing.assert_array_equal(sample.z_hel, BARE.z)


@given(st.lists(st.integers(0, 5), min_size=2, unique=True))
def test_isel_and_select_cut_the_covariance_alike(rows):
    np.testing.assert_allclose(
        as_sample(FULL.isel(sn=rows)).covariance, MATRIX[np.ix_(rows, rows)], rtol=1e-14
    )
    selected = cl.select(FULL, FULL.sn.isin(rows))
    assert as_sample(selected).digest() == as_sample(FULL.isel(sn=sorted(rows))).digest()
    assert selected.covariance.shape == (len(rows), len(rows))


def test_a_mask_is_matched_by_label():
    assert cl.select(FULL.isel(sn=[5, 0, 3]), FULL.z > 0.35).sn_other.values.tolist() == [5, 3]


def test_cuts_accumulate_and_flags_are_masks():
    sne = cl.load_catalog("perlmutter1999", z_max=0.9)
    assert (
        cl.select(sne, sne.in_fit_c).attrs["cuts"] == "z <= 0.9 keeps 60 of 60 rows; selected 54 of 60 rows"
    )


@pytest.mark.parametrize("mask", [[0, 1, 0, 1, 0, 1], [True], [False] * 6, (FULL.z > 0)[:3]])
def test_bad_masks(mask):
    with pytest.raises(ValueError, match="the mask"):
        cl.select(FULL, mask)


def test_a_diagonal_covariance_becomes_errors():
    sample = as_sample(BARE.assign(covariance=(("sn", "sn_other"), np.eye(6) * 0.04)))
    assert sample.covariance is None
    np.testing.assert_allclose(sample.mu_err, 0.2)


def test_rows_with_no_name_are_not_one_supernova():
    names = np.array(["a", "", "", "a", None, "b"], dtype=object)
    assert len(set(as_sample(BARE.assign(name=("sn", names))).name)) == 5


def test_the_digest_follows_the_numbers_and_the_sample_is_a_copy():
    catalog = FULL.copy(deep=True)
    sample = as_sample(catalog)
    catalog.covariance[0, 0] += 1
    others = [catalog, BARE, FULL.assign(mu=FULL.mu + 1e-9), FULL.assign(votes=FULL.z > 0.2)]
    assert len({sample.digest(), *(as_sample(other).digest() for other in others)}) == 5
    assert sample.digest() == as_sample(FULL).digest()


@pytest.mark.parametrize(
    ("catalog", "message"),
    [
        ("union", "use load_catalog"),
        (BARE.rename(sn="row"), "dimension named sn"),
        (BARE.drop_vars("mu_err"), "has no mu_err"),
        (BARE.assign(z=BARE.z - 0.1), "sn=0: z is 0"),
        (BARE.where(BARE.z < 0.55), "sn=5: z is nan"),
        (BARE.assign(mu_err=BARE.mu_err.assign_attrs(units="mmag")), "mu_err has units 'mmag', not mag"),
        (BARE.assign(z=BARE.z.assign_attrs(units="km/s")), "z has units 'km/s'"),
        (BARE.assign(host_mu=("sn", [30, -9, -9, -9, -9, -9])), "sn=1: host_mu, which is NaN .* is -9"),
        (BARE.assign(host_mu=BARE.mu, host_mu_err=BARE.z.where(BARE.z > 0.1)), "sn=0: host_mu_err is nan"),
        (BARE.assign(votes=BARE.z), "votes must be True or False"),
        (FULL.isel(sn=[1, 1, 2]), "duplicate sn label 1"),
        (FULL.isel(sn_other=[0, 1]), "lacks a column"),
        (FULL.drop_vars(["sn", "sn_other"]).isel(sn=[0, 1]), "lacks a column"),
        (FULL.drop_vars(["sn", "sn_other"]).isel(sn=slice(None, None, -1)), "covariance"),
    ],
)
def test_bad_catalogues(catalog, message):
    with pytest.raises(ValueError, match=message):
        as_sample(catalog)


def test_provenance_follows_edits_made_with_plain_xarray():
    catalog = cl.load_catalog(BARE, covariance=MATRIX, covariance_kind="total", z_min=0.15)
    assert as_sample(catalog).attrs == catalog.attrs
    edited = catalog.isel(sn=[0, 1, 2]).drop_vars("covariance")
    for same in (edited, cl.load_catalog(edited), cl.select(edited, edited.z > 0)):
        attrs = as_sample(same).attrs
        assert attrs["cuts"].startswith("z >= 0.15 keeps 5 of 6 rows; edited from 5 to 3 rows")
        assert attrs["errors"] == "mu_err, with the covariance dropped"
