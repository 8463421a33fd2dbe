"""Printing. Names come from transcripts, services and teammates, so none may steer the terminal."""

import json
import re
import sys
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from rich.console import Console

JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Ask no question.")]
UrlOption = Annotated[
    str | None,
    typer.Option("--url", metavar="URL", help="The service. Default: NUKEZ_URL, or the saved one."),
]

# Control characters, line separators, overrides of the writing direction, and lone surrogates.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    """One line in which every character shows as itself or as an escape."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def say(line: object = "") -> None:
    """Print one line of the result, unwrapped, so that ids and commands can be copied."""
    encoding = sys.stdout.encoding or "utf-8"
    print(plain(line).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def complain(line: object) -> None:
    """Print one line of progress, warning or error."""
    print(plain(line), file=sys.stderr, flush=True)


def confirm(question: str, yes: bool, if_not: str) -> None:
    """Exit with status 1 unless the user agrees. With `yes`, or with no terminal, nothing is asked."""
    if yes or not (sys.stdin and sys.stdin.isatty()):
        return
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        complain(if_not)
        raise typer.Exit(1)


def confirm_for_good(question: str, yes: bool, if_not: str) -> None:
    """As `confirm`, for what can't be undone: with no terminal, only `yes` agrees."""
    if not (yes or (sys.stdin and sys.stdin.isatty())):
        complain(f"{if_not} There is no terminal to ask at: add --yes.")
        raise typer.Exit(1)
    confirm(question, yes, if_not)


def say_json(value: object) -> None:
    print(json.dumps(value, indent=2), flush=True)


def console(*, stderr: bool = False) -> "Console":
    """A console for tables and colour. It reads no markup: style with `rich.text.Text`, after `plain`."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)
