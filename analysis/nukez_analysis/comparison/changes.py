"""The changes of model and of version in a history, each with the comparison of before and after."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, Literal

from msgspec import Struct

from ..session import Session
from .answer import FEWEST_SESSIONS, Comparison
from .choosing import why_not_comparable
from .methods import compare, sides
from .onset import other_onset
from .selectors import Selector, models_among, value_of, version_order

Kind = Literal["model", "version"]

_FEWEST_SHOWN = 5  # a model with fewer sessions was only tried


class Change(Struct, frozen=True):
    kind: Kind
    agent: str
    before: str
    after: str
    at: float  # when the first session after it began
    comparison: Comparison
    other_onset: float | None  # set if the sides differ, but every difference began at another time

    @property
    def made_a_difference(self) -> bool:
        return self.comparison.finding == "differs" and self.other_onset is None

    @property
    def title(self) -> str:
        if self.kind == "model":
            return f"{self.before} to {self.after}"
        return f"{self.agent} {self.before} to {self.after}"

    def to_dict(self) -> dict[str, Any]:
        named = {"kind": self.kind, "agent": self.agent, "before": self.before, "after": self.after}
        return {**named, "at": self.at, "other_onset": self.other_onset, **self.comparison.to_dict()}


def find_changes(
    sessions: Iterable[Session],
    kinds: Collection[str] = ("model", "version"),
    *,
    too_few: bool = False,
    priced: bool = False,
    newest_versions: int | None = None,
) -> list[Change]:
    """Oldest first. With `too_few`, also the changes of model that lack the sessions for a finding.

    `newest_versions` is the most changes of version to compare for each model. A long history has hundreds.
    """
    ordered = sorted((each for each in sessions if not why_not_comparable(each)), key=lambda each: each.order)
    by_agent, models = _group(ordered, lambda each: each.agent), models_among(ordered)
    changes: list[Change] = []
    for agent, own in by_agent.items():
        common = {"agent": agent} if len(by_agent) > 1 and agent else {}
        by_model = _group(own, lambda each: models.get(value_of(each, "model") or ""))
        if "model" in kinds:
            changes += _Finder("model", agent, common, priced).of_models(by_model, too_few)
        # Within one model, so that a new model's effect is not laid on the version that came with it.
        for model, with_model in by_model.items() if "version" in kinds else ():
            finder = _Finder("version", agent, common | ({"model": model} if model else {}), priced)
            changes += finder.of_versions(with_model, newest_versions)
    shown = (
        each for each in changes if each.comparison.finding != "too_few" or (too_few and _has_figures(each))
    )
    return sorted(shown, key=lambda each: each.at)


def _has_figures(change: Change) -> bool:
    fewest = min(change.comparison.a.sessions, change.comparison.b.sessions)
    return change.kind == "model" and fewest >= _FEWEST_SHOWN


class _Finder(Struct, frozen=True):
    """Finds one agent's changes of one kind. `common` holds the terms that both sides share."""

    kind: Kind
    agent: str
    common: dict[str, str]
    priced: bool

    def of_models(self, by_model: dict[str, list[Session]], too_few: bool) -> Iterator[Change]:
        """Each model, against the one that was used most just before it."""
        fewest = _FEWEST_SHOWN if too_few else FEWEST_SESSIONS
        used = {model: own for model, own in by_model.items() if model and len(own) >= fewest}
        starts = sorted((each.snapshot.start, model) for model, own in used.items() for each in own)
        for model, own in used.items():
            began = own[0].snapshot.start
            earlier = [name for start, name in starts if start < began]
            # One that has enough sessions comes first, since only it can give a finding.
            earlier = [name for name in earlier if len(used[name]) >= FEWEST_SESSIONS] or earlier
            for before, _ in Counter(earlier[-FEWEST_SESSIONS:]).most_common(1):
                yield self._change(before, model, [*used[before], *own], began)

    def of_versions(self, sessions: Sequence[Session], most: int | None) -> Iterable[Change]:
        """Agents are released almost daily, so versions are joined until they have enough sessions."""
        groups = _group(sessions, lambda each: value_of(each, "version"))
        versions = {name: groups[name] for name in sorted(filter(version_order, groups), key=version_order)}
        names = list(versions)

        def enough(candidates: Iterable[str]) -> list[str]:
            run: list[str] = []
            for name in candidates:
                if sum(len(versions[each]) for each in run) >= FEWEST_SESSIONS:
                    break
                run.append(name)
            return run

        def between(earlier: Sequence[str], later: Sequence[str]) -> Change:
            before, after = (run[0] if len(run) == 1 else f"{run[0]}..{run[-1]}" for run in (earlier, later))
            own = [each for name in (*earlier, *later) for each in versions[name]]
            return self._change(before, after, own, min(versions[name][0].snapshot.start for name in later))

        runs: list[list[str]] = []
        while run := enough(names[sum(map(len, runs)) :]):
            runs.append(run)
        if len(runs) > 1 and sum(len(versions[name]) for name in runs[-1]) < FEWEST_SESSIONS:
            runs[-2:] = [runs[-2] + runs[-1]]  # the newest few have too few sessions of their own
        found: dict[float, Change] = {}
        for earlier, later in pairwise(runs if most is None else runs[-most - 1 :]):
            change = between(earlier, later)
            if (onset := change.other_onset) is not None:  # a version within the runs may have begun then
                at = min(
                    range(1, len(names)), key=lambda at: abs(versions[names[at]][0].snapshot.start - onset)
                )
                nearer = between(enough(names[:at][::-1])[::-1], enough(names[at:]))
                change = nearer if nearer.made_a_difference else change
            found[change.at] = change
        return found.values()

    def _change(self, before: str, after: str, sessions: Sequence[Session], at: float) -> Change:
        a, b = (Selector({**self.common, self.kind: name}) for name in (before, after))
        comparison = compare(sessions, a, b, priced=self.priced)
        onsets = [
            other_onset(metric.rate, *sides(sessions, a, b))
            for metric in comparison.metrics
            if metric.finding == "differs"
        ]
        elsewhere = onsets[0] if onsets and None not in onsets else None
        return Change(self.kind, self.agent, before, after, at, comparison, elsewhere)


def _group(sessions: Iterable[Session], name: Callable[[Session], str | None]) -> dict[str, list[Session]]:
    groups = defaultdict(list)
    for each in sessions:
        groups[name(each) or ""].append(each)
    return groups
