"""How one rate differs between two sides: a Mantel-Haenszel ratio, with a jackknife's standard error."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from statistics import fmean

from msgspec import Struct

from nukez_protocol.rates import RESEARCH_PER_CHANGE, Rate

from ..habits import HALF_AN_EVENT

# A session's calls are not independent, so a long one counts for no more than this many trials.
_MOST_TRIALS, _MOST_RESEARCH_TRIALS = 50, 10


class Sample(Struct, frozen=True):
    """One session's share of a rate."""

    side: int  # 0 or 1
    stratum: Hashable  # only sessions of one stratum are compared with each other
    day: str
    numerator: float
    denominator: float


class Estimate(Struct, frozen=True):
    """Each variance is of `log_ratio`. The largest counts, since any of them can be small by chance."""

    a: float | None
    b: float | None
    log_ratio: float
    of_sessions: float
    of_days: float | None  # None if a side has a single day
    of_counting: float  # a handful of events can't give a narrow interval, however evenly they fall

    @property
    def error(self) -> float:
        return math.sqrt(max(self.of_sessions, self.of_days or 0.0, self.of_counting))


def in_shared_strata(samples: Sequence[Sample], among: Iterable[Sample]) -> list[Sample]:
    """The samples of those strata in which each side has a sample `among` these."""
    strata: tuple[set[Hashable], set[Hashable]] = (set(), set())
    for each in among:
        strata[each.side].add(each.stratum)
    shared = strata[0] & strata[1]
    return [each for each in samples if each.stratum in shared]


def by_side(samples: Sequence[Sample]) -> list[list[Sample]]:
    return [[each for each in samples if each.side == side] for side in (0, 1)]


def variance_of_counting(totals: Iterable[float]) -> float:
    """Of the logarithm of a ratio of these counts of events."""
    return sum(1 / (total + HALF_AN_EVENT) for total in totals)


def estimate(rate: Rate, samples: Sequence[Sample]) -> Estimate:
    """`samples` come from `in_shared_strata`, and are at least one."""
    table, sides = _Table(rate, samples), by_side(samples)
    days: dict[str, list[Sample]] = defaultdict(list)
    for sample in samples:
        days[sample.day].append(sample)
    by_day = all(len({each.day for each in side}) > 1 for side in sides)
    events = [] if rate.geometric else [sum(each.numerator for each in side) for side in sides]
    a, b, weight = table.sums(without=())
    return Estimate(
        rate.value(a, weight),
        rate.value(b, weight),
        table.log_ratio(without=()),
        table.variance([[sample] for sample in samples]),
        table.variance(days.values()) if by_day else None,
        variance_of_counting(events),
    )


class _Table:
    """Weighted counts for each stratum: a's numerator and denominator, then b's."""

    def __init__(self, rate: Rate, samples: Sequence[Sample]) -> None:
        self._rate = rate
        self._cells = self._tally(samples)
        self._terms = {stratum: self._term(*cell) for stratum, cell in self._cells.items()}
        self._totals = [math.fsum(column) for column in zip(*self._terms.values(), strict=True)]
        self._trials = [sum(each.denominator for each in samples if each.side == side) for side in (0, 1)]

    def sums(self, without: Iterable[Sample]) -> list[float]:
        """Each side's rate summed over the strata with the same weights, and the sum of those weights."""
        totals = self._totals
        for stratum, removed in self._tally(without).items():
            left = self._term(*map(_less, self._cells[stratum], removed))
            totals = [
                _less(*each[:2]) + each[2] for each in zip(totals, self._terms[stratum], left, strict=True)
            ]
        return totals

    def log_ratio(self, without: Iterable[Sample]) -> float:
        a, b, weight = self.sums(without)
        if not weight or not (a or b):
            return 0.0
        if self._rate.geometric:
            return (b - a) / weight
        least_a, least_b = (weight * HALF_AN_EVENT / (trials or 1) for trials in self._trials)
        return math.log((b or min(least_b, a)) / (a or min(least_a, b)))

    def variance(self, units: Iterable[Iterable[Sample]]) -> float:
        """The jackknife's: from how far the ratio moves when each unit in turn is left out."""
        without_each = [self.log_ratio(without=unit) for unit in units]
        mean = fmean(without_each)
        return (len(without_each) - 1) * fmean((each - mean) ** 2 for each in without_each)

    def _tally(self, samples: Iterable[Sample]) -> dict[Hashable, list[float]]:
        most = _MOST_RESEARCH_TRIALS if self._rate is RESEARCH_PER_CHANGE else _MOST_TRIALS
        cells: dict[Hashable, list[float]] = defaultdict(lambda: [0.0] * 4)
        for each in samples:
            weight = 1 / (1 + self._count_trials(each.numerator, each.denominator) / most)
            cells[each.stratum][2 * each.side] += weight * each.numerator
            cells[each.stratum][2 * each.side + 1] += weight * each.denominator
        return cells

    def _term(self, a_above: float, a_below: float, b_above: float, b_below: float) -> tuple[float, ...]:
        total = self._count_trials(a_above + b_above, a_below + b_below) or 1.0
        return a_above * b_below / total, b_above * a_below / total, a_below * b_below / total

    def _count_trials(self, numerator: float, denominator: float) -> float:
        # Research and changes are two kinds of call. Every other numerator is a part of its denominator.
        return numerator + denominator if self._rate is RESEARCH_PER_CHANGE else denominator


def _less(whole: float, part: float) -> float:
    """The difference, which is exactly 0 where only rounding is left."""
    return 0.0 if math.isclose(whole, part) else whole - part
