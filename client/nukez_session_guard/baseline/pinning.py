"""Pinning a baseline to a period known to be good."""

from ..drift import MIN_PINNED_SESSIONS, Period
from ..errors import InputError
from ..home.dates import day
from .describing import dated
from .verdicts import Baseline


def period_to_pin(baseline: Baseline, start: float | None, end: float | None, now: float) -> Period:
    """The period of the sessions that began from `start` to `end`, by default the present baseline's."""
    present = baseline.current().baseline
    if start is not None and end is not None and start > end:
        raise InputError(f"the period ends on {day(end)}, before it begins on {day(start)}: swap the dates")
    if start is None:
        earlier = present and (end is None or present[0].started_at <= end)
        start = present[0].started_at if earlier else 0.0
    if end is None:
        end = present[-1].started_at if present and present[-1].started_at >= start else now
    # Sessions in the period are trusted, not judged, so it must never reach into the future.
    inside = [session for session in baseline.sessions if start <= session.started_at <= min(end, now)]
    if (usable := sum(session.usable for session in inside)) < MIN_PINNED_SESSIONS:
        fix = "pin it when the project has more"
        if len(inside) < len(baseline.sessions):
            fix = f"widen it (the project has {dated(baseline.sessions)})"
        raise InputError(
            f"the period has {usable} session(s) that changed a file, and needs {MIN_PINNED_SESSIONS}: {fix}"
        )
    return Period(inside[0].started_at, inside[-1].started_at)
