"""What differs between a trial's arms. The task is the unit, since runs of one task are much alike."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, pvariance
from typing import Literal

from nukez_protocol.limits import MAX_INTEGER
from nukez_protocol.rates import Rate

from ..habits import HABITS, HALF_AN_EVENT, rounded
from ..prices import cost_usd
from ..tokens import usage_of
from .exact import hodges_lehmann, sign_flip, signed_rank
from .results import Results
from .tries import Try

LEVEL = 0.05

Finding = Literal["worse", "better", "lower", "higher", "no_clear_difference", "too_few", "incomplete"]
_Pair = tuple[float, float]  # one task's figure in arm A, and in arm B


@dataclass(frozen=True, slots=True)
class Measure:
    name: str
    a: float | None = None
    b: float | None = None
    effect: float | None = None  # B minus A for `solved`, and B over A for the rest
    low: float | None = None
    high: float | None = None
    finding: Finding = "too_few"


def fewer_solved(solved: Sequence[int], reference: Sequence[int]) -> bool:
    """Whether the first counts are clearly below the second, task by task."""
    differences = [one - other for one, other in zip(solved, reference, strict=True)]
    return sum(differences) < 0 and sign_flip(differences) <= LEVEL


def measure_solved(results: Results) -> Measure:
    """It says worse or better only if that holds however the missing runs turn out."""
    finding: Finding = "incomplete" if results.missing else "no_clear_difference"
    if fewer_solved(results.solved_at_most(1), results.solved(0)):
        finding = "worse"
    elif fewer_solved(results.solved_at_most(0), results.solved(1)):
        finding = "better"
    pairs = _means(results, lambda each: float(each.trial.outcome == "solved"))
    if not pairs:
        return Measure("solved", finding=finding)
    a, b = (fmean(side) for side in zip(*pairs, strict=True))
    low, high = _difference_interval([b - a for a, b in pairs])
    # The exact test has the last word on which side of 0 the interval lies.
    low = max(low, 0) if finding == "better" else min(low, 0)
    high = min(high, 0) if finding == "worse" else max(high, 0)
    figures = (a, b, b - a, min(low, b - a), max(high, b - a))
    return _rounded("solved", figures, finding)


def measure_ratios(results: Results) -> list[Measure]:
    """What the runs used, and then how the agents worked. Each of the two groups has its own correction."""
    used = {
        "cost": _means(results, lambda each: cost_usd(each.snapshot)),
        "tokens": _means(results, _tokens),
        "seconds": _means(results, lambda each: each.trial.seconds),
    }
    habits = {rate.name: list(_rates(results, rate)) for rate in HABITS}
    return [*_holm(used, not results.missing), *_holm(habits, not results.missing)]


def _difference_interval(differences: Sequence[float]) -> tuple[float, float]:
    """Bonett and Price's interval for paired proportions, which adds one task won by each arm.

    Without those two, arms that agreed on every task would seem to be proved the same.
    """
    padded = [*differences, -1.0, 1.0]
    reach = NormalDist().inv_cdf(1 - LEVEL / 2) * math.sqrt(pvariance(padded) / len(padded))
    return max(fmean(padded) - reach, -1.0), min(fmean(padded) + reach, 1.0)


def _tokens(each: Try) -> float | None:
    """All that the agent and its subagents read and wrote."""
    if usage := usage_of(each.snapshot):
        known_rows = all(None not in (row.input, row.output) for row in usage)
        return sum(row.whole_input + (row.output or 0) for row in usage) if known_rows else None
    counts = [each.snapshot.get(name) for name in ("input_tokens", "output_tokens")]
    known = [count for count in counts if type(count) is int and 0 <= count <= MAX_INTEGER]
    return sum(known) if known == counts else None


def _means(results: Results, figure: Callable[[Try], float | None]) -> list[_Pair]:
    """Each arm's mean, for the tasks in which both arms have the figure."""
    known = (
        [[value for value in map(figure, side) if value is not None] for side in task]
        for task in results.finished
    )
    return [(fmean(a), fmean(b)) for a, b in known if a and b]


def _rates(results: Results, rate: Rate) -> Iterator[_Pair]:
    for task in results.finished:
        parts = [[part for each in side if (part := rate.parts(each.snapshot))] for side in task]
        a, b = (rate.pooled(each.snapshot for each in side) for side in task)
        if a is None or b is None:
            continue
        least_a, least_b = (rate.scale * HALF_AN_EVENT / sum(below for _, below in side) for side in parts)
        yield a or min(least_a, b), b or min(least_b, a)


def _holm(group: dict[str, list[_Pair]], complete: bool) -> list[Measure]:
    """Holm's correction: the clearest measure faces the strictest level, and each finding eases the next."""
    # Rounding makes equal ratios tie on every machine.
    logs = {
        name: [round(math.log(b) - math.log(a), 9) for a, b in pairs if a and b]
        for name, pairs in group.items()
    }
    p_values = {name: signed_rank(values) for name, values in logs.items() if values}
    found = {name: Measure(name) for name in group}
    open_questions, all_differ = len(p_values), True
    for name in sorted(p_values, key=p_values.__getitem__):
        level = LEVEL / open_questions
        typical, interval = hodges_lehmann(logs[name], level)
        finding: Finding = "no_clear_difference" if interval else "too_few"
        if interval and all_differ and p_values[name] <= level and interval[0] * interval[1] > 0:
            finding = "higher" if typical > 0 else "lower"
            open_questions -= 1
        else:
            all_differ = False
        means = (fmean(side) for side in zip(*group[name], strict=True))
        ratios = (math.exp(min(each, 100)) for each in (typical, *(interval or ())))
        found[name] = _rounded(name, (*means, *ratios), finding if complete else "incomplete")
    return list(found.values())


def _rounded(name: str, figures: Sequence[float], finding: Finding) -> Measure:
    """`figures` are the measure's in their order. The interval may be left off."""
    a, b, effect, low, high = [*map(rounded, figures), None, None][:5]
    return Measure(name, a, b, effect, low, high, finding)
