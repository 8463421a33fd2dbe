"""The answer to "is arm B worse than arm A?", as figures and as a sentence."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

from ..words import count
from .measures import Finding, Measure, measure_ratios, measure_solved
from .plan import Plan, Side
from .power import tasks_to_find
from .results import Results
from .tries import Try

# For each measure that the sentence gives: how it begins, and its words for a lower and a higher figure.
_WORDS = {
    "cost": ("B cost", "less", "more"),
    "tokens": ("B used", "fewer tokens", "more tokens"),
    "seconds": ("B took", "less time", "longer"),
}
_LOSSES_WORTH_FINDING = (10, 5, 2)  # in points


@dataclass(frozen=True, slots=True)
class ArmTotals:
    arm: str
    runs: int  # leaves out void tries
    solved: int
    void: int


@dataclass(frozen=True, slots=True)
class TrialAnswer:
    results: Results
    a: ArmTotals
    b: ArmTotals
    measures: tuple[Measure, ...]  # `solved` comes first

    @property
    def finding(self) -> Finding:
        return self.measures[0].finding

    @property
    def missing(self) -> list[int]:
        return self.results.missing

    @property
    def sentence(self) -> str:
        return " ".join([*self._about_solved(), *self._about_voids(), *self._about_use()])

    def to_dict(self) -> dict[str, Any]:
        return {
            "finding": self.finding,
            "sentence": self.sentence,
            "a": asdict(self.a),
            "b": asdict(self.b),
            "measures": [asdict(each) for each in self.measures],
            "missing": self.missing,
        }

    def _about_solved(self) -> Iterator[str]:
        a, b, solved, plan = self.a, self.b, self.measures[0], self.results.plan
        counts = f"solved {b.solved} of {b.runs} runs and A {a.solved}"
        counts += "" if a.runs == b.runs else f" of {a.runs}"
        missing = f"{len(self.missing)} of the {len(plan.runs)} runs"
        verb = "is" if len(self.missing) == 1 else "are"
        if self.finding == "incomplete" or solved.low is None or solved.high is None:
            yield f"The trial is incomplete: {missing} {verb} missing. So far B {counts}."
        elif self.finding == "no_clear_difference":
            # "No clear difference" must never read as "the same".
            yield f"No clear difference: B {counts}; B may be up to {_points(solved.low)} points worse."
            for points in _LOSSES_WORTH_FINDING:
                if (more := tasks_to_find(points, plan.repeats) - len(plan.tasks)) > 0:
                    tasks = f"{count(more, 'more task')}"
                    yield f"It would take about {tasks} to find a loss of {points} points."
                    break
        else:
            least, most = sorted(map(_points, (solved.low, solved.high)))
            yield f"B is {self.finding}, by {least} to {most} points: it {counts}."
            if self.missing:
                yield f"That holds although {missing} {verb} missing."

    def _about_voids(self) -> Iterator[str]:
        # Calling a failure void would be a way to choose, so these stand beside the answer.
        if self.a.void or self.b.void:
            yield f"Void tries, which don't count: {self.a.void} of A and {self.b.void} of B."

    def _about_use(self) -> Iterator[str]:
        clear = {each.name: each for each in self.measures if each.finding in ("lower", "higher")}
        for name in ("cost" if "cost" in clear else "tokens", "seconds"):
            if (found := clear.get(name)) and found.effect and found.low and found.high:
                start, lower, higher = _WORDS[name]
                least, change, most = sorted(abs(each - 1) for each in (found.low, found.effect, found.high))
                word = lower if found.finding == "lower" else higher
                yield f"{start} {change:.0%} {word} ({least:.0%} to {most:.0%})."


def answer_trial(plan: Plan, tries: Iterable[Try]) -> TrialAnswer:
    results = Results(plan, tries)
    measures = (measure_solved(results), *measure_ratios(results))
    return TrialAnswer(results, _totals(results, 0), _totals(results, 1), measures)


def _totals(results: Results, side: Side) -> ArmTotals:
    label = results.plan.arms[side].label
    return ArmTotals(label, sum(results.runs(side)), sum(results.solved(side)), results.void[side])


def _points(share: float) -> int:
    """Rounded as the tables round it, but never to 0, which would read as "the same"."""
    return max(1, round(abs(100 * share)))
