"""Made-up Hubble diagrams, and a fit of flat ΛCDM by SciPy alone, for the tests of the readers."""

import numpy as np
import pandas as pd
from scipy.integrate import cumulative_simpson
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize_scalar

from cubelike.catalog.sample import as_sample

C = 299792.458


def moduli(z, omega_m=0.3, z_hel=None):
    """μ in flat ΛCDM at H0 = 70."""
    nodes = np.linspace(0, np.max(z), 20_001)
    comoving = cumulative_simpson((omega_m * (1 + nodes) ** 3 + 1 - omega_m) ** -0.5, x=nodes, initial=0)
    return 5 * np.log10((1 + (z if z_hel is None else z_hel)) * C / 70 * np.interp(z, nodes, comoving)) + 25


def hubble_table(rows, low=0.02, high=1.2, scatter=0.15, seed=0):
    """Supernovae evenly spaced in log z, with Ωm = 0.3 and H0 = 70."""
    z = np.geomspace(low, high, rows)
    mu = moduli(z) + np.random.default_rng(seed).normal(0, scatter, rows)
    return pd.DataFrame({"z": z, "mu": mu, "mu_err": 0.15})


def flat_fit(catalog, *, linear=False):
    """The best Ωm and its χ², with a free offset. With `linear`, also the H0 and M that calibrators give."""
    sample = as_sample(catalog)
    factor = None if sample.covariance is None else cho_factor(sample.covariance)
    host_mu = np.full(len(sample.z), np.nan) if sample.host_mu is None else sample.host_mu
    flow = np.isnan(host_mu)

    def weighted(vectors):
        return (vectors.T / sample.mu_err**2).T if factor is None else cho_solve(factor, vectors)

    design = np.column_stack([flow] if flow.all() else [flow, ~flow]).astype(float)
    projection = np.linalg.solve(design.T @ weighted(design), weighted(design).T)

    def residuals(omega_m):
        return sample.mu - np.where(flow, moduli(sample.z, omega_m, sample.z_hel), host_mu)

    def chi2(omega_m):
        left = residuals(omega_m) - design @ (projection @ residuals(omega_m))
        return left @ weighted(left)

    best = minimize_scalar(chi2, bounds=(0.1, 0.6))
    if not linear:
        return best.x, best.fun
    offset, absolute_magnitude = projection @ residuals(best.x)
    return best.x, best.fun, 70 * 10 ** ((absolute_magnitude - offset) / 5), absolute_magnitude
