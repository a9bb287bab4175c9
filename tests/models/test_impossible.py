"""How much of a prior is universes with no big bang."""

import numpy as np
import pytest
from cli.conftest import command  # noqa: F401
from scipy.integrate import quad

import cubelike as cl


def loitering(omega_m):
    """The ΩΛ above which there is no big bang (Carroll, Press & Turner 1992)."""
    return 4 * omega_m * np.cosh(np.arccosh((1 - omega_m) / omega_m + 0j) / 3).real ** 3


SHARE = quad(lambda omega_m: max(2 - loitering(omega_m), 0), 0.01, 1)[0] / (0.99 * 3)  # of lcdm


def test_fit_compare_and_summary_give_the_closed_form():
    sne = cl.load_catalog("perlmutter1999")
    cube = cl.likelihood(sne, cl.grid(omega_m=(0.01, 1, 201), omega_lambda=(-1, 2, 201)), chunks=80)
    assert cl.summary(cube).impossible_share == pytest.approx(SHARE, abs=0.002)
    assert cl.summary(cube, {"omega_lambda": (-1, 1)}).impossible_share == 0
    assert cl.summary(cl.fit(sne, "lcdm")).impossible_share == pytest.approx(SHARE, abs=0.003)
    odds = cl.compare(sne, ["eds", "flat-lcdm", "lcdm"], statistics="chi2")
    assert odds.impossible_share.values == pytest.approx([0, 0, SHARE], abs=0.003)


def test_the_commands_say_so(command):  # noqa: F811
    for line in "fit perlmutter1999 --model lcdm", "compare perlmutter1999 --model eds --model lcdm":
        assert command(line).out.count("% is impossible universes") == 1
    assert "impossible" not in command("fit perlmutter1999").out
