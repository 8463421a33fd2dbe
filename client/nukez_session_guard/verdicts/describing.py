"""What a baseline is made of, as data and in words."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import asdict

from nukez_analysis.dates import day, minute
from nukez_analysis.words import count

from ..drift.report import DriftReport, attestation_of
from ..drift.sessions import SessionCounts
from .baseline import Baseline
from .choices import Choice


def describe(baseline: Baseline, agent: str | None) -> dict[str, Any]:
    report, choice = baseline.current(agent), baseline.choice(agent)
    sessions = report.baseline
    return {
        "sessions": len(sessions),
        "from": sessions[0].started_at if sessions else None,
        "to": sessions[-1].started_at if sessions else None,
        "attestation": report.attestation,
        "receipt_id": report.baseline_receipt_id,
        "pinned": asdict(choice.pinned) if choice.pinned else None,
        "reset_at": choice.reset_at,
        "problems": list(baseline.problems),
    }


def span_in_words(report: DriftReport) -> str:
    """The sessions that a verdict compares with: how many, their dates, and what stands behind them."""
    return (
        f"{dated(report.baseline)}; {proof_in_words(report.baseline)}"
        if report.baseline
        else "no sessions yet"
    )


def proof_in_words(sessions: Sequence[SessionCounts]) -> str:
    receipts = sum(session.receipt_id is not None for session in sessions)
    return {
        "attested": "attested, each with a verified receipt",
        "partly attested": f"partly attested, {receipts} with a verified receipt",
        "unattested": "unattested, from this machine's own record",
    }[attestation_of(sessions)]


def dated(sessions: Sequence[SessionCounts]) -> str:
    first, last = day(sessions[0].started_at), day(sessions[-1].started_at)
    return f"{count(len(sessions), 'session')} from {first} to {last}"


def choice_in_words(choice: Choice) -> str | None:
    if choice.pinned:
        return f"pinned to {minute(choice.pinned.start)} through {minute(choice.pinned.end)}"
    if choice.reset_at is not None:
        return f"reset: sessions that began before {minute(choice.reset_at)} don't count"
    return None


def session_to_dict(session: SessionCounts) -> dict[str, Any]:
    return {
        "session_id": session.session_id,
        "started_at": session.started_at,
        "tool_calls": session.tool_calls,
        "model": session.model,
        "receipt_id": session.receipt_id,
        "transcript": session.source,
    }
