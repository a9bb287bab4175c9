"""`fit` and `compare` on likelihoods whose integrals are known."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats
from synthetic_cubes import normal

import cubelike as cl
from cubelike.models import zoom
from cubelike.models.fit import fitted_cube

pytestmark = pytest.mark.usefixtures("analytic")
TAILS = [0.1585, 0.5, 0.8415]


def log_pdf(values, mean, sigma):
    return normal(values, mean, sigma) - np.log(sigma * np.sqrt(2 * np.pi))


def flat(**_):
    return 0.0


def narrow(omega_m, **_):
    return log_pdf(omega_m, 0.3, 1e-4)


def broad(omega_m, **_):
    return log_pdf(omega_m, 0.35, 0.05)


def step(omega_m, **_):
    return np.where(abs(omega_m - 0.3) < 0.0125, np.log(40), -np.inf)


def hidden_mode(omega_m, w, **_):
    wide = log_pdf(omega_m, 0.25, 0.04) + log_pdf(w, -2, 0.2)
    thin = log_pdf(omega_m, 0.8, 0.002) + log_pdf(w, 0, 0.008)
    return np.logaddexp(np.log(0.7) + wide, np.log(0.3) + thin)


def banana(omega_m, omega_lambda, **_):
    return log_pdf(omega_m, 0.5, 0.08) + log_pdf(omega_lambda, 1 - omega_m + omega_m**2 / 2, 0.002)


def thread(omega_m, w, wa, **_):
    bent = wa + 3.5 * w + 2 * (w + 0.85) ** 2
    return log_pdf(w, -0.85, 0.06) + log_pdf(bent, -3.5, 0.04) + log_pdf(omega_m - 0.08 * w, 0.38, 0.003)


def curved_thread(omega_m, omega_lambda, **others):
    return thread(omega_m, **others) + log_pdf(omega_m + omega_lambda, 1, 0.002)


def sheet(omega_m, omega_lambda, w, wa, **_):
    return log_pdf(omega_lambda, 1 - omega_m + 0.1 * np.sin(w) + 0.03 * wa**2, 0.003)


# Each likelihood integrates to 1, so Z is one over the prior's volume. The cut w + wa < 0 leaves 15.5 of 20.
CASES = [
    ("flat-lcdm", [narrow, broad], 0.99, 0.005),
    ("flat-lcdm", [step], 0.99, 0.005),
    ("flat-wcdm", [hidden_mode], 0.99 * 4, 0.005),
    ("lcdm", [banana], 0.99 * 3, 0.005),
    ("flat-w0wa", [thread], 0.99 * 15.5, 0.05),
    ("w0wa", [curved_thread], 0.99 * 3 * 15.5, 0.05),
    ("w0wa", [sheet], 3, 0.05),
]


@pytest.mark.parametrize(("model", "functions", "volume", "accuracy"), CASES)
def test_the_evidence_is_within_its_error_and_the_error_is_small(model, functions, volume, accuracy):
    found = cl.compare(functions, [model])
    assert (abs(found.log_evidence + np.log(volume)) <= found.log_evidence_error).all()
    assert (found.log_evidence_error < accuracy).all()


@pytest.mark.parametrize(("model", "functions", "volume", "accuracy"), CASES[:-1])
def test_a_zoomed_grid_has_the_evidence_of_the_whole_model(model, functions, volume, accuracy):
    np.testing.assert_allclose(cl.evidence(fitted_cube(functions, model)), -np.log(volume), atol=accuracy)


def test_one_grid_serves_statistics_of_very_different_widths():
    found = cl.interval(cl.fit([narrow, broad], "flat-lcdm"), "omega_m")
    np.testing.assert_allclose((found - [[0.3], [0.35]]) / [[1e-4], [0.05]], [[-1, 0, 1]] * 2, atol=0.01)
    assert (found.status == "ok").all()


def test_a_narrow_second_mode_is_kept():
    post = cl.fit([hidden_mode], "flat-wcdm")
    assert post.where(post.w > -1, 0).integrate(["omega_m", "w"]).item() == pytest.approx(0.3, abs=0.002)
    assert cl.interval(post, "w").status == "disjoint"


def test_intervals_along_a_thread_in_four_dimensions():
    found = cl.summary(fitted_cube([curved_thread], "w0wa")).interval[0]
    for name, mean, sigma in (
        ("w", -0.85, 0.06),
        ("omega_k", 0, 0.002),
        ("omega_m", 0.312, np.hypot(0.0048, 0.003)),
    ):
        np.testing.assert_allclose(
            found.sel(parameter=name), stats.norm(mean, sigma).ppf(TAILS), atol=0.04 * sigma
        )


def test_a_grid_that_cannot_resolve_the_posterior_says_so(monkeypatch):
    monkeypatch.setattr(zoom, "MAX_CELLS", 400)
    with pytest.warns(UserWarning, match="unresolved"):
        post = cl.fit([banana], "lcdm", method="grid")
    assert cl.interval(post, "omega_m").status == "unresolved"
    found = cl.interval(cl.fit([banana], "lcdm"), "omega_m")  # by default it gives draws instead
    np.testing.assert_allclose(found[0], stats.norm(0.5, 0.08).ppf(TAILS), atol=0.01 * 0.16)
    assert found.status == "ok"


@pytest.mark.parametrize(
    ("shape", "density"),
    [
        ((0.01, 1, "log"), 1 / (0.3 * np.log(100))),
        (stats.norm(0.36, 0.01), stats.norm(0.36, np.hypot(0.01, 1e-4)).pdf(0.3)),
        (stats.cauchy(0.4, 0.1), stats.cauchy(0.4, 0.1).pdf(0.3)),
    ],
)
def test_other_shapes_of_prior_even_far_in_their_tails(shape, density):
    model = cl.Model("mine", omega_m=shape)
    assert cl.compare([narrow], [model]).log_evidence.item() == pytest.approx(np.log(density), abs=0.002)
    assert cl.evidence(fitted_cube([narrow], model)).item() == pytest.approx(np.log(density), abs=0.002)


def test_a_fitted_cube_keeps_its_prior_in_a_file_and_under_a_new_shape(tmp_path):
    def likelihood(omega_m, w, wa, **_):
        return log_pdf(omega_m, 0.3, 0.001) + log_pdf(w, -1, 0.1) + log_pdf(wa, 1, 0.1)  # half is cut away

    cl.save(fitted_cube([likelihood], "flat-w0wa"), tmp_path / "cube.nc")
    cube = cl.open_cube(tmp_path / "cube.nc")
    found = cl.summary(cube)
    assert found.log_evidence.item() == pytest.approx(np.log(0.5 / (0.99 * 15.5)), abs=0.05)
    assert found.posterior_mean.sel(parameter="w").item() == pytest.approx(
        -1 - 0.1 / np.sqrt(np.pi), abs=0.001
    )
    assert found.attrs["prior"].endswith("cut to w + wa < 0")
    assert found.attrs["model"] == "flat-w0wa"
    log = cl.evidence(cube, cl.prior(cube, omega_m="log")) - found.log_evidence
    assert float(log[0]) == pytest.approx(np.log(0.99 / (0.3 * np.log(100))), abs=1e-3)
    with pytest.raises(ValueError, match="cannot be normalised"):
        cl.evidence(cube, cl.prior(cube, w=(-2, 0)))  # how much of it the cut leaves is not recorded


@pytest.mark.parametrize(
    "make",
    [
        lambda cube: cl.prior(cube).where(cube.omega_m > 0.3),
        lambda cube: cl.prior(cube) * cube.omega_m,
        lambda cube: cl.prior(cube, omega_m=cube.omega_m**2),
        lambda cube: cl.prior(cube, omega_lambda=(0.5, 0.9)),
        lambda cube: cl.prior(cl.grid(omega_m=cube.omega_m.values)),
        lambda cube: cl.prior(cube, omega_m=stats.norm(0.7, 0.01)),  # drags the posterior off the grid
    ],
)
def test_no_evidence_is_given_that_depends_on_what_a_zoom_left_out(make):
    cube = fitted_cube([broad], "flat-lcdm")
    with pytest.raises(ValueError, match="zoomed"):
        cl.evidence(cube, make(cube))
    found = cl.summary(cube, make(cube))
    assert found.log_evidence.isnull().all()
    assert found.interval.notnull().all()


def test_a_slice_through_a_zoomed_posterior_has_no_evidence():
    cube = fitted_cube([broad], "flat-lcdm")
    with pytest.raises(ValueError, match="runs off"):
        cl.evidence(cube.sel(omega_m=slice(0.35, None)).chunk()).compute()


def test_a_fit_that_spans_its_whole_prior_takes_any_other():
    cube = fitted_cube([lambda omega_m, **_: np.log(omega_m)], "flat-lcdm", chunks=100)
    masked = cl.prior(cube).where(cube.omega_m > 0.5)
    assert np.exp(cl.evidence(cube, masked)).item() == pytest.approx(0.75, abs=1e-3)


def test_occam_priors_regions_and_models_of_zero_area():
    models = ["eds", "open", "flat-lcdm", cl.Model("square", omega_m=(0, 1), omega_lambda=(0, 2))]
    regions = {"open": lambda p: p.omega_k > 0, "flat": lambda p: p.omega_k == 0, "all": lambda p: True}
    found = cl.compare([flat], models, model_prior="occam", regions=regions).squeeze("statistic")
    np.testing.assert_allclose(found.probability, np.array([4, 1, 1, 1]) / 7)
    expected = np.array([[0, 4, 4], [1, 0, 1], [0, 1, 1], [0.25, 0, 1]]) / 7
    np.testing.assert_allclose(found.region_probability, expected, atol=2e-4)
    np.testing.assert_allclose(found.region_prior, expected, atol=2e-4)


def test_sensitivity_best_fit_and_saving(tmp_path):
    found = cl.compare([narrow], ["flat-lcdm", cl.Model("exact", omega_m=0.3)], sensitivity=True)
    expected = -np.log([0.99, 0.3 * np.log(100)])
    np.testing.assert_allclose(found.log_evidence_by_prior[0, 0], expected, atol=1e-3)
    np.testing.assert_allclose(found.max_log_likelihood, narrow(0.3), atol=1e-4)
    np.testing.assert_allclose(found.best_fit[0], [[0.3, 0.7, 0, -1, 0, 0]] * 2, atol=1e-5)
    cl.save(found, tmp_path / "odds.nc")
    xr.testing.assert_equal(cl.open_cube(tmp_path / "odds.nc"), found)


def test_the_best_fit_stops_at_the_bounds_and_the_cut():
    found = cl.compare(
        [lambda omega_m, w, wa, **_: normal(omega_m, 1.2, 0.1) + normal(w, 0, 0.1) + normal(wa, 0.2, 0.1)],
        "flat-w0wa",
    )
    assert found.max_log_likelihood.item() == pytest.approx(-3, abs=0.005)


def test_an_impossible_model():
    functions = [lambda omega_m, **_: np.where(omega_m < 1, 0, -np.inf)]
    heavy = cl.Model("heavy", omega_m=(2, 3))
    found = cl.compare(functions, [heavy, "eds", "flat-lcdm"])
    assert found.probability.values.tolist() == [[0, 0, 1]]
    assert (found.log_evidence_error < 1e-6).all()
    for call in lambda: cl.compare(functions, [heavy]), lambda: cl.fit(functions, heavy):
        with pytest.raises(ValueError, match="only impossible"):
            call()


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ([], {}, "one or more"),
        (["eds", "eds"], {}, "its own name"),
        (["eds"], {"model_prior": "simple"}, "'equal', 'occam'"),
        (["eds", "open"], {"model_prior": {"eds": 1}}, "a weight for each"),
        (["eds", "open"], {"model_prior": {"eds": 1, "open": -1}}, "not negative"),
        (["open"], {"regions": {"dense": "omega_m > 1"}}, "names to functions"),
        (["open"], {"regions": {"dense": lambda p: p.omega_m}}, "boolean"),
        ([cl.Model("none", omega_m=(0, 1), where=lambda p: p.w > 0)], {}, "leaves nothing"),
        ([cl.Model("none", omega_m=0.3, where=lambda p: p.w > 0)], {}, "leaves nothing"),
    ],
)
def test_bad_comparisons(models, options, message):
    with pytest.raises(ValueError, match=message):
        cl.compare([flat], models, **options)
