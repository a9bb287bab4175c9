"""The probes by name, and the rules for combining them."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

from cubelike.catalog.files import fetch
from cubelike.probes.gaussian import GALAXIES, Probe, acoustic, shift
from cubelike.probes.planck import Planck
from cubelike.probes.ratios import Bao, bao, joined

Probes = str | Probe | Sequence[str | Probe] | None


def _desi(name: str, stem: str) -> Bao:
    mean, covariance = (
        fetch(f"{name}/{stem}_gaussian_bao_ALL_GCcomb_{part}.txt") for part in ("mean", "cov")
    )
    return bao(mean, covariance, name=name, data=GALAXIES)


PROBES: dict[str, Callable[[], Probe]] = {
    "wmap7-shift": lambda: shift(1.725, 0.018, name="wmap7-shift"),
    "sdss-a": lambda: acoustic(0.469, 0.017, name="sdss-a"),
    "sdss7-a": lambda: acoustic(0.493, 0.017, name="sdss7-a"),
    "desi-dr1": lambda: _desi("desi-dr1", "desi_2024"),
    "desi-dr2": lambda: _desi("desi-dr2", "desi"),
    "planck2018": Planck,
}
_FORMS = "shift=VALUE:ERROR[:Z], a=VALUE:ERROR[:Z] or bao=MEAN_FILE:COVARIANCE_FILE"


def resolve_probes(probes: Probes, h0: float | None) -> tuple[tuple[Probe, ...], tuple[Probe, ...]]:
    """Return the probes as given, and as independent terms of ln L."""
    listed = (
        probes
        if isinstance(probes, Sequence) and not isinstance(probes, str)
        else [probes] * (probes is not None)
    )
    given = tuple(_as_probe(each) for each in listed)
    for one, other in itertools.combinations(given, 2):
        if one.description == other.description:
            raise ValueError(f"the probe {one.name} is given twice, which would count its data twice")
        if one.data is not None and one.data == other.data:
            raise ValueError(f"{one.name} and {other.name} share data ({one.data}); use only one of them")
    terms = [probe for probe in given if not isinstance(probe, Bao | Planck)]
    ratios = [probe for probe in given if isinstance(probe, Bao)]
    together = joined(ratios) if ratios else None
    if planck := next((probe for probe in given if isinstance(probe, Planck)), None):
        if h0 is not None:
            raise ValueError("planck2018 marginalises H0, so h0 cannot also be fixed; leave h0 out")
        terms.append(replace(planck, bao=together))
    elif together is not None:
        if len(together.z) < 2:
            raise ValueError(
                f"{ratios[0].name} has one measurement, which H0 r_d alone can fit; "
                "add other BAO data or planck2018"
            )
        terms.append(together)
    return given, tuple(terms)


def _as_probe(probe: object) -> Probe:
    if not isinstance(probe, str):
        if not hasattr(probe, "log_likelihood"):
            raise ValueError(f"{probe!r} is no probe; give a name, or one made with cubelike.probes")
        return probe  # type: ignore[return-value]
    if probe.lower() in PROBES:
        return PROBES[probe.lower()]()
    form, _, text = probe.partition("=")
    arguments = text.split(":")
    if form == "bao" and len(arguments) == 2:
        return bao(*arguments)
    if form in ("shift", "a") and len(arguments) in (2, 3):
        try:
            values = [float(argument) for argument in arguments]
        except ValueError:
            raise ValueError(f"the probe {probe!r} must have numbers, as in {form}=VALUE:ERROR") from None
        return (shift if form == "shift" else acoustic)(*values)
    raise ValueError(f"there is no probe {probe!r}; choose among {', '.join(PROBES)}, or write {_FORMS}")
