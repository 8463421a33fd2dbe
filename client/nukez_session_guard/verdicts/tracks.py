"""Gives any session of one agent the verdict of its own past."""

from bisect import bisect_left
from collections.abc import Sequence

from msgspec import Struct

from ..drift.detector import DriftDetector
from ..drift.sessions import SessionCounts
from ..drift.thresholds import DriftThresholds
from .choices import Choice


class Past(Struct, frozen=True):
    """All that still matters of an agent's older sessions."""

    detector: bytes
    newest: SessionCounts
    count: int
    erased: int


class Track:
    """One agent's sessions on one project, in order. `past` stands for any before those."""

    def __init__(
        self,
        sessions: Sequence[SessionCounts],
        choice: Choice,
        thresholds: DriftThresholds | None,
        past: Past | None = None,
    ) -> None:
        self.sessions, self.choice = sessions, choice
        self._thresholds, self._past = thresholds, past
        self._positions = {session.session_id: at for at, session in enumerate(sessions)}
        self._detector, self._learned = self._first_detector(), 0
        self._rewound: tuple[int, bytes] | None = None  # the earliest point gone back to, and its detector

    @property
    def count(self) -> int:
        return len(self.sessions) + (self._past.count if self._past else 0)

    @property
    def erased(self) -> int:
        return sum(each.erased for each in self.sessions) + (self._past.erased if self._past else 0)

    @property
    def known(self) -> list[SessionCounts]:
        """Its sessions, and the newest of its past."""
        return [*([self._past.newest] if self._past else []), *self.sessions]

    def before(self, session: SessionCounts | None) -> DriftDetector:
        """The detector that judges this session, or the next one. It is good until the next call."""
        stop = len(self.sessions)
        if session:
            stop = min(self._count_before(session.order), self._positions.get(session.session_id, stop))
        # A session that was over before a reset keeps the verdict that it had.
        if self._reset_lies_before(stop, session.ended_at if session else float("inf")):
            return self._new_detector()
        return self._after(stop)

    def past_before(self, order: tuple[float, str]) -> Past | None:
        """What can stand for the sessions before this place in the order."""
        stop = self._count_before(order)
        if not stop:
            return self._past
        later = self.sessions[stop:]
        counts = self.count - len(later), self.erased - sum(each.erased for each in later)
        return Past(self._after(stop).save(), self.sessions[stop - 1], *counts)

    def _count_before(self, order: tuple[float, str]) -> int:
        return bisect_left(self.sessions, order, key=lambda session: session.order)

    def _after(self, count: int) -> DriftDetector:
        """The detector that has learned this many sessions. Moving forwards costs only the new ones."""
        if count < self._learned:
            self._rewind(count)
        for at in range(self._learned, count):
            if self._reset_lies_before(at, self.sessions[at].started_at):
                self._detector = self._new_detector()
            self._detector.learn(self.sessions[at])
        self._learned = count
        return self._detector

    def _rewind(self, count: int) -> None:
        """Go back to `count` or before. Sessions that run side by side ask for nearly the same point."""
        if self._rewound and self._rewound[0] <= count:
            self._detector, self._learned = DriftDetector.restore(self._rewound[1]), self._rewound[0]
        else:
            self._detector, self._learned = self._first_detector(), 0
            self._rewound = count, self._after(count).save()

    def _reset_lies_before(self, position: int, time: float) -> bool:
        """Whether the user's reset came after the start of the session before `position`, and by `time`."""
        if (reset_at := self.choice.reset_at) is None:
            return False
        earlier = self._past.newest if self._past else None
        previous = self.sessions[position - 1] if position else earlier
        return reset_at <= time and (previous is None or previous.started_at < reset_at)

    def _first_detector(self) -> DriftDetector:
        return DriftDetector.restore(self._past.detector) if self._past else self._new_detector()

    def _new_detector(self) -> DriftDetector:
        return DriftDetector(thresholds=self._thresholds, pinned=self.choice.pinned)
