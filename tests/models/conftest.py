import numpy as np
import pytest
import xarray as xr

from cubelike.cube.parameters import PARAMETERS, scanned
from cubelike.models import compare, fit


class Analytic:
    """Stands in for `Likelihood`. Its catalogue is a list of functions, one for each statistic."""

    def __init__(self, functions):
        self.functions, self.attrs = functions, {"catalog": "analytic"}
        self.statistics = ["chi2", "binned_median"][: len(functions)]

    def at(self, **values):
        shape = np.broadcast_shapes(*map(np.shape, values.values()))
        return np.array([np.broadcast_to(function(**values), shape) for function in self.functions], float)

    def cube(self, grid, chunks=None):
        axes = scanned(grid)
        sizes = {axis: grid.sizes[axis] for axis in axes}
        values = self.at(**{name: grid[name].variable.set_dims(sizes).values for name in PARAMETERS})
        coords = dict(grid.coords) | {"statistic": self.statistics}
        return xr.DataArray(values, coords, ("statistic", *axes), "log_likelihood", self.attrs)


@pytest.fixture
def analytic(monkeypatch):
    """Let `fit` and `compare` take likelihoods whose integrals are known in closed form."""
    for module in compare, fit:
        monkeypatch.setattr(module, "Likelihood", Analytic)
