"""Random draws from a posterior, for tools that work on samples."""

import math
from numbers import Integral

import dask
import numpy as np
import xarray as xr

from cubelike.reduce import layout
from cubelike.reduce.derived import parents
from cubelike.reduce.layout import Floats
from cubelike.reduce.stream import as_weight
from cubelike.scheduling import locally_if_unreachable

MAX_DRAWS = 10**8
_WHOLE_UP_TO = 2**24  # values of a posterior that are drawn from as a single chunk


@locally_if_unreachable
def to_samples(post: xr.DataArray, n: int, *, seed: int | None = None) -> xr.Dataset:
    """Draw independent, equally weighted samples from a posterior.

    Each draw picks a cell by its probability, then a point uniformly inside it. A large lazy posterior
    is read chunk by chunk.

    Parameters
    ----------
    post
        A posterior or a marginal.
    n
        The number of draws for each statistic.
    seed
        Seed of the random generator.

    Returns
    -------
    xarray.Dataset
        A variable for each parameter that varies, over ``statistic``, ``chain`` (of length 1) and
        ``draw``, as ArviZ lays them out.

    Examples
    --------
    >>> import cubelike as cl
    >>> draws = to_samples(cl.prior(cl.grid(omega_m=(0, 1, 11))), 100, seed=1)
    >>> list(draws), dict(draws.sizes)
    (['omega_m', 'omega_lambda'], {'chain': 1, 'draw': 100})
    """
    post = layout.as_density(post)
    axes = layout.axes_of(post)
    if not isinstance(n, Integral) or not 1 <= n <= MAX_DRAWS:
        raise ValueError(f"n is {n!r}; it must be a whole number of draws from 1 to {MAX_DRAWS:,}")
    if not axes:
        raise ValueError("no parameter varies in this posterior, so there is nothing to draw")
    post = post.compute() if post.size <= _WHOLE_UP_TO else post
    dims, shape = post.dims[: -len(axes)], post.shape[: -len(axes)]
    generator = np.random.default_rng(seed)
    draws = np.reshape([_draw(post[index], n, generator) for index in np.ndindex(shape)], (*shape, 1, n, -1))
    values = dict(zip(axes, np.moveaxis(draws, -1, 0), strict=True))
    for name in layout.varying(post)[len(axes) :]:
        corner = dict.fromkeys(parents(post, name), 0)
        total = float(post[name][corner]) + sum(float(post[axis][0]) for axis in corner)
        values[name] = total - sum(values[axis] for axis in corner)
    variables = {
        name: ((*dims, "chain", "draw"), own, layout.parameter_attrs(name)) for name, own in values.items()
    }
    coords = layout.coords_over(post, dims) | {"chain": [0], "draw": np.arange(n)}
    return xr.Dataset(variables, coords, layout.provenance(post))


def _draw(density: xr.DataArray, n: int, generator: np.random.Generator) -> Floats:
    """Share the draws among the chunks by their probability, then draw within each."""
    edges = [layout.cell_edges(density[dim].values) for dim in density.dims]
    if density.chunks is None:
        return _draw_within(density.values, edges, n, generator)
    blocks = density.data.to_delayed()
    starts = [np.cumsum((0, *sizes)) for sizes in density.chunks]
    boxes = [
        (
            blocks[index],
            [edge[at[i] : at[i + 1] + 1] for edge, at, i in zip(edges, starts, index, strict=True)],
        )
        for index in np.ndindex(blocks.shape)
    ]
    masses = np.array(dask.compute(*(dask.delayed(_mass)(*box).sum() for box in boxes)))
    counts = generator.multinomial(n, _shares(masses))
    jobs = zip(boxes, counts, generator.spawn(len(boxes)), strict=True)
    draws = dask.compute(*(dask.delayed(_draw_within)(*box, count, own) for box, count, own in jobs if count))
    return generator.permutation(np.concatenate(draws))


def _draw_within(density: Floats, edges: list[Floats], n: int, generator: np.random.Generator) -> Floats:
    shares = _shares(_mass(density, edges).ravel())
    cells = np.unravel_index(generator.choice(shares.size, n, p=shares), density.shape)
    return np.stack(
        [generator.uniform(edge[i], edge[i + 1]) for edge, i in zip(edges, cells, strict=True)], -1
    )


def _mass(density: Floats, edges: list[Floats]) -> Floats:
    return as_weight(density, "posterior") * math.prod(np.ix_(*(np.diff(edge) for edge in edges)))


def _shares(masses: Floats) -> Floats:
    if not masses.any():
        raise ValueError("the posterior is zero everywhere, so there is nothing to draw; loosen its mask")
    return masses / masses.sum()
