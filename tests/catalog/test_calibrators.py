"""Calibrators in a user's own table."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hubble_tables import flat_fit, hubble_table

import cubelike as cl
from cubelike.catalog import calibrators
from cubelike.catalog.sample import as_sample

HOST_MU, HOST_ERRORS = [29.2, 29.2, 31.5, 32.0], [0.04, 0.04, 0.05, 0]
CALIBRATORS = pd.DataFrame(
    {"z": [0.001, 0, -0.0004, np.nan], "mu": HOST_MU, "mu_err": 0.12, "host_mu": HOST_MU}
)
TABLE = pd.concat([CALIBRATORS, hubble_table(10, scatter=0)], ignore_index=True)
TABLE["mu"] -= 19.25
WITH_ERRORS = TABLE.assign(host_mu_err=pd.Series(HOST_ERRORS))
TOTAL = np.diag(TABLE.mu_err**2)
TOTAL[:2, :2] += 0.04**2
TOTAL[2, 2] += 0.05**2


def test_calibrators_give_h0_whatever_their_redshifts():
    catalog = cl.load_catalog(TABLE)
    assert flat_fit(catalog, linear=True) == pytest.approx((0.3, 0, 70, -19.25), abs=1e-3)
    sample = as_sample(catalog)
    assert sample.z[:4].tolist() == sample.z_hel[:4].tolist() == [0.001] * 4
    np.testing.assert_array_equal(sample.host_mu, TABLE.host_mu)
    assert catalog.attrs["magnitudes"] == "apparent"


@pytest.mark.parametrize("name", ["host_mu", "CEPH_DIST", "mu_TRGB", "mu host (mag)"])
@pytest.mark.parametrize("missing", ["", "nan", "-9", "-999.0", "99.99", "0", "--", "n/a"])
def test_names_and_marks_of_missing_values(write, name, missing):
    text = TABLE.rename(columns={"host_mu": name}).to_csv(index=False, na_rep=missing)
    np.testing.assert_allclose(cl.load_catalog(write(text)).host_mu, TABLE.host_mu)


def test_a_flag_decides_who_is_a_calibrator():
    table = TABLE.assign(host_mu=TABLE.mu + 19.25, IS_CALIBRATOR=[1] * 4 + [0] * 10)
    assert cl.load_catalog(table).host_mu.count() == 4
    with pytest.raises(ValueError, match="row 5: host_mu is -9, which marks a missing value"):
        cl.load_catalog(TABLE.fillna({"host_mu": -9}).assign(IS_CALIBRATOR=[1] * 5 + [0] * 9))


def test_redshift_cuts_spare_calibrators():
    catalog = cl.load_catalog(TABLE, z_min=0.1, z_max=0.5)
    assert catalog.sn.values.tolist() == [0, 1, 2, 3, 8, 9, 10, 11]
    assert catalog.attrs["cuts"] == "z >= 0.1 and z <= 0.5, or a calibrator, keeps 8 of 14 rows"
    with pytest.raises(ValueError, match="keeps only calibrators"):
        cl.load_catalog(TABLE, z_min=2)


def test_the_digest_follows_host_mu_and_none_is_no_calibrator():
    catalog = cl.load_catalog(TABLE)
    assert as_sample(catalog).digest() != as_sample(catalog.assign(host_mu=catalog.host_mu + 0.01)).digest()
    flow = as_sample(catalog.isel(sn=slice(4, None)))
    assert flow.host_mu is None
    assert flow.digest() == as_sample(cl.load_catalog(TABLE[4:], columns={"host_mu": None})).digest()


@pytest.mark.parametrize(
    "names", [("host_mu", "host_mu_err"), ("CEPH_DIST", "ceph_err"), ("mu_trgb", "e_mu_trgb")]
)
def test_calibrators_in_one_host_share_its_error(names):
    table = WITH_ERRORS.rename(columns=dict(zip(["host_mu", "host_mu_err"], names, strict=True)))
    sample = as_sample(cl.load_catalog(table))
    np.testing.assert_allclose(sample.covariance, TOTAL)
    np.testing.assert_allclose(sample.mu_err**2, np.diag(TOTAL))


def test_calibrators_in_hosts_of_their_own_need_no_covariance():
    named = cl.load_catalog(WITH_ERRORS.assign(Galaxy=list("abcd") + [""] * 10))
    for catalog, rows in (named, slice(None)), (cl.load_catalog(WITH_ERRORS), slice(1, None)):
        sample = as_sample(catalog.isel(sn=rows))
        assert sample.covariance is None
        np.testing.assert_allclose(sample.mu_err**2, np.diag(TOTAL)[rows])


def test_the_hosts_errors_are_counted_once_whatever_the_covariance(tmp_path):
    systematic = np.full((14, 14), 0.001)
    for table, matrix, kind in [
        (WITH_ERRORS, systematic, "systematic"),
        (WITH_ERRORS, TOTAL + systematic, "total"),
        (WITH_ERRORS, np.linalg.inv(TOTAL + systematic), "inverse"),
        (WITH_ERRORS.drop(columns="mu_err"), TOTAL + systematic, "total"),
    ]:
        catalog = cl.load_catalog(table, covariance=matrix, covariance_kind=kind)
        catalog.to_netcdf(tmp_path / "sn.nc")
        xr.testing.assert_equal(cl.load_catalog(tmp_path / "sn.nc"), catalog)
        np.testing.assert_allclose(as_sample(catalog).covariance, TOTAL + systematic)
        alone = as_sample(catalog.drop_vars("covariance")).mu_err ** 2
        np.testing.assert_allclose(alone, np.diag(TOTAL) + 0.001 * ("mu_err" not in table))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.assign(host_mu=10 ** (TABLE.host_mu / 5 - 5)), "does not hold calibrators' distance moduli"),
        (TABLE.assign(host_mu=-TABLE.host_mu), "row 1: host_mu is -29.2"),
        (
            TABLE.assign(host_mu=TABLE.host_mu.astype(object).replace(31.5, "3l.5")),
            "row 3: host_mu is '3l.5'",
        ),
        (TABLE.rename(columns={"host_mu": "mu_ceph"}).assign(mu_trgb=30.0), "could be host_mu"),
        (TABLE.assign(host_mu=TABLE.host_mu[:3]), "row 4: z is missing"),
        (TABLE.assign(host_mu_err=pd.Series(HOST_ERRORS[:3])), "row 4: host_mu_err is missing"),
        (WITH_ERRORS.replace(0.05, -9), "row 3: host_mu_err is -9"),
    ],
)
def test_bad_calibrators(table, message):
    with pytest.raises(ValueError, match=message):
        cl.load_catalog(table)


def test_shared_hosts_in_too_large_a_catalogue(monkeypatch):
    monkeypatch.setattr(calibrators, "MAX_COVARIANCE_ROWS", 10)
    with pytest.raises(ValueError, match="average each host's calibrators"):
        as_sample(cl.load_catalog(WITH_ERRORS))
