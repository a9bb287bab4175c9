"""Derived quantities and bands, against closed forms and astropy."""

import numpy as np
import pytest
import twins
import xarray as xr
from astropy.cosmology import w0waCDM
from scipy import optimize, stats

import cubelike as cl

GRID = cl.grid(omega_m=(0.15, 0.45, 31), w=(-1.4, -0.3, 56), wa=(-2.8, 1.2, 51), h0=68)
PIVOT = 0.25  # in 1 − a
POST = cl.posterior(
    -0.5 * ((GRID.omega_m - 0.3) / 0.02) ** 2
    - 0.5 * ((GRID.w + PIVOT * GRID.wa + 1.05) / 0.04) ** 2
    - 0.5 * ((GRID.wa + 0.8) / 0.3) ** 2
)


def test_each_quantity_of_each_draw():
    draws = cl.derive(POST, "q0", "j0", "z_t", "age", n=20, early=lambda p: p.w + p.wa).squeeze()
    omega_m, w, wa = draws.omega_m, draws.w, draws.wa
    np.testing.assert_allclose(draws.q0, 0.5 + 1.5 * w * (1 - omega_m), atol=1e-6)
    np.testing.assert_allclose(draws.j0, 1 + 1.5 * (1 - omega_m) * (3 * w * (1 + w) + wa), atol=1e-6)
    np.testing.assert_array_equal(draws.early, w + wa)
    for row in draws.to_dataframe().itertuples():
        referee = w0waCDM(68, row.omega_m, 1 - row.omega_m, w0=row.w, wa=row.wa)
        assert row.age == pytest.approx(referee.age(0).value * (1 - 3.5e-4), rel=2e-4)  # radiation
        start = optimize.brentq(lambda z, r=referee: r.Om(z) + (1 + 3 * r.w(z)) * r.Ode(z), 0.2, 3)
        assert row.z_t == pytest.approx(start, abs=2e-4)


def test_the_pivot_and_the_figure_of_merit():
    draws = cl.derive(POST, "w_pivot")
    assert draws.z_pivot == pytest.approx(PIVOT / (1 - PIVOT), abs=0.005)
    assert draws.figure_of_merit == pytest.approx(1 / (0.04 * 0.3), rel=0.02)
    np.testing.assert_allclose(cl.interval(draws, "w_pivot"), [-1.09, -1.05, -1.01], atol=0.0008)


def test_noise_is_under_a_hundredth_of_the_width_and_a_seed_fixes_it():
    bounds = np.array([cl.interval(cl.derive(POST, "q0", seed=seed), "q0") for seed in (0, 0, 1, 2, 3)])
    np.testing.assert_array_equal(bounds[0], bounds[1])
    assert 0 < np.ptp(bounds, axis=0).max() < 0.01 * np.ptp(bounds[0])


def test_published_data(data_folder):
    options = {"probes": ["desi-dr2", "planck2018"], "statistics": "chi2"}
    pantheon = cl.derive(cl.fit(cl.load_catalog("pantheon+"), "flat-w0wa", **options), "w_pivot").squeeze()
    assert pantheon.z_pivot == pytest.approx(0.28, abs=0.01)
    assert pantheon.figure_of_merit == pytest.approx(169, rel=0.04)
    assert (pantheon.w_pivot.mean(), pantheon.w_pivot.std()) == pytest.approx((-0.973, 0.026), abs=0.003)
    des = cl.derive(cl.fit(cl.load_catalog("des-dovekie"), "flat-w0wa", **options), "q0", "z_t")
    moments = [des.q0.mean(), des.q0.std(), des.z_t.mean(), des.z_t.std()]
    assert moments == pytest.approx([-0.34, 0.06, 0.74, 0.03], abs=0.008)


def test_bands():
    z = np.array([0, 0.33, 1, 2])
    found = cl.bands(POST, z=z, levels=0.683).squeeze()
    share = z / (1 + z) - PIVOT
    law = stats.norm(-1.05 - 0.8 * share[:, None], np.hypot(0.04, 0.3 * share)[:, None])
    np.testing.assert_allclose(found.w, law.ppf([0.1585, 0.5, 0.8415]), atol=0.003)
    thin = cl.grid(omega_m=(0.35, 0.35 + 1e-9, 2), omega_k=0.1, w=-0.8, wa=-0.5, h0=68)
    one = cl.bands(cl.prior(thin), z=z[1:], levels=0.683).squeeze().sel(bound="median")
    referee, z = w0waCDM(68, 0.35, 0.55, w0=-0.8, wa=-0.5), z[1:]
    expected = {
        "w": referee.w(z),
        "density": referee.de_density_scale(z),
        "rate": referee.H(z).value / (1 + z),
        "q": (referee.Om(z) + (1 + 3 * referee.w(z)) * referee.Ode(z)) / 2,
        "om": (referee.efunc(z) ** 2 - 1) / ((1 + z) ** 3 - 1),
        "residual": referee.distmod(z).value - twins.modulus(z, 0.3, 0.7, h0=68),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(one[name], values, atol=1e-6, err_msg=name)


def test_a_saved_fit_of_a_users_expansion_serves_every_reduction(tmp_path):
    linear = cl.Expansion("linear", w=lambda z, slope: -1 + slope * z / (1 + z))
    model = cl.Model("linear", expansion=linear, omega_m=(0.05, 0.6), slope=(-3, 1))
    post = cl.fit(twins.catalog(2000), model, nuisance={"odd": np.arange(2000) % 2})
    cl.save(post, tmp_path / "post.nc")
    draws = cl.derive(cl.open_cube(tmp_path / "post.nc"), "q0", "j0", n=5000)
    xr.testing.assert_allclose(draws, cl.derive(post, "q0", "j0", n=5000))
    np.testing.assert_allclose(draws.j0, 1 + 1.5 * draws.omega_lambda * draws.slope, atol=1e-6)
    cl.save(draws, tmp_path / "draws.nc")
    saved = cl.open_cube(tmp_path / "draws.nc")
    xr.testing.assert_allclose(cl.interval(saved, "odd"), cl.interval(draws, "odd"))
    assert cl.marginal(saved, "q0").integrate("q0").values == pytest.approx(1)
    assert cl.contours(saved, "q0", "odd").sizes["statistic"] == 3
    assert "smooth_median" in cl.table({"mine": saved}, parameters=["j0"])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: cl.derive(POST, "q1"), "no derived quantity 'q1'"),
        (lambda: cl.derive(POST.drop_vars("h0"), "age"), "age needs h0"),
        (lambda: cl.derive(POST, w=lambda p: p.w), "already among"),
        (lambda: cl.derive(POST, x=lambda p: p.w0), "function for x failed"),
        (lambda: cl.derive(POST, x=lambda p: 3), "one number for each draw"),
        (lambda: cl.derive(cl.marginal(cl.prior(GRID), "omega_m"), "q0"), "integrated out"),
        (lambda: cl.bands(POST, "h"), "no band 'h'"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(ValueError, match=words):
        call()


def test_a_band_steps_at_the_edge_of_a_bin():
    grid = cl.grid(expansion=cl.w_bins([0.5], "two-bins"), omega_m=(0.3, 0.31, 3), w1=-0.8, w2=-1.4)
    w = cl.bands(cl.prior(grid), "w", levels=0.683).w.squeeze().sel(bound="median")
    np.testing.assert_allclose(w, np.where(w.z < 0.5, -0.8, -1.4), atol=1e-5)
    assert np.ptp(w.z.values[abs(w.z - 0.5).values.argsort()[:2]]) < 0.002


def test_another_samplers_chain_is_never_read_as_the_wrong_expansion():
    values = {"omega_m": np.full(20, 0.3), "w0": np.linspace(-1.2, -0.7, 20), "w1": np.zeros(20)}
    chain = xr.Dataset({name: ("draw", each) for name, each in values.items()})
    with pytest.raises(ValueError, match="the draws have w0, which the expansion 'standard' lacks"):
        cl.derive(chain, "q0")
    expected = (1 + 3 * 0.7 * values["w0"]) / 2
    np.testing.assert_allclose(cl.derive(chain, "q0", expansion="jbp").q0, expected, atol=1e-6)
    renamed = chain.rename(w0="w", w1="wa")
    np.testing.assert_allclose(cl.derive(renamed, "q0").q0, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("edit", "lost"),
    [
        (lambda post: post.integrate("wa"), "wa"),
        (lambda post: post.integrate("omega_lambda"), "omega_lambda"),
        (lambda post: cl.marginal(post, "omega_m", "wa"), "omega_lambda"),
        (lambda post: cl.to_samples(post, 50)[["omega_m", "wa"]], "omega_lambda"),
        (lambda post: cl.marginal(cl.to_samples(post, 50), "omega_m", "omega_lambda"), "w"),
    ],
)
def test_a_parameter_that_is_gone_never_takes_its_default(edit, lost):
    post = cl.prior(cl.grid(omega_m=(0.2, 0.4, 5), omega_lambda=(0.5, 0.8, 5), w=-0.8, wa=(-1, 0, 5)))
    for reduction in cl.derive, cl.bands:
        with pytest.raises(ValueError, match=f"^{lost} has been integrated out"):
            reduction(edit(post), "q0" if reduction is cl.derive else "q")


def test_a_function_that_changed_since_the_fit_is_refused():
    before, after = (cl.Expansion("mine", w=lambda z, w0, k=k: w0 + k * z) for k in (0.0, 0.5))
    post = cl.prior(cl.grid(expansion=before, omega_m=(0.2, 0.4, 5), w0=-1))
    assert cl.derive(post, "q0", n=50, expansion=before).q0.max() < 0
    with pytest.raises(ValueError, match="made with another function"):
        cl.derive(post, "q0", expansion=after)


def test_a_quantity_that_is_constant_or_absent_leaves_a_table_whole():
    draws = cl.derive(
        cl.prior(cl.grid(omega_m=(0.2, 0.4, 5), omega_lambda=(-0.3, -0.1, 5))), "z_t", "w_pivot"
    )
    assert draws.z_t.isnull().all() and (draws.w_pivot == -1).all()
    assert cl.table(draws).split()[2:5] == ["omega_m", "omega_lambda", "omega_k"] and "z_t" not in cl.table(
        draws
    )


def test_the_age_uses_the_option_h0():
    post = cl.fit(
        cl.load_catalog("riess1998"), cl.Model("fixed", omega_m=(0.3, 0.3001)), h0=65.2, statistics="chi2"
    )
    expected = w0waCDM(65.2, 0.3, 0.7).age(0).value
    assert cl.derive(post, "age", n=100).age.mean() == pytest.approx(expected, rel=1e-3)
