"""Fixed thresholds: the running session alone, against the pooled baseline."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields

from msgspec import Struct, field

from ..errors import InputError
from .changes import COMPARED_SESSIONS, agent_changes
from .report import Band, DriftAlert, DriftReport, Explanation
from .sessions import SessionCounts
from .window import Window

_RESEARCH, _BLIND, _INTERRUPTS = "research_mutation_ratio", "blind_edit_rate", "interrupt_rate_per_1k"
_ROUNDING = 1e-9  # a change of exactly the threshold alerts, whichever way the floats round


@dataclass(frozen=True, slots=True)
class DriftThresholds:
    """Alert when research per change drops by a fraction, the blind-edit rate rises by an absolute
    amount, or the interrupt rate reaches a multiple of the baseline's."""

    read_edit_ratio_drop: float = 0.30
    edit_without_read_rise: float = 0.15
    interrupt_rate_rise: float = 3.0

    def __post_init__(self) -> None:
        for name in (each.name for each in fields(self)):
            if not 0 < getattr(self, name) < math.inf:
                raise InputError(f"{name} must be a finite number above 0, not {getattr(self, name)!r}")
        for name in ("read_edit_ratio_drop", "edit_without_read_rise"):
            if getattr(self, name) > 1:
                raise InputError(f"{name} is a fraction: write 0.3 for 30%, not {getattr(self, name)!r}")


class Thresholded(Struct, tag=True):
    """Judges each session alone. Every session joins the baseline, whatever its verdict."""

    limits: DriftThresholds
    baseline: Window = field(default_factory=Window)
    last: SessionCounts | None = None  # the last session that changed a file
    last_alerts: tuple[DriftAlert, ...] = ()

    def trust(self, session: SessionCounts) -> None:
        self.baseline.admit(session)

    def add(self, session: SessionCounts, *, pinned: bool) -> None:
        if session.usable:
            self.last, self.last_alerts = session, self._alerts(session)
        if not pinned:
            self.baseline.admit(session)

    def report(self, running: SessionCounts | None) -> DriftReport:
        alerts, baseline = self._alerts(running), tuple(self.baseline.sessions)
        return DriftReport("drifting" if alerts else "steady", alerts, running, baseline, self._bands())

    def explain(self, running: SessionCounts | None) -> list[Explanation]:
        judged = (session,) if (session := running or self.last) else ()
        return [Explanation(alert, judged, judged) for alert in self._alerts(running)]

    def _bands(self) -> dict[str, Band]:
        """Each band ends where its alert begins. Its harmless side ends at the center."""
        pooled, limits = _pooled(self.baseline.sessions), self.limits
        research, blind, interrupts = pooled[_RESEARCH], pooled[_BLIND], pooled[_INTERRUPTS]
        return {
            _RESEARCH: Band(research, research * (1 - limits.read_edit_ratio_drop), research),
            _BLIND: Band(blind, blind, blind + limits.edit_without_read_rise),
            _INTERRUPTS: Band(interrupts, interrupts, interrupts * limits.interrupt_rate_rise),
        }

    def _alerts(self, running: SessionCounts | None) -> tuple[DriftAlert, ...]:
        if running is None:
            return self.last_alerts
        if not running.usable:
            return ()
        bands, baseline = self._bands(), tuple(self.baseline.sessions)
        return tuple(
            DriftAlert(
                metric=metric,
                before=bands[metric].center,
                after=value,
                since=running.started_at,
                onset_session_id=running.session_id,
                sessions=1,
                against=baseline,
                changes=agent_changes(baseline, [running]),
                sides=(baseline[-COMPARED_SESSIONS:], (running,)),
            )
            for metric, value in _pooled([running]).items()
            if _crosses(metric, value, bands[metric], running)
        )


def _pooled(sessions: Iterable[SessionCounts]) -> dict[str, float]:
    """These sessions taken as one, by the formulas of the snapshot's fields of the same names."""
    research = changes = blind = interrupts = calls = 0
    for session in sessions:
        research += session.reads + session.greps
        changes += session.edits + session.writes
        blind += session.blind_edits
        interrupts += session.interrupts
        calls += session.tool_calls
    return {
        _RESEARCH: research / (changes or 1),
        _BLIND: blind / (changes or 1),
        _INTERRUPTS: 1000 * interrupts / (calls or 1),
    }


def _crosses(metric: str, value: float, band: Band, session: SessionCounts) -> bool:
    if metric == _RESEARCH:
        return value < band.center and value <= band.low + _ROUNDING
    if metric == _INTERRUPTS and not band.center:
        return session.interrupts > 1
    return value > band.center and value >= band.high - _ROUNDING
