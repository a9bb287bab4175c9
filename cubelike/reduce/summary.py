"""Everything that a table and a corner plot need, from one pass over a cube."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import xarray as xr

from cubelike.cube.parameters import PARAMETERS, as_grid
from cubelike.reduce import layout
from cubelike.reduce.best_fit import best_of
from cubelike.reduce.derived import change_variables, parents
from cubelike.reduce.interval import BOUNDS, interval_of
from cubelike.reduce.marginals import Marginals, gather
from cubelike.reduce.posterior import log_evidence, marginal, source_of
from cubelike.reduce.prior import factors_for

_BINNED = "_binned"


def summary(cube: xr.DataArray, prior: xr.DataArray | None = None, *, level: float = 0.683) -> xr.Dataset:
    """Reduce a cube to its marginals, intervals, evidence and best fit, evaluating each cell once.

    Parameters
    ----------
    cube
        A log-likelihood. A posterior, such as `fit` returns, gives all but the evidence and best fit.
    prior
        As for `posterior`.
    level
        The probability inside each equal-tailed interval.

    Returns
    -------
    xarray.Dataset
        In memory. Over ``statistic`` and ``parameter`` (scanned, then derived): ``interval`` (over
        ``bound`` too), ``status``, ``posterior_mean``, ``posterior_std`` and ``best_fit``, the best cell
        that the prior allows. Over ``statistic``: ``log_evidence``, ``max_log_likelihood``, ``n_tied``.
        `summary_marginal` gives back its one- and two-axis marginals. ``log_evidence`` is NaN where
        `evidence` would refuse.

    Examples
    --------
    >>> import cubelike as cl
    >>> omega_m = cl.grid(omega_m=(0, 1, 201)).omega_m
    >>> found = summary(-0.5 * ((omega_m - 0.3) / 0.05) ** 2)
    >>> found.interval.sel(parameter="omega_lambda").values.round(3).tolist()
    [0.65, 0.7, 0.75]
    """
    layout.require_level(level)
    is_density = getattr(cube, "name", None) in ("posterior", "prior") and prior is None
    if is_density:
        cube, factors = source_of(cube)
    else:
        cube = layout.as_cube(cube)
        factors = factors_for(cube, prior)
    axes = layout.axes_of(cube)
    keys = [names for count in (0, 1, 2) for names in combinations(axes, count)]
    sums, marginals = gather(cube, factors, keys, find_best=not is_density)
    found = _table(cube, marginals, level)
    if factors and not is_density:
        best = best_of(sums, cube, len(axes))
        dims = best.n_tied.dims
        values = np.moveaxis(np.array([best[name].values for name in found.parameter.values]), 0, -1)
        found["best_fit"] = found.posterior_mean.variable.copy(data=values.reshape(found.status.shape))
        found.best_fit.attrs = layout.named("value at the best fit")
        found["max_log_likelihood"], found["n_tied"] = best.log_likelihood.variable, best.n_tied.variable
        ln_z = log_evidence(sums, len(axes), factors)
        found["log_evidence"] = (dims, ln_z, layout.named("log evidence ln Z"))
    return found.assign_attrs(layout.provenance(marginals[()], scanned=" ".join(axes)))


def summary_marginal(summary: xr.Dataset, *names: str) -> xr.DataArray:
    """Take the marginal of one or two parameters from a summary, as a posterior.

    Examples
    --------
    >>> import cubelike as cl
    >>> grid = cl.grid(omega_m=(0, 1, 11), w=(-2, 0, 21))
    >>> summary_marginal(summary(-(grid.omega_m**2) - grid.w**2), "w", "omega_m").dims
    ('w', 'omega_m')
    """
    axes, known = summary.attrs["scanned"].split(), summary.parameter.values.tolist()
    curvature = [axis for axis in axes if axis in PARAMETERS[:3]]
    needed = {axis for name in names for axis in ([name] if name in axes else curvature)}
    key = _variable_name([axis for axis in axes if axis in needed])
    if key not in summary or not set(names) <= set(known):
        raise ValueError(
            f"the summary has no marginal over {names}; it holds each of {', '.join(known)}, and pairs of "
            "the scanned ones. Use cubelike.posterior(cube, keep=...) for others"
        )
    stored = summary[key].drop_vars("level").compute()
    stored = stored.rename(
        {dim: str(dim).removesuffix(_BINNED) for dim in stored.dims if _BINNED in str(dim)}
    )
    if needed >= set(curvature) and "omega_m" in stored.coords:
        stored = stored.assign_coords(as_grid(stored).coords)
        stored = stored.drop_vars([axis for axis in axes if axis not in needed])
    attrs = layout.provenance(summary, "posterior density")
    del attrs["scanned"]
    return marginal(stored.rename("posterior").assign_attrs(attrs), *names)


def _table(cube: xr.DataArray, marginals: Marginals, level: float) -> xr.Dataset:
    """Gather the marginals, and the interval and moments of each parameter."""
    names, dims, shape = layout.varying(cube), (*marginals[()].dims, "parameter"), marginals[()].shape
    bounds, moments = np.empty((*shape, len(names), 3)), np.empty((2, *shape, len(names)))
    status = np.empty((*shape, len(names)), dtype=object)
    stored: Marginals = {key: density for key, density in marginals.items() if len(key) == 2}
    for column, name in enumerate(names):
        joint = marginals[tuple(axis for axis in names if axis in parents(cube, name))]
        density = stored[name,] = change_variables(joint, [name])
        found = interval_of(density, joint, marginals, level, "equal_tailed")
        bounds[..., column, :], status[..., column] = found.values, found.status.values
        nodes = density[name].values
        mass = density.values * layout.cell_widths(nodes)
        mean = moments[0, ..., column] = mass @ nodes
        moments[1, ..., column] = np.sqrt((mass * (nodes - np.expand_dims(mean, -1)) ** 2).sum(-1))
    variables = {
        "interval": ((*dims, "bound"), bounds, layout.named("median and equal-tailed credible interval")),
        "status": (dims, status.astype(str), {"long_name": "how to read the interval"}),
        "posterior_mean": (dims, moments[0], layout.named("posterior mean")),
        "posterior_std": (dims, moments[1], layout.named("posterior standard deviation")),
    }
    coords = dict(marginals[()].coords) | {"parameter": np.array(names, str), "bound": BOUNDS, "level": level}
    for key, density in sorted(stored.items(), key=lambda item: len(item[0])):
        own = {name: name + _BINNED * (density.sizes[name] != stored[name,].sizes[name]) for name in key}
        coords |= {
            dim: (dim, density[name].values, layout.parameter_attrs(name)) for name, dim in own.items()
        }
        label = layout.named(f"posterior density of {' and '.join(key)}")
        variables[_variable_name(key)] = ((*dims[:-1], *own.values()), density.values, label)
    return xr.Dataset(variables, coords)


def _variable_name(names: Sequence[str]) -> str:
    return "marginal_" + "__".join(names)
