"""A fork begins with a copy of another session's history, which must count for that session alone."""

from pathlib import Path

from ..agents.discovery import changed_since, identify, places
from ..history import History, LocalSession

_MOST_SESSIONS = 100  # where sessions overlap for weeks, the search would go back through them all


def first_reading(history: History, source: Path) -> LocalSession:
    """Read a session, and, if it is new to us, the sessions beside it that it may have copied from.

    `History` gives copied calls to their original only once it has read that, and no hook may have named it.
    """
    transcript = identify(source)
    known = history.session(transcript.session_id)
    session = history.update(source)
    if (known and known.active) or not session.active or not any(map(source.is_relative_to, places())):
        return session
    # An original was last written to after the history that was copied from it begins.
    since, seen = min(session.snapshot.start, transcript.oldest), {source}
    while beside := changed_since([source.parent], since).keys() - seen:
        seen |= beside
        earliest = min((each.snapshot.start for each in history.update_all(beside).sessions), default=since)
        if earliest >= since or len(seen) > _MOST_SESSIONS:
            break
        since = earliest  # those may be forks too, and will not be new to us when their own hooks fire
    return history.update(source)
