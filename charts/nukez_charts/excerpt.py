"""The part of each snapshot that goes into a report.

Fields are picked, never removed, so one that is added to snapshots later can't leak into a shared file.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from nukez_protocol.rates import RATES, rate_named

_COUNTS = sorted({field for rate in RATES.values() for field in (*rate.numerator, *rate.denominator)})
_NUMBERS = (*_COUNTS, "models_used", "started_at", "timestamp", "session_duration_seconds")
_STATES = ("learning", "steady", "drifting")
_AGENT_FIELDS = ("model", "version", "effort")
_NEXT_TERM = re.compile(r",(?=\w+=)")

# A bug report needs the vendors' own names. Any other could name a company or a cloud account.
_MODEL_WORDS = "opus|sonnet|haiku|fable|codex|mini|nano|max|pro|flash|lite|preview|spark"
_PUBLIC = {
    "agent": re.compile(r"claude-code|codex|gemini-cli|opencode|copilot(-cli)?"),
    "model": re.compile(rf"(claude|gpt|gemini)(-({_MODEL_WORDS}|[0-9]{{1,8}}(\.[0-9])?))+(\[1m\])?"),
    "version": re.compile(r"[0-9]{1,4}(\.[0-9]{1,4}){1,2}(-(alpha|beta|preview)\.[0-9]{1,3})?"),
    "reader": re.compile(r"[0-9]{1,4}"),
    "effort": re.compile(r"low|medium|x?high|max"),
}


class Names:
    """Gives each name as it is, or as a number that stands for it throughout the report."""

    def __init__(self, anonymize: bool) -> None:
        self.anonymize = anonymize
        self._numbers: dict[str, dict[str, int]] = defaultdict(dict)

    def shown(self, kind: str, name: object) -> str | None:
        if not isinstance(name, str):
            return None
        if not self.anonymize or (kind in _PUBLIC and _PUBLIC[kind].fullmatch(name)):
            return name
        numbers = self._numbers[kind]
        return f"{kind} {numbers.setdefault(name, len(numbers) + 1)}"

    def key(self) -> dict[str, str]:
        """The real name for each number given so far, but for the sessions', which are many."""
        return {
            f"{kind} {number}": name
            for kind, numbers in self._numbers.items()
            for name, number in numbers.items()
            if kind != "session"
        }


def snapshot_excerpt(snapshot: Mapping[str, Any], names: Names) -> dict[str, Any]:
    agent, drift = _mapping(snapshot.get("agent")), _mapping(snapshot.get("drift"))
    current = {"project": _verdict(_mapping(drift["project"]), names)} if "project" in drift else {}
    return {
        "project_id": names.shown("project", snapshot["project_id"]),
        "session_id": names.shown("session", snapshot["session_id"]),
        **_numbers(snapshot, _NUMBERS),
        **({"partly_read": True} if snapshot.get("partly_read") else {}),
        "agent": {"name": names.shown("agent", agent.get("name"))}
        | {field: names.shown(field, agent.get(field)) for field in _AGENT_FIELDS},
        "drift": _verdict(drift, names) | current,
    }


def comparison_excerpt(comparison: Mapping[str, Any], names: Names) -> dict[str, Any]:
    """`comparison` is shaped as `nukez compare --json` prints it."""
    sides = {
        side: {"selector": _selector(comparison[side]["selector"], names)}
        | _numbers(comparison[side], ["sessions"])
        for side in ("a", "b")
    }
    metrics = [
        {"name": metric["name"], "finding": metric["finding"]}
        | _numbers(metric, ("a", "b", "ratio", "low", "high"))
        for metric in comparison["metrics"]
        if metric["name"] in RATES
    ]
    return {**sides, "finding": comparison["finding"], "metrics": metrics}


def _selector(selector: str, names: Names) -> str:
    terms = []
    for term in _NEXT_TERM.split(selector):
        kind, _, value = term.partition("=")
        ends = value.split("..") if kind == "version" else [value]
        shown = value if kind == "date" else "..".join(end and str(names.shown(kind, end)) for end in ends)
        terms.append(f"{kind}={shown}")
    return ",".join(terms)


def _verdict(drift: Mapping[str, Any], names: Names) -> dict[str, Any]:
    found = {
        level: [_alert(alert, names) for alert in _of_known_rates(drift.get(level))]
        for level in ("alerts", "notices")
    }
    bands = {
        metric: _numbers(_mapping(band), ("center", "low", "high"))
        for metric, band in _mapping(drift.get("baseline")).items()
        if _is_rate(metric)
    }
    state = drift["state"] if drift.get("state") in _STATES else None
    return {"state": state, **found, "baseline": bands, **_numbers(drift, ["reset_at"])}


def _alert(alert: Mapping[str, Any], names: Names) -> dict[str, Any]:
    changes = [
        {"field": field} | {side: names.shown(field, change.get(side)) for side in ("before", "after")}
        for change in _mappings(alert.get("changes"))
        for field in (*_AGENT_FIELDS, "reader")
        if change.get("field") == field
    ]
    return {
        **_shift(alert),
        **_numbers(alert, ("since", "sessions")),
        **{
            part: [_shift(each) for each in _of_known_rates(alert.get(part))]
            for part in ("signals", "beside")
        },
        "onset_known": alert.get("onset_known") is not False,
        "changes": changes,
    }


def _shift(shift: Mapping[str, Any]) -> dict[str, Any]:
    return {"metric": shift["metric"], **_numbers(shift, ("before", "after"))}


def _of_known_rates(value: object) -> list[Mapping[str, Any]]:
    return [each for each in _mappings(value) if _is_rate(each.get("metric"))]


def _is_rate(name: object) -> bool:
    return isinstance(name, str) and rate_named(name) is not None


def _numbers(source: Mapping[str, Any], fields: Iterable[str]) -> dict[str, float]:
    return {
        field: value
        for field in fields
        if type(value := source.get(field, math.inf)) in (int, float) and 0 <= value < math.inf
    }


def _mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _mappings(value: object) -> list[Mapping[str, Any]]:
    return [_mapping(item) for item in value] if isinstance(value, list | tuple) else []
