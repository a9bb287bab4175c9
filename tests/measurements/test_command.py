"""``cubelike median``."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from cubelike.cli.app import app


@pytest.fixture
def median(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(app, ["median", *words], catch_exceptions=False).stdout


def test_json_holds_the_interval_the_groups_and_the_means(median):
    found = json.loads(median("huchra", "--where", "date<=1999.458", "--by", "type", "--json"))
    assert [found[name] for name in ("count", "estimate", "lower", "upper")] == [354, 67, 65, 69]
    assert found["groups"]["r"] == {"count": 1, "estimate": 74, "lower": None, "upper": None, "coverage": 1}
    assert (found["without"]["S"]["count"], found["systematic"]) == (354 - 63, 7.25)
    assert found["mean"] == pytest.approx(79.0, abs=0.05)


def test_the_table_keeps_the_digits_of_precise_values(median):
    words = " ".join(median("newton-g").split())
    assert "true median 16 6.674082 6.6726 to 6.67435 97.87%" in words
    assert "6.67377 ± 0.00027" in words


@pytest.mark.parametrize("rows", ["5,a\n", "5,$a_$\n5,[/b]\n", "-1,a\n1,a\n", "1e30,a\n2e30,\n3e30,b\n"])
def test_the_smallest_lists_print_and_draw(median, rows):
    Path("list.csv").write_text("value,team\n" + rows)
    assert "too few" in median("list.csv", "--by", "team", "--plot", "list.png")
    assert Path("list.png").read_bytes().startswith(b"\x89PNG")
