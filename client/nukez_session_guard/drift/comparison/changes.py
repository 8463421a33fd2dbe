"""The changes of model and of version in a history that have enough sessions on both sides to compare."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

from .answer import Comparison, compare, is_comparable
from .estimate import FEWEST_SESSIONS
from .selectors import Observed, Selector, version_order


@dataclass(frozen=True, slots=True)
class Change:
    kind: Literal["model", "version"]
    agent: str
    before: str
    after: str
    at: float  # when the first session after it began
    comparison: Comparison

    @property
    def title(self) -> str:
        if self.kind == "model":
            return f"{self.before} to {self.after}"
        return f"{self.agent} {self.before} to {self.after}"

    def to_dict(self) -> dict[str, Any]:
        named = {"kind": self.kind, "agent": self.agent, "before": self.before, "after": self.after}
        return {**named, "at": self.at, **self.comparison.to_dict()}


def find_changes(sessions: Iterable[Observed], kinds: Collection[str] = ("model", "version")) -> list[Change]:
    """Oldest first."""
    ordered = sorted(filter(is_comparable, sessions), key=lambda each: each.snapshot.start)
    by_agent = _group(ordered, "agent")
    changes: list[Change] = []
    for agent, own in by_agent.items():
        common = {"agent": agent} if len(by_agent) > 1 and agent else {}
        changes += _model_changes(agent, own, common) if "model" in kinds else ()
        # Within one model, so that a new model's effect is not laid on the version that came with it.
        for model, with_model in _group(own if "version" in kinds else (), "model").items():
            changes += _version_changes(agent, with_model, common | ({"model": model} if model else {}))
    return sorted(
        (each for each in changes if each.comparison.finding != "too_few"), key=lambda each: each.at
    )


def _model_changes(agent: str, sessions: Sequence[Observed], common: dict[str, str]) -> Iterator[Change]:
    """Each model, against the one that was used most just before it."""
    usual = {
        model: own
        for model, own in _group(sessions, "model").items()
        if model and len(own) >= FEWEST_SESSIONS
    }
    for model, own in usual.items():
        began = own[0].snapshot.start
        earlier = [each.value("model") or "" for each in sessions if each.snapshot.start < began]
        if recent := Counter([each for each in earlier if each in usual][-FEWEST_SESSIONS:]):
            before = max(recent, key=recent.__getitem__)
            a, b = (Selector({**common, "model": name}) for name in (before, model))
            yield Change("model", agent, before, model, began, compare(sessions, a, b))


def _version_changes(agent: str, sessions: Sequence[Observed], common: dict[str, str]) -> Iterator[Change]:
    """Agents are released almost daily, so versions are joined until they have enough sessions."""
    versions = _group(sessions, "version")
    runs: list[list[str]] = [[]]
    count = 0
    for version in sorted(filter(version_order, versions), key=version_order):
        runs[-1].append(version)
        count += len(versions[version])
        if count >= FEWEST_SESSIONS:
            runs, count = [*runs, []], 0
    if len(runs) < 3:
        return
    runs[-2:] = [runs[-2] + runs[-1]]  # the newest few have too few sessions of their own
    for earlier, later in pairwise(runs):
        before, after = (run[0] if len(run) == 1 else f"{run[0]}..{run[-1]}" for run in (earlier, later))
        a, b = (Selector({**common, "version": name}) for name in (before, after))
        own = [each for version in (*earlier, *later) for each in versions[version]]
        began = min(versions[version][0].snapshot.start for version in later)
        yield Change("version", agent, before, after, began, compare(own, a, b))


def _group(sessions: Sequence[Observed], key: str) -> dict[str, list[Observed]]:
    groups = defaultdict(list)
    for each in sessions:
        groups[each.value(key) or ""].append(each)
    return groups
