"""Where to put points: a mixture of a model's prior and Gaussians that follow its posterior.

Points are arrays with one row for each free parameter. The Gaussians live in a space where each
parameter with a log prior is replaced by its logarithm.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from cubelike.reduce.layout import Floats
from cubelike.reduce.shapes import Logarithmic, Uniform

# The prior and the wide copies bound the importance weights, in tails and modes that the fit missed.
_PRIOR_SHARE, _WIDE_SHARE = 0.08, 0.17
_WIDENING = (1.15, 2.5)
_EM_STEPS = 6


@dataclass(frozen=True)
class Gaussian:
    """One component: its share of the points, its mean, and the Cholesky factor of its covariance."""

    share: float
    mean: Floats
    root: Floats

    def log_density(self, points: Floats) -> Floats:
        """Evaluate the log of the density times the share."""
        pulls = np.einsum("ij,jn->in", np.linalg.inv(self.root), points - self.mean[:, None])
        height = np.log(self.share / np.prod(np.sqrt(2 * np.pi) * np.diag(self.root)))
        return height - 0.5 * np.einsum("in,in->n", pulls, pulls)


@dataclass(frozen=True)
class Proposal:
    """A density to draw from. The prior has whatever share the Gaussians leave."""

    shapes: Sequence[Uniform]
    gaussians: Sequence[Gaussian] = ()

    def allotted(self, n: int) -> "Proposal":
        """Round the shares to whole numbers of points, so that `draw` follows the density exactly."""
        kept = [(int(one.share * n), one) for one in self.gaussians]
        return Proposal(
            self.shapes, [Gaussian(count / n, one.mean, one.root) for count, one in kept if count]
        )

    def draw(self, n: int, replicates: int, generator: np.random.Generator) -> Floats:
        """Draw independent sets of `n` evenly spread points: shape (parameter, replicate, n)."""
        parts = []
        for one in self.gaussians:
            normal = ndtri(lattice(len(self.shapes), round(one.share * n), replicates, generator))
            parts.append(self.unmapped(one.mean[:, None, None] + np.einsum("ij,jrn->irn", one.root, normal)))
        even = lattice(len(self.shapes), n - sum(part.shape[-1] for part in parts), replicates, generator)
        parts.append(np.array([shape.quantile(row) for shape, row in zip(self.shapes, even, strict=True)]))
        return np.concatenate(parts, axis=-1)

    def over_prior(self, points: Floats) -> Floats:
        """Divide the density by the prior's, at points within the prior's bounds."""
        total, mapped = np.zeros(points.shape[1]), self.mapped(points)
        for one in self.gaussians:
            total += np.exp(np.maximum(one.log_density(mapped), -600))
        with np.errstate(over="ignore"):
            for shape, row in zip(self.shapes, points, strict=True):
                total /= np.maximum(shape.density(row), 1e-300) * (
                    row if isinstance(shape, Logarithmic) else 1
                )
        return total + 1 - sum(one.share for one in self.gaussians)

    def mapped(self, points: Floats) -> Floats:
        """Take points to the space of the Gaussians."""
        pairs = zip(self.shapes, points, strict=True)
        return np.array([np.log(row) if isinstance(shape, Logarithmic) else row for shape, row in pairs])

    def unmapped(self, mapped: Floats) -> Floats:
        """Undo `mapped`."""
        pairs = zip(self.shapes, mapped, strict=True)
        return np.array([np.exp(row) if isinstance(shape, Logarithmic) else row for shape, row in pairs])

    def following(
        self, points: Floats, weights: Floats, generator: np.random.Generator, most: int = 32
    ) -> "Proposal":
        """Follow weighted points with up to `most` Gaussians, and a wide copy of each."""
        n_free, effective = len(self.shapes), 1 / (weights**2).sum()
        marks = (np.arange(4096) + generator.random()) / 4096
        chosen, counts = np.unique(np.searchsorted(weights.cumsum()[:-1], marks), return_counts=True)
        quartiles = self.mapped(np.array([shape.quantile(np.array([0.25, 0.75])) for shape in self.shapes]))
        blur = np.ptp(quartiles, axis=1) * (0.03 if effective < 3 * n_free else 1e-8)
        n_gaussians = int(np.clip(effective / (25 * n_free), 1, min(4 * n_free**2, most)))
        fitted = _fit_mixture(self.mapped(points[:, chosen]), counts / counts.sum(), n_gaussians, blur)
        shares = (1 - _PRIOR_SHARE - _WIDE_SHARE, _WIDE_SHARE)
        copies = zip(shares, _WIDENING, strict=True)
        gaussians = [
            Gaussian(one.share * part, one.mean, one.root * by) for part, by in copies for one in fitted
        ]
        return Proposal(self.shapes, gaussians)

    def blended(self, other: "Proposal", share: float) -> "Proposal":
        """Give a share of the points to another proposal."""
        parts = (self, 1 - share), (other, share)
        return Proposal(
            self.shapes, [replace(one, share=one.share * by) for own, by in parts for one in own.gaussians]
        )


def lattice(n_dims: int, n: int, replicates: int, generator: np.random.Generator) -> Floats:
    """Spread `n` points over the unit cube, each replicate under its own random shift.

    The first coordinate takes even steps, and the others steps of powers of the generalised golden ratio.
    The shift makes each point uniform, so means are unbiased and replicates measure their error.
    """
    ratio = 2.0
    for _ in range(40):
        ratio = (1 + ratio) ** (1 / n_dims)
    steps = np.append(1 / n, ratio ** -np.arange(1, n_dims))
    points = steps[:, None, None] * np.arange(n) + generator.random((n_dims, replicates, 1))
    return (points - np.floor(points)).clip(1e-16)


def _fit_mixture(points: Floats, weights: Floats, n_gaussians: int, blur: Floats) -> list[Gaussian]:
    """Halve the points across their longest direction, over and over, then run expectation–maximisation."""
    whole = _moments(points, weights, np.diag(blur**2))
    scaled = (points - whole.mean[:, None]) / np.linalg.norm(whole.root, axis=1)[:, None]
    groups = [_halved(scaled, weights)]
    while len(groups) < n_gaussians:
        groups.sort(key=lambda group: group[0])
        groups += [_halved(scaled, half) for half in groups.pop()[1:] if half.any()]
        if not max(group[0] for group in groups) > 0:
            break
    members = np.array([low + high for _, low, high in groups])
    floor = np.diag(blur**2) + 1e-6 * whole.root @ whole.root.T
    for _ in range(_EM_STEPS):
        enough = [row for row in members if row.sum() ** 2 > (len(points) + 2) * (row**2).sum()]
        fitted = [_moments(points, row, floor) for row in enough] or [whole]
        log_densities = np.array([one.log_density(points) for one in fitted])
        members = np.exp(np.maximum(log_densities - log_densities.max(0), -50))
        members *= weights / members.sum(0)
    total = sum(one.share for one in fitted)
    return [Gaussian(one.share / total, one.mean, one.root) for one in fitted]


def _halved(points: Floats, weights: Floats) -> tuple[float, Floats, Floats]:
    """Return how much a group needs cutting, and the weights of its two halves."""
    group = _moments(points, weights, 1e-14 * np.eye(len(points)))
    directions, lengths, _ = np.linalg.svd(group.root)
    above = directions[:, 0] @ (points - group.mean[:, None]) > 0
    low, high = weights * ~above, weights * above
    return group.share * lengths[0] * (low.any() and high.any()), low, high


def _moments(points: Floats, weights: Floats, floor: Floats) -> Gaussian:
    share = weights.sum()
    mean = points @ weights / share
    offsets = points - mean[:, None]
    return Gaussian(share, mean, np.linalg.cholesky((offsets * weights) @ offsets.T / share + floor))
