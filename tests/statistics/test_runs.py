import itertools
import math
from collections import Counter
from functools import cache

import numpy as np
import pytest
import twins
from scipy.special import logsumexp

import cubelike as cl
from cubelike.kernels.binomial import log_binomial
from cubelike.kernels.runs import log_longest_run_law, log_runs_law

LAWS = {"runs": (log_runs_law, len), "longest_run": (log_longest_run_law, max)}


@cache
def enumerated(count, measure):
    return Counter(
        (sum(signs), measure(twins.run_lengths(signs))) for signs in itertools.product([0, 1], repeat=count)
    )


@pytest.mark.parametrize("count", [1, 2, 5, 12])
@pytest.mark.parametrize("name", LAWS)
def test_laws_against_enumeration(name, count):
    law, measure = LAWS[name]
    above, found = (each.ravel() for each in np.mgrid[: count + 1, 1 : count + 1])
    expected = [enumerated(count, measure)[pair] for pair in zip(above, found, strict=True)]
    np.testing.assert_allclose(np.exp(law(count, above, found)) * 2**count, expected, atol=1e-9)


def test_known_counts():
    assert enumerated(12, len)[6, 7] == 200
    assert enumerated(12, max)[6, 3] == 408


def sequences_within(count, above, limit):
    """With no run over the limit, in exact integers."""
    splits, below = np.zeros((above + 2, count + 1), object), count - above
    splits[0, 0] = 1
    for parts in range(1, above + 2):
        running = np.cumsum(np.r_[[0] * (limit + 1), splits[parts - 1]])
        splits[parts] = running[limit:-1] - running[: count + 1]
    return sum(splits[1:-1, above] * (splits[:-2, below] + 2 * splits[1:-1, below] + splits[2:, below]))


@pytest.mark.parametrize(
    ("above", "longest"), [(1000, 2), (700, 2), (1000, 28), (1000, 34), (100, 150), (3, 900), (30, 1200)]
)
def test_longest_run_at_two_thousand_against_exact_integers(above, longest):
    exact = sequences_within(2000, above, longest) - sequences_within(2000, above, longest - 1)
    mine = log_longest_run_law(2000, np.array([above]), np.array([longest])).item()
    assert mine == pytest.approx(math.log(exact) - 2000 * math.log(2), abs=1e-5)


@pytest.mark.parametrize(("name", "count"), [("runs", 2000), ("longest_run", 500)])
def test_laws_add_up_to_the_binomial(name, count):
    above, found = np.broadcast_arrays(
        np.array([[0], [1], [40], [count // 2], [count - 9]]), np.arange(1, count + 1)
    )
    joint = LAWS[name][0](count, above.ravel(), found.ravel()).reshape(above.shape)
    np.testing.assert_allclose(logsumexp(joint, axis=1), log_binomial(count)[above[:, 0]], rtol=0, atol=1e-7)


@pytest.mark.parametrize("h0", [None, 70])
@pytest.mark.parametrize("count", [12, 150])
@pytest.mark.parametrize("name", LAWS)
def test_cubes_against_counting_by_hand(name, count, h0):
    sne, (law, measure) = twins.catalog(count), LAWS[name]
    cells = [(0.3, 0.7), (1, 0), (0, 1), (0.3, 1.71)]

    def log_probability(rows):
        return law(count, rows.sum(axis=1), np.array([measure(twins.run_lengths(row)) for row in rows]))

    ordered = sne.sortby("z")
    residuals = [ordered.mu.values - twins.modulus(ordered.z, *cell) for cell in cells]
    expected = [
        log_probability(r[None] > 0)[0] if h0 else twins.over_offset(r, log_probability) for r in residuals
    ]
    np.testing.assert_allclose(
        cl.likelihood(sne, twins.points(cells), statistics=name, h0=h0)[0], expected, atol=1e-6
    )
