"""What a file of the kind `trial` amounts to, and no more than that."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from nukez_analysis.dates import minute
from nukez_analysis.trials.answer import TrialAnswer, answer_trial
from nukez_analysis.trials.plan import Plan
from nukez_analysis.trials.tries import Try, read_try
from nukez_analysis.words import first_few
from nukez_protocol.checkpoint import read_checkpoint

from ...errors import VerificationError
from ..report import NotChecked, overall
from .checks import Checker, Held
from .file import TrialEvidence
from .report import EvidenceVerification

_MOST_NAMED = 20
_UNSEEN = (
    "No file can show a rehearsal before the plan, plans under another key, or that the outcomes are true. "
    "`nukez trial repeat` runs this plan again on your own machine."
)


@dataclass(frozen=True)
class TrialVerification(EvidenceVerification):
    plan: Plan | None = None
    plan_number: int | None = None
    """Which of its key's plans it is in this log, from 1."""
    plan_anchored_before_runs: bool = False
    answer: TrialAnswer | None = None
    tries: tuple[Try, ...] = ()
    """Those that the answer is of."""

    def to_dict(self) -> dict[str, Any]:
        members = {name: value for name, value in super().to_dict().items() if name != "tries"}
        return members | {
            "plan": self.plan and self.plan.to_dict(),
            "answer": self.answer and {"trial": self.answer.results.plan.hash, **self.answer.to_dict()},
        }


def check_trial(evidence: TrialEvidence, checker: Checker) -> TrialVerification:
    plan, checked = evidence.plan, checker.check(evidence.receipts, plan=[evidence.plan_receipt])
    if not checked.held:
        return TrialVerification(tuple(checked.checks))
    checks, (record, *snapshots) = checked.checks, checked.held
    answer, tries = None, list[Try]()
    # Anyone can sign an outcome for a run that is missing.
    own = [each for each in snapshots if checked.signers_named or each.signer == record.signer]

    with checks.step("plan") as passed:
        _check_plan(plan, record, own)
        if len(own) < len(snapshots):
            raise NotChecked(
                f"another key than the plan's signed {len(snapshots) - len(own):,} of the tries, which are "
                "left out: if both keys are the author's, name each with --signer"
            )
        passed(
            f"it is its key's plan number {record.content['number']:,}, and is in the log before every run"
        )
    with checks.step("runs") as passed:
        tries, skipped = _read_runs(plan, own)
        answer = answer_trial(plan, tries)
        if gaps := [*_gaps(answer, skipped)]:
            raise NotChecked("; ".join(gaps))
        passed(f"each of the {len(plan.runs):,} has one outcome, and no try is skipped")

    if answer is None or overall(checks) == "failed":
        return TrialVerification(tuple(checks))
    began = min((each.session().began_by for each in own), default=None)
    in_time = record.anchored_at is not None and (began is None or record.anchored_at <= began)
    found = TrialVerification(
        tuple(checks),
        limits=tuple(_limits(answer, record.content["number"], in_time)),
        plan=plan,
        plan_number=record.content["number"],
        plan_anchored_before_runs=in_time,
        answer=answer,
        tries=tuple(tries),
    )
    dated = [f"The plan was anchored by {minute(record.anchored_at)}."] if record.anchored_at else []
    return found.with_notes(checked, [*dated, f"The runs' sandbox was {plan.sandbox}.", _UNSEEN])


def _check_plan(plan: Plan, record: Held, snapshots: Sequence[Held]) -> None:
    act = record.content
    if (act["kind"], act.get("hash"), act.get("runs")) != ("plan", plan.hash, len(plan.runs)):
        raise VerificationError("plan", "the record in `plan_receipt` is not of this plan")
    origin = read_checkpoint(record.receipt.log.checkpoint).origin
    for each in snapshots:
        log = each.receipt.log
        if read_checkpoint(log.checkpoint).origin != origin or log.index <= record.receipt.log.index:
            raise VerificationError("plan", f"{each.name} does not come after the plan in the plan's log")


def _read_runs(plan: Plan, snapshots: Sequence[Held]) -> tuple[list[Try], list[int]]:
    """The tries that count, and the runs of which a try is absent, though a later one is there."""
    by_run: dict[int, dict[int, Try]] = defaultdict(dict)
    plan_hash, runs = plan.hash, len(plan.runs)
    for each in snapshots:
        try:
            found = read_try(each.content)
        except (msgspec.ValidationError, UnicodeError):
            raise VerificationError("runs", f"{each.name} is no try of a trial") from None
        run, attempt = found.trial.run, found.trial.attempt
        if found.trial.plan != plan_hash or run >= runs:
            raise VerificationError("runs", f"{each.name} is of no run of this plan")
        if by_run[run].setdefault(attempt, found) is not found:
            raise VerificationError("runs", f"try {attempt} of run {run} is there twice")
        if each.content.get("sequence"):
            raise VerificationError("runs", f"try {attempt} of run {run} replaces one that was signed before")
    kept, skipped = list[Try](), []
    for run, tries in sorted(by_run.items()):
        last = max(tries)
        if any(each.trial.outcome != "void" for attempt, each in tries.items() if attempt < last):
            raise VerificationError("runs", f"run {run} was tried again after it had an outcome")
        # The absent try may have had an outcome, so no later one counts.
        whole = len(tries) == last
        kept.extend(each for each in tries.values() if whole or each.trial.outcome == "void")
        if not whole:
            skipped.append(run)
    return kept, skipped


def _gaps(answer: TrialAnswer, skipped: Sequence[int]) -> Iterator[str]:
    for what, numbers in (("missing runs", answer.missing), ("runs with a skipped try", skipped)):
        if numbers:
            yield f"{what}: {first_few(numbers, _MOST_NAMED)}"


def _limits(answer: TrialAnswer, number: int, in_time: bool) -> Iterator[str]:
    if missing := len(answer.missing):
        runs = len(answer.results.plan.runs)
        yield f"{missing:,} of the {runs:,} runs {'is' if missing == 1 else 'are'} missing."
    yield f"This is its key's plan number {number:,}."
    if in_time:
        yield "It was anchored before the first run began."
    else:
        yield "No anchor shows that it was fixed before the first run began."
