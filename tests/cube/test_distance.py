"""Distances against astropy, direct quadrature and an independent solution of the scalar field."""

import numpy as np
import pytest
import twins
import xarray as xr
from astropy.cosmology import w0waCDM
from hypothesis import given
from hypothesis import strategies as st
from scipy import interpolate, optimize

import cubelike as cl
from cubelike.kernels.cells import Cells
from cubelike.kernels.distances import comoving_distance, transverse_distance

REDSHIFTS = np.geomspace(0.001, 2.3, 200)


def modulus(z, *cell, **others):
    return cl.distance_modulus(z, twins.points([cell]).assign(others)).values[0]


@pytest.mark.parametrize(
    "cell", [(0.3, 0.7, -1, 0), (0.2, 0.3, -0.7, 0.4), (0.6, 1.1, -1.4, -1), (2, -0.5, -1, 0)]
)
def test_astropy_agrees(cell):
    referee = w0waCDM(H0=65, Om0=cell[0], Ode0=cell[1], w0=cell[2], wa=cell[3], Tcmb0=0)
    z = np.array([0.01, 0.5, 2, 10])
    mine = cl.distance_modulus(z, twins.points([cell]), h0=65)[0]
    np.testing.assert_allclose(mine, referee.distmod(z).value, rtol=0, atol=1e-6)


def test_empty_and_steady_state_universes_have_their_closed_forms():
    z, scale = REDSHIFTS, twins.C / 70
    np.testing.assert_allclose(
        modulus(z, 0, 0), 5 * np.log10(scale * z * (1 + z / 2)) + 25, rtol=0, atol=1e-9
    )
    np.testing.assert_allclose(modulus(z, 0, 1), 5 * np.log10(scale * z * (1 + z)) + 25, rtol=0, atol=1e-9)


@pytest.mark.parametrize("z_max", [0.1, 2.3, 30])
def test_random_cells_are_impossible_or_within_a_micromagnitude(z_max):
    cells = np.random.default_rng(1).uniform([-0.1, -1.5, -3, -3], [1.5, 2.5, 1, 2], (120, 4))
    cells[::2, 3] = 0
    z = np.geomspace(0.001, z_max, 60)
    history = np.expm1(np.linspace(0, 13, 20001))
    for cell, mine in zip(cells, cl.distance_modulus(z, twins.points(cells)).values, strict=True):
        if twins.e_squared(history, *cell).min() <= 0:
            assert np.isnan(mine).all(), cell
        else:
            np.testing.assert_allclose(mine, twins.modulus(z, *cell), rtol=0, atol=1e-6, err_msg=str(cell))


def loitering(omega_m, w, wa):
    """The ΩΛ above which there was no big bang."""

    def lowest(omega_lambda):
        def scaled(u):
            return twins.e_squared(np.expm1(u), omega_m, omega_lambda, w, wa) * np.exp(-2 * u)

        return optimize.minimize_scalar(scaled, bounds=(0, 5), options={"xatol": 1e-10}).fun

    return optimize.brentq(lowest, 1, 5, xtol=1e-13)


@pytest.mark.parametrize(
    ("omega_m", "w", "wa"), [(0.3, -1, 0), (0.05, -1, 0), (0.4, -2, 0), (0.2, -1.2, -0.8)]
)
@pytest.mark.parametrize("margin", [1e-2, 1e-4, 2e-6])
def test_near_loitering_and_through_antipodes(omega_m, w, wa, margin):
    edge = loitering(omega_m, w, wa)
    cell = omega_m, round(edge - margin, 12), w, wa
    np.testing.assert_allclose(modulus(REDSHIFTS, *cell), twins.modulus(REDSHIFTS, *cell), rtol=0, atol=1e-6)
    assert np.isnan(modulus(0.1, omega_m, edge + margin / 100, w, wa))


@pytest.mark.parametrize("margin", [1e-3, 1e-5, 1e-11])
def test_negative_dark_energy_that_nearly_halts_the_expansion(margin):
    def lowest(omega_lambda):
        def square(z):
            return twins.e_squared(z, 0.3, omega_lambda, 1, -3) / (1 + z) ** 2

        return optimize.minimize_scalar(square, bounds=(0.1, 3), options={"xatol": 1e-10}).fun

    cell = 0.3, optimize.brentq(lowest, -20, -0.01, xtol=1e-14) + margin, 1, -3
    z = REDSHIFTS if margin > 1e-6 else np.array([0.1, 0.2])  # within the sliver, only the near side is exact
    mine = modulus(np.append(z, 2.3), *cell)[:-1]
    np.testing.assert_allclose(mine, twins.modulus(z, *cell), rtol=0, atol=1e-6)


def test_a_millionth_from_the_antipode():
    cell = 0.3, 1.68, -1, 0
    antipode = optimize.minimize_scalar(lambda z: twins.transverse(z, *cell), (1, 2, 3), tol=1e-12).x
    assert twins.transverse(antipode, *cell) < 1e-8
    z = np.r_[REDSHIFTS, antipode - 1e-5, antipode + 2e-6]
    np.testing.assert_allclose(modulus(z, *cell), twins.modulus(z, *cell), rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    "cell",
    [(0.5, 2, -1, 0), (0, 1.01, -1, 0), (-1e-4, 0.7, -1, 0), (0.3, -0.01, 0.3, 0)],
    ids=["just touches zero", "bounce", "negative matter wins late", "negative dark energy wins late"],
)
def test_no_big_bang_is_impossible_even_beyond_the_last_supernova(cell):
    assert np.isnan(modulus(0.05, *cell))


@given(st.floats(0.01, 2), st.floats(-0.5, 1), st.floats(-2.5, -0.4), st.floats(-2, 0.05))
def test_the_integral_to_recombination(omega_m, omega_lambda, w, wa):
    mine = transverse_distance(Cells(omega_m, omega_lambda, w, 0, wa), 1090.97)
    np.testing.assert_allclose(mine, twins.transverse(1090.97, omega_m, omega_lambda, w, wa), rtol=1e-6)


@pytest.mark.parametrize(
    ("alpha", "omega_k", "rate", "chi"),
    [
        (0.5, 0, 1.839246, 0.746741),
        (2, 0, 2.006752, 0.705199),
        (8, 0, 2.296992, 0.651842),
        (1, 0.1, 1.963587, 0.715719),
        (1, -0.1, 1.843952, 0.743587),
    ],
)
def test_scalar_field_check_values(alpha, omega_k, rate, chi):
    cells, one = Cells(0.3, 0.7 - omega_k, -1, alpha, 0), np.ones(1)
    assert cells.hubble_rate(one).item() == pytest.approx(rate, abs=1e-6)
    assert comoving_distance(cells, np.array([0]), one, 0 * one).item() == pytest.approx(chi, abs=1e-6)


@pytest.mark.parametrize(
    ("omega_m", "omega_lambda", "alpha", "w"),
    [
        (0.3, 0.7, 0.05, -1),
        (0.005, 0.995, 3, -1),
        (0.9, 0.1, 10, -1.3),
        (0.3, 0.7, 20, -1),
        (0.02, 0.3, 4, -1),
        (0.3, 1.5, 1, -0.8),
        (0.1, 1.9, 6, -1),
        (2, 0.05, 2, -1),
    ],
)
def test_scalar_field_against_shooting(omega_m, omega_lambda, alpha, w):
    field, z = twins.shot_field(omega_m, omega_lambda, alpha), np.array([0.01, 0.3, 1, 2.3])
    expected = twins.modulus(z, omega_m, omega_lambda, w, field=field)
    np.testing.assert_allclose(modulus(z, omega_m, omega_lambda, w, alpha=alpha), expected, rtol=0, atol=1e-5)
    far = transverse_distance(Cells(omega_m, omega_lambda, w, alpha, 0), 1090.0)
    np.testing.assert_allclose(
        far, twins.transverse(1090.0, omega_m, omega_lambda, w, field=field), rtol=1e-6
    )


@pytest.mark.parametrize("cell", [(0.2179, 1.7287, 0.1615), (0.048, 1.65, 1.3709), (0.4479, 2.0371, 0.0639)])
def test_a_field_that_loiters(cell):
    log_a, _, chi = twins.shot_history(*cell)
    z, root = np.array([0.05, 0.3, 0.7, 1.2, 2.3]), np.sqrt(cell[0] + cell[1] - 1)
    expected = abs(np.sin(root * interpolate.CubicSpline(log_a, chi)(-np.log1p(z)))) / root
    mine = transverse_distance(Cells(cell[0], cell[1], -1, cell[2] + 0 * z, 0), z)
    np.testing.assert_allclose(5 * np.log10(mine / expected), 0, atol=1e-5)


def test_a_field_that_cannot_avoid_recollapse_is_impossible():
    assert twins.shot_history(0.1, 2, 0.1) is None
    assert np.isnan(modulus(0.05, 0.1, 2, alpha=0.1))


@pytest.mark.parametrize("omega_lambda", [0.7, 0.2, 1.2])
def test_the_field_is_continuous_into_a_constant(omega_lambda):
    mu = cl.distance_modulus(
        1.5, cl.grid(omega_m=0.3, omega_lambda=omega_lambda, alpha=[0, 1e-9, 1e-4, 2e-4])
    )
    none, tiny, small, twice = mu.values - mu.values[0]
    assert abs(tiny) < 1e-7
    assert small < none
    assert twice == pytest.approx(2 * small, rel=0.01)


def test_where_a_field_is_impossible_or_absent():
    mu = cl.distance_modulus(1, cl.grid(omega_m=[0, 0.3], omega_lambda=[-0.1, 0, 0.5], alpha=[0, 2]))
    xr.testing.assert_equal(
        mu.sel(alpha=2, omega_lambda=0, drop=True), mu.sel(alpha=0, omega_lambda=0, drop=True)
    )
    assert mu.sel(alpha=2).isnull().values.tolist() == [[True, False, True], [True, False, False]]


def test_labels_follow_the_redshifts():
    sne, grid = cl.load_catalog("riess1998"), cl.grid(omega_m=(0, 1, 3), w=[-1, -0.5])
    assert cl.distance_modulus([0.5, 0.1], grid).dims == ("omega_m", "w", "z")
    assert cl.distance_modulus(0.5, grid).dims == ("omega_m", "w")
    mu = cl.distance_modulus(sne.z, grid, z_hel=sne.z + 0.001).sel(omega_m=0.5, w=-1)
    np.testing.assert_array_equal(mu.sn, sne.sn)
    np.testing.assert_allclose(
        mu, twins.modulus(sne.z, 0.5, 0.5, z_hel=sne.z.values + 0.001), rtol=0, atol=1e-8
    )


@pytest.mark.parametrize(
    ("z", "h0", "words"), [(0, 70, "z is 0"), (np.nan, 70, "z is nan"), (1, 0.7, "h0 is 0.7")]
)
def test_bad_input_is_named(z, h0, words):
    with pytest.raises(ValueError, match=words):
        cl.distance_modulus(z, cl.grid(omega_m=0.3), h0=h0)
