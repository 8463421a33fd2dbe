"""The snapshot: a session's running totals, which is all that is ever signed or sent."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, Self


@dataclass(frozen=True, slots=True, kw_only=True)
class BehavioralSnapshot:
    """How an agent has behaved in one session so far. docs/reference/metrics.md defines each field."""

    session_id: str
    project_id: str
    timestamp: float
    total_reads: int
    total_edits: int
    total_writes: int
    total_greps: int
    read_edit_ratio: float
    research_mutation_ratio: float
    edits_without_prior_read: int
    blind_edit_rate: float
    write_pct_of_mutations: float
    files_edited_3plus_times: int
    thrash_rate: float
    total_interrupts: int
    interrupt_rate_per_1k: float
    total_tool_calls: int
    session_duration_seconds: float

    # The protocol requires none of these, so another client's snapshot may lack them.
    total_builds: int = 0
    total_tests: int = 0
    total_rejections: int = 0
    edits_refused_unread: int = 0
    files_changed: int = 0
    subagent_tool_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    assistant_messages: int = 0
    self_corrections: int = 0
    simplest_mentions: int = 0
    stop_phrases: int = 0
    started_at: float | None = None
    agent: dict[str, str] = field(default_factory=dict)
    final: bool = False
    backfilled: bool = False
    drift: dict[str, Any] | None = None

    @property
    def start(self) -> float:
        """When the session began, also where `started_at` is absent."""
        if self.started_at is not None:
            return self.started_at
        return self.timestamp - self.session_duration_seconds

    def to_dict(self) -> dict[str, Any]:
        """The JSON object. Fields that are None are left out."""
        return {name: value for name in _NAMES if (value := getattr(self, name)) is not None}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Read a JSON object whose required fields the protocol has checked.

        Anyone may sign any further field, so one that is unknown, or of another type than ours, is dropped.
        """
        if missing := [name for name in _REQUIRED if name not in data]:
            raise ValueError(f"this is no snapshot: it lacks {', '.join(missing)}")
        values = {name: data[name] for name in _REQUIRED}
        values |= {name: data[name] for name in _COUNTS if _is_number(data.get(name), int)}
        values |= {name: data[name] is True for name in ("final", "backfilled") if name in data}
        if _is_number(data.get("started_at"), int, float):
            values["started_at"] = data["started_at"]
        if isinstance(agent := data.get("agent"), dict):
            values["agent"] = {key: text for key, text in agent.items() if isinstance(text, str)}
        if isinstance(drift := data.get("drift"), dict):
            values["drift"] = drift
        return cls(**values)


def _is_number(value: Any, *types: type) -> bool:
    return type(value) in types and bool(0 <= value < 2**53)


_FIELDS = fields(BehavioralSnapshot)
_NAMES = [each.name for each in _FIELDS]
_REQUIRED = [each.name for each in _FIELDS if each.default is MISSING and each.default_factory is MISSING]
_COUNTS = [each.name for each in _FIELDS if each.type is int and each.default is not MISSING]
