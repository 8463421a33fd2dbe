"""Printing. Names come from transcripts, services and teammates, so none may steer the terminal."""

import getpass
import json
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from nukez_terminal import JsonOption as JsonOption
from nukez_terminal import YesOption as YesOption
from nukez_terminal import complain as complain
from nukez_terminal import confirm as confirm
from nukez_terminal import plain as plain

from ..errors import InputError
from ..home.files import decode_text

if TYPE_CHECKING:
    from rich.console import Console


UrlOption = Annotated[
    str | None,
    typer.Option("--url", metavar="URL", help="The service. Default: NUKEZ_URL, or the saved one."),
]
_LONGEST_SECRET = 1 << 20


def say(*lines: object) -> None:
    """Print lines of the result, unwrapped, so that ids and commands can be copied."""
    encoding = sys.stdout.encoding or "utf-8"
    for line in lines:
        print(plain(line).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def say_result(as_json: bool, value: object, *lines: object) -> None:
    """Print `value` for a program, or `lines` for a person."""
    if as_json:
        say_json(value)
    else:
        say(*lines)


def warn(*warnings: str) -> None:
    complain(*(f"warning: {warning}" for warning in warnings))


def read_secret(argument: str, what: str) -> str:
    """The argument itself or, for `-`, what is pasted or piped in. Other users can read arguments."""
    if argument != "-":
        return argument
    if sys.stdin and sys.stdin.isatty():
        try:
            return getpass.getpass(f"Paste the {what} (it is not shown): ")
        except EOFError:
            raise typer.Abort from None
    data = sys.stdin.buffer.read(_LONGEST_SECRET + 1) if sys.stdin else b""
    if len(data) > _LONGEST_SECRET:
        raise InputError(f"standard input holds over 1 MiB, which no {what} does")
    return decode_text(data, "standard input")


def say_json(value: object) -> None:
    print(json.dumps(value, indent=2), flush=True)


def console(*, stderr: bool = False) -> "Console":
    """A console for tables and colour. It reads no markup: style with `rich.text.Text`, after `plain`."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)
