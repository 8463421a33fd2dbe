from collections.abc import Sequence
from typing import Annotated

import typer

from ..locker.verifying import verify
from ..verification.evidence.report import EvidenceVerification
from ..verification.report import EXIT_STATUS, Check, Verification
from ..verification.several import Verifications
from .reports.compare import comparison_lines
from .terminal import JsonOption, UrlOption, say, say_json

LogKeyOption = Annotated[
    str | None, typer.Option("--log-key", metavar="KEY", help="Believe this log key, and no saved one.")
]
AnchorSignerOption = Annotated[
    list[str] | None,
    typer.Option(
        "--anchor-signer", metavar="KEY", help="Believe this anchor signer, and no saved one. Repeatable."
    ),
]
RpcOption = Annotated[
    list[str] | None, typer.Option("--rpc", metavar="URL", help="A chain node to ask. Repeatable.")
]

_LABELS = {"passed": "passed", "failed": "FAILED", "not_checked": "not checked"}


def command(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="ID|URL|FILE|FOLDER...", help="Receipts or evidence files; - for standard input."
        ),
    ],
    url: UrlOption = None,
    signers: Annotated[
        list[str] | None, typer.Option("--signer", metavar="KEY", help="Who must have signed. Repeatable.")
    ] = None,
    log_key: LogKeyOption = None,
    anchor_signers: AnchorSignerOption = None,
    rpc: RpcOption = None,
    offline: Annotated[bool, typer.Option("--offline", help="Use no network: leave the anchor out.")] = False,
    wait: Annotated[
        float, typer.Option("--wait", metavar="SECONDS", min=0, help="Wait this long for an anchor.")
    ] = 0.0,
    as_json: JsonOption = False,
) -> None:
    """Check receipts, or an evidence file.

    Exits 0 if every check passed, 1 if one failed, 3 if one could not be made.
    """
    verification = verify(
        sources[0] if len(sources) == 1 else sources,
        url=url,
        signer=signers,
        log_key=log_key,
        anchor_signers=anchor_signers or (),
        rpc=rpc or (),
        offline=offline,
        wait=wait,
    )
    if as_json:
        say_json(verification.to_dict())
    else:
        show_checks(verification.checks)
        say()
        if isinstance(verification, EvidenceVerification) and verification.answer:
            for line in (*comparison_lines(verification.answer), ""):
                say(line)
        say(_conclusion(verification, offline))
        for note in verification.notes:
            say(f"  {note}")
    raise typer.Exit(EXIT_STATUS[verification.result])


def show_checks(checks: Sequence[Check]) -> None:
    width = max(len(_LABELS[check.status]) for check in checks)
    for before, check in zip((None, *checks), checks, strict=False):
        detail = "" if before and before.detail == check.detail else check.detail
        say(f"{_LABELS[check.status]:{width}}  {check.name:12}  {detail}".rstrip())


def _conclusion(verification: Verification, offline: bool) -> str:
    checks, several = verification.checks, isinstance(verification, Verifications)
    names = [check.name for check in checks if check.status == verification.result]
    which = f"{len(names):,} of {len(checks):,}" if several else ", ".join(names)
    if verification.result == "failed":
        return f"Not valid: {which} failed."
    if verification.result == "not_checked":
        return f"Incomplete: {which} could not be checked."
    verified = "Verified offline, without the anchor" if offline else "Verified"
    return f"{verified}: all {len(checks):,}." if several else f"{verified}."
