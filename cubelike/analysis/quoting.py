"""An interval in the words and digits in which it can be quoted."""

import math
from typing import NamedTuple

from cubelike.reduce.status import LIMIT_LEVEL

_RELATIONS = {"upper_limit": "<", "lower_limit": ">"}


class Quoted(NamedTuple):
    """Rounded to two figures of the interval's shorter side."""

    status: str
    median: str
    plus: str
    minus: str
    lower: str
    upper: str
    limit: str

    @classmethod
    def of(cls, bounds: tuple[float, float, float], status: str, limit: float = math.nan) -> "Quoted":
        lower, median, upper = bounds
        sides = [side for side in (upper - median, median - lower) if side > 0]
        side = (max if status in _RELATIONS else min)(sides, default=0.01)
        decimals = min(1 - math.floor(math.log10(float(f"{side:.1e}"))), 12)
        numbers = median, upper - median, median - lower, lower, upper, limit
        return cls(
            status,
            *(
                f"{round(each, decimals):z.{max(decimals, 0)}f}" if math.isfinite(each) else ""
                for each in numbers
            ),
        )

    @property
    def relation(self) -> str:
        """``<`` or ``>`` for a limit, and otherwise empty."""
        return _RELATIONS.get(self.status, "") if self.limit else ""

    def text(self, name: str = "") -> str:
        """Only a clean interval gets the form x +a -b."""
        if self.status == "ok":
            return f"{self.median} +{self.plus} -{self.minus}"
        if self.relation:
            return f"{name} {self.relation} {self.limit}, {LIMIT_LEVEL:.0%}".lstrip()
        return f"{flag(self.status)} ({self.lower} to {self.upper})" if self.median else "-"


def flag(status: str) -> str:
    return status.replace("_", " ").upper()
