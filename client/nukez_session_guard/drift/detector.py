"""Judges sessions in the order in which they started."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Self

import msgspec

from .calibrated import Calibrated
from .report import DriftReport, Explanation
from .sessions import LEARNING_SESSIONS, Period, SessionCounts
from .thresholds import DriftThresholds, Thresholded

MIN_PINNED_SESSIONS = 5

REVISION = 6
"""Raise this when the same sessions would leave a detector in another state, so that none is restored."""


class _State(msgspec.Struct):
    method: Calibrated | Thresholded
    pinned: Period | None


class DriftDetector:
    """One signer's history with one agent on one project. No call's cost grows with that history.

    With `pinned`, the baseline is the sessions of that period, and no later one joins it.
    """

    def __init__(
        self,
        past: Iterable[SessionCounts] = (),
        *,
        thresholds: DriftThresholds | None = None,
        pinned: Period | None = None,
    ) -> None:
        self._state = _State(Thresholded(thresholds) if thresholds else Calibrated(), pinned)
        for session in sorted(past, key=lambda session: session.order):
            self.learn(session)

    def save(self) -> bytes:
        """All that it remembers, in a size that doesn't grow with history."""
        return msgspec.msgpack.encode(self._state)

    @classmethod
    def restore(cls, saved: bytes) -> Self:
        """Raises ValueError for anything but what `save` gave."""
        detector = cls()
        try:
            detector._state = msgspec.msgpack.decode(saved, type=_State)
        except msgspec.DecodeError as error:
            raise ValueError(f"this is no saved detector: {error}") from error
        return detector

    def assess(self, session: SessionCounts) -> DriftReport:
        """The verdict with this session counted, which may still be running."""
        if session.partly_read:  # its counts would show our reader's gaps, not the agent's work
            return replace(self._report(None), session=session, comparable=False)
        return self._report(session)

    def current(self) -> DriftReport:
        """The state after the last session."""
        return self._report(None)

    def add(self, session: SessionCounts) -> DriftReport:
        """Judge the next session, and make it part of the past."""
        report = self.assess(session)
        self.learn(session)
        return report

    def learn(self, session: SessionCounts) -> None:
        """Make the next session part of the past, without the cost of a report."""
        state = self._state
        if session.partly_read or (state.pinned and session.started_at < state.pinned.start):
            return
        if state.pinned and session.started_at > state.pinned.end and not state.method.baseline.sessions:
            state.pinned = None  # the project was pinned before this agent joined it
        if self._learning or (state.pinned and session.started_at <= state.pinned.end):
            state.method.trust(session)
        else:
            state.method.add(session, pinned=state.pinned is not None)

    def explain(self, running: SessionCounts | None = None) -> list[Explanation]:
        """The sessions behind each alert, and then each notice, of `assess(running)` or of `current()`."""
        if self._learning:
            return []
        return self._state.method.explain(None if running and running.partly_read else running)

    @property
    def _learning(self) -> bool:
        state = self._state
        needed = MIN_PINNED_SESSIONS if state.pinned else LEARNING_SESSIONS
        return state.method.baseline.usable < (1 if isinstance(state.method, Thresholded) else needed)

    def _report(self, session: SessionCounts | None) -> DriftReport:
        method = self._state.method
        if self._learning:
            return DriftReport("learning", (), session, tuple(method.baseline.sessions))
        return method.report(session)
