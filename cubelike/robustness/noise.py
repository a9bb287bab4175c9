"""The laws of a mock's errors. Each is a Gaussian whose width is drawn anew for every supernova."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cubelike.catalog.definite import cholesky
from cubelike.catalog.sample import Sample
from cubelike.reduce.layout import Floats

Seed = int | Sequence[int]

FORMS = "gaussian, laplace, cauchy, student_t[:DOF], contaminated[:FRACTION[:WIDTH]] or none"
_DEFAULTS: dict[str, tuple[float, ...]] = {
    "gaussian": (),
    "laplace": (),
    "cauchy": (),
    "student_t": (4,),
    "contaminated": (0.1, 5),
    "none": (),
}
_FEWEST_DOF = 0.5  # with fewer, a draw can overflow χ²


@dataclass(frozen=True, eq=False)
class Noise:
    """A law, and a catalogue's errors or the Cholesky factor of its covariance."""

    law: str
    numbers: tuple[float, ...]
    scale: Floats

    @classmethod
    def of(cls, sample: Sample, text: str) -> "Noise":
        """Read a law such as ``student_t:2``, and prepare it for a catalogue."""
        law, numbers = _parsed(text)
        if sample.covariance is None:
            return cls(law, numbers, sample.mu_err)
        return cls(law, numbers, cholesky(sample.covariance, "the catalogue's covariance"))

    def __str__(self) -> str:
        return ":".join([self.law, *(f"{number:.12g}" for number in self.numbers)])

    def draw(self, generator: np.random.Generator) -> Floats:
        """Draw an error for each row, in mag. Its sign does not depend on the law."""
        white = generator.standard_normal(len(self.scale))
        # einsum, unlike BLAS, sums in the same order however many threads there are.
        gaussian = self.scale * white if self.scale.ndim == 1 else np.einsum("ij,j", self.scale, white)
        return gaussian * self._widths(generator, len(white))

    def _widths(self, generator: np.random.Generator, count: int) -> Floats | float:
        match self.law, self.numbers or (1,):
            case "student_t" | "cauchy", (dof,):
                return np.sqrt(dof / generator.chisquare(dof, count))
            case "laplace", _:
                return np.sqrt(generator.exponential(size=count))
            case "contaminated", (fraction, width):
                return np.where(generator.random(count) < fraction, width, 1.0)
        return float(self.law == "gaussian")


def seeded(seed: Seed) -> np.random.Generator:
    """Make the generator of a seed, which must be able to make it again."""
    numbers = seed if isinstance(seed, list | tuple) and seed else [seed]
    if not all(isinstance(number, int | np.integer) and number >= 0 for number in numbers):
        raise ValueError(f"seed is {seed!r}; it must be a whole number from 0 up, or a list of them")
    return np.random.default_rng(seed)


def _parsed(text: str) -> tuple[str, tuple[float, ...]]:
    name, *given = str(text).split(":")
    law = name.strip().lower().replace("-", "_")
    try:
        numbers = (*map(float, given), *_DEFAULTS[law][len(given) :])
    except (KeyError, ValueError):
        numbers = None
    if numbers is None or not isinstance(text, str) or len(numbers) != len(_DEFAULTS[law]):
        raise ValueError(f"noise is {text!r}; it must be {FORMS}")
    if law == "student_t" and not _FEWEST_DOF <= numbers[0] < math.inf:
        raise ValueError(
            f"noise is {text!r}; the degrees of freedom must be finite, and {_FEWEST_DOF} or more"
        )
    if law == "contaminated" and not (0 <= numbers[0] <= 1 and 0 < numbers[1] < math.inf):
        raise ValueError(f"noise is {text!r}; the fraction must be from 0 to 1, and the width positive")
    return law, numbers
