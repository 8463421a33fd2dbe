"""The option `--format`. Markdown and Prometheus's format are made to be read off this machine."""

import sys
from collections.abc import Iterable
from typing import Annotated, Literal, TypeVar

import typer

from ..errors import InputError
from .terminal import say, say_json

Format = Literal["text", "json", "markdown"]
StatusFormat = Literal["text", "json", "markdown", "prometheus"]

FormatOption = Annotated[
    Format, typer.Option("--format", help="Markdown is for a pull request, and omits excluded projects.")
]
StatusFormatOption = Annotated[
    StatusFormat, typer.Option("--format", help="markdown and prometheus omit excluded projects.")
]

AnyFormat = TypeVar("AnyFormat", bound=StatusFormat)


def chosen_format(named: AnyFormat, as_json: bool) -> AnyFormat | Literal["json"]:
    if as_json and named not in ("text", "json"):
        raise InputError(f"--json and --format {named} both choose the format: leave one out")
    return "json" if as_json else named


def say_as(format: Format, value: object, blocks: Iterable[str], lines: Iterable[str]) -> None:
    """Print one answer: `value` as JSON, `blocks` as Markdown, or `lines` as text."""
    if format == "json":
        say_json(value)
    elif format == "markdown":
        say_markdown(blocks)
    else:
        say(*lines)


def say_markdown(blocks: Iterable[str]) -> None:
    say_bytes("\n\n".join(filter(None, blocks)).encode() + b"\n")


def say_bytes(data: bytes) -> None:
    """Whoever reads these formats expects UTF-8, whatever this terminal's encoding is."""
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
