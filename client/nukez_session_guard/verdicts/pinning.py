"""Pinning a baseline to a period known to be good."""

from collections import Counter

from nukez_analysis.dates import day
from nukez_analysis.session import baseline_name
from nukez_analysis.words import count

from ..drift.detector import MIN_PINNED_SESSIONS
from ..drift.sessions import Period
from ..errors import InputError
from .baseline import Baseline
from .describing import dated


def period_to_pin(
    baseline: Baseline, agent: str | None, start: float | None, end: float | None, now: float
) -> Period:
    """The period of the sessions that began from `start` to `end`, by default the present baseline's.

    It must hold enough sessions of `agent`, or else of at least one agent.
    """
    own = baseline.sessions_of(agent) if agent else baseline.sessions
    present = baseline.current(agent).baseline
    if start is not None and end is not None and start > end:
        raise InputError(f"the period ends on {day(end)}, before it begins on {day(start)}: swap the dates")
    if start is None:
        earlier = present and (end is None or present[0].started_at <= end)
        start = present[0].started_at if earlier else 0.0
    if end is None:
        end = present[-1].started_at if present and present[-1].started_at >= start else now
    # Sessions in the period are trusted, not judged, so it must never reach into the future.
    inside = [session for session in own if start <= session.started_at <= min(end, now)]
    by_agent = Counter(baseline_name(session.agent) for session in inside if session.usable)
    if (usable := max(by_agent.values(), default=0)) < MIN_PINNED_SESSIONS:
        fix = "pin it when the project has more"
        if len(inside) < len(own):
            fix = f"widen it (the project has {dated(own)})"
        raise InputError(
            f"the period has {count(usable, 'session')} that changed a file, "
            f"and needs {MIN_PINNED_SESSIONS}: {fix}"
        )
    return Period(inside[0].started_at, inside[-1].started_at)
