"""Groups of options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any

import typer


def in_panel(panel: str) -> Callable[[str, str | None, str], Any]:
    """Return a maker of options, from flag, metavar and help, that `--help` lists under one heading."""
    return lambda flag, metavar, text: typer.Option(
        flag, metavar=metavar, help=text, rich_help_panel=panel, show_default=False
    )


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass of typer options as one parameter.

    Typer sees the fields in place of the parameter, and the command gets them back as an instance.
    """
    signature = inspect.signature(command)
    groups: dict[str, Any] = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in signature.parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            flat += inspect.signature(groups[name]).parameters.values()
        else:
            flat.append(parameter)

    @functools.wraps(command)
    def grouped(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flat]
    vars(grouped)["__signature__"] = signature.replace(parameters=flat)
    grouped.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return grouped
