from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

from ..locker.verifying import verify
from ..verification.evidence.comparison import ComparisonVerification
from ..verification.evidence.trial import TrialVerification
from ..verification.report import EXIT_STATUS, Check, Verification
from .options import AnchorSignerOption, LogKeyOption, RpcOption
from .page_files import page_path, save_page
from .reports.compare import comparison_lines
from .terminal import JsonOption, UrlOption, complain, say, say_json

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
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the whole answer as one page.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Check receipts, or an evidence file.

    The first line is the verdict. Exits 0 if every check passed, 1 if one failed, and 3 if one could not be
    made, as for evidence whose sessions could have been chosen.
    """
    html = html and page_path(html, sources)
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
        say(verification.headline(offline), "")
        if answer := [*_answer_lines(verification)]:
            say(*answer, "")
        show_checks(verification.checks)
        if notes := [note for note in verification.notes if note not in verification.weak_chains]:
            say("", *notes)
    if html:
        from .reports.answer_pages import verification_page

        save_page(html, verification_page(verification, sources, offline), complain)
    raise typer.Exit(EXIT_STATUS[verification.result])


def _answer_lines(verification: Verification) -> Iterator[str]:
    if isinstance(verification, ComparisonVerification) and verification.answer:
        yield from comparison_lines(verification.answer)
    elif isinstance(verification, TrialVerification) and verification.answer:
        from .reports.trial import measure_lines  # it loads the runner, which a receipt doesn't need

        yield verification.answer.sentence
        yield ""
        for side, arm in zip("AB", verification.answer.results.plan.arms, strict=True):
            yield f"{side} is {arm.label}" + f", version {arm.version}" * bool(arm.version)
        yield ""
        yield from measure_lines(verification.answer.measures)


def show_checks(checks: Sequence[Check]) -> None:
    width = max(len(_LABELS[check.status]) for check in checks)
    for before, check in zip((None, *checks), checks, strict=False):
        detail = "" if before and before.detail == check.detail else check.detail
        say(f"{_LABELS[check.status]:{width}}  {check.name:12}  {detail}".rstrip())
