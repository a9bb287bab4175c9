"""Gott et al. 2001, sections 6 and 8: the probabilities of whole models."""

from collections.abc import Iterator
from math import comb

import pandas as pd
import xarray as xr

import cubelike as cl
from cubelike.reproduce.gott_supernovae import PERLMUTTER_H0, RIESS_H0, perlmutter_distant, riess_distant
from cubelike.reproduce.report import Table, beside_printed

STEADY_STATE = cl.Model("steady state", omega_m=0)
EINSTEIN_DE_SITTER = cl.Model("Ωm = 1, ΩΛ = 0", omega_m=1)
REGIONS = {
    "1 < Ωm < 4": lambda p: p.omega_m > 1,
    "0.2 < Ωm < 1": lambda p: (p.omega_m > 0.2) & (p.omega_m <= 1),
    "0.05 < Ωm < 0.2": lambda p: p.omega_m <= 0.2,
    "ΩΛ > 0": lambda p: p.omega_lambda > 0,
    "ΩΛ = 0": lambda p: p.omega_lambda == 0,
    "ΩΛ < 0": lambda p: p.omega_lambda < 0,
    "flat": lambda p: p.omega_k == 0,
    "open": lambda p: p.omega_k > 0,
    "closed": lambda p: p.omega_k < 0,
    "open, ΩΛ > 0": lambda p: (p.omega_k > 0) & (p.omega_lambda > 0),
    "closed, ΩΛ > 0": lambda p: (p.omega_k < 0) & (p.omega_lambda > 0),
    "open, ΩΛ < 0": lambda p: (p.omega_k > 0) & (p.omega_lambda < 0),
    "closed, ΩΛ < 0": lambda p: (p.omega_k < 0) & (p.omega_lambda < 0),
}
PARTS = {  # the regions into which the tables split each model
    "ΩΛ = 0": ["1 < Ωm < 4", "0.2 < Ωm < 1", "0.05 < Ωm < 0.2"],
    "flat": ["ΩΛ > 0", "ΩΛ < 0"],
    "two parameters": ["open, ΩΛ > 0", "closed, ΩΛ > 0", "open, ΩΛ < 0", "closed, ΩΛ < 0"],
}


def tables() -> Iterator[Table]:
    """Make Tables 3 to 7."""
    yield table3()
    yield from tables4_and_5()
    yield table6()
    yield table7()


def weigh(*models: cl.Model) -> xr.Dataset:
    """Compare models on Riess's 16 distant supernovae, with the paper's Occam prior."""
    return cl.compare(
        riess_distant(), models, model_prior="occam", regions=REGIONS, statistics=["median"], h0=RIESS_H0
    ).sel(statistic="median")


def per_cent(result: xr.Dataset) -> pd.DataFrame:
    """List the prior and posterior probability of each part of each model."""
    rows = {}
    for name in result.model.values:
        model = result.sel(model=name)
        if name not in PARTS:
            rows[name] = model.prior_probability.item(), model.probability.item()
        for region in PARTS.get(name, ()):
            part = model.sel(region=region)
            if part.region_prior > 0:
                rows[f"{name}, {region}"] = part.region_prior.item(), part.region_probability.item()
    return 100 * pd.DataFrame(rows, index=["prior %", "posterior %"]).T.rename_axis("model")


def table3() -> Table:
    """Weigh the models of the early 1960s."""
    result = weigh(
        STEADY_STATE, EINSTEIN_DE_SITTER, cl.Model("ΩΛ = 0", omega_m=(0.05, 4, "log"), omega_lambda=0)
    )
    values = per_cent(result)
    recounted = values["posterior %"].copy()
    recounted["steady state"] *= comb(16, 4) / comb(16, 3)
    values["with 12/4"] = 100 * recounted / recounted.sum()
    return Table(
        "table3",
        "Table 3: the models of the early 1960s",
        beside_printed(values, "gott2001", "table3"),
        """The paper counts 12 supernovae too bright for the steady state and 4 too faint. The data split
        13 to 3, because 1996T lies 0.001 mag on the bright side. The last column takes the paper's count in
        place of ours, and gives the printed values to 0.02.""",
    )


def tables4_and_5() -> Iterator[Table]:
    """Weigh the models of 2000 with a log prior on Ωm, and add up their parts."""
    result = weigh(
        EINSTEIN_DE_SITTER,
        cl.Model("ΩΛ = 0", omega_m=(0.05, 4, "log"), omega_lambda=0),
        cl.Model("flat", omega_m=(0.05, 2)),  # uniform in ΩΛ, and so in Ωm
        cl.Model("two parameters", omega_m=(0.05, 4, "log"), omega_lambda=(-1, 1)),
    )
    yield Table(
        "table4",
        "Table 4: the models of 2000, log prior on Ωm",
        beside_printed(per_cent(result), "gott2001", "table4"),
        """The printed 1.15 for closed models with ΩΛ > 0 cannot be right: the paper's Table 6 puts a smaller
        closed region at 0.39 of the same open one, which would be over 10 here.

        The ten points missing there reappear in the one-parameter models, which the paper's other tables
        contradict too. Against Ωm = 1, flat ΩΛ > 0 has the same prior and likelihood in Tables 4 and 7, yet
        printed odds of 4.43 and 3.92; and the paper's Table 3 implies odds of 1.20 for 0.05 < Ωm < 0.2,
        where this table prints 1.42.""",
    )
    totals = result.region_probability.sel(region=["ΩΛ > 0", "ΩΛ = 0", "ΩΛ < 0", "flat", "open", "closed"])
    yield Table(
        "table5",
        "Table 5: Table 4 by the sign of Λ and by curvature",
        beside_printed((100 * totals.sum("model")).to_pandas().to_frame("posterior %"), "gott2001", "table5"),
        """These are sums of Table 4, and inherit its 1.15. So closed universes are not ruled out at the 98%
        that the paper states, and Λ > 0 is a little more probable than its 70%.""",
    )


def table6() -> Table:
    """Weigh the models of 2000 with Ωm < 1 and ΩΛ ≥ 0."""
    result = weigh(
        cl.Model("ΩΛ = 0", omega_m=(0.05, 1, "log"), omega_lambda=0),
        cl.Model("flat", omega_m=(0.05, 1)),
        cl.Model("two parameters", omega_m=(0.05, 1, "log"), omega_lambda=(0, 1)),
    )
    return Table(
        "table6",
        "Table 6: restricted models, log prior on Ωm",
        beside_printed(per_cent(result), "gott2001", "table6"),
        """The priors agree. The paper gives the one-parameter models 7 to 10% more than these integrals do,
        and the two-parameter model 6 to 8% less. It does not say how it integrated, so the cause cannot be
        traced; its Table 4 has an excess of the same sign.""",
    )


def table7() -> Table:
    """Weigh the models of 2000 with a uniform prior on Ωm."""
    result = weigh(
        EINSTEIN_DE_SITTER,
        cl.Model("ΩΛ = 0", omega_m=(0.05, 4), omega_lambda=0),
        cl.Model("flat", omega_m=(0.05, 2)),
        cl.Model("two parameters", omega_m=(0.05, 4), omega_lambda=(-1, 1)),
    )
    return Table(
        "table7",
        "Table 7: the models of 2000, uniform prior on Ωm",
        beside_printed(per_cent(result), "gott2001", "table7"),
        """Every posterior agrees to 0.6 of a point. The paper's sums were evidently coarser: its priors,
        which need no data, are off too (0.57 where 14.29 × 0.15/3.95 is 0.54).""",
    )


def section8() -> Table:
    """Give the odds between a constant Λ, the scalar field and an open universe."""
    samples = {"Riess": (riess_distant(), RIESS_H0), "Perlmutter": (perlmutter_distant(), PERLMUTTER_H0)}
    rows = {}
    for sample, (sne, h0) in samples.items():
        for prior, log in {"uniform": (), "log": ("log",)}.items():
            models = [
                cl.Model("constant Λ", omega_m=(0.05, 0.95, *log)),
                cl.Model("field", omega_m=(0.05, 0.95, *log), alpha=(0.01 if log else 0, 8, *log)),
                cl.Model("open", omega_m=(0.05, 1, *log), omega_lambda=0),
            ]
            weights = {"constant Λ": 0.4, "field": 0.2, "open": 0.4}  # a second parameter halves the prior
            result = cl.compare(sne, models, model_prior=weights, statistics=["median"], h0=h0)
            probability = result.probability.sel(statistic="median").to_pandas()
            for one, other in (("constant Λ", "field"), ("field", "open")):
                odds = probability[one] / probability[other]
                rows[f"{one} over {other}: {sample}, {prior}"] = odds, odds * weights[other] / weights[one]
    values = pd.DataFrame(rows, index=["odds", "evidence ratio"]).T.rename_axis("comparison: data, priors")
    return Table(
        "section8",
        "Section 8: a constant Λ, a scalar field, or an open universe",
        beside_printed(values, "gott2001", "section8"),
        """The odds include the prior of 2 to 1 against the field's second parameter. For the field over the
        open model with uniform priors, the printed 3.2 is close to the bare evidence ratio, so the paper
        seems to have left that prior out. The other Riess odds agree to about 15%, as Tables 4 and 6 do.

        The Perlmutter odds depend on a zero point that the paper does not state. These use the one that gives
        its Table 8. No zero point from −3.6 to −3.25 gives both printed values.""",
    )
