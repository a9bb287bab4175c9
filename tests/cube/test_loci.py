"""Loci against Gott's Table 2, closed forms, quadrature and a dense scan."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import cumulative_trapezoid

import cubelike as cl

HUBBLE_DISTANCE = 299792.458 / 70
TABLE_2 = [-2.53162, -1.62152, -1.59877, -1.32532, -0.72432, -0.34904, -0.31008, -0.30314]
TABLE_2 += [-0.26635, -0.16504, -0.01360, 0.04262, 0.20607, 0.65616, 1.68094, 5.95824]


def catalog(z, mu, **more):
    columns = {"z": z, "mu": mu, "mu_err": np.full(len(z), 0.1)} | more
    return xr.Dataset({name: ("sn", np.asarray(values, float)) for name, values in columns.items()})


def scanned_moduli(z, omega_m, omega_lambda):
    """μ by the trapezoid rule for an array of models, NaN where E² fails or light passes the antipode."""
    x = np.linspace(1, 1 + z, 400)[:, None]
    omega_k = 1 - omega_m - omega_lambda + 1e-15j
    squared = omega_m * x**3 + omega_k.real * x**2 + omega_lambda
    chi = cumulative_trapezoid(np.where(squared > 0, squared, np.nan) ** -0.5, x, axis=0)[-1]
    chi[chi**2 * omega_k.real < -(np.pi**2)] = np.nan
    return 5 * np.log10((1 + z) * HUBBLE_DISTANCE * abs(np.sinh(omega_k**0.5 * chi) / omega_k**0.5)) + 25


def test_gotts_table_2():
    own = cl.loci(cl.load_catalog("riess1998", z_min=0.15), "omega_m", h0=65.2, omega_lambda=0)
    np.testing.assert_allclose(np.sort(own), TABLE_2, atol=5e-6)
    assert (own.name, own.dims, own["name"][own.argmax("sn")]) == ("omega_m", ("sn",), "1996R")


def test_mattigs_formula_out_to_the_edge_of_expansion():
    z, z_hel, omega_m = 0.5, 0.503, np.array([-1.9999, -1.5, -0.2, 0.3, 1, 40, 3000])
    distance = 2 * (omega_m * z + (omega_m - 2) * (np.sqrt(1 + omega_m * z) - 1)) / (omega_m**2 * (1 + z))
    mu = 5 * np.log10((1 + z_hel) * HUBBLE_DISTANCE * distance) + 25
    sne = catalog(z + 0 * mu, mu, z_hel=z_hel + 0 * mu)
    np.testing.assert_allclose(cl.loci(sne, "omega_m", h0=70, omega_lambda=0), omega_m, rtol=1e-6)


@pytest.mark.parametrize("solve_for", ["omega_m", "omega_lambda", "omega_k", "w", "alpha", "wa"])
@given(st.floats(0.1, 0.6), st.floats(-0.1, 0.1), st.floats(-1.4, -0.7), st.sampled_from([0, 0.4, 3]))
def test_the_solution_gives_back_the_distance(solve_for, omega_m, omega_k, w, alpha):
    truth = {"omega_m": omega_m, "omega_k": omega_k, "w": w, "alpha": alpha, "wa": 0.2}
    if solve_for == "omega_lambda":
        truth["omega_lambda"] = 1 - omega_m - truth.pop("omega_k")
    z = np.array([0.2, 0.5, 0.9])
    sne = catalog(z, cl.distance_modulus(z, cl.grid(**truth)).values)
    del truth[solve_for]
    for row, root in enumerate(cl.loci(sne, solve_for, h0=70, **truth).values):
        mu = cl.distance_modulus(z[row], cl.grid(**truth, **{solve_for: root}))
        assert mu == pytest.approx(sne.mu.values[row], abs=1e-6)  # the accuracy of the distances


@pytest.mark.parametrize("solve_for", ["omega_m", "omega_lambda"])
def test_the_root_is_the_first_that_a_scan_from_ordinary_models_meets(solve_for):
    rng = np.random.default_rng(3)
    z = rng.uniform(0.1, 2.3, 40)
    mu = cl.distance_modulus(np.sort(z), cl.grid(omega_m=0.3)).values + rng.normal(0, 0.3, 40)
    other, scan = "omega_m", np.linspace(-8, 8, 801)
    if solve_for == "omega_m":
        other, scan = "omega_lambda", np.linspace(12, -4, 801)
    curves = cl.loci(catalog(np.sort(z), mu), solve_for, h0=70, **{other: [0.05, 0.7, 1.5, 2.5]})
    compared = 0
    for row, redshift in enumerate(np.sort(z)):
        for value, root in zip(curves[other].values, curves.values[row], strict=True):
            excess = scanned_moduli(redshift, **{solve_for: scan, other: value}) - mu[row]
            if excess[0] < 0 and (excess > 0).any():
                assert root == pytest.approx(scan[np.argmax(excess > 0)], abs=0.021), (redshift, value)
                compared += 1
    assert compared > 60  # of 160; the scan brackets no root for the others


def test_no_solution_is_nan():
    mu = cl.distance_modulus([0.5], cl.grid(omega_m=0.3)).item() + np.array([0.01, -0.01, -3])
    sne = catalog([0.5] * 3, mu)
    assert np.isnan(cl.loci(sne, "alpha", h0=70, omega_m=0.3)).values.tolist() == [True, False, True]
    assert np.isnan(cl.loci(sne, "w", h0=70, omega_m=1)).all()  # with no dark energy, w changes nothing


def test_axes_and_dataarrays_broadcast_by_name():
    sne = cl.load_catalog("riess1998", z_min=0.15).isel(sn=[5, 2, 9])
    omega_m = xr.DataArray([0.5, 0.1], {"case": ["high", "low"]})
    curves = cl.loci(sne, "omega_lambda", h0=65.2, omega_m=omega_m, w=(-1.2, -0.8, 3))
    assert dict(curves.sizes) == {"sn": 3, "case": 2, "w": 3}
    one = cl.loci(sne, "omega_lambda", h0=65.2, omega_m=0.1, w=-0.8)
    xr.testing.assert_allclose(curves.sel(case="low", w=-0.8).drop_vars("case"), one)
    back = cl.loci(sne, "omega_m", h0=65.2, omega_lambda=one, w=-0.8)
    np.testing.assert_allclose(back, 0.1, atol=1e-8)


@pytest.mark.parametrize(
    ("name", "solve_for", "options", "message"),
    [
        ("riess1998", "Om", {}, "'Om' is not a parameter"),
        ("riess1998", "w", {}, "needs a value of omega_m"),
        ("riess1998", "w", {"omega_m": 0.3, "w": -1}, "both solved for and fixed"),
        ("riess1998", "omega_k", {"omega_m": 0.3, "omega_lambda": 0.7}, "not both"),
        ("riess1998", "omega_m", {"alpha": xr.DataArray([-1.0])}, "alpha is -1"),
        ("riess1998", "omega_m", {"h0": -70}, "h0"),
        ("riess1998", "omega_m", {"h0": None}, "h0"),
        ("perlmutter1999", "omega_m", {}, "absolute_magnitude"),
    ],
)
def test_bad_input_is_refused(name, solve_for, options, message):
    with pytest.raises(ValueError, match=message):
        cl.loci(cl.load_catalog(name), solve_for, **{"h0": 65.2} | options)
