"""From the sums that are raised to alerts and notices."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct

from nukez_analysis.causes import READER, AgentChange
from nukez_protocol.rates import TOOL_ERROR_RATE, Rate

from .changes import COMPARED_SESSIONS, agent_changes
from .recounting import reader_explains
from .report import DriftAlert, Movement
from .rules import RULES, Rule
from .sessions import SessionCounts, Sides
from .signals import INTERRUPTS, READS, RESEARCH, STOP_PHRASES, THINKING, Signal
from .suspicion import Suspicion
from .window import Window

_READS_FELL = 0.75
_BESIDE = {
    TOOL_ERROR_RATE.name: TOOL_ERROR_RATE,
    INTERRUPTS.metric: INTERRUPTS.rate,
    STOP_PHRASES.metric: STOP_PHRASES.rate,
}


class Finding(Struct, frozen=True):
    """A sum that is raised, and the signals that agreed. It is reported under the first of them."""

    rule: Rule
    suspicion: Suspicion
    signals: tuple[Signal, ...]
    is_alert: bool
    by_reader: bool  # a change of reader may be the whole of it

    @property
    def lead(self) -> Signal:
        return self.signals[0]

    def report(self, windows: Mapping[str, Window], onset_id: str | None) -> DriftAlert:
        """`onset_id` names the episode if it has a name already."""
        suspicion, window = self.suspicion, windows[self.lead.metric]
        signals = tuple(self._movement(signal, windows[signal.metric]) for signal in self.signals)
        sharp = suspicion.sides_of_onset(self.rule.weight)
        before, after = sharp or suspicion.around_onset
        # A sum remembers no session from before it began, as when a drift follows straight on the learning.
        earlier = (each for each in window.sessions if each.order < suspicion.onset.order)
        sides = before or tuple(earlier)[-COMPARED_SESSIONS:], after
        name = READS.metric if self.lead is RESEARCH else self.lead.metric
        return DriftAlert(
            metric=signals[0].metric,
            before=signals[0].before,
            after=signals[0].after,
            since=suspicion.onset.started_at,
            onset_session_id=suspicion.onset.session_id,
            sessions=suspicion.count,
            against=tuple(window.sessions),
            changes=self._changes(sides, is_sharp=sharp is not None),
            signals=signals,
            beside=tuple(
                each
                for each in self._movements(_BESIDE.items(), window)
                if (each.before or each.after) and each.metric != self.lead.metric
            ),
            onset_known=sharp is not None,
            episode_id=f"{name}:{onset_id or suspicion.onset.session_id}",
            sides=sides,
        )

    def _changes(self, sides: Sides, *, is_sharp: bool) -> tuple[AgentChange, ...]:
        if self.by_reader:
            return (AgentChange(READER, "0", str(self.suspicion.latest[-1].reader_revision)),)
        # Some version is released near any onset, so it takes a sharp one to point at a version alone.
        changes = agent_changes(*sides)
        return changes if is_sharp or any(change.field != "version" for change in changes) else ()

    def _movement(self, signal: Signal, window: Window) -> Movement:
        if signal is RESEARCH:  # people know read:edit, so it speaks for research unless only searches fell
            for reads in self._movements([(READS.metric, READS.rate)], window):
                if reads.after < _READS_FELL * reads.before:
                    return reads
        if signal is THINKING:
            return self._thinking(window)
        before, after = window.pooled(signal.rate), self.suspicion.value(signal.rate)
        return Movement(signal.metric, before or 0.0, after or 0.0)

    def _thinking(self, window: Window) -> Movement:
        """Of the latest model that has a baseline, since models differ more than a regression would."""
        latest = self.suspicion.latest
        known: Iterator[SessionCounts] = (s for s in reversed(latest) if window.expectation(THINKING, s))
        model = THINKING.group(next(known, latest[-1]))
        after = THINKING.rate.pooled(session for session in latest if THINKING.group(session) == model)
        return Movement(THINKING.metric, window.pooled(THINKING.rate, model or None) or 0.0, after or 0.0)

    def _movements(self, rates: Iterable[tuple[str, Rate]], window: Window) -> Iterator[Movement]:
        """Those of the rates that are known both before the onset and since."""
        for metric, rate in rates:
            before, after = window.pooled(rate), self.suspicion.value(rate)
            if before is not None and after is not None:
                yield Movement(metric, before, after)


def findings(suspicions: Mapping[str, Suspicion], windows: Mapping[str, Window]) -> list[Finding]:
    """At most one for each signal. Where two sums speak of the same one, an alert replaces a notice."""
    found: dict[str, Finding] = {}
    raised = [(rule, suspicions[rule.name]) for rule in RULES if suspicions[rule.name].raised]
    for rule, suspicion in raised:
        signals = (
            tuple(signal for signal in rule.signals if suspicion.agrees(signal.metric)) or rule.signals[:1]
        )
        if rule.jump:
            if rule.jump.is_shown(windows[signals[0].metric], suspicion):
                found[signals[0].metric] = Finding(rule, suspicion, signals, is_alert=False, by_reader=False)
            continue
        by_reader = reader_explains(suspicion, windows[RESEARCH.metric].sessions)
        is_alert = suspicion.stood >= rule.alerts_after and not by_reader
        other = found.get(signals[0].metric)
        if other is None or is_alert > other.is_alert:
            found[signals[0].metric] = Finding(rule, suspicion, signals, is_alert, by_reader)
    return list(found.values())
