"""What `nukez explain` prints."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.text import Text

from nukez_analysis.costs import cost_in_words
from nukez_analysis.dates import day, minute
from nukez_analysis.fallbacks import fallbacks_in_words
from nukez_analysis.session import Session
from nukez_analysis.words import count
from nukez_protocol.rates import RATES, READS_PER_CHANGE, THINKING_LENGTH, THRASH_RATE, TOOL_ERROR_RATE

from ...agents.discovery import stamp
from ...drift.report import Explanation
from ...drift.sessions import SessionCounts
from ...status.stop_phrases import Match
from ...verdicts.advising import Advice
from ...verdicts.describing import dated
from ..terminal import plain
from .verdict import beneath, labelled

_BARS, _ASCII_BARS = "▁▂▃▄▅▆▇█", "._-~=+*#"
_SESSIONS_DRAWN = 30  # on each side of the onset
_SHOWN = [rate for rate in RATES.values() if rate is not THRASH_RATE]  # the detector keeps no count of files


def rates_of(sessions: Sequence[SessionCounts]) -> dict[str, float | None]:
    return {rate.name: rate.pooled(sessions) for rate in _SHOWN}


def explanation_lines(
    explanation: Explanation, proof: str, *, is_alert: bool, advice: Advice, told: set[object]
) -> Iterator[Text]:
    """`told` has the steps and the worst sessions that were shown already, and gains this finding's."""
    alert, rate = explanation.alert, explanation.alert.rate
    yield (
        Text(plain(alert.message), "bold red")
        if is_alert
        else Text(plain(f"Notice: {alert.message}"), "bold")
    )
    for number, signal in enumerate(alert.signals if is_alert else ()):
        alone = "; no other signal did" if len(alert.signals) == 1 else ""
        yield labelled("" if number else "Agreed", signal.message + alone)
    roughly = "" if alert.onset_known else "roughly "
    yield labelled("Onset", f"{roughly}{minute(alert.since)}, with session {alert.onset_session_id}")
    yield labelled("Before", f"{rate.format(alert.before)} over {dated(alert.against)}; {proof}")
    last = explanation.since[-1].started_at
    span = f"{count(alert.sessions, 'session')} from {day(alert.since)} to {day(last)}"
    yield labelled("After", f"{rate.format(alert.after)} over {span}")
    yield _trend(explanation)
    yield labelled("Cause", alert.cause)
    if others := advice.elsewhere.sentence():
        yield labelled("Elsewhere", others)
    for number, step in enumerate(each for each in advice.steps if each not in told):
        yield labelled("" if number else "Next", f"{step.purpose}:")
        yield from map(beneath, step.commands)
    told.update(advice.steps)
    if alert.receipt_ids:
        yield labelled(
            "Receipts", f"{len(alert.receipt_ids)} in the baseline, the newest {alert.receipt_ids[-1]}"
        )
    shown = dict.fromkeys([rate, READS_PER_CHANGE, THINKING_LENGTH, TOOL_ERROR_RATE])
    for number, session in enumerate(each for each in explanation.worst if each not in told):
        told.add(session)
        known = ((each, value) for each in shown if (value := each.of(session)) is not None)
        values = ", ".join(f"{each.label} {each.format(value)}" for each, value in known)
        yield labelled(
            "" if number else "Worst", f"{minute(session.started_at)}, {session.tool_calls} calls, {values}"
        )
        yield beneath(_where(session))


def rate_lines(
    before: Sequence[SessionCounts], after: Sequence[SessionCounts], heading: str
) -> Iterator[Text]:
    """Every rate that is known on either side, in two columns."""
    yield labelled("Rates", f"{'':22}{'baseline':>10}{heading:>17}", "dim", wrap=False)
    for rate in _SHOWN:
        old, new = rate.pooled(before), rate.pooled(after)
        if old is not None or new is not None:
            row = f"{rate.label:22}{rate.format(old):>10}{rate.format(new):>17}  {rate.unit}"
            yield labelled("", row.rstrip(), wrap=False)


def cost_lines(before: Sequence[Session], after: Sequence[Session], heading: str) -> Iterator[Text]:
    sides = [(name, side) for name, side in (("baseline", before), (heading, after)) if side]
    for number, (name, side) in enumerate(sides):
        yield labelled("" if number else "Cost", f"{name}, {cost_in_words(side)}")
    answered = [(name, words) for name, side in sides if (words := fallbacks_in_words(side))]
    for number, (name, words) in enumerate(answered):
        yield labelled("" if number else "Fallback", f"{name}: {words}", "yellow")


def phrase_lines(matches: Sequence[Match]) -> Iterator[Text]:
    transcripts: dict[str, list[Match]] = {}
    for match in matches:
        transcripts.setdefault(match.transcript, []).append(match)
    for number, (transcript, own) in enumerate(transcripts.items()):
        words = ", ".join(
            f'"{match.phrase}" ({match.category}, {count(match.messages, "message")})' for match in own
        )
        yield labelled("" if number else "Phrases", words)
        yield beneath(transcript)


def _where(session: SessionCounts) -> str:
    if session.source is None:
        return f"session {session.session_id} (no transcript on this machine)"
    return session.source if stamp(Path(session.source)) is not None else f"{session.source} (deleted since)"


def _trend(explanation: Explanation) -> Text:
    """A bar for each session around the onset."""
    alert = explanation.alert
    top = 1.5 * max(alert.before, alert.after) or 1.0  # one wild session must not flatten the rest
    bars = _BARS if "utf" in (sys.stdout.encoding or "").lower() else _ASCII_BARS

    def draw(sessions: Sequence[SessionCounts]) -> str:
        values = [*alert.values_in(sessions).values()][-_SESSIONS_DRAWN:]
        return "".join(bars[round(min(1.0, value / top) * (len(bars) - 1))] for value in values)

    before, after = draw(alert.against), draw(explanation.since)
    return labelled("Sessions", before) + Text.assemble((" | ", "dim"), (after, "red"))
