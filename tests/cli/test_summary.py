"""``cubelike summary`` on each kind of product."""

import os
from pathlib import Path

import pytest
import xarray as xr

import cubelike as cl


@pytest.fixture
def cube(command):
    """A Gaussian of mean 0.3 in omega_m, with a width of 0.03 or 0.06, saved as cube.nc."""
    omega_m = cl.grid(omega_m=(0, 1, 501)).omega_m
    width = xr.DataArray([0.03, 0.06], {"statistic": ["chi2", "binned_median"]})
    cube = (-0.5 * ((omega_m - 0.3) / width) ** 2).T.rename("log_likelihood")
    cl.save(cube, "cube.nc")
    return cube


def test_table(command, cube):
    rows = [line.split() for line in command("summary cube.nc").out.splitlines()]
    assert ["omega_m", "0.300", "+0.030", "-0.030", "0.300", "+0.060", "-0.060"] in rows
    assert ["omega_lambda", "0.700", "+0.030", "-0.030", "0.700", "+0.060", "-0.060"] in rows


def test_a_normal_prior_combines_as_gaussians_do(command, cube):
    found = command("summary cube.nc --prior omega_m=normal:0.4:0.03 --json").json["intervals"]["chi2"]
    assert found["omega_m"]["median"] == pytest.approx(0.35, abs=1e-5)
    assert found["omega_m"]["std"] == pytest.approx(0.03 / 2**0.5)


def test_posterior_summary_and_single_statistic_agree_with_the_cube(command, cube):
    expected = command("summary cube.nc --json").json["intervals"]["chi2"]["omega_m"]
    for product in (cl.posterior(cube), cl.summary(cube), cube.sel(statistic="chi2")):
        cl.save(product, "other.nc")
        found = command("summary other.nc --json --plot figure.pdf").json["intervals"]["chi2"]["omega_m"]
        assert found == pytest.approx(expected)
        assert Path("figure.pdf").read_bytes().startswith(b"%PDF")


def test_cubes_joined_along_another_dimension(command, cube):
    cl.save(xr.concat([cube, cube], xr.Variable("survey", ["a", "b"])), "both.nc")
    found = command("summary both.nc --json").json["intervals"]
    assert list(found) == ["a chi2", "a binned_median", "b chi2", "b binned_median"]


def test_text_from_the_file_stays_text(command, cube):
    cl.save(cube.assign_attrs(catalog="[bold]a\x1b[2J$b$.csv", h0=float("nan")), "cube.nc")
    assert r"[bold]a\x1b[2J$b$.csv" in command("summary cube.nc").out
    assert command("summary cube.nc --json").json["provenance"]["h0"] is None


def test_refusals(command, cube):
    cl.save(cl.posterior(cube), "post.nc")
    cl.save(cl.summary(cube), "summary.nc")
    cl.save(cl.load_catalog("riess1998"), "sne.nc")
    cl.save(cl.interval(cl.posterior(cube), "omega_m"), "interval.nc")
    command("summary post.nc --prior omega_m=0:1").refused("has its prior already")
    command("summary summary.nc --level 0.9").refused("cannot change")
    command("summary sne.nc").refused("sne.nc holds a Dataset of")
    command("summary interval.nc").refused("an array named 'omega_m'")
    command("summary missing.nc").refused("no file missing.nc")
    os.truncate("cube.nc", 3000)
    command("summary cube.nc").refused("cube.nc is truncated")


def test_an_evidence_beyond_a_zoomed_grid_is_unknown(command):
    command("fit perlmutter1999 --statistic chi2 -o cube.nc")
    line = "summary cube.nc --prior omega_lambda=0.5:0.9"
    assert command(f"{line} --json").json["log_evidence"] == {"chi2": None}
    assert "beyond the zoomed grid" in command(line).out
