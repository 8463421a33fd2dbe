"""Saves where the detector stood some sessions ago, so that a long history is not replayed for each verdict.

A verdict depends on all of a project's past: an alert may have stood for a thousand sessions. So old sessions
are never simply left out. A bookmark stands for them, and gives the verdicts that replaying them would.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from ..drift.detector import REVISION, DriftDetector
from ..drift.sessions import SessionCounts
from .baseline import Baseline
from .memos import Memo
from .tracks import Past

REPLAYED_SESSIONS = 150  # a bookmark leaves this many after it, since recent sessions may still move on
_MOVED_AFTER = 100  # further sessions
_OVERLAP = 20
_FORMAT = 3  # of a stored bookmark. One of another format is made anew


class Bookmark(Struct, frozen=True):
    pasts: dict[str, Past]
    overlap: tuple[SessionCounts, ...]
    """The last sessions that it stands for. They are loaded again, to tell whether the past has changed."""
    older: str
    """The catalog's census of the still older sessions, which tells whether they have changed."""

    @property
    def since(self) -> float:
        return self.overlap[0].started_at

    def sessions_after(self, sessions: Sequence[SessionCounts]) -> list[SessionCounts] | None:
        """Those that it doesn't stand for. None if older ones were added, moved, attested or reread."""
        first, last = self.overlap[0].order, self.overlap[-1].order
        if _identities(each for each in sessions if first <= each.order <= last) != _identities(self.overlap):
            return None
        return [session for session in sessions if session.order > last]


class Bookmarks:
    """One baseline's bookmark. It holds only under the same `terms`, such as the user's pins."""

    def __init__(self, home: Path, key: object, terms: object, census: Callable[[float], str]) -> None:
        self._memo, self._census = Memo(home, key, (_FORMAT, REVISION, terms)), census

    def load(self) -> Bookmark | None:
        found = self._memo.load(_decode)
        return found if found and found.older == self._census(found.since) else None

    def advance(self, baseline: Baseline) -> None:
        """Move the bookmark up, if the baseline holds many more sessions than need replaying."""
        sessions = baseline.sessions
        if len(sessions) > REPLAYED_SESSIONS + _MOVED_AFTER:
            overlap = sessions[-REPLAYED_SESSIONS - _OVERLAP : -REPLAYED_SESSIONS]
            pasts = baseline.pasts_before(sessions[-REPLAYED_SESSIONS])
            self._memo.save(Bookmark(pasts, overlap, self._census(overlap[0].started_at)))


def _decode(stored: bytes) -> Bookmark:
    bookmark = msgspec.msgpack.decode(stored, type=Bookmark)
    for past in bookmark.pasts.values():
        DriftDetector.restore(past.detector)  # so that damage shows here, where it leads to a rebuild
    return bookmark


def _identities(sessions: Iterable[SessionCounts]) -> set[tuple[str, int, bool]]:
    return {(each.session_id, each.reader_revision, each.receipt_id is None) for each in sessions}
