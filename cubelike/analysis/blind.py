"""Hiding a catalogue's result until an analysis is fixed."""

import hashlib

import numpy as np
import xarray as xr

from cubelike.catalog.provenance import with_checksums
from cubelike.catalog.sample import as_sample
from cubelike.robustness.truth import Universe

BLINDED = "yes: the magnitudes are shifted by a hidden change of cosmology"
_BASE = {"omega_m": 0.3, "w": -1.0, "wa": 0.0, "h0": 70.0}
_REACH = np.array([0.1, 0.25, 0.7, 6.0, 0.2])  # in those, then in M: several times today's best errors
_KEPT = (
    "name",
    "z",
    "z_hel",
    "mu",
    "mu_err",
    "host_mu",
    "host_mu_err",
    "host",
    "votes",
    "survey",
    "covariance",
)
_FOLLOWS_MU = 0.98  # the correlation at which another column is taken for a copy of the magnitudes


def blind(catalog: xr.Dataset, key: str | int) -> xr.Dataset:
    """Shift a catalogue by the distances of a hidden change of cosmology, after Muir et al. (2020).

    The key fixes the change: up to 0.1 in Ωm, 0.25 in w, 0.7 in wa and 6 km/s/Mpc in H0. It is stored
    nowhere. With calibrators, every row also moves by up to 0.2 mag, since their own magnitude would give
    H0 away. Residuals and the goodness of fit hardly change, provided that the model can follow the change.
    Probes are not blinded. To unblind, load the catalogue again.

    Examples
    --------
    >>> import cubelike as cl
    >>> blind(cl.load_catalog("perlmutter1999"), "a phrase of ours").attrs["blinded"][:3]
    'yes'
    """
    if isinstance(key, bool) or not isinstance(key, str | int) or not str(key).strip():
        raise ValueError("the key must be some text, or a whole number")
    if "blinded" in (sample := as_sample(catalog)).attrs:
        raise ValueError("the catalogue is blinded already; load it again to use another key")
    digest = hashlib.shake_256(b"cubelike blinding: " + str(key).encode("utf-8", "surrogateescape"))
    *changes, fainter = _REACH * (np.frombuffer(digest.digest(8 * len(_REACH)), "<u8") / 2**63 - 1)
    hidden = {name: value + change for (name, value), change in zip(_BASE.items(), changes, strict=True)}
    shift = Universe.of(hidden).moduli(sample) - Universe.of(_BASE).moduli(sample)
    if sample.host_mu is not None:
        shift += fainter
    copies = [
        name
        for name, each in catalog.data_vars.items()
        if name not in _KEPT
        and each.dims == ("sn",)
        and each.dtype.kind == "f"
        and abs(xr.corr(each, catalog["mu"])) > _FOLLOWS_MU
    ]
    blinded = catalog.drop_vars(copies).assign(mu=catalog["mu"].copy(data=sample.mu + shift))
    blinded.attrs = {
        name: value for name, value in sample.attrs.items() if name not in ("sha256", "mock")
    } | {"blinded": BLINDED}
    return with_checksums(blinded)
