"""The evidence of a comparison: every session of its projects, from what is signed here and in our locker."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from nukez_analysis.comparison import Comparison
from nukez_protocol import Submission
from nukez_protocol.marks import ID_PART_BYTES, project_part
from nukez_protocol.series import SeriesLength, SeriesNumber

from ..errors import InputError
from ..verification.evidence.answer import SignedSession, furthest
from ..verification.evidence.completeness import count_series, weigh
from ..verification.evidence.file import Question, check_room_for, comparison_bytes
from ..verification.evidence.statement import Statement, sign_statement
from ..verification.proofs import Attested
from .erasures import Erasures
from .gathering import Gatherer, Tell, Written
from .streams import Streams


@dataclass(frozen=True)
class WrittenComparison(Written):
    answer: Comparison
    doubts: Sequence[str]
    """Why a verifier will say that the sessions could have been chosen."""
    renumbered: int
    """Sessions that were signed again, only to give them a number."""


def fetch_series(gatherer: Gatherer, projects: Sequence[str]) -> None:
    """Learn what this key has signed and erased on other machines, or their series would look broken."""
    Erasures(gatherer.settings).learn(gatherer.client, gatherer.signer)
    gatherer.fetch(projects)
    # A session that two machines signed is listed once, but it has a place in the series of each.
    copies = list(_copies(gatherer, projects))
    broken = {each.name for each in count_series(copies, ()) if each.missing}
    gatherer.fetch(
        {each.session.project for each in copies if each.number and each.number.series in broken},
        latest=False,
    )


def write_comparison(
    gatherer: Gatherer, question: Question, left_out: int, wait: float, tell: Tell = lambda _: None
) -> WrittenComparison:
    """`left_out` is how many more projects bear on the answer. `wait` is the most seconds for anchors."""
    streams, signer, projects = Streams(gatherer.settings), gatherer.signer, question.projects
    copies = list(_copies(gatherer, projects))
    placed = set(_placed(copies))
    again = sorted((each for each in furthest(copies) if each not in placed), key=lambda each: each.start)
    if not copies:
        raise InputError("every session of these projects has been erased, so there is no evidence to give")
    check_room_for(len(placed) + len(again))
    streams.number_again([each.snapshot for each in again], signer)

    # Read first, or a session that begins meanwhile would count as missing.
    lengths = streams.series_lengths(signer.identity, projects)
    stored = _copies(gatherer, projects)
    receipts = gatherer.receipts([stored[each] for each in _placed(stored)], wait, tell)
    sessions = [_as_anchored(each) for each in receipts]
    series = tuple(
        SeriesLength(each.signer, each.name, each.sessions + each.missing)
        for each in count_series(sessions, lengths)
    )
    parts = {*map(project_part, projects)}
    erased = sum(mark[ID_PART_BYTES:] in parts for mark in Erasures(gatherer.settings).marks())
    statement = Statement(projects, series, left_out, erased)
    documents = [each.receipt for each in receipts]
    weighed = weigh(question, sessions, statement)
    assert weighed.answer  # we ask only by a method that we know
    return WrittenComparison(
        comparison_bytes(question, sign_statement(statement, signer), documents),
        documents,
        projects,
        gatherer.key_options(documents),
        weighed.answer,
        weighed.doubts,
        len(again),
    )


def _copies(gatherer: Gatherer, projects: Sequence[str]) -> dict[SignedSession, Submission]:
    stored = Streams(gatherer.settings).in_each_series(gatherer.signer.identity, projects)
    return {
        SignedSession(each.oev.signer_identity, each.snapshot, order): each
        for order, each in enumerate(stored)
        if "trial" not in each.snapshot
    }


def _placed(copies: Iterable[SignedSession]) -> list[SignedSession]:
    """The first holder of each number. A home that was restored from a backup gives some numbers twice."""
    holders: dict[tuple[str, SeriesNumber], SignedSession] = {}
    for each in copies:
        if each.number:
            holders.setdefault((each.signer, each.number), each)
    return [holders[place] for place in sorted(holders)]


def _as_anchored(attested: Attested) -> SignedSession:
    """With the time that the receipt claims, which a verifier will ask of the chain."""
    receipt = attested.receipt
    times = (anchor.block_time for anchor in receipt.anchors if anchor.block_time is not None)
    return SignedSession(
        receipt.oev.signer_identity, attested.snapshot, receipt.log.index, min(times, default=None)
    )
