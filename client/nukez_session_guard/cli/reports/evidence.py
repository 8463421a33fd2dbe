"""Saving an evidence file, and what the author is told of it."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...home.files import refuse_key_file, write_file
from ...home.installation import public_source
from ...locker.evidence import WrittenComparison
from ...locker.gathering import Written
from ...verification.evidence.comparison import could_have_been_chosen
from ..terminal import complain, say, warn


def check_evidence_path(path: Path) -> None:
    """Call this before the work."""
    if path.is_dir():
        raise InputError(f"{path} is a folder: name a file, such as evidence.json")
    refuse_key_file(path)


def save_evidence(path: Path, written: Written) -> dict[str, Any]:
    """Returns the member `evidence` of the command's JSON."""
    write_file(path, written.data, private=False)
    # The reader has none of this machine's folders, and can't reach a chain that runs on it.
    options = [*written.keys, *["--offline"] * (not written.on_public_chain)]
    return {
        "file": str(path),
        "receipts": len(written.receipts),
        "projects": list(written.projects),
        "unanchored": written.unanchored,
        "on_public_chain": written.on_public_chain,
        "command": verify_command(path.name, options),
    }


def verify_command(name: str, options: Sequence[str]) -> str:
    return shlex.join(["nukez", "verify", f"./{name}" if name.startswith("-") else name, *options])


def tell_of_evidence(format: str, facts: dict[str, Any], *more: str) -> None:
    """These lines are for the author, so they stay out of Markdown that is to be passed on."""
    if format != "json":
        (say if format == "text" else complain)(*_evidence_lines(facts), *more)
    if facts["unanchored"]:
        unanchored = f"{facts['unanchored']:,} of {facts['receipts']:,} receipts"
        warn(f"{unanchored} have no anchor yet: run this again before you send it")


def _evidence_lines(facts: dict[str, Any]) -> Iterator[str]:
    projects = facts["projects"]
    yield ""
    yield (
        f"Wrote {facts['file']}. It gives away {facts['receipts']:,} receipts, with their counts, times and "
        f"models, and the project name{'s' * (len(projects) != 1)} {', '.join(projects)}."
    )
    yield "Send it with this command, which checks every receipt and computes the answer afresh:"
    yield f"  {facts['command']}"
    if source := public_source():
        yield f"Its reader first installs the client: pipx install {shlex.quote(source)}"
    else:
        yield "Its reader needs the client, which is on no package registry: tell them where you got it."
    if not (facts["on_public_chain"] or facts["unanchored"]):
        yield "It is on no public chain, so nobody else can check its dates."


def comparison_facts(written: WrittenComparison, left_out: Sequence[str]) -> dict[str, Any]:
    return {"left_out": list(left_out), "renumbered": written.renumbered, "doubts": list(written.doubts)}


def doubt_lines(written: WrittenComparison, left_out: Sequence[str]) -> Iterator[str]:
    if left_out:
        yield (
            f"Left out, as excluded or outside the scope of `nukez init`: {', '.join(left_out)}. "
            "The answer above is without them."
        )
    if written.doubts:
        doubt = could_have_been_chosen(written.doubts)
        yield f"`nukez verify` will give the answer, exit 3, and say that {doubt}."
