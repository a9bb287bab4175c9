"""A catalogue's attributes stay true, whatever is done to it with plain xarray."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import cubelike as cl
from cubelike.catalog.sample import as_sample

IDENTITY = ("catalog", "sha256", "h0", "errors", "covariance_sha256")


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    modes = np.random.default_rng(0).normal(0, 0.03, (43, 3))
    np.save(path := tmp_path_factory.mktemp("matrix") / "systematic.npy", modes @ modes.T)
    return cl.load_catalog("riess1998", covariance=path)


def identity(attrs):
    return {key: attrs[key] for key in IDENTITY if key in attrs}


def with_covariance(catalog, change):
    return catalog.assign(covariance=catalog.covariance.copy(data=change(catalog.covariance.values)))


def nudged(catalog):
    catalog = catalog.copy(deep=True)
    catalog.mu[5] += 1e-9
    return catalog


CUTS = {
    "isel": lambda c: c.isel(sn=slice(1, None)),
    "both dimensions": lambda c: c.isel(sn=slice(None, -1)).sel(sn_other=c.sn.values[:-1]),
    "select": lambda c: cl.select(c, c.sn != c.sn[1].item()),
    "where": lambda c: c.where(c.sn != c.sn[2].item(), drop=True),
    "sorted": lambda c: c.sortby("z"),
    "columns reversed": lambda c: c.isel(sn_other=slice(None, None, -1)),
    "transposed": lambda c: c.transpose(),
    "relabelled": lambda c: c.assign_coords(sn=c.sn.values + 100, sn_other=c.sn_other.values + 100),
    "fewer variables": lambda c: c.drop_vars(["name", "sample"], errors="ignore"),
    "a new variable": lambda c: c.assign(near=c.z < 0.1),
    "loaded again": cl.load_catalog,
}
EDITS = {
    "mu shifted": lambda c: c.assign(mu=c.mu + 0.1 * c.z),
    "one mu, in place": nudged,
    "mu swapped": lambda c: c.assign(mu=("sn", c.mu.values[np.r_[:5, 6, 5, 7 : c.sizes["sn"]]])),
    "z scaled": lambda c: c.assign(z=c.z * 1.01),
    "z replaced": lambda c: c.assign(z=("sn", c.z.values + 1e-4)),
    "z_hel": lambda c: c.assign(z_hel=c.z + 1e-4),
    "mu_err": lambda c: c.assign(mu_err=c.mu_err * 2),
    "a calibrator": lambda c: c.assign(host_mu=c.mu.where(c.z < 0.02)),
    "covariance scaled": lambda c: with_covariance(c, lambda matrix: matrix * 2),
    "correlations": lambda c: with_covariance(c, np.abs),
}


@given(st.lists(st.sampled_from(list(CUTS)), max_size=4))
def test_cuts_keep_the_identity(release, cuts):
    catalog = release
    for cut in cuts:
        catalog = CUTS[cut](catalog)
    assert identity(as_sample(catalog).attrs) == identity(release.attrs)


@pytest.mark.parametrize("edit", EDITS)
@given(cuts=st.lists(st.sampled_from(list(CUTS)), max_size=2), place=st.integers(0, 2))
def test_an_edit_before_or_after_any_cut_loses_it(release, edit, cuts, place):
    catalog = release
    for step in [*map(CUTS.get, cuts[:place]), EDITS[edit], *map(CUTS.get, cuts[place:])]:
        catalog = step(catalog)
    attrs = as_sample(catalog).attrs
    assert (attrs["catalog"], "sha256" in attrs) == ("edited copy of riess1998", False)


def test_only_what_an_edit_makes_untrue_is_dropped(release):
    fainter = as_sample(release.assign(mu=release.mu - 19.3)).attrs
    assert (fainter["magnitudes"], "h0" in fainter) == ("apparent", False)
    assert fainter["covariance_sha256"] == release.attrs["covariance_sha256"]
    wider = as_sample(EDITS["covariance scaled"](release)).attrs
    assert (wider["h0"], wider["errors"]) == (65.2, "those of the edited catalogue")
    assert "covariance_sha256" not in wider
    assert fainter["credit"] == wider["credit"] == release.attrs["credit"]


def test_one_pair_of_entries_a_resample_and_a_stack_are_edits(release):
    catalog = release.copy(deep=True)
    catalog.covariance[3, 30] = catalog.covariance[30, 3] = 0
    plain = cl.load_catalog("riess1998")[["z", "mu", "mu_err"]]
    stack = xr.concat([plain, cl.load_catalog("perlmutter1999")[list(plain)]], "sn")
    for edited in catalog, plain.isel(sn=[0, 0, *range(2, 43)]).drop_vars("sn"), stack.drop_vars("sn"):
        assert as_sample(edited).attrs["catalog"] == "edited copy of riess1998"


def test_other_columns_or_another_matrix_for_a_loaded_catalogue_are_recorded(release):
    other = cl.load_catalog(release, columns={"mu": "mu_template"})
    assert (other.attrs["catalog"], "h0" in other.attrs) == ("edited copy of riess1998", False)
    assert "covariance_sha256" not in cl.load_catalog(release, covariance=np.zeros((43, 43))).attrs


def test_a_mock_keeps_its_own_description_unless_its_errors_are_edited(release):
    mock = cl.mock_catalog(release, {"omega_m": 0.3, "h0": 72}, seed=1)
    for same in mock, cl.select(mock, mock.z > 0.1):
        assert identity(as_sample(same).attrs) == identity(mock.attrs)
    edited = as_sample(cl.mock_catalog(EDITS["covariance scaled"](release), {"omega_m": 0.3}, seed=1)).attrs
    assert "edited" in edited["catalog"]
    assert "covariance_sha256" not in edited


@pytest.mark.parametrize("save", [xr.Dataset.to_netcdf, lambda catalog, path: cl.save(catalog, path)])
def test_an_edit_is_seen_through_a_file(release, tmp_path, save):
    save(release.isel(sn=slice(5, None)), tmp_path / "cut.nc")
    save(nudged(release), tmp_path / "edited.nc")
    assert identity(cl.load_catalog(tmp_path / "cut.nc").attrs) == identity(release.attrs)
    assert cl.load_catalog(tmp_path / "edited.nc").attrs["catalog"] == "edited copy of riess1998"
