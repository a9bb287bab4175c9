"""Each supernova's curve in a plane of two parameters."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from cubelike.plot.style import BLUE, label_axes, own_axes

MAX_CURVES = 2000


def loci(curves: xr.DataArray, *, ax: Axes | None = None, **style: Any) -> Axes:
    """Draw the models that fit each supernova exactly (Gott et al. 2001, Figure 3).

    Parameters
    ----------
    curves
        What `cubelike.loci` returned with one fixed parameter given as an array, which becomes the
        x axis. Of more than 2,000 curves, a seeded random sample is drawn, and the title says so.
    ax
        The axes to draw in.
    **style
        For the lines, such as ``color`` or ``linewidth``.

    Examples
    --------
    >>> import cubelike as cl
    >>> curves = cl.loci(cl.load_catalog("riess1998"), "omega_lambda", h0=65.2, omega_m=(0, 1, 21))
    >>> len(loci(curves).collections[0].get_segments())
    43
    """
    if not isinstance(curves, xr.DataArray) or curves.ndim != 2 or "sn" not in curves.dims:
        raise ValueError(
            "curves must run over sn and one parameter, as "
            "cubelike.loci(catalog, 'omega_lambda', h0=70, omega_m=(0, 1, 101)) does"
        )
    ax = own_axes(ax)
    curves = curves.transpose("sn", ...)
    if (total := curves.sizes["sn"]) > MAX_CURVES:
        curves = curves.isel(sn=np.random.default_rng(0).choice(total, MAX_CURVES, replace=False))
        ax.set_title(f"{MAX_CURVES:,} of {total:,} supernovae, drawn at random", fontsize="small")
    along = curves.dims[1]
    lines = LineCollection(
        list(np.stack(np.broadcast_arrays(curves[along].values, curves.values), axis=-1)),
        color=BLUE,
        linewidth=0.9,
        alpha=min(1, 5 / np.sqrt(len(curves))),
    )
    lines.set(**style)
    ax.add_collection(lines)
    ax.margins(x=0)
    label_axes(ax, along, curves.name, {along: curves[along].attrs, curves.name: curves.attrs})
    return ax
