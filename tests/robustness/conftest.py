"""Small made-up catalogues, and the command line."""

import numpy as np
import pytest
import xarray as xr
from cli.conftest import command  # noqa: F401


@pytest.fixture
def survey():
    """A function that makes a catalogue's redshifts and errors, with neighbours correlated if asked."""

    def make(count, correlation=0.0):
        z = np.geomspace(0.02, 1.2, count)
        errors = np.random.default_rng(count).uniform(0.1, 0.25, count)
        columns = {"z": ("sn", z), "mu": ("sn", np.zeros(count)), "mu_err": ("sn", errors)}
        if correlation:
            shared = correlation * np.exp(-abs(np.log(z[:, None] / z)))
            columns["covariance"] = (
                ("sn", "sn_other"),
                (shared + (1 - correlation) * np.eye(count)) * np.outer(errors, errors),
            )
        return xr.Dataset(columns)

    return make
