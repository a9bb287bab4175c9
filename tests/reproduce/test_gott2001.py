"""Gott et al. 2001 against values from direct quadrature, and against the paper where it is right."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from cubelike.cli.app import app

# In the order of the tables' rows, per cent. They are held to 0.1, which ln Z good to 0.005 allows.
EXACT = {
    "table3": [38.75, 8.30, 1.20, 11.90, 39.84],
    "table4": [9.23, 0.33, 3.31, 11.07, 35.36, 0.48, 26.72, 11.31, 2.12, 0.05],
    "table6": [2.38, 7.98, 35.76, 38.51, 15.36],
    "table7": [15.34, 0.96, 2.46, 2.21, 58.77, 0.79, 7.81, 10.58, 0.86, 0.21],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gott") / "new folder"
    result = CliRunner().invoke(app, ["reproduce", "gott2001", "-o", str(folder)], catch_exceptions=False)
    assert "## Table 8" in result.stdout
    return folder


@pytest.fixture
def table(folder):
    return lambda name: pd.read_csv(folder / f"{name}.csv", index_col=0)


def test_the_report_holds_every_table_and_figure(folder):
    report = (folder / "report.md").read_text("utf-8")
    assert all(f"## Table {number}:" in report for number in range(1, 9))
    for name in ("1", "2", "3a", "3b", "4a", "4b", "5", "6"):
        assert f"(figure{name}.png)" in report
        assert (folder / f"figure{name}.png").read_bytes().startswith(b"\x89PNG")
    assert "from Ωm = 0.300 to 0.321" in " ".join(report.split())


def test_the_hubble_constant(table):
    methods = table("table1")
    assert methods[["N", "N (paper)"]].sum().tolist() == [354, 331]
    assert methods.loc["SNe I"].tolist() == [63, 55, 60, 60]
    medians = table("section3")[["median", "lower", "upper"]].values.tolist()
    assert medians[:6] == [
        [67, 65, 69],
        [66, 64, 69],
        [65, 62, 68],
        [65, 62, 67],
        [69, 65, 71],
        [70, 60.5, 75],
    ]


def test_table_2_agrees_in_every_printed_digit(table):
    values = table("table2")
    for name in ("Ωm", "probability %"):
        np.testing.assert_array_equal(
            [float(f"{value:.3g}") for value in values[name]], values[f"{name} (paper)"]
        )
    assert values["relative likelihood"].equals(values["relative likelihood (paper)"])


@pytest.mark.parametrize("name", EXACT)
def test_model_probabilities(table, name):
    values = table(name)
    np.testing.assert_allclose(values["posterior %"], EXACT[name], atol=0.1)
    np.testing.assert_allclose(values["prior %"], values["prior % (paper)"], atol=0.12)  # 10.96 is 10.85


def test_the_papers_own_count_gives_its_table_3(table):
    values = table("table3")
    np.testing.assert_allclose(values["with 12/4"], [67.28, 4.44, 0.64, 6.36, 21.28], atol=0.1)


def test_table_5_adds_up(table):
    values = table("table5")["posterior %"]
    assert values[["ΩΛ > 0", "closed"]].tolist() == pytest.approx([73.4, 11.7], abs=0.1)
    assert [values.iloc[:3].sum(), values.iloc[3:].sum()] == pytest.approx([100, 100], abs=1e-3)


def test_table_8(table):
    values = table("table8")
    assert values[["too bright", "too faint"]].values.tolist() == [[4, 38], [10, 32], [21, 21], [31, 11]]
    assert values["relative likelihood"].tolist() == pytest.approx([7.6e-5, 1, 365.8, 2.91], rel=2e-3)


def test_the_odds_of_section_8(table):
    odds = table("section8").dropna()["odds"]
    assert odds.tolist() == pytest.approx([3.96, 1.65, 1.87, 2.20, 6.8, 1.95], rel=0.01)  # two ln Z to 0.005
