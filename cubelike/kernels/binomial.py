"""The fair-coin binomial law behind every median statistic."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln


def log_factorials(n: int) -> NDArray[np.float64]:
    """ln k! for k = 0 to n."""
    return gammaln(np.arange(n + 1) + 1.0)


def log_binomial(n: int) -> NDArray[np.float64]:
    """ln P(k, n) = ln C(n, k) − n ln 2, for k = 0 to n."""
    log_factorial = log_factorials(n)
    return log_factorial[-1] - (log_factorial + log_factorial[::-1]) - n * math.log(2)
