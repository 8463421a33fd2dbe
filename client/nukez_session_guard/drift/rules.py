"""How a session's evidence on each signal becomes a step of each sum."""

from collections.abc import Callable, Mapping
from operator import itemgetter

from msgspec import Struct

from .jumps import Jump, factor_of_cost
from .sessions import SessionCounts
from .signals import (
    BLIND_EDITS,
    COST,
    COST_OF_CALLS,
    ERRORS,
    READS,
    RESEARCH,
    THINKING,
    WEIGHED,
    Expectation,
    Signal,
)
from .tripling import evidence_of_tripling

Weighed = Mapping[str, float]
"""A session's evidence on each signal, by metric."""

_STRONGEST = 3.0  # real sessions are odd more often than the models allow, so no evidence counts for more
_THINKING_WEIGHT = 0.6
_BLIND_CREDIT = 0.5  # a hasty agent may still make no blind edit, so making none counts little in its favor
_ALERT_WEIGHT = 0.5  # an alert needs twice the evidence of a notice
_COST_DOUBT = 0.8  # harder tasks take more calls for each change too


def weigh(session: SessionCounts, expect: Callable[[Signal], Expectation | None]) -> dict[str, float]:
    """The session's evidence on each signal that it, and its baseline, say something about.

    Research is weighed with searches and without, and the mean counts. Tasks differ most in how much they
    search, but an agent may also search where it used to read. Cost has risen if calls have become dearer,
    or if a change takes far more of them.
    """
    weighed = {}
    for signal in (READS, *WEIGHED, ERRORS, COST, COST_OF_CALLS):
        if (expected := expect(signal)) and (evidence := signal.evidence(session, expected)) is not None:
            weighed[signal.metric] = min(_STRONGEST, max(-_STRONGEST, evidence))
    if research := [weighed.pop(each.metric) for each in (READS, RESEARCH) if each.metric in weighed]:
        weighed[RESEARCH.metric] = sum(research) / len(research)
    if COST.metric in weighed:
        weighed[COST.metric] = max(weighed[COST.metric] - _COST_DOUBT, weighed.pop(COST_OF_CALLS.metric))
    return weighed


def _together(evidence: Weighed) -> float:
    research, thinking, blind = (evidence.get(s.metric, 0.0) for s in (RESEARCH, THINKING, BLIND_EDITS))
    return research + _THINKING_WEIGHT * thinking + max(blind, -_BLIND_CREDIT)


class Rule(Struct, frozen=True):
    """One sum. A session that says nothing about the first of its signals leaves it as it is."""

    name: str
    signals: tuple[Signal, ...]
    combine: Callable[[Weighed], float]
    weight: float = 1.0  # of the evidence in a step
    alerts_after: int = 0  # it is only a notice until it has stood for this many sessions that changed a file
    jump: Jump | None = None  # with one, it is never more than a notice

    @property
    def metrics(self) -> list[str]:
        return [signal.metric for signal in self.signals]

    def step(self, evidence: Weighed) -> float | None:
        return self.weight * self.combine(evidence) if self.signals[0].metric in evidence else None


TOGETHER = Rule("together", WEIGHED, _together, _ALERT_WEIGHT)
RULES = (
    TOGETHER,
    Rule("blind", (BLIND_EDITS,), itemgetter(BLIND_EDITS.metric), _ALERT_WEIGHT),
    Rule("research", (RESEARCH,), itemgetter(RESEARCH.metric), alerts_after=6),
    Rule(
        "errors",
        (ERRORS,),
        itemgetter(ERRORS.metric),
        jump=Jump(evidence_of_tripling, shown=1.8, lasting=0.0),
    ),
    Rule("cost", (COST,), itemgetter(COST.metric), 0.5, jump=Jump(factor_of_cost, shown=1.5, lasting=1.5)),
)
ONLY_NOTICED = {metric for rule in RULES if rule.jump for metric in rule.metrics}
