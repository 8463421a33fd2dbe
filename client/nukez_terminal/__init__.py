"""How every command, the client's and the service's, asks before it sends, shares or destroys."""

import re
import sys
from typing import Annotated

import typer

__all__ = ["JsonOption", "YesOption", "complain", "confirm", "plain"]

JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
YesOption = Annotated[
    bool, typer.Option("--yes", "-y", help="Agree without being asked. Needed when there is no terminal.")
]

# Control characters, line separators, overrides of the writing direction, and lone surrogates.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    """One line in which every character shows as itself or as an escape."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def complain(*lines: object) -> None:
    """Print lines of progress, warning or error."""
    for line in lines:
        print(plain(line), file=sys.stderr, flush=True)


def confirm(question: str, yes: bool, if_not: str, option: str = "--yes") -> None:
    """Return if the user agrees, with `--yes` or at a terminal. Otherwise print `if_not`, and exit 1.

    Piped input is never an answer: whoever wrote it had not seen the question.
    """
    if yes:
        return
    if not (sys.stdin and sys.stdin.isatty()):
        complain(question, f"{if_not} There is no terminal to ask at: add {option}.")
        raise typer.Exit(1)
    print(f"{plain(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        complain(if_not)
        raise typer.Exit(1)
