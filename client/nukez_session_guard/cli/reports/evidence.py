"""What `nukez compare --evidence` says of the file that it wrote."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...locker.evidence import Gathered
from ...recording.evidence import EvidencePlan


def evidence_facts(path: Path, plan: EvidencePlan, gathered: Gathered) -> dict[str, Any]:
    return {
        "file": str(path),
        "receipts": len(gathered.receipts),
        "projects": gathered.projects,
        "left_out": plan.left_out,
        "renumbered": gathered.renumbered,
        "unanchored": gathered.unanchored,
        "command": _command(path, gathered),
    }


def evidence_lines(path: Path, plan: EvidencePlan, gathered: Gathered) -> Iterator[str]:
    yield ""
    yield (
        f"Wrote {path}. It gives away {len(gathered.receipts):,} receipts, with their counts, times and "
        f"models, and the project name(s) {', '.join(gathered.projects)}."
    )
    if plan.left_out:
        yield (
            f"Left out, as excluded or outside the scope of `nukez init`: {', '.join(plan.left_out)}. "
            "The answer above is without them."
        )
    if gathered.renumbered:
        yield f"{gathered.renumbered:,} session(s) were signed again to number them, so they count as late."
    yield "Send it with this command, which checks every receipt and computes the answer afresh:"
    yield f"  {_command(path, gathered)}"
    if not gathered.on_public_chain:
        yield "It is on no public chain, so other machines can check it only with --offline, without dates."


def _command(path: Path, gathered: Gathered) -> str:
    """With the file's name alone, since the reader won't have this machine's folders."""
    name = f"./{path.name}" if path.name.startswith("-") else path.name
    return shlex.join(["nukez", "verify", name, *gathered.options])
