"""How a session's evidence on each signal becomes a step of each sum."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from .sessions import SessionCounts
from .signals import BLIND_EDITS, RESEARCH, THINKING, WEIGHED, Expectation, Signal

Evidence = Mapping[str, float]

_STRONGEST = 3.0  # real sessions are odd more often than the models allow, so no evidence counts for more
_THINKING_WEIGHT = 0.6
_BLIND_CREDIT = 0.5  # a hasty agent may still make no blind edit, so making none counts little in its favor
_ALERT_WEIGHT = 0.5  # an alert needs twice the evidence of a notice


def weigh(
    session: SessionCounts,
    expect: Callable[[Signal], Expectation | None],
    signals: Sequence[Signal] = WEIGHED,
) -> dict[str, float]:
    """The session's evidence on each signal that it, and its baseline, say something about."""
    weighed = {}
    for signal in signals:
        if (expected := expect(signal)) and (evidence := signal.evidence(session, expected)) is not None:
            weighed[signal.metric] = min(_STRONGEST, max(-_STRONGEST, evidence))
    return weighed


def together(evidence: Evidence) -> float:
    research, thinking, blind = (evidence.get(s.metric, 0.0) for s in (RESEARCH, THINKING, BLIND_EDITS))
    return _ALERT_WEIGHT * (research + _THINKING_WEIGHT * thinking + max(blind, -_BLIND_CREDIT))


@dataclass(frozen=True, slots=True)
class Rule:
    """One sum. A session that says nothing about the first of its signals leaves it as it is."""

    name: str
    signals: tuple[Signal, ...]
    size: Callable[[Evidence], float]
    alerts_after: int = 0  # it is only a notice until it has stood for this many sessions that changed a file

    @property
    def metrics(self) -> list[str]:
        return [signal.metric for signal in self.signals]

    def step(self, evidence: Evidence) -> float | None:
        return self.size(evidence) if self.signals[0].metric in evidence else None


RULES = (
    Rule("together", WEIGHED, together),
    Rule("blind", (BLIND_EDITS,), lambda evidence: _ALERT_WEIGHT * evidence[BLIND_EDITS.metric]),
    Rule("research", (RESEARCH,), lambda evidence: evidence[RESEARCH.metric], alerts_after=6),
)
