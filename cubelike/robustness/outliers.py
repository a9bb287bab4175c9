"""Which supernovae the ``mixture`` statistic takes for outliers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from cubelike.cube.likelihood import Likelihood
from cubelike.cube.parameters import as_grid, grid
from cubelike.kernels.cells import Cells
from cubelike.kernels.distances import Curves
from cubelike.models.fit import fit
from cubelike.models.model import Model
from cubelike.reduce.samples import to_samples
from cubelike.statistics.heavy_tails import Mixture

_DRAWS = 256


def outlier_probability(
    catalog: xr.Dataset, model: Model | str | Mapping[str, float] = "flat-lcdm", **likelihood_options: Any
) -> xr.DataArray:
    """Give each supernova's probability of being a bad measurement, in Press's (1997) model.

    The bad fraction, a free offset and the model's free parameters are marginalised, the last over 256
    draws from the posterior, with a fixed seed.

    Parameters
    ----------
    catalog
        A catalogue without a covariance.
    model
        A `Model`, the name of a built-in one, or the parameters of one universe.
    **likelihood_options
        ``h0``, ``outlier_scale`` and ``probes``, as for `likelihood`.

    Examples
    --------
    >>> import cubelike as cl
    >>> sne = cl.load_catalog("perlmutter1999")
    >>> chance = outlier_probability(sne, {"omega_m": 0.28})
    >>> sne.name[chance.argmax("sn")].item()
    '1997O'
    """
    reduced = Likelihood(catalog, statistics="mixture", **likelihood_options)
    if isinstance(model, Mapping):
        points = grid(**model)
    else:
        post = fit(catalog, model, statistics="mixture", **likelihood_options).squeeze("statistic")
        points = as_grid(to_samples(post, _DRAWS, seed=0) if post.ndim else post)
    parameters = xr.broadcast(*(points[name] for name in ("omega_m", "omega_lambda", "w", "alpha", "wa")))
    cells = Cells(*(each.to_numpy() for each in parameters))
    if not cells.possible.any():
        raise ValueError(f"the universe {model} is impossible, since it had no big bang")
    design = reduced.design
    assert design is not None
    chance = Mixture(design, design.sample.mu).outlier_probability(Curves(cells, design.redshifts))
    attrs = reduced.attrs | {"long_name": "probability of being an outlier"}
    return xr.DataArray(
        chance[np.argsort(design.order)], catalog["z"].coords, "sn", "outlier_probability", attrs
    )
