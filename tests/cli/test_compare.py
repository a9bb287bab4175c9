"""``cubelike compare`` gives the library's numbers."""

import pytest

import cubelike as cl

MODELS = "--model eds --model flat-lcdm --model lcdm"


def test_json_holds_the_librarys_numbers(command):
    options = "--model-prior occam --region 'omega_lambda>0,omega-k<=0' --statistic chi2 --json"
    result = command(f"compare perlmutter1999 {MODELS} {options}").json
    expected = cl.compare(
        cl.load_catalog("perlmutter1999"),
        ["eds", "flat-lcdm", "lcdm"],
        model_prior="occam",
        regions={"region": lambda cells: (cells.omega_lambda > 0) & (cells.omega_k <= 0)},
        statistics=["chi2"],
    ).sel(statistic="chi2")
    models = result["models"]["chi2"]
    for name in ("log_evidence", "probability", "prior_probability"):
        assert [model[name] for model in models.values()] == pytest.approx(expected[name].values)
    best = expected.max_log_likelihood.values
    assert [model["best_fit_gain"] for model in models.values()] == pytest.approx(2 * (best - best[0]))
    assert set(models["lcdm"]["probability_by_prior"]) == {"uniform", "log"}
    (region,) = result["regions"]["chi2"].values()
    assert region["probability"] == pytest.approx(expected.region_probability.sum())


def test_the_table_states_the_priors_and_a_saved_comparison_prints_the_same(command):
    out = command("compare riess1998 --model eds --model flat-lcdm --prior omega_m=0.1:0.9 -o odds.nc").out
    assert all(words in out for words in ("from 0.1 to 0.9", "chi2", "binned_median", "gain", "P, log"))
    assert command("summary odds.nc").out == out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--model lcdm", "two models or more"),
        (f"{MODELS} --region 'h0>70'", "--region h0>70 is not understood"),
        (f"{MODELS} --region omega_m", "in quotes"),
        (f"{MODELS} --prior w=-2:0", "not free"),
        (f"{MODELS} -o missing/odds.nc", "no folder"),
    ],
)
def test_mistakes(command, arguments, words):
    command(f"compare riess1998 {arguments}").refused(words)
