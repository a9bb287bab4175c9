import csv
import io
import re
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cubelike as cl
from cubelike.analysis.quoting import Quoted

GRID = cl.grid(omega_m=(0, 0.6, 121), w=(-1, 0, 201))
FOUND = cl.summary(-0.5 * ((GRID.omega_m - 0.3121) / 0.0314) ** 2 - 0.5 * ((GRID.w + 1) / 0.1) ** 2)
AWKWARD = r"=SUM(A1) 50% of $x_1^2$ & {\input{a}} #3 ~ <b>|Ωm χ²"


def test_numbers_are_rounded_to_their_errors_and_limits_are_limits():
    cells = re.split(r"\s{3,}", cl.table({"mine": FOUND}).splitlines()[1])
    assert cells[-2:] == ["0.312 +0.031 -0.031", "< -0.804, 95%"]
    assert r"$0.312 \pm 0.031$ & $< -0.804$ (95\%)" in cl.table({"mine": FOUND}, format="latex")
    (row,) = csv.DictReader(io.StringIO(cl.table({"mine": FOUND}, format="csv")))
    assert [row[key] for key in ("omega_m", "w", "w_limit", "w_status")] == [
        "0.312",
        "",
        "-0.804",
        "upper_limit",
    ]


@given(st.floats(-1e4, 1e4), st.floats(1e-5, 1e3), st.floats(0.3, 3))
def test_rounding_moves_nothing_by_more_than_a_twentieth_of_the_error(median, minus, ratio):
    quoted = Quoted.of((median - minus, median, median + ratio * minus), "ok")
    printed = np.array([quoted.median, quoted.minus, quoted.plus], float)
    assert abs(printed - [median, minus, ratio * minus]).max() <= 0.051 * minus * min(ratio, 1)


@given(st.text(max_size=12) | st.just(AWKWARD))
def test_a_label_stays_text(label):
    cell = list(csv.reader(io.StringIO(cl.table({label: FOUND}, format="csv"), newline="")))[1][0]
    assert cell.removeprefix("'") == label.removeprefix("'") and not cell.lstrip().startswith(tuple("=+-@"))
    markdown = cl.table({label: FOUND}, format="markdown").splitlines()
    assert [re.sub(r"\\.", "", line).count("|") for line in markdown] == [5, 5, 5]
    latex = cl.table({label: FOUND}, format="latex").splitlines()
    assert len(latex) == 7 and re.sub(r"\\.", "", latex[4]).count("&") == 3
    assert r"\input" not in latex[4]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(tmp_path):
    body = cl.table({AWKWARD: FOUND, "[a]*": FOUND}, format="latex")
    (tmp_path / "t.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}")
    subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "t.pdf").exists()


def test_a_comparison_of_format_version_1_has_its_gain():
    odds = cl.compare(cl.load_catalog("riess1998"), ["eds", "flat-lcdm"], statistics="chi2")
    assert cl.table(odds.drop_vars(["chi2_gain", "significance"])) == cl.table(odds)
    assert cl.table(odds).splitlines()[1].split()[:3] == ["flat-lcdm", "chi2", "33.9"]
