"""Find where a model's posterior lies, by adaptive importance sampling on rising powers of the likelihood."""

import numpy as np

from cubelike.models.cloud import Cloud, Target, effective_size, normalised
from cubelike.models.proposal import Gaussian, Proposal
from cubelike.reduce.layout import Floats

_ROUND_SIZES = {1: 1024, 2: 4096, 3: 8192, 4: 8192, 5: 16384}
_MAX_SCANS, _MAX_ROUNDS = 24, 24
_MAX_RISE = 6  # of the power in a round: a ridge narrows slowly enough that its ends are not lost
_FINAL_POWER = 0.8  # of the likelihood that the Gaussians follow: a little wider than the posterior
_PRIOR_SUFFICES = 0.2  # effective share of a scan's points
_BARE, _HARMLESS = 3, 0.02  # posterior over proposal; what such places add to the weights' variance
_MAX_PATCHES, _PATCH_GAUSSIANS, _PATCH_SHARE = 4, 6, 0.1
_SCOUTS, _SCOUT_ROUNDS = 6, 6
_CLIMBERS, _ELITE, _MAX_CLIMBS = 256, 24, 30


def explore(target: Target, generator: np.random.Generator) -> tuple[Cloud, Proposal]:
    """Draw rounds of points, each from a proposal fitted to the earlier ones, until it fits them well."""
    n, cloud = _ROUND_SIZES[len(target.model.free)], Cloud(target, generator)
    for _ in range(_MAX_SCANS):
        scan = cloud.extend(target.prior, n)
        if np.isfinite(scan).any():
            break
    else:
        return cloud, target.prior
    if not _scout(cloud) and min(map(effective_size, scan)) > _PRIOR_SUFFICES * n:
        return cloud, target.prior
    powers = np.full(len(scan), np.inf)
    for _ in range(_MAX_ROUNDS):
        last = powers.min() == _FINAL_POWER
        reachable = [_power(row, cloud.log_volume, n / 16) for row in cloud.log_likelihood]
        powers = np.minimum(reachable, _MAX_RISE * powers)
        proposal = target.prior.following(cloud.points, _tempered(cloud, powers), generator)
        cloud.extend(proposal, n)
        proposal = mend(cloud, proposal, n // 2, powers)
        if last:
            break
    return cloud, proposal


def mend(cloud: Cloud, proposal: Proposal, n: int, powers: Floats | float = 1) -> Proposal:
    """Add Gaussians where the posterior far exceeds the proposal, as at the thin end of a curved ridge.

    Such places hold little probability but most of the error. Each patch is tried with `n` more points.
    """
    for _ in range(_MAX_PATCHES):
        weights, excess = _excess(cloud, proposal, powers)
        excess *= excess > _BARE
        if weights @ excess < _HARMLESS:
            break
        weights *= np.sqrt(excess)
        patch = proposal.following(
            cloud.points, weights / weights.sum(), cloud.generator, most=_PATCH_GAUSSIANS
        )
        cloud.extend(patch, n)
        patched = proposal.blended(patch, _PATCH_SHARE)
        if np.dot(*_excess(cloud, patched, powers)) > np.dot(*_excess(cloud, proposal, powers)):
            break
        proposal = patched
    return proposal


def _excess(cloud: Cloud, proposal: Proposal, powers: Floats | float) -> tuple[Floats, Floats]:
    """Return the points' weights, and the posterior over the proposal at each."""
    weights = _tempered(cloud, powers)
    excess, heavy = np.zeros(len(weights)), weights > 1e-3 / len(weights)
    excess[heavy] = (weights / np.exp(cloud.log_volume))[heavy] / proposal.over_prior(cloud.points[:, heavy])
    return weights, excess


def _tempered(cloud: Cloud, powers: Floats | float) -> Floats:
    """Weigh the points by a power of the likelihood, giving each statistic an equal say."""
    log_weights = np.reshape(powers, (-1, 1)) * cloud.log_likelihood + cloud.log_volume
    return normalised(log_weights[np.isfinite(log_weights).any(1)]).mean(0)


def climb(cloud: Cloud, statistic: int) -> tuple[Floats, float]:
    """Climb from the best points of a cloud to the highest likelihood within the prior.

    Each step scatters points around the best so far, with the spread of the runners-up. It needs no
    gradient, so it takes steps, ridges and bounds alike.
    """
    target, points, heights = cloud.target, cloud.points, cloud.log_likelihood[statistic]
    lows, highs = np.array([[shape.low, shape.high] for shape in target.model.shapes.values()]).T[..., None]
    for _ in range(_MAX_CLIMBS):
        elite = np.argsort(-heights)[:_ELITE]
        points, heights = points[:, elite], heights[elite]
        if heights[-1] > heights[0] - 1e-4:
            break
        steps = (points - points[:, :1]) @ cloud.generator.standard_normal((len(elite), _CLIMBERS))
        tried = np.clip(points[:, :1] + steps * 1.2 / np.sqrt(len(elite)), lows, highs)
        tried = tried[:, target.allows(tried)]
        points = np.hstack([points, tried])
        heights = np.append(heights, target.evaluate(target.model.at(tried))[statistic])
    return points[:, heights.argmax()], heights.max()


def _scout(cloud: Cloud) -> bool:
    """Close in on each local maximum of the first scan, if it has several.

    A narrow mode shows there only as a low bump, which the tempered weights would pass over.
    """
    prior = cloud.target.prior
    n_free, n_points = cloud.points.shape
    if n_points <= 8 * n_free:
        return False
    shares = np.array(
        [shape.mass(np.array(shape.low), row) for shape, row in zip(prior.shapes, cloud.points, strict=True)]
    )
    neighbours = _neighbours(shares, 8 * n_free)
    mapped, scouts = prior.mapped(cloud.points), []
    for statistic, heights in enumerate(cloud.log_likelihood):
        peaks = np.flatnonzero(heights > heights[neighbours].max(1))
        for peak in peaks[np.argsort(-heights[peaks])[:_SCOUTS]] if len(peaks) > 1 else ():
            scouts.append((statistic, mapped[:, peak], mapped[:, neighbours[peak]].std(1) / 2))
    for _ in range(_SCOUT_ROUNDS if scouts else 0):
        gaussians = [Gaussian(0.98 / len(scouts), centre, np.diag(reach)) for _, centre, reach in scouts]
        first = cloud.points.shape[1]
        cloud.extend(Proposal(prior.shapes, gaussians), 24 * n_free * len(scouts))
        mapped = prior.mapped(cloud.points[:, first:])
        for number, (statistic, centre, reach) in enumerate(scouts):
            near = np.flatnonzero((abs(mapped.T - centre) < 3 * reach).all(1))
            best = (
                mapped[:, near[cloud.log_likelihood[statistic, first + near].argmax()]]
                if near.size
                else centre
            )
            scouts[number] = statistic, best, reach * 0.55
    return bool(scouts)


def _neighbours(points: Floats, count: int) -> np.ndarray:
    """Index the `count` nearest other points of each point."""
    if len(points) == 1:  # the commonest fit is spared the import
        order = points[0].argsort()
        steps = np.r_[-count // 2 : 0, 1 : count // 2 + 1]
        ranks = order.argsort()[:, None]
        return order[
            np.where((ranks + steps >= 0) & (ranks + steps < len(order)), ranks + steps, ranks - steps)
        ]
    from scipy.spatial import KDTree

    return KDTree(points.T).query(points.T, count + 1)[1][:, 1:]


def _power(log_likelihood: Floats, log_volume: Floats, size: float) -> float:
    """Find the highest power of the likelihood that leaves the points worth `size` equal ones."""

    def enough(power: float) -> bool:
        return effective_size(power * log_likelihood + log_volume) >= size

    low, high = 1e-12, _FINAL_POWER
    if enough(high):
        return high
    for _ in range(9):
        middle = np.sqrt(low * high)
        low, high = (middle, high) if enough(middle) else (low, middle)
    return low
