"""The density of some parameters, from a posterior on a grid or from draws."""

import xarray as xr

from cubelike.reduce.draws import Draws
from cubelike.reduce.posterior import marginal_on_grid
from cubelike.reduce.samples import as_draws, needs_draws


def marginal(post: xr.DataArray | xr.Dataset, *keep: str) -> xr.DataArray:
    """Integrate a density over every parameter but those named.

    Parameters
    ----------
    post
        A posterior or a prior, which is renormalised, and in which NaN counts as zero; or draws.
    *keep
        Scanned parameters, or the derived one (``omega_k`` or ``omega_lambda``), which gets an even axis
        of its own. Draws, and the linear parameters of a fit, give a kernel estimate of one or two.

    Returns
    -------
    xarray.DataArray
        Lazy if `post` is, unless a parameter is derived from two axes.

    Examples
    --------
    >>> import cubelike as cl
    >>> marginal(cl.prior(cl.grid(omega_m=(0, 1, 3), w=(-2, 0, 5))), "w").values.tolist()
    [0.5, 0.5, 0.5, 0.5, 0.5]
    """
    if needs_draws(post, keep):
        return Draws(as_draws(post)).marginal(*keep)
    return marginal_on_grid(post, *keep)  # type: ignore[arg-type]
