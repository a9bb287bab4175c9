"""The options of the statistics, checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real


@dataclass(frozen=True)
class Options:
    """See `cubelike.likelihood`."""

    h0: float | None = None
    bins: int | Sequence[float] | None = None
    dof: float = 4.0
    outlier_scale: float = 1.0

    def __post_init__(self) -> None:
        if self.h0 is not None:
            check_h0(self.h0)
        _check("dof", self.dof, 1, 1e6, "the degrees of freedom of student_t")
        _check("outlier_scale", self.outlier_scale, 0.01, 100, "the extra scatter of an outlier in mag")


def check_h0(h0: object) -> None:
    _check("h0", h0, 10, 1000, "the Hubble constant in km/s/Mpc")


def _check(name: str, value: object, low: float, high: float, meaning: str) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise ValueError(f"{name} is {value!r}; it must be {meaning}, from {low:g} to {high:g}")
