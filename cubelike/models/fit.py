"""A model's posterior, on a grid that is zoomed and refined until its intervals stop moving."""

import warnings
from typing import Any

import numpy as np
import xarray as xr

from cubelike.cube.chunks import Chunks
from cubelike.cube.likelihood import Likelihood
from cubelike.cube.parameters import grid
from cubelike.models.axis import zoomed
from cubelike.models.builtin import as_model
from cubelike.models.cloud import Target, effective_size, normalised
from cubelike.models.explore import explore
from cubelike.models.integrate import prior_integral
from cubelike.models.model import Model, holds
from cubelike.models.proposal import lattice
from cubelike.reduce.layout import Floats, cell_edges
from cubelike.reduce.posterior import posterior
from cubelike.reduce.prior import CUT, axis_factor, recorded
from cubelike.reduce.shapes import Distribution
from cubelike.reduce.summary import summary

_STABLE = 0.02  # of an interval's width, when every other node of an axis is dropped
_STABLE_EVIDENCE = {1: 0.002, 2: 0.005, 3: 0.05, 4: 0.05, 5: 0.1}
_FIRST_COUNTS = {1: 1201, 2: 101, 3: 51, 4: 21, 5: 15}
_MAX_CELLS = 2**23
_CUT_POINTS = 34  # in each cell, to find how much of it a cut leaves


def fit(catalog: xr.Dataset | None, model: Model | str, **likelihood_options: Any) -> xr.DataArray:
    """Find a model's posterior, on a grid chosen for it.

    The search starts from the model's whole prior. The grid then covers all the probability of every
    statistic, and is refined until each interval is stable to 2% of its width.

    Parameters
    ----------
    catalog
        Supernovae, or None for the probes alone.
    model
        A `Model`, or a built-in name such as ``"flat-wcdm"``.
    **likelihood_options
        As for `likelihood`.

    Returns
    -------
    xarray.DataArray
        The posterior density, in memory, on uneven axes. They record the model's prior, so
        ``evidence(likelihood(catalog, post))`` is that of the whole model.

    Examples
    --------
    >>> import cubelike as cl
    >>> post = fit(cl.load_catalog("perlmutter1999"), "flat-lcdm")
    >>> cl.interval(post, "omega_m").status.values.tolist()
    ['ok', 'ok']
    """
    cube = fitted_cube(catalog, model, **likelihood_options)
    return posterior(cube).assign_coords(cube.coords)


def fitted_cube(
    catalog: xr.Dataset | None, model: Model | str, *, chunks: Chunks = "auto", **likelihood_options: Any
) -> xr.DataArray:
    """Return the log-likelihood on the grid that `fit` chooses.

    Its coordinates ``prior_<axis>`` and ``prior_cut`` record the model's prior, normalised over the whole
    model. `posterior`, `evidence` and `summary` use that unless they are given another.
    """
    model = as_model(model)
    likelihood, generator = Likelihood(catalog, **likelihood_options), np.random.default_rng(0)
    cut_share = float(np.exp(prior_integral(model, [], generator).log_value[0]))
    if not model.free:
        return likelihood.cube(grid(**model.parameters)).compute().assign_attrs(model=model.name)
    cloud, _ = explore(Target(model, likelihood), generator)
    if not np.isfinite(cloud.log_likelihood).any(1).all():
        raise ValueError(f"model {model.name!r} holds only impossible universes; widen its ranges")
    weights = normalised(cloud.log_weights)
    axes = [
        zoomed(shape, row, weights) for shape, row in zip(model.shapes.values(), cloud.points, strict=True)
    ]
    wanted = _first_counts(cloud.points, weights)
    while True:
        counts = _affordable(wanted)
        nodes = {name: axis.nodes(count) for name, axis, count in zip(model.free, axes, counts, strict=True)}
        cube = likelihood.cube(grid(**model.fixed, **nodes), chunks).compute()
        cube = cube.assign_coords(_prior_coords(model, cube, cut_share)).assign_attrs(model=model.name)
        excess, unsettled = _instability(cube, model, cloud.log_weights - np.log(cut_share))
        if excess.max() <= 1 or wanted.prod() > _MAX_CELLS:
            break
        wanted = counts * np.where(excess > 1, np.clip(1.2 * np.sqrt(excess), 1.4, 2.5), 1)
    if unsettled:
        warnings.warn(
            f"the posterior of model {model.name!r} is too thin or rough for {_MAX_CELLS:,} cells, which "
            f"leave {', '.join(unsettled)} unresolved; narrow the priors, fix a parameter, or give a grid",
            stacklevel=2,
        )
        cube.attrs["unresolved"] = " ".join(unsettled)
    return cube


def _first_counts(points: Floats, weights: Floats) -> Floats:
    """Guess the nodes that each axis needs, from how thin correlations make the posterior along it."""
    thinness = 1.0
    for row in weights:
        covariance = np.atleast_2d(np.cov(points, aweights=row, ddof=0))
        thinness = np.maximum(thinness, np.sqrt(np.diag(covariance) * np.diag(np.linalg.pinv(covariance))))
    return np.maximum(_FIRST_COUNTS[len(points)], 4 * np.minimum(thinness, 100))


def _affordable(wanted: Floats) -> np.ndarray:
    """Round to odd counts, whose every other node keeps both ends, and keep the grid within its limit."""
    shrink = min((_MAX_CELLS / wanted.prod()) ** (1 / len(wanted)), 1)
    return (wanted * shrink).astype(int) // 2 * 2 + 1


def _prior_coords(model: Model, cube: xr.DataArray, cut_share: float) -> dict[str, xr.Variable]:
    coords: dict[str, xr.Variable] = {}
    for name, shape in model.shapes.items():
        support = np.array([shape.low, shape.high])
        bounds = {} if isinstance(shape, Distribution) else {"bounds_of_model": support}
        factor = xr.Variable(name, axis_factor(shape, cube[name].values))
        coords |= recorded(name, factor, f"{name} {shape}", support=support, **bounds)
    if model.where is not None:
        edges = {name: cell_edges(cube[name].values) for name in model.free}
        inside: Any = 0
        for offsets in lattice(len(edges), _CUT_POINTS, 1, np.random.default_rng(0))[:, 0].T:
            pairs = zip(edges.items(), offsets, strict=True)
            moved = {name: edge[:-1] + offset * np.diff(edge) for (name, edge), offset in pairs}
            inside += holds(model.where, model.on(moved)).astype(float)
        coords |= recorded(CUT, inside / (_CUT_POINTS * cut_share), model.describe_cut())
    return coords


def _instability(cube: xr.DataArray, model: Model, log_weights: Floats) -> tuple[Floats, list[str]]:
    """Thin each axis in turn, and see what moves.

    Returns each axis's largest change as a multiple of the tolerance, and the parameters that moved.
    """
    n_free = len(model.free)
    if not np.isfinite(cube.values).any():  # every node missed the posterior
        return np.full(n_free, np.inf), list(model.free)
    full = summary(cube)
    moves = np.zeros((n_free, full.sizes["parameter"] + 1))
    for row, name in enumerate(model.free):
        last = cube.sizes[name] - 1
        for stride in (2, 3) if n_free <= 2 else (2,):  # a few steps can pass one test by luck
            thinned = cube.isel({name: np.r_[0:last:stride, last]})
            moves[row] = np.maximum(
                moves[row], _moves(full, thinned, _STABLE_EVIDENCE[n_free]) / (stride - 1)
            )
    # A spike or a lost mode can look stable, but then the evidence differs from that of the samples.
    noise = 4 / np.sqrt([effective_size(row) for row in log_weights]) + _STABLE_EVIDENCE[n_free]
    missed = ~(abs(full.log_evidence.values - np.logaddexp.reduce(log_weights, 1)) <= noise)
    coarse = (full.status == "unresolved").values.any(0) | missed.any()
    excess = np.full(n_free, 2.0) if moves.max() <= 1 and coarse.any() else moves.max(1)
    return excess, full.parameter.values[(moves[:, :-1].max(0) > 1) | coarse].tolist()


def _moves(full: xr.Dataset, thinned: xr.DataArray, evidence_tolerance: float) -> Floats | float:
    """Measure the change in each interval, then in the evidence, in units of its tolerance."""
    if not np.isfinite(thinned.values).any():
        return np.inf
    rough, bounds = summary(thinned), full.interval.values
    moves = abs(rough.interval.values - bounds) / (_STABLE * (bounds[..., 2:] - bounds[..., :1]))
    shift = abs(rough.log_evidence.values - full.log_evidence.values).max()
    return np.append(moves.max((0, 2)), np.nan_to_num(shift / evidence_tolerance, nan=np.inf))
