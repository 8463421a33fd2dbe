"""Gives any session of a project the verdict of its own past."""

import threading
from bisect import bisect_left
from collections.abc import Iterable

from ..drift import DriftDetector, DriftReport, DriftThresholds, Explanation, SessionCounts
from ..measure.snapshot import BehavioralSnapshot
from .choices import Choice


class Baseline:
    """One signer's sessions on one project, each at its furthest. It does no I/O. Threads may share it."""

    def __init__(
        self,
        sessions: Iterable[SessionCounts] = (),
        choice: Choice | None = None,
        thresholds: DriftThresholds | None = None,
        problems: tuple[str, ...] = (),
    ) -> None:
        self.sessions = tuple(sorted(sessions, key=_order))
        self.choice = choice or Choice()
        self.problems = problems
        self._thresholds = thresholds
        self._positions = {session.session_id: at for at, session in enumerate(self.sessions)}
        self._first_after_reset = bisect_left(self.sessions, (self.choice.reset_at or 0.0, ""), key=_order)
        self._lock = threading.Lock()
        self._detector = self._new_detector()
        self._held = range(0)  # the sessions that the detector has been given

    @property
    def last_active(self) -> float | None:
        return max((session.ended_at for session in self.sessions), default=None)

    def assess(self, snapshot: BehavioralSnapshot) -> DriftReport:
        """Judge a session against those that started before it."""
        return self.assess_counts(SessionCounts.from_snapshot(snapshot.to_dict()))

    def assess_counts(self, session: SessionCounts) -> DriftReport:
        with self._lock:
            return self._before(session).assess(session)

    def current(self) -> DriftReport:
        """The project's state after its newest session."""
        with self._lock:
            return self._before(None).current()

    def explain(self, session: SessionCounts | None = None) -> list[Explanation]:
        """The sessions behind each alert on one session, or on the project."""
        with self._lock:
            return self._before(session).explain(session)

    def _before(self, session: SessionCounts | None) -> DriftDetector:
        if session is None:
            return self._given(self._first_after_reset, len(self.sessions))
        stop = bisect_left(self.sessions, _order(session), key=_order)
        stop = min(stop, self._positions.get(session.session_id, stop))  # never against itself
        # A session that was over before a reset keeps the verdict that it had.
        over = session.ended_at < (self.choice.reset_at or 0.0)
        return self._given(0 if over else self._first_after_reset, stop)

    def _given(self, start: int, stop: int) -> DriftDetector:
        """The detector with just these sessions as its past. Moving forwards costs only the new ones."""
        stop = max(start, stop)
        if start != self._held.start or stop < self._held.stop:
            self._detector, self._held = self._new_detector(), range(start, start)
        for session in self.sessions[self._held.stop : stop]:
            self._detector.learn(session)
        self._held = range(start, stop)
        return self._detector

    def _new_detector(self) -> DriftDetector:
        return DriftDetector(thresholds=self._thresholds, pinned=self.choice.pinned)


def _order(session: SessionCounts) -> tuple[float, str]:
    return session.started_at, session.session_id
