"""The dark energy's density from a user's equation of state: ln d = 3 ∫ w du, with u = ln(1 + z).

Each distinct set of parameters is one *history*. Its w is fitted by Chebyshev series on panels of u, which
are halved until they resolve it, and the series are integrated.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from cubelike.arrays import Floats, Integers
from cubelike.kernels.jit import kernel

_EDGES = np.array([0, 0.65, 1.3, 3, 7, 13.001])
_POINTS = 13
_POSITIONS = chebyshev.chebpts2(_POINTS) * (1 - 1e-10)  # with both ends, but on the inner side of a jump
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_POSITIONS, _POINTS - 1))
_INTEGRATE = np.vstack([chebyshev.chebint(_TO_SERIES, lbnd=-1), _TO_SERIES[-3:]])
_TOLERANCE = 1e-8  # of ∫ w du, on one panel
_MOST_PANELS = 5000  # for one history


class Histories:
    """`w` takes u and the numbers of histories, which broadcast. `breaks` are values of u."""

    def __init__(
        self, w: Callable[[Floats, Integers], Floats], count: int, breaks: Floats, name: str
    ) -> None:
        edges = np.unique(np.r_[_EDGES, breaks[breaks < _EDGES[-1]]])
        low, half = edges[:-1, None], np.diff(edges)[:, None] / 2
        owner, done = np.arange(count)[None], []
        while owner.size:
            values = w(low + half * (_POSITIONS[:, None, None] + 1), owner)
            low, half, owner = (each.ravel() for each in np.broadcast_arrays(low, half, owner))
            series = (_INTEGRATE @ values.reshape(_POINTS, -1)) * half
            failed = abs(series[-3:]).sum(0) > _TOLERANCE  # NaN passes, and makes the universe impossible
            done.append([each[..., ~failed] for each in (owner, low, half, series[:-3])])
            if sum(len(each[0]) for each in done) + failed.sum() > _MOST_PANELS * count or len(done) > 60:
                raise ValueError(
                    f"w of {name} is too rough to integrate; keep it finite, compute it in double precision, "
                    "and list in breaks the redshifts where it jumps or kinks"
                )
            half, owner = half[None, failed] / 2, owner[None, failed]
            low = low[failed] + half * np.array([[0], [2]])
        owner, low, half, series = (np.concatenate(each, -1) for each in zip(*done, strict=True))
        order = np.lexsort((low, owner))
        self.spans = np.searchsorted(owner[order], np.arange(count + 1))
        self.panels = np.ascontiguousarray(np.vstack([low, half, series]).T[order])
        _accumulate(self.panels, self.spans)

    def dark_energy(self, u: Floats, histories: Integers) -> Floats:
        """d at each u of each history. The arguments broadcast."""
        u, histories = (np.array(each) for each in np.broadcast_arrays(u, histories))
        _evaluate(self.panels, self.spans, histories.reshape(-1), u.reshape(-1))
        return np.exp(np.clip(3 * u, -600, 600))


@kernel
def _accumulate(panels: Floats, spans: Integers) -> None:
    """Add to each panel's series the integral over the panels before it."""
    for history in range(len(spans) - 1):
        so_far = 0.0
        for index in range(spans[history], spans[history + 1]):
            panels[index, 2] += so_far
            so_far = 0.0
            for k in range(2, panels.shape[1]):
                so_far += panels[index, k]


@kernel
def _evaluate(panels: Floats, spans: Integers, histories: Integers, u: Floats) -> None:
    """Replace each u by the integral up to it."""
    for at in range(len(u)):
        index, stop = spans[histories[at]], spans[histories[at] + 1]
        while stop - index > 1:
            middle = (index + stop) // 2
            index, stop = (middle, stop) if panels[middle, 0] <= u[at] else (index, middle)
        t = (u[at] - panels[index, 0]) / panels[index, 1] - 1
        last = before = 0.0
        for k in range(_POINTS + 2, 2, -1):
            last, before = 2 * t * last + (panels[index, k] - before), last
        u[at] = t * last + panels[index, 2] - before if math.isfinite(t) else np.nan
