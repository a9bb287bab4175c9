"""``cubelike tension``: whether two data sets agree."""

import math
from typing import Annotated, Any

import typer

import cubelike as cl
from cubelike.cli.grid_options import Priors, prior_shapes
from cubelike.cli.groups import with_groups
from cubelike.cli.likelihood_options import LikelihoodOptions
from cubelike.cli.model_options import MODEL_HELP, with_priors
from cubelike.cli.output import Json, print_json, table

_FORMS = {"sigma": ".2f", "p_value": ".3g", "delta_chi2": ".2f", "dof": ".3g"}


@with_groups
def command(
    data: LikelihoodOptions,
    against: Annotated[
        list[str] | None, typer.Option(metavar="PROBE", help="A probe of the second data set. Repeatable.")
    ] = None,
    against_catalog: Annotated[
        str | None, typer.Option(metavar="CATALOG", help="The catalogue of the second data set.")
    ] = None,
    model: Annotated[str, typer.Option(metavar="NAME", help=MODEL_HELP)] = "flat-lcdm",
    priors: Priors = None,
    as_json: Json = False,
) -> None:
    """Measure the tension between two independent data sets, by the rise in chi-square of a joint fit.

    The first is CATALOG with any --probe, as in `cubelike tension pantheon+ --against desi-dr2`.
    """
    if not against and not against_catalog:
        raise ValueError("give the second data set, as in --against desi-dr2 or --against-catalog FILE")
    (hypothesis,), options = with_priors([model], prior_shapes(priors)), data.keywords()
    first: list[Any] = [data.loaded(), *options.pop("probes", ())]
    second: list[Any] = [against_catalog and data.load(against_catalog), *(against or ())]
    first, second = ([each for each in part if each is not None] for part in (first, second))
    found = cl.tension(first, second, hypothesis, **options)
    results = {
        label: {key: found[key].sel(statistic=label).item() for key in _FORMS}
        for label in found.statistic.values.tolist()
    }
    if as_json:
        print_json({"tension": results, "provenance": found.attrs})
        return
    rows = [
        [key, *("-" if math.isnan(each[key]) else format(each[key], form) for each in results.values())]
        for key, form in _FORMS.items()
    ]
    about = [
        [key.replace("_", " ").capitalize(), value]
        for key, value in found.attrs.items()
        if key != "cubelike_version"
    ]
    print(table([["Tension", *results], *rows]), table(about), sep="\n\n")
