"""`log_prob` under emcee and SciPy; and the real Cobaya, with CAMB, on our class and on our files."""

import pickle

import numpy as np
import pytest
import twins
from cli.conftest import command  # noqa: F401
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

import cubelike as cl

SNE = twins.catalog(400, correlated=True)
NAMES = ["omega_m", "omega_k", "w", "wa"]
POINTS = st.tuples(st.floats(-0.2, 1.2), st.floats(-1.5, 0.7), st.floats(-3, 0.5), st.floats(-3, 2))


@pytest.fixture(scope="module", params=["chi2", "scaled_chi2", "rank", "binned_median"])
def likelihoods(request, data_folder):
    probes = [], ["desi-dr2"], ["desi-dr2", "desi-cmb"], ["planck2018", "desi-dr2"], ["sdss-a"]
    return [cl.Likelihood(SNE, statistics=request.param, probes=each) for each in probes]


@given(points=st.lists(POINTS | st.just((0.3, 0, -0.9, -0.3)), min_size=1, max_size=20))
def test_one_point_is_a_cell_of_the_cube(likelihoods, points):
    for likelihood in likelihoods:
        log_prob = likelihood.log_prob(NAMES)
        expected = likelihood.at(**dict(zip(NAMES, np.transpose(points), strict=True)))[0]
        np.testing.assert_allclose(log_prob(points), expected, rtol=1e-7, atol=1e-4)
        np.testing.assert_allclose([log_prob(point) for point in points], expected, rtol=1e-7, atol=1e-4)


def test_it_travels_and_never_raises_for_a_value():
    expansion = cl.Expansion("mine", w=lambda z, a: a + 0 * z)
    log_prob = cl.Likelihood(SNE, statistics="rank", expansion=expansion).log_prob(["a"], omega_m=0.3)
    standard = cl.Likelihood(SNE, statistics="rank").log_prob(["w", "alpha"], omega_m=0.3)
    assert pickle.loads(pickle.dumps(log_prob))([-0.9]) == pytest.approx(standard([-0.9, 0]))
    assert pickle.loads(pickle.dumps(standard))([-0.9, 1]) == standard([-0.9, 1])
    assert isinstance(standard([-1, 0]), float)
    for name in "chi2", "rank":  # from worker to worker too, and in a cell that needs several series
        sent = curved = cl.Likelihood(SNE, statistics=name).log_prob(["omega_m", "omega_lambda"])
        for _ in range(2):
            sent = pickle.loads(pickle.dumps(sent))
        assert sent([0.3, 1.7]) == curved([0.3, 1.7]) > -np.inf
    assert [standard(point) for point in ([-1, -1], [np.nan, 0], [1e9, 0])] == [-np.inf] * 3
    with pytest.raises(ValueError, match="one statistic"):
        cl.Likelihood(SNE).log_prob(["omega_m"])
    with pytest.raises(ValueError, match="a value for each"):
        standard([-1])


def test_emcee_and_scipy_agree_with_fit(data_folder):
    emcee = pytest.importorskip("emcee")
    options = {"statistics": "rank", "probes": "desi-dr2"}
    log_prob = cl.Likelihood(SNE, **options).log_prob(["omega_m", "w"])
    best = optimize.minimize(lambda x: -log_prob(x), [0.3, -1], method="Nelder-Mead")
    odds = cl.compare(SNE, ["flat-wcdm"], **options)
    assert -best.fun == pytest.approx(odds.max_log_likelihood.item(), abs=1e-3)
    sampler, random = emcee.EnsembleSampler(200, 2, log_prob, vectorize=True), np.random.RandomState(0)
    sampler.run_mcmc(emcee.State(random.normal(best.x, 0.01, (200, 2)), random_state=random.get_state()), 500)
    found = np.quantile(sampler.get_chain(discard=100, flat=True)[:, 1], [0.1585, 0.5, 0.8415])
    expected = cl.interval(cl.fit(SNE, "flat-wcdm", **options), "w").values[0]
    np.testing.assert_allclose(found, expected, atol=0.04 * np.ptp(expected))


def cobaya_chi2(likelihood, cells):
    pytest.importorskip("camb")
    free = {name: {"prior": {"min": -100, "max": 100}} for name in ("omch2", "H0", "w")}
    info = {"likelihood": {"sn": likelihood}, "theory": {"camb": None}, "params": free | {"ombh2": 0.022}}
    model = pytest.importorskip("cobaya.model").get_model(info | {"debug": 40})
    points = [{"omch2": omega_m * (h0 / 100) ** 2 - 0.022645, "H0": h0, "w": w} for omega_m, h0, w in cells]
    return -2 * np.array([model.loglike(point, return_derived=False) for point in points])


CELLS = np.array([(0.33, 73, -1), (0.3, 72, -1), (0.3, 74, -0.9)])
RADIATION = 0.03  # CAMB has it, and it moves χ² by this much


@pytest.mark.parametrize(
    ("catalog", "options"),
    [("pantheon+", {"statistic": "rank", "nuisance": "drift"}), ("pantheon+sh0es", {"statistic": "chi2"})],
)
def test_the_cobaya_class(catalog, options, data_folder):
    found = cobaya_chi2({"class": "cubelike.adapters.cobaya.Supernovae", "catalog": catalog} | options, CELLS)
    own = cl.Likelihood(
        cl.load_catalog(catalog), statistics=options["statistic"], nuisance=options.get("nuisance")
    )
    expected = own.at(omega_m=CELLS[:, 0], h0=CELLS[:, 1] if "sh0es" in catalog else None, w=CELLS[:, 2])
    np.testing.assert_allclose(found, -2 * expected[0], atol=RADIATION)


def test_cobayas_own_reader_gets_the_robust_likelihood_from_our_files(command, tmp_path, data_folder):  # noqa: F811
    assert command("robust union --statistic smooth-median -o out").code == 0

    class Reader(pytest.importorskip("cobaya.likelihoods.sn.pantheonplus").PantheonPlus):
        install_options = None  # or else it insists on its own data too

    reader = {"external": Reader, "dataset_file": str(tmp_path / "out/config.dataset")}
    found, sne = cobaya_chi2(reader, CELLS), cl.load_catalog("union")
    expected = -2 * cl.Likelihood(sne, statistics="smooth_median").at(omega_m=CELLS[:, 0], w=CELLS[:, 2])[0]
    np.testing.assert_allclose(found - found[0], expected - expected[0], atol=RADIATION)
    for table, matrix, kind in (
        ("data.txt", "covtot.txt", "total"),
        ("hubble_diagram.txt", "covsys.txt", "systematic"),
    ):
        again = cl.load_catalog(f"out/{table}", covariance=f"out/{matrix}", covariance_kind=kind)
        mine = -2 * cl.Likelihood(again, statistics="chi2").at(omega_m=CELLS[:, 0], w=CELLS[:, 2])[0]
        np.testing.assert_allclose(mine, expected, atol=1e-4)
