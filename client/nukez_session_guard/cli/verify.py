from collections.abc import Sequence
from typing import Annotated

import typer

from ..locker.verifying import verify
from ..verification.report import EXIT_STATUS, Check
from .terminal import JsonOption, UrlOption, say, say_json

LogKeyOption = Annotated[
    str | None, typer.Option("--log-key", metavar="KEY", help="Believe this log key, and no pinned one.")
]
AnchorSignerOption = Annotated[
    list[str] | None,
    typer.Option(
        "--anchor-signer", metavar="KEY", help="Believe this anchor signer, and no pinned one. Repeatable."
    ),
]
RpcOption = Annotated[
    list[str] | None, typer.Option("--rpc", metavar="URL", help="A chain node to ask. Repeatable.")
]

_LABELS = {"passed": "passed", "failed": "FAILED", "not_checked": "not checked"}


def command(
    receipt: Annotated[str, typer.Argument(metavar="ID|URL|FILE", help="The receipt; - for standard input.")],
    url: UrlOption = None,
    signer: Annotated[
        str | None, typer.Option("--signer", metavar="KEY", help="Who must have signed the snapshot.")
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
    """Check a receipt. Exits 0 if every check passed, 1 if one failed, 3 if one could not be made."""
    verification = verify(
        receipt,
        url=url,
        signer=signer,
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
        say(_conclusion(verification.checks, offline))
        for note in verification.notes:
            say(f"  {note}")
    raise typer.Exit(EXIT_STATUS[verification.result])


def show_checks(checks: Sequence[Check]) -> None:
    width = max(len(_LABELS[check.status]) for check in checks)
    for before, check in zip((None, *checks), checks, strict=False):
        detail = "" if before and before.detail == check.detail else check.detail
        say(f"{_LABELS[check.status]:{width}}  {check.name:12}  {detail}".rstrip())


def _conclusion(checks: Sequence[Check], offline: bool) -> str:
    if failed := [check.name for check in checks if check.status == "failed"]:
        return f"Not valid: {', '.join(failed)} failed."
    if unchecked := [check.name for check in checks if check.status == "not_checked"]:
        return f"Incomplete: {', '.join(unchecked)} could not be checked."
    return "Verified offline, without the anchor." if offline else "Verified."
