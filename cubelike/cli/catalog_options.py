"""The options that say how a catalogue is read, shared by every command that takes one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import cubelike as cl

if TYPE_CHECKING:
    import xarray as xr


def _option(name: str, metavar: str | None, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel="Catalogue", show_default=False)


Catalog = Annotated[
    str,
    typer.Argument(metavar="CATALOG", help="A release that `cubelike catalogs` lists, or a table's path."),
]
Columns = Annotated[
    list[str] | None,
    _option("--column", "OURS=THEIRS", "The column that holds name, z, z_hel, mu, mu_err, survey or votes."),
]
Covariance = Annotated[Path | None, _option("--covariance", "FILE", "A covariance: text, .npy or .npz.")]
CovarianceKind = Annotated[
    str | None, _option("--covariance-kind", "KIND", "What that file holds: total, systematic or inverse.")
]
NoCovariance = Annotated[bool, _option("--no-covariance", None, "Use the statistical errors alone.")]
ZMin = Annotated[float | None, _option("--z-min", "Z", "Keep z >= Z, in place of a release's own cut.")]
ZMax = Annotated[float | None, _option("--z-max", "Z", "Keep z <= Z.")]
AbsoluteMagnitude = Annotated[
    float | None,
    _option("--absolute-magnitude", "M", "Turn apparent magnitudes into distances, as --h0 needs."),
]


def load(
    catalog: str,
    *,
    columns: list[str] | None = None,
    covariance: Path | None = None,
    covariance_kind: str | None = None,
    no_covariance: bool = False,
    z_min: float | None = None,
    z_max: float | None = None,
    absolute_magnitude: float | None = None,
) -> "xr.Dataset":
    """Load the catalogue that these options describe."""
    if covariance is not None and no_covariance:
        raise ValueError("--covariance and --no-covariance contradict each other; give one of them")
    return cl.load_catalog(
        catalog,
        covariance=covariance or not no_covariance,
        covariance_kind=covariance_kind,
        columns=_column_mapping(columns or []),
        z_min=z_min,
        z_max=z_max,
        absolute_magnitude=absolute_magnitude,
    )


def _column_mapping(options: list[str]) -> dict[str, str]:
    mapping: dict[str, str] = {}
    for option in options:
        ours, _, theirs = (part.strip() for part in option.partition("="))
        ours = ours.lower().replace("-", "_")
        if not (ours and theirs):
            raise ValueError(f"--column {option!r} is not OURS=THEIRS; write it as in --column mu=MU_SH0ES")
        if mapping.setdefault(ours, theirs) != theirs:
            raise ValueError(f"--column names {ours} twice, as {mapping[ours]!r} and {theirs!r}; keep one")
    return mapping
