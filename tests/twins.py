"""Slow, obvious twins of the kernels, written from the definitions with SciPy alone."""

import itertools

import numpy as np
import xarray as xr
from scipy import integrate, interpolate, optimize, special, stats

C = 299792.458


def e_squared(z, omega_m, omega_lambda, w=-1.0, wa=0.0, field=lambda z: 1.0, radiation=0.0):
    x = 1 + z
    dark = (omega_lambda - radiation) * field(z) * x ** (3 * (1 + w + wa)) * np.exp(-3 * wa * z / x)
    return omega_m * x**3 + round(1 - omega_m - omega_lambda, 12) * x**2 + dark + radiation * x**4


def transverse(z, omega_m, omega_lambda, *args, **kwargs):
    """H0 D_M/c by adaptive quadrature from each redshift to the next."""

    def integrand(u):
        return np.exp(u) / np.sqrt(e_squared(np.expm1(u), omega_m, omega_lambda, *args, **kwargs))

    distinct, which = np.unique(z, return_inverse=True)
    steps = [
        integrate.quad(integrand, low, high, epsabs=0, epsrel=1e-12, limit=400, full_output=True)[0]
        for low, high in itertools.pairwise([0, *np.log1p(distinct)])
    ]
    chi, root = np.cumsum(steps)[which], np.sqrt(round(1 - omega_m - omega_lambda, 12) + 0j)
    return abs(np.sinh(root * chi) / root) if root else chi


def modulus(z, *args, h0=70, z_hel=None, **kwargs):
    z = np.asarray(z)
    return 5 * np.log10((1 + (z if z_hel is None else z_hel)) * C / h0 * transverse(z, *args, **kwargs)) + 25


def shot_history(omega_m, omega_lambda, alpha):
    """Shoot on V0, with the field's equation of motion in cosmic time.

    Returns fine tables of ln a, ln f_φ and ∫dz/E; or None where there is no solution.
    """
    omega_k, p, first = 1 - omega_m - omega_lambda, 2 / (alpha + 2), -26.0

    def history(log_v0):
        v0, start = np.exp(log_v0), 2 / 3 / np.sqrt(omega_m) * np.exp(1.5 * first)
        phi = (alpha * v0 / (p * (p + 1))) ** (1 / (alpha + 2)) * start**p

        def density(state):
            return (np.exp(2 * state[2]) / 2 + v0 * np.exp(-alpha * state[1])) / 3

        def rates(log_t, state):
            a, phi, speed = np.exp(state[:3])
            h = np.sqrt(max(omega_m / a**3 + omega_k / a**2 + density(state), 0))
            force = alpha * v0 * phi ** (-alpha - 1)
            return np.exp(log_t) * np.array([h, speed / phi, force / speed - 3 * h, 1 / a])

        today, stalled = lambda _, state: state[0], lambda *now: rates(*now)[0] - 1e-4
        today.terminal = stalled.terminal = True
        state = [first, np.log(phi), np.log(p * phi / start), 0]
        options = {"events": [today, stalled], "rtol": 1e-11, "atol": 1e-12, "dense_output": True}
        path = integrate.solve_ivp(rates, (np.log(start), 8), state, "DOP853", **options)
        miss = np.log(density(path.y[:, -1]) / omega_lambda) if path.t_events[0].size else -5
        return miss, path, density

    with np.errstate(all="ignore"):
        miss, path, density = history(
            optimize.brentq(lambda x: history(x)[0], -25, 20 + 6 * alpha, xtol=1e-12)
        )
    if abs(miss) > 1e-5:
        return None
    states = path.sol(np.linspace(path.t[0], path.t[-1], 40_000))
    return states[0], np.log(density(states) / omega_lambda), states[3, -1] - states[3]


def shot_field(*cell):
    """f_φ(z)."""
    log_a, log_field, _ = shot_history(*cell)
    spline = interpolate.CubicSpline(log_a, log_field)
    return lambda z: np.exp(spline(-np.log1p(z)))


def catalog(count, seed=0, *, correlated=False, z_max=1.5, tails=np.inf):
    """A simulated catalogue in flat ΛCDM, in no order."""
    rng = np.random.default_rng(seed)
    z, sigma = 0.01 + z_max * rng.beta(0.8, 2, count), rng.uniform(0.1, 0.3, count)
    z[rng.integers(count)] = z_max
    covariance = np.diag(sigma**2)
    if correlated:
        covariance = covariance + 0.003 * np.exp(-abs(z[:, None] - z) / 0.2) * np.outer(1 - z, 1 - z)
    noise = rng.standard_t(min(tails, 1e9), count)
    mu = modulus(z, 0.3, 0.7) + np.linalg.cholesky(covariance) @ noise
    table = xr.Dataset({"z": ("sn", z), "mu": ("sn", mu), "mu_err": ("sn", sigma)}, {"sn": np.arange(count)})
    if correlated:
        table = table.assign(covariance=(("sn", "sn_other"), covariance)).assign_coords(
            sn_other=table.sn.values
        )
    return table


def points(cells):
    """A grid of scattered cells, each (Ωm, ΩΛ, w, wa)."""
    names = ["omega_m", "omega_lambda", "w", "wa"]
    return xr.Dataset(
        {name: ("point", each) for name, each in zip(names, np.array(cells, float).T, strict=False)}
    )


def chi2(residual, covariance, free):
    ones, weighted = np.linalg.solve(covariance, np.c_[np.ones(len(residual)), residual]).T
    return residual @ weighted - free * weighted.sum() ** 2 / ones.sum()


def over_offset(residual, log_probability):
    """ln ∫ P(signs of r − δ) dδ, gap by gap. ``log_probability`` takes signs over (gap, sn)."""
    edges = np.unique(residual)
    above = residual > (edges[1:, None] + edges[:-1, None]) / 2
    return special.logsumexp(log_probability(above), b=np.diff(edges))


def sign_statistic(residual, z, bins, covariance, free):
    label = np.empty(len(z), int)
    label[np.argsort(z, kind="stable")] = np.minimum(np.arange(len(z)) // (len(z) // bins), bins - 1)
    member = (label == np.arange(bins)[:, None]).astype(float)
    sizes = member.sum(axis=1)

    def log_probability(above):
        counts = above @ member.T
        if covariance is None:
            return stats.binom.logpmf(counts, sizes, 0.5).sum(axis=-1)
        scale = np.sqrt(np.diag(covariance))
        signs = np.arcsin(np.clip(covariance / np.outer(scale, scale), -1, 1)) / (2 * np.pi)
        np.fill_diagonal(signs, 0.25)
        return stats.multivariate_normal.logpdf(counts, sizes / 2, member @ signs @ member.T)

    return over_offset(residual, log_probability) if free else log_probability(residual > 0)


def run_lengths(signs):
    return [len(list(run)) for _, run in itertools.groupby(signs)]


def drag_horizon(baryons, clustering):
    """r_d in Mpc, by the fit that docs/cosmology.md prints. The tests of `desi-cmb` hold that fit to CAMB."""
    b, m = np.log(baryons / 0.02223), np.log(clustering / 0.14208)
    with_m = m * (-0.255247 + m * (-0.046207 + 0.001680 * m))
    return 147.2980 * np.exp(with_m + b * (-0.128849 + 0.013466 * m + b * (-0.0347 + 0.001404 * m)))
