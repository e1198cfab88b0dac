"""A function's parameters as click's, so that each is declared once, with its type.

typer does this too, but loads pydantic to do it, which doubles the time that a command takes.
"""

import inspect
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import click


class Option:
    """Marks a flag, which is named after its parameter unless `flags` are given."""

    def __init__(self, *flags: str, **given: Any) -> None:
        self.flags = flags
        self.given = given


class Argument(Option):
    """Marks a word that is known by its position."""


def option(help: str, metavar: str = "NAME") -> Option:
    return Option(help=help, metavar=metavar)


def as_click(parameter: inspect.Parameter) -> click.Parameter:
    """The annotation is `Annotated[kind, mark]`. A list may be given any number of times."""
    kind, mark = get_args(parameter.annotation)
    if get_origin(kind) in (Union, UnionType):
        [kind] = set(get_args(kind)) - {NoneType}
    is_list = get_origin(kind) is list
    kind = get_args(kind)[0] if is_list else kind

    made: dict[str, Any] = {
        "type": click.Choice(get_args(kind)) if get_origin(kind) is Literal else kind
    }
    if parameter.default is parameter.empty:
        made["required"] = True
    else:
        made["default"] = parameter.default
    if is_list:
        made["callback"] = lambda _context, _parameter, values: list(values or ()) or None
    if isinstance(mark, Argument):
        return click.Argument([parameter.name], nargs=-1 if is_list else 1, **made | mark.given)
    flags = mark.flags or [f"--{parameter.name.replace('_', '-')}"]
    made |= {"is_flag": True} if kind is bool else {"multiple": is_list, "show_default": True}
    return click.Option([*flags, parameter.name], **made | mark.given)
