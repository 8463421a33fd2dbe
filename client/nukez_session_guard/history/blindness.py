"""Notice when a reader no longer sees all that an agent does.

Agents change their formats often, and a reader that misses edits or reads reports a healthy or a drifting
agent in error. A session that we know we read only in part is marked, and the detector leaves it alone.
"""

from collections.abc import Callable, Sequence

from ..agents.registry import title_of
from .schema import Jump, Summary

SESSIONS_COMPARED = 20

_JUMP = 0.15  # the rise in the share of unknown calls
_FEWEST_UNKNOWN = 3
_SESSIONS_POOLED = 5  # a version that has had this many sessions without a jump brought none
_USUAL_AT_FIRST = 0.35  # with no past to compare, half of all calls must be unknown
_ADVICE = "Such sessions are not judged: upgrade the client"


def find_jump(session: Summary, earlier: Callable[[], Sequence[Summary]]) -> Jump | None:
    """Whether the share of unknown calls has jumped at this session's version, or still stands from a jump.

    `earlier` gives the same agent's last sessions in the project, oldest first. For an agent that doesn't
    record its version, any session may be the first of a new one.
    """
    if not session.unknown_calls:
        return None
    version, past = _version(session), earlier()
    same = [each for each in past if version and _version(each) == version]
    standing = next((each.jump for each in reversed(same or past[-_SESSIONS_POOLED:]) if each.jump), None)
    if standing is None and len(same) >= _SESSIONS_POOLED:
        return None
    before = [each for each in past if not (each.jump or (version and _version(each) == version))]
    jump = standing or Jump(version, _share(before) if before else _USUAL_AT_FIRST)
    pooled = [*same, session][-_SESSIONS_POOLED:]
    is_enough = standing or sum(each.unknown_calls for each in pooled) >= _FEWEST_UNKNOWN
    return jump if is_enough and _share(pooled) >= jump.usual_share + _JUMP else None


def blind_spots(session: Summary, missed_changes: int) -> list[str]:
    """What to tell the user. The words are the same for a whole version, so a scan says them once."""
    title, found = title_of(session.snapshot.agent.get("name", "")), []
    if missed_changes:
        agent = f"{title} {_version(session)}".strip()
        found.append(f"{agent} recorded changes to files that none of the calls we know explains. {_ADVICE}")
    if session.jump:
        since = f"since {title} {session.jump.version}" if session.jump.version else f"in {title}"
        found.append(f"{since}, many calls are of a kind that this release can't class. {_ADVICE}")
    return found


def _version(session: Summary) -> str:
    return session.snapshot.agent.get("version", "")


def _share(sessions: Sequence[Summary]) -> float:
    calls = sum(each.snapshot.total_tool_calls for each in sessions)
    return sum(each.unknown_calls for each in sessions) / max(calls, 1)
