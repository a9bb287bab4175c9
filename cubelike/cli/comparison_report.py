"""A comparison of models as tables and as JSON."""

import math
from typing import TYPE_CHECKING, Any

from cubelike.cli.output import print_json, table
from cubelike.cli.summary_report import by_statistic, heading, impossible

if TYPE_CHECKING:
    import xarray as xr

_NUMBERS = ("log_evidence", "log_evidence_error", "prior_probability", "probability", "max_log_likelihood")
_GAINS = ("chi2_gain", "significance", "mock_p_value", "mock_significance", "mock_is_limit")


def report(comparison: "xr.Dataset", *, as_json: bool) -> None:
    """Print a comparison. The first model is the one that gains are measured from."""
    parts = by_statistic(comparison, "log_evidence", ("model",))
    models = {label: _models(part) for label, part in parts.items()}
    regions = {label: _regions(part) for label, part in parts.items() if "region" in part.dims}
    priors = dict(zip(comparison.model.values, comparison["prior"].values, strict=True))
    if as_json:
        print_json({"models": models, "regions": regions, "priors": priors, "provenance": comparison.attrs})
        return
    blocks = []
    for label in parts:
        blocks.append(_model_rows(label, models[label]))
        if label in regions:
            blocks.append(_region_rows(label, regions[label]))
    blocks += [
        _legend(comparison),
        heading(comparison.attrs),
        [
            ["Model", "Prior"],
            *(
                [name, words + impossible(entry["impossible_share"])]
                for (name, words), entry in zip(
                    priors.items(), next(iter(models.values())).values(), strict=True
                )
            ),
        ],
    ]
    print("\n\n".join(table(block) for block in blocks if block))


def _models(part: "xr.Dataset") -> dict[str, dict[str, Any]]:
    first, models = part.isel(model=0), {}
    for name in part.model.values.tolist():
        model = part.sel(model=name)
        entry = models[name] = {key: model[key].item() for key in ("n_free", *_NUMBERS)}
        entry["impossible_share"] = float(model.get("impossible_share", "nan"))
        entry["log_bayes_factor"] = entry["log_evidence"] - first.log_evidence.item()
        entry["best_fit_gain"] = 2 * (entry["max_log_likelihood"] - first.max_log_likelihood.item())
        entry |= {key: model[key].item() for key in _GAINS if key in model}
        for key in ("best_fit", "log_evidence_by_prior", "probability_by_prior"):
            if key in model:
                entry[key] = model[key].to_series().to_dict()
    return models


def _regions(part: "xr.Dataset") -> dict[str, dict[str, float]]:
    totals = {"probability": part.region_probability.sum("model"), "prior": part.region_prior.sum("model")}
    return {
        name: {key: total.sel(region=name).item() for key, total in totals.items()}
        for name in part.region.values.tolist()
    }


def _model_rows(statistic: str, models: dict[str, dict[str, Any]]) -> list[list[Any]]:
    kinds = next(iter(models.values())).get("probability_by_prior", {})
    sigmas = {
        key: label
        for key, label in {"significance": "sigma", "mock_significance": "by mocks"}.items()
        if key in next(iter(models.values()))
    }
    header = [statistic, "free", "ln Z", "ln B", "gain", *sigmas.values(), "prior", "probability"]
    return [[*header, *(f"P, {kind}" for kind in kinds)]] + [
        [
            name,
            model["n_free"],
            f"{model['log_evidence']:.3f} +/- {model['log_evidence_error']:.3f}",
            f"{model['log_bayes_factor']:+z.3f}",
            f"{model.get('chi2_gain', model['best_fit_gain']):+z.2f}",
            *(_sigma(model, key) for key in sigmas),
            f"{model['prior_probability']:.3g}",
            f"{model['probability']:.4g}",
            *(f"{model['probability_by_prior'][kind]:.4g}" for kind in kinds),
        ]
        for name, model in models.items()
    ]


def _sigma(model: dict[str, Any], key: str) -> str:
    relation = "> " if key == "mock_significance" and model["mock_is_limit"] else ""
    return "-" if math.isnan(model[key]) else f"{relation}{model[key]:.2f}"


def _region_rows(statistic: str, regions: dict[str, dict[str, float]]) -> list[list[Any]]:
    return [[f"{statistic}, region", "prior", "probability"]] + [
        [name, f"{region['prior']:.3g}", f"{region['probability']:.4g}"] for name, region in regions.items()
    ]


def _legend(comparison: "xr.Dataset") -> list[list[Any]]:
    first = comparison.model.values[0]
    lines = [
        f"ln B: ln Z less that of {first}. gain: the same for 2 max ln L, which is the drop in chi-square."
    ]
    if "significance" in comparison:
        lines.append(
            "sigma: that gain by Wilks's theorem. Where it is -, the theorem does not hold; use --mocks."
        )
    if "mock" in comparison.dims:
        lines.append(
            f"by mocks: the same from {comparison.sizes['mock']:,} mocks of {first}, which can show at most "
            "a chance of 1 in that many."
        )
    if "probability_by_prior" in comparison:
        lines.append("P, uniform and P, log: the probability with those priors on omega_m and alpha.")
    return [[line] for line in lines]
