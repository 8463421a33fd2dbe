"""The rates that have a baseline, and how much one session says about each.

A session's evidence on a signal is the logarithm of how much likelier its counts are after the regression
that we look for than under the baseline. benchmarks/drift.py measures the effect of the constants.
"""

import math
from typing import NamedTuple, Protocol

from msgspec import Struct
from msgspec.structs import replace

from nukez_analysis.models import model_name
from nukez_protocol.rates import (
    BLIND_EDIT_RATE,
    COST_PER_CHANGE,
    INTERRUPT_RATE,
    NAMES_IN_VERDICTS,
    READS_PER_CHANGE,
    RESEARCH_PER_CHANGE,
    STOP_PHRASE_RATE,
    THINKING_LENGTH,
    TOOL_ERROR_RATE,
    Rate,
)

from .report import Band
from .sessions import SessionCounts

_BAND_Z = 1.645  # nine sessions in ten
_RAREST = 1e-4  # keeps a share off 0 and 1, where one event would be infinite evidence
_ASSUMED_SESSIONS = 10  # the weight of the assumption that a project varies as much as most do


class Tally(NamedTuple):
    """Weighted sums of sessions' values. They add and subtract, so a sliding window is cheap to keep."""

    sessions: int = 0
    weight: float = 0.0
    values: float = 0.0
    squares: float = 0.0

    @classmethod
    def of(cls, value: float, weight: float) -> "Tally":
        return cls(1, weight, weight * value, weight * value * value)

    def plus(self, other: "Tally", sign: int = 1) -> "Tally":
        return Tally(
            self.sessions + sign * other.sessions,
            self.weight + sign * other.weight,
            self.values + sign * other.values,
            self.squares + sign * other.squares,
        )

    @property
    def mean(self) -> float:
        return self.values / self.weight if self.sessions else 0.0

    def dispersion(self, variance: float) -> float:
        """How many times the usual variance these sessions show.

        Sessions that vary more than most need more evidence. It is never below 1, because a few sessions
        that happen to be alike must not make the detector more sensitive.
        """
        scatter = (self.squares - self.mean * self.values) / variance
        return max(1.0, (scatter + _ASSUMED_SESSIONS) / (self.sessions - 1 + _ASSUMED_SESSIONS))


class Expectation(NamedTuple):
    """A baseline's usual value on the signal's own scale, and its `Tally.dispersion`."""

    usual: float
    dispersion: float


class Signal(Protocol):
    @property
    def metric(self) -> str:
        """Its name in a verdict."""

    @property
    def rate(self) -> Rate: ...

    def group(self, session: SessionCounts) -> str:
        """A session is compared only with others of its group."""

    def tally(self, session: SessionCounts) -> Tally:
        """Empty if the session says nothing about this signal."""

    def expect(self, baseline: Tally) -> Expectation | None:
        """None if the baseline is too short to say."""

    def evidence(self, session: SessionCounts, expected: Expectation) -> float | None:
        """None if the session says nothing about this signal."""

    def band(self, expected: Expectation) -> Band: ...

    def expectation_of(self, band: Band) -> Expectation:
        """The inverse of `band`, so that a signed snapshot is enough to weigh its session again."""


class Share(Struct, frozen=True):
    """A share of bad events among trials, such as changes among reads and changes.

    The share differs from task to task, so a session's count is taken as beta-binomial.
    """

    metric: str
    rate: Rate
    concentration: float  # however long a session is, it tells as much as this many independent trials
    typical_trials: float  # of the session that the band is drawn for
    usual: float  # the share across projects,
    usual_weight: float  # and the trials that it counts for: a short clean record doesn't prove a rate of 0
    worsening: float = 1.0  # the regression multiplies the odds by this,
    least_regressed: float = 0.0  # and reaches at least this share

    def group(self, session: SessionCounts) -> str:
        return ""

    def tally(self, session: SessionCounts) -> Tally:
        if not (counted := self._count(session)):
            return Tally()
        return Tally.of(counted[0] / sum(counted), self._weight(sum(counted)))

    def expect(self, baseline: Tally) -> Expectation | None:
        if not baseline.sessions:
            return None
        blended = (baseline.values + self.usual * self.usual_weight) / (baseline.weight + self.usual_weight)
        share = _bounded(max(blended, baseline.mean))  # a project's own high rate is believed at once
        return Expectation(share, baseline.dispersion(share * (1 - share)))

    def evidence(self, session: SessionCounts, expected: Expectation) -> float | None:
        if not (counted := self._count(session)):
            return None
        odds = self.worsening * expected.usual / (1 - expected.usual)
        regressed = max(odds / (1 + odds), self.least_regressed)
        gain = self._likelihood(*counted, regressed) - self._likelihood(*counted, expected.usual)
        return gain / expected.dispersion

    def band(self, expected: Expectation) -> Band:
        """Wilson's interval, which stays between 0 and 1 for rare events too."""
        share = expected.usual
        spread = _BAND_Z**2 * expected.dispersion / self._weight(self.typical_trials)
        reach = math.sqrt(spread * share * (1 - share) + spread**2 / 4)
        low, high = sorted(
            self._value((share + spread / 2 + side) / (1 + spread)) for side in (-reach, reach)
        )
        return Band(self._value(share), low, high)

    def expectation_of(self, band: Band) -> Expectation:
        share = _bounded(self._share(band.center))
        edge = _bounded(self._share(band.low if self.rate.bad == "lower" else band.high))
        spread = (edge - share) ** 2 / (edge * (1 - edge))
        return Expectation(share, max(1.0, spread * self._weight(self.typical_trials) / _BAND_Z**2))

    def _count(self, session: SessionCounts) -> tuple[float, float] | None:
        """The bad events, and the other trials."""
        parts = self.rate.parts(session)
        if not parts or not parts[1]:
            return None
        above, below = parts
        if self.rate.bad == "lower":
            return below, above
        if self.rate.form == "percent":  # the denominator holds the bad events too
            return min(above, below), max(0.0, below - above)
        return above, below

    def _value(self, share: float) -> float:
        """A share, in the rate's own unit."""
        if self.rate.bad == "lower":
            return (1 - share) / max(share, _RAREST)
        if self.rate.form == "percent":
            return share
        return self.rate.scale * share / max(1 - share, _RAREST)

    def _share(self, value: float) -> float:
        if self.rate.bad == "lower":
            return 1 / (1 + value)
        return value if self.rate.form == "percent" else value / (self.rate.scale + value)

    def _weight(self, trials: float) -> float:
        """How many independent trials a session's are worth."""
        return trials * (self.concentration + 1) / (self.concentration + trials)

    def _likelihood(self, events: float, others: float, share: float) -> float:
        """The beta-binomial's logarithm, without the terms that don't depend on the share."""
        a, b = share * self.concentration, (1 - share) * self.concentration
        return math.lgamma(a + events) - math.lgamma(a) + math.lgamma(b + others) - math.lgamma(b)


class Failures(Share, frozen=True):
    """A share that is often small. It varies in proportion to its size, so a count is negative binomial."""

    shape: float = 7.0  # sessions' true shares vary by the usual share over the root of this

    def evidence(self, session: SessionCounts, expected: Expectation) -> float | None:
        if not (counted := self._count(session)):
            return None
        regressed = max(self.worsening * expected.usual, self.least_regressed)
        if regressed > 1:  # most calls fail as it is
            return None
        events, shares = counted[0], (regressed, expected.usual)
        worse, usual = (
            events * math.log(mean) - (events + self.shape) * math.log(self.shape + mean)
            for mean in (share * sum(counted) for share in shares)
        )
        return worse - usual


def _bounded(share: float) -> float:
    return min(1 - _RAREST, max(_RAREST, share))


class Length(Struct, frozen=True):
    """The mean logarithm of a session's lengths of thinking, taken as Student's t.

    Models differ widely in how much they think, so each has a baseline of its own.
    """

    metric: str
    rate: Rate
    between_sessions: float  # the variance of sessions' true means,
    within_session: float  # and of one message around its session's mean
    typical_messages: int  # of the session that the band is drawn for
    fewest_sessions: int
    shift: float  # the regression adds this to the logarithm
    freedom: int = 5

    def group(self, session: SessionCounts) -> str:
        return model_name(session.model or "")

    def tally(self, session: SessionCounts) -> Tally:
        measured = self._measure(session)
        return Tally.of(measured[0], 1 / measured[1]) if measured else Tally()

    def expect(self, baseline: Tally) -> Expectation | None:
        if baseline.sessions < self.fewest_sessions:
            return None
        # The mean of a few sessions is itself uncertain, which widens what counts as usual.
        return Expectation(baseline.mean, baseline.dispersion(1.0) * (1 + 1 / baseline.sessions))

    def evidence(self, session: SessionCounts, expected: Expectation) -> float | None:
        if not (measured := self._measure(session)):
            return None
        distance, scale = measured[0] - expected.usual, self.freedom * measured[1] * expected.dispersion
        return (
            (self.freedom + 1) / 2 * math.log((scale + distance**2) / (scale + (distance - self.shift) ** 2))
        )

    def band(self, expected: Expectation) -> Band:
        reach = _BAND_Z * math.sqrt(self._variance(self.typical_messages) * expected.dispersion)
        return Band(*(math.exp(expected.usual + side) for side in (0, -reach, reach)))

    def expectation_of(self, band: Band) -> Expectation:
        usual, high = (math.log(max(1.0, value)) for value in (band.center, band.high))
        dispersion = ((high - usual) / _BAND_Z) ** 2 / self._variance(self.typical_messages)
        return Expectation(usual, max(1.0, dispersion))

    def _measure(self, session: SessionCounts) -> tuple[float, float] | None:
        """The session's mean logarithm, and its variance."""
        length = None if session.several_models else self.rate.of(session)
        return (math.log(length), self._variance(session.thinking_messages or 1)) if length else None

    def _variance(self, messages: int) -> float:
        return self.between_sessions + self.within_session / messages


class Spending(Length, frozen=True):
    """The logarithm of a session's dollars for the work that it did. All models share one baseline.

    The work is a weighted geometric mean of its changes and its calls, subagents' calls included.
    """

    weight_of_calls: float = 0.0

    def group(self, session: SessionCounts) -> str:
        return ""

    def _measure(self, session: SessionCounts) -> tuple[float, float] | None:
        if not (session.cost_usd and session.usable):
            return None
        calls = max(session.changes, session.tool_calls + session.subagent_calls)
        work = self.weight_of_calls * math.log(calls) + (1 - self.weight_of_calls) * math.log(session.changes)
        return math.log(session.cost_usd) - work, self._variance(session.changes)


RESEARCH = Share(
    "research_per_change",
    RESEARCH_PER_CHANGE,
    concentration=30,
    typical_trials=20,
    usual=0.35,
    usual_weight=0.1,
    worsening=3.7,  # a little over the reported 3.3, so that a change of half that size rarely alarms
)
BLIND_EDITS = Share(
    "blind_edit_rate",
    BLIND_EDIT_RATE,
    concentration=30,
    typical_trials=10,
    usual=0.03,
    usual_weight=30,
    worsening=5,
    least_regressed=0.35,
)
THINKING = Length(
    "thinking_length",
    THINKING_LENGTH,
    between_sessions=0.32,
    within_session=0.87,
    typical_messages=10,
    fewest_sessions=3,
    shift=math.log(0.33),
)
WEIGHED: tuple[Signal, ...] = (RESEARCH, BLIND_EDITS, THINKING)
"""The signals whose evidence can raise an alert."""

# These raise notices only.
ERRORS = Failures(
    TOOL_ERROR_RATE.name,
    TOOL_ERROR_RATE,
    concentration=100,
    typical_trials=40,
    usual=0.04,
    usual_weight=60,
    worsening=2,
    least_regressed=0.03,
)
COST = Spending(
    COST_PER_CHANGE.name,
    COST_PER_CHANGE,
    between_sessions=0.35,
    within_session=0.35,
    typical_messages=5,
    fewest_sessions=5,
    shift=math.log(3),
)
# Tasks differ far less in what a call costs than in how many calls a change takes.
COST_OF_CALLS = replace(
    COST, metric="cost_of_calls", between_sessions=0.15, within_session=0.1, weight_of_calls=0.75
)

# Read:edit is the part of research that people know, so alerts speak of it and pages chart it.
READS = Share(
    "reads_per_change",
    READS_PER_CHANGE,
    concentration=30,
    typical_trials=20,
    usual=0.45,
    usual_weight=0.1,
    worsening=3.7,
)
# These say as much about the person as about the agent. They have a usual range, and raise nothing.
INTERRUPTS, STOP_PHRASES = (
    Share(NAMES_IN_VERDICTS[rate], rate, concentration=300, typical_trials=40, usual=0.005, usual_weight=500)
    for rate in (INTERRUPT_RATE, STOP_PHRASE_RATE)
)
