"""The options that give an explicit grid, and priors on its parameters."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

import cubelike as cl

if TYPE_CHECKING:
    import xarray as xr

_PANEL = "Explicit grid (AXIS is START:STOP:COUNT, one value, or A,B,C...)"


def _axis_option(meaning: str) -> Any:
    return typer.Option(metavar="AXIS", help=meaning, rich_help_panel=_PANEL)


@dataclass(frozen=True)
class GridOptions:
    """One option for each parameter of `cubelike.grid`."""

    omega_m: Annotated[str | None, _axis_option("Matter density, as in 0:1:201.")] = None
    omega_lambda: Annotated[str | None, _axis_option("Dark-energy density; flat if left out.")] = None
    omega_k: Annotated[str | None, _axis_option("Curvature, in place of --omega-lambda.")] = None
    w: Annotated[str | None, _axis_option("Equation of state; -1 if left out.")] = None
    alpha: Annotated[str | None, _axis_option("Scalar-field exponent; 0 if left out.")] = None
    wa: Annotated[str | None, _axis_option("Slope of the equation of state; 0 if left out.")] = None

    def grid(self, model: str | None = None) -> "xr.Dataset | None":
        """Return the grid, or None if no axis is given. An axis beside a `model` is refused."""
        axes = {name: _axis(name, text) for name, text in asdict(self).items() if text is not None}
        if not axes:
            return None
        flags = ", ".join(map(_flag, axes))
        if model is not None:
            raise ValueError(
                f"--model {model} chooses its own grid, and {flags} gives one; drop --model, or drop the "
                "axes and change the model's ranges with --prior NAME=LOW:HIGH"
            )
        if "omega_m" not in axes:
            raise ValueError(f"the grid has {flags} but no --omega-m; add it, as in --omega-m 0:1:201")
        return cl.grid(**axes)


Priors = Annotated[
    list[str] | None,
    typer.Option(
        "--prior",
        metavar="NAME=SHAPE",
        help="A prior: omega_m=0.1:0.5, omega_m=log:0.05:1, omega_m=log or w=normal:-0.9:0.1. Repeatable.",
    ),
]


def prior_shapes(texts: Sequence[str] | None) -> dict[str, Any]:
    """Turn ``--prior`` options into the keywords of `cubelike.prior`."""
    shapes = {}
    for text in texts or ():
        name, _, shape = text.partition("=")
        name = name.strip().replace("-", "_")
        if name in shapes:
            raise ValueError(f"--prior is given twice for {name}; give each parameter one prior")
        try:
            shapes[name] = _shape(shape)
        except ValueError:
            raise ValueError(
                f"--prior {text} is not understood; write NAME=LOW:HIGH, NAME=log:LOW:HIGH, NAME=log, "
                "NAME=uniform, or NAME=normal:MEAN:SIGMA with a positive SIGMA"
            ) from None
    return shapes


def with_priors(names: Sequence[str], shapes: dict[str, Any]) -> list["cl.Model"]:
    """Look up built-in models, and give each the priors on its own free parameters."""
    from cubelike.models.builtin import as_model

    models = [as_model(name) for name in names]
    free = dict.fromkeys(name for model in models for name in model.free)
    for name in shapes:
        if name not in free:
            raise ValueError(
                f"--prior is given for {name}, which is not free in {' or '.join(names)}; "
                f"the free parameters are: {', '.join(free) or 'none'}"
            )
    return [
        model.replace(**{name: shapes[name] for name in model.free if name in shapes}) for model in models
    ]


def number(text: str) -> float:
    """Read a number, with a typeset minus sign too."""
    return float(text.replace("−", "-"))


def _shape(text: str) -> Any:
    match [part.strip() for part in text.split(":")]:
        case ["uniform" | "log" as kind]:
            return kind
        case [low, high] | ["uniform", low, high]:
            return number(low), number(high)
        case ["log", low, high]:
            return number(low), number(high), "log"
        case ["normal", mean, sigma] if number(sigma) > 0:
            from scipy.stats import norm

            return norm(number(mean), number(sigma))
    raise ValueError(text)


def _axis(name: str, text: str) -> Any:
    try:
        if ":" in text:
            start, stop, count = text.split(":")
            return number(start), number(stop), int(count)
        return [number(part) for part in text.split(",")] if "," in text else number(text)
    except ValueError:
        raise ValueError(
            f"{_flag(name)} {text} is not an axis; write START:STOP:COUNT with a whole count, as in 0:1:201, "
            "or one value, or values with commas between"
        ) from None


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
