"""Write estimates with the digits that matter, for tables and legends."""

import math


def with_interval(estimate: float, lower: float, upper: float) -> tuple[str, str]:
    """Write a median and its interval to a thousandth of its width, which leaves typed values whole.

    >>> with_interval(6.674082, 6.6726, 6.67435), with_interval(1 / 3, 1 / 7, 2 / 3)
    (('6.674082', '6.6726 to 6.67435'), ('0.3333', '0.1429 to 0.6667'))
    """
    digits = (
        max(_figures(max(abs(lower), abs(upper)), upper - lower) + 4, 4)
        if 0 < upper - lower < math.inf
        else 10
    )
    return f"{estimate:.{digits}g}", f"{lower:.{digits}g} to {upper:.{digits}g}"


def with_error(value: float, error: float) -> str:
    """Write a mean to two figures of its error.

    >>> with_error(78.97, 3.94), with_error(6.67429, 3.8e-5), with_error(1523.4, 120)
    ('79.0 ± 3.9', '6.674290 ± 0.000038', '1523 ± 120')
    """
    if not 0 < error < math.inf:
        return f"{value:.10g}"
    if 1e-9 < error < 1e9:
        decimals = max(1 - math.floor(math.log10(error)), 0)
        return f"{value:z.{decimals}f} ± {error:.{decimals}f}"
    return f"{value:.{max(_figures(abs(value) or error, error) + 1, 1)}e} ± {error:.1e}"


def _figures(size: float, step: float) -> int:
    return math.floor(math.log10(size)) - math.floor(math.log10(step))
