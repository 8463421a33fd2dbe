"""The two methods. They weigh sessions alike, and differ in which they take and how sure they are."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from statistics import NormalDist

from msgspec.structs import replace

from nukez_protocol import rates
from nukez_protocol.rates import Rate

from ..costs import changes_of
from ..dates import day
from ..habits import HABITS, rounded
from ..session import Session
from . import spending
from .answer import FEWEST_SESSIONS, FIRST_METHOD, MARGIN, METHOD, Comparison, MetricAnswer, Side
from .choosing import Sides, choose, fitting
from .estimate import Estimate, Sample, by_side, estimate, in_shared_strata, variance_of_counting
from .selectors import Selector

_TAILS = 0.05
_LARGEST_LOG = math.log(1e6)  # keeps every figure finite, whatever counts were signed

_Reach = Callable[[str, float], float]
"""Half the width of a rate's interval, given the chance that it may leave in its two tails."""


def sides(
    sessions: Iterable[Session], a: Selector, b: Selector, method: str = METHOD
) -> tuple[list[Session], list[Session]]:
    """The sessions that `compare` uses. Given only those, it finds the same."""
    return (fitting if method == FIRST_METHOD else choose)(sessions, a, b).sessions


def compare(
    sessions: Iterable[Session], a: Selector, b: Selector, method: str = METHOD, *, priced: bool = False
) -> Comparison:
    """Give each session once. `priced` adds dollars, and loads the table of prices, which no hook may."""
    if method == FIRST_METHOD:
        return _by_first_method(fitting(sessions, a, b), a, b)
    chosen = choose(sessions, a, b)
    samples = {rate.name: _comparable_samples(rate, chosen) for rate in HABITS}
    estimates = {name: _estimate(rates.RATES[name], own) for name, own in samples.items() if own}
    counts = {name: [*map(len, by_side(own))] for name, own in samples.items()}
    enough = {name: found for name, found in estimates.items() if min(counts[name]) >= FEWEST_SESSIONS}
    days = {name: len({each.day for each in samples[name]}) for name in enough}

    def reach(name: str, tails: float) -> float:
        """A few days say little of how much days vary, so their error takes Student's wider quantile."""
        found = estimates[name]
        usual = found.error * _normal_quantile(tails)
        if found.of_days is None:
            return usual
        return max(usual, math.sqrt(found.of_days) * _student_quantile(tails, days[name] - 1))

    answers = {name: _figures(name, found) for name, found in estimates.items()}
    answers |= {each.name: each for each in _with_intervals(enough, reach)}
    for name, found in estimates.items():
        # Where a side had no event, half of one stands in. That can show a difference, but is no figure.
        if not (found.a and found.b) and answers[name].finding != "differs":
            answers[name] = replace(answers[name], ratio=None, low=None, high=None)
    have = (
        max(counts.values(), key=lambda pair: (min(pair), pair)) if estimates else map(len, chosen.sessions)
    )
    more_a, more_b = (max(0, FEWEST_SESSIONS - count) for count in have)
    if not (enough or more_a or more_b):  # there are sessions enough, but they did nothing to measure
        more_a = more_b = FEWEST_SESSIONS
    first, second = map(
        Side,
        (str(a), str(b)),
        map(len, chosen.sessions),
        spending.tokens(chosen, per=lambda _: 1),
        spending.tokens(chosen, per=changes_of),
        spending.costs(chosen) if priced else (None, None),
    )
    answer = _answer(METHOD, first, second, answers, enough, chosen)
    return replace(answer, more_needed=(more_a, more_b), left_out=dict(chosen.left_out))


def _comparable_samples(rate: Rate, chosen: Sides) -> list[Sample]:
    """A side has no rate where it has nothing to divide by, as in a project in which it made no change."""
    samples = _samples(rate, chosen, chosen.stratum)
    return in_shared_strata(samples, among=(each for each in samples if each.denominator))


def _estimate(rate: Rate, samples: Sequence[Sample]) -> Estimate:
    found = estimate(rate, samples)
    if rate is not rates.RESEARCH_PER_CHANGE:
        return found
    # Changes are events too, and may be only a handful.
    changes = (sum(each.denominator for each in side) for side in by_side(samples))
    return replace(found, of_counting=found.of_counting + variance_of_counting(changes))


def _by_first_method(chosen: Sides, a: Selector, b: Selector) -> Comparison:
    """What 0.2.0 computed, faults and all, so that its evidence keeps its answers."""

    def stratum(session: Session) -> Hashable:
        return "" if chosen.between_members else session.signer, session.project

    def side(selector: Selector, sessions: Sequence[Session]) -> Side:
        used = [
            ((each.get("input_tokens") or 0) + (each.get("output_tokens") or 0), each) for each in sessions
        ]
        tokens, counted = sum(count for count, _ in used), [each for count, each in used if count]
        divisors = (len(counted), sum(map(changes_of, counted)))
        per_session, per_change = (round(tokens / count) if count else None for count in divisors)
        return Side(str(selector), len(sessions), per_session, per_change)

    estimates = {}
    for rate in HABITS:
        samples = _samples(rate, chosen, stratum)
        samples = in_shared_strata(samples, among=samples)
        if min(map(len, by_side(samples))) >= FEWEST_SESSIONS:
            estimates[rate.name] = estimate(rate, samples)
    intervals = _with_intervals(
        estimates, lambda name, tails: estimates[name].error * _normal_quantile(tails)
    )
    first, second = map(side, (a, b), chosen.sessions)
    return _answer(FIRST_METHOD, first, second, {each.name: each for each in intervals}, estimates, chosen)


def _samples(rate: Rate, chosen: Sides, stratum: Callable[[Session], Hashable]) -> list[Sample]:
    return [
        Sample(side, stratum(each), day(each.snapshot.start), *parts)
        for side, sessions in enumerate(chosen.sessions)
        for each in sessions
        if (parts := rate.parts(each.snapshot)) and any(parts)
    ]


def _answer(
    method: str,
    a: Side,
    b: Side,
    answers: Mapping[str, MetricAnswer],
    judged: Mapping[str, Estimate],
    chosen: Sides,
) -> Comparison:
    metrics = tuple(answers.get(rate.name, MetricAnswer(rate.name)) for rate in HABITS)
    single_day = any(each.of_days is None for each in judged.values())
    projects = sorted({each.project for side in chosen.sessions for each in side})
    return Comparison(a, b, metrics, single_day, method, tuple(projects))


def _with_intervals(estimates: Mapping[str, Estimate], reach_of: _Reach) -> Iterator[MetricAnswer]:
    """Holm's correction: the clearest metric faces the strictest level, and each finding eases the next."""

    def clearness(name: str) -> float:
        return (abs(estimates[name].log_ratio) - math.log(MARGIN)) / (estimates[name].error or 1e-9)

    open_questions, all_differ = len(estimates), True
    for name in sorted(estimates, key=clearness, reverse=True):
        found, reach = estimates[name], reach_of(name, _TAILS / open_questions)
        differs = abs(found.log_ratio) - reach > math.log(MARGIN)
        low, high = _ratio(found.log_ratio - reach), _ratio(found.log_ratio + reach)
        yield replace(
            _figures(name, found), low=low, high=high, finding="differs" if differs else "no_clear_difference"
        )
        all_differ &= differs
        open_questions -= all_differ


def _figures(name: str, found: Estimate) -> MetricAnswer:
    return MetricAnswer(
        name, found.a and rounded(found.a), found.b and rounded(found.b), _ratio(found.log_ratio)
    )


def _ratio(logarithm: float) -> float:
    return rounded(math.exp(max(-_LARGEST_LOG, min(logarithm, _LARGEST_LOG))))


def _normal_quantile(tails: float) -> float:
    return NormalDist().inv_cdf(1 - tails / 2)


@cache
def _student_quantile(tails: float, freedom: int) -> float:
    """By its series about the normal quantile, which falls a little short under four degrees of freedom."""
    z = _normal_quantile(tails)
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return z + sum(term / freedom**power for power, term in enumerate(terms, 1))
