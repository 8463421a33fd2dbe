"""Made-up sessions for the drift tests."""

import math

from nukez_analysis.session import Session
from nukez_session_guard.drift.sessions import SessionCounts

DAY = 86_400
FIRST_DAY = 1_767_225_600  # 2026-01-01

ORDINARY = {"tool_calls": 70, "reads": 40, "greps": 5, "edits": 10, "refused_edits": 0, "stop_phrases": 0}
HASTY = {"reads": 20, "edits": 25}


def thinking(length):
    return {"messages": 20, "thinking_messages": 10, "thinking_log_length": 10 * math.log(length)}


def session(day, **differences):
    start = FIRST_DAY + day * DAY
    return SessionCounts(
        f"s{day}", **{"started_at": start, "ended_at": start + 60, **ORDINARY, **differences}
    )


def history(*stretches):
    """One session a day. Each stretch is how many, and how they differ from an ordinary one."""
    kinds = [differences for count, differences in stretches for _ in range(count)]
    return [session(day, **differences) for day, differences in enumerate(kinds)]


def counts_of(snapshot):
    """What the detector keeps of a snapshot's JSON object."""
    return SessionCounts.of(Session.parse(snapshot))
