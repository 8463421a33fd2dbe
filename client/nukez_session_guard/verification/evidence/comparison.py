"""What a file of the kind `comparison` amounts to, and no more than that."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import msgspec

from nukez_analysis.comparison import METHODS, Comparison
from nukez_analysis.dates import minute
from nukez_analysis.words import first_few

from ...errors import VerificationError
from ..report import NotChecked, overall
from .answer import SignedSession
from .checks import Checker, Held
from .completeness import Series, Weighed, weigh
from .file import ComparisonEvidence, Question
from .report import EvidenceVerification
from .statement import open_statement

_MOST_NAMED = 10
_UNSEEN = "No file can show sessions that were never signed, or whether the numbers are true."


@dataclass(frozen=True)
class Timing:
    """When a group of sessions was anchored. Times are the chains', in Unix seconds."""

    sessions: int
    not_final: int
    timely: int
    anchored_within_a_day: int
    """The timely ones that a public chain dated."""
    first_anchor: int | None
    last_anchor: int | None

    @classmethod
    def of(cls, sessions: Sequence[SignedSession]) -> Self:
        times = [each.anchored_at for each in sessions if each.anchored_at is not None]
        timely = [each for each in sessions if each.timely]
        return cls(
            len(sessions),
            sum(not each.session.snapshot.final for each in sessions),
            len(timely),
            sum(each.witnessed_at is not None for each in timely),
            min(times, default=None),
            max(times, default=None),
        )

    def in_words(self) -> str:
        when = "No chain gave a time."
        if self.first_anchor is not None and self.last_anchor is not None:
            when = f"Anchored from {minute(self.first_anchor)} to {minute(self.last_anchor)}."
        return (
            f"{self.timely:,} of {self.sessions:,} anchored within a day, "
            f"{self.not_final:,} not final. {when}"
        )


@dataclass(frozen=True)
class ComparisonVerification(EvidenceVerification):
    question: Question | None = None
    answer: Comparison | None = None
    """Of the sessions that the signer included. None also if the method is unknown."""
    timely_answer: Comparison | None = None
    """Of those that were anchored within a day, where those are not all."""
    series: tuple[Series, ...] = ()
    timing: dict[str, Timing] | None = None
    """Of `a`, of `b`, and of the `others`, which only fill their series."""
    a_anchored_before_b: bool = False

    @property
    def missing(self) -> int:
        return sum(each.missing for each in self.series)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "question": self.question and msgspec.json.decode(msgspec.json.encode(self.question)),
            "answer": self.answer and self.answer.to_dict(),
            "timely_answer": self.timely_answer and self.timely_answer.to_dict(),
            "series": [asdict(each) for each in self.series],
            "timing": {group: asdict(each) for group, each in self.timing.items()} if self.timing else None,
        }


def check_comparison(evidence: ComparisonEvidence, checker: Checker) -> ComparisonVerification:
    checked = checker.check(evidence.receipts, also=_check_numbers_differ)
    checks, question = checked.checks, evidence.question
    weighed: Weighed | None = None
    authors: list[str] = []

    with checks.step("completeness") as passed:
        checked.require_receipts()
        statement = None
        if evidence.statement is not None:
            author, statement = open_statement(evidence.statement, checker.trusted.signers)
            authors, statement = [author], statement if checked.is_one_author(author) else None
        weighed = weigh(question, checked.sessions, statement)
        if weighed.doubts:  # no forgery, since each receipt holds
            raise NotChecked(could_have_been_chosen(weighed.doubts))
        passed("no session is missing, and those anchored within a day give the finding")
    if question.method not in METHODS:
        with checks.step("method"):
            raise NotChecked(f"this release can't compute {question.method[:60]!r}: upgrade it")

    if weighed is None or overall(checks) == "failed":
        return ComparisonVerification(tuple(checks))
    a, b = weighed.sides
    on_a_side = {*a, *b}
    groups = {"a": a, "b": b, "others": [each for each in checked.sessions if each not in on_a_side]}
    found = ComparisonVerification(
        tuple(checks),
        limits=tuple(_limits(weighed, question)),
        question=question,
        answer=weighed.answer,
        timely_answer=weighed.timely_answer,
        series=tuple(weighed.series),
        timing={name: Timing.of(group) for name, group in groups.items()} if weighed.answer else None,
        a_anchored_before_b=_anchored_before(a, b),
    )
    return found.with_notes(
        checked, [*_series_notes(weighed.series), *_timing_notes(found), _UNSEEN], authors
    )


def could_have_been_chosen(doubts: Sequence[str]) -> str:
    return f"the sessions could have been chosen: {'; '.join(doubts)}"


def _limits(weighed: Weighed, question: Question) -> Iterator[str]:
    if weighed.doubts:
        doubt = could_have_been_chosen(weighed.doubts)
        yield f"{doubt[0].upper()}{doubt[1:]}."
    elif weighed.timely_answer:
        yield "Some sessions were signed late, but the timely ones alone give the same finding."
    if names := question.projects:
        yield f"The answer is only of the project{'s' * (len(names) > 1)} {first_few(names)}."


def _check_numbers_differ(held: Sequence[Held]) -> None:
    """A receipt that is repeated has its number twice."""
    first: dict[object, Held] = {}
    for each in held:
        if (number := each.session().number) and (
            other := first.setdefault((each.signer, number), each)
        ) is not each:
            raise VerificationError(
                "receipts",
                f"{other.name} and {each.name} both have number {number.series_index} "
                f"of the series {number.series}",
            )


def _anchored_before(a: Sequence[SignedSession], b: Sequence[SignedSession]) -> bool:
    witnessed = [each.witnessed_at for each in a if each.witnessed_at is not None]
    if not a or not b or len(witnessed) < len(a):
        return False
    return max(witnessed) < min(each.began_by for each in b)


def _series_notes(series: Sequence[Series]) -> Iterator[str]:
    for each in series[:_MOST_NAMED]:
        length = each.sessions + each.missing
        yield f"Series {each.name} of {each.signer[:8]}…: {each.sessions:,} of {length:,} are here."
    if len(series) > _MOST_NAMED:
        yield f"--json lists all {len(series):,} series."


def _timing_notes(found: ComparisonVerification) -> Iterator[str]:
    if not found.timing:
        return
    yield f"Side A: {found.timing['a'].in_words()}"
    yield f"Side B: {found.timing['b'].in_words()}"
    if found.timing["others"].sessions:
        yield f"On neither side: {found.timing['others'].in_words()}"
    if found.a_anchored_before_b:
        yield "All of side A was anchored before side B began, so it was fixed before the comparison."
    else:
        yield "No independent chain shows that all of side A was fixed before side B began."
    if (timely := found.timely_answer) and (timely.a.sessions or timely.b.sessions):
        yield f"Of the sessions that were anchored within a day: {timely.sentence}"
