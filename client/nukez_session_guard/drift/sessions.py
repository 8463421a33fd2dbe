"""What the detector needs to know of one session."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

LEARNING_SESSIONS = 10
"""How many sessions that changed a file make a baseline."""

_LARGEST_COUNT = 2**53 - 1

# A snapshot's name for each count, and ours.
_REQUIRED = {
    "total_tool_calls": "tool_calls",
    "total_reads": "reads",
    "total_greps": "greps",
    "total_edits": "edits",
    "total_writes": "writes",
    "edits_without_prior_read": "blind_edits",
    "total_interrupts": "interrupts",
}
_OPTIONAL = {
    "edits_refused_unread": "refused_edits",
    "stop_phrases": "stop_phrases",
    "tool_errors": "tool_errors",
    "assistant_messages": "messages",
    "thinking_messages": "thinking_messages",
}
_ATTRIBUTES = _REQUIRED | _OPTIONAL | {"timestamp": "ended_at"}
_ZERO_IF_UNKNOWN = ("edits_refused_unread", "stop_phrases")  # 0.1.0 promised that these are numbers


@dataclass(frozen=True, slots=True)
class SessionCounts:
    """A session's running totals. `receipt_id`, `content_hash` and `source` are only handed back.

    A count is unknown if it is None, or if its name in a snapshot is among the `unreported`.
    """

    session_id: str
    project_id: str = ""
    started_at: float = 0.0
    ended_at: float = 0.0
    tool_calls: int = 0
    reads: int = 0
    greps: int = 0
    edits: int = 0
    writes: int = 0
    blind_edits: int = 0
    refused_edits: int = 0
    interrupts: int = 0
    stop_phrases: int = 0
    model: str | None = None
    effort: str | None = None
    version: str | None = None
    receipt_id: str | None = None
    content_hash: str | None = None
    source: str | None = None
    agent: str | None = None
    tool_errors: int | None = None
    messages: int | None = None
    thinking_messages: int | None = None
    thinking_log_length: float | None = None
    several_models: bool = False
    reader_revision: int = 0  # 0 if the snapshot names none
    partly_read: bool = False  # the reader knows that it missed some of what the agent did
    unreported: tuple[str, ...] = ()

    @classmethod
    def from_snapshot(
        cls,
        snapshot: Mapping[str, Any],
        *,
        receipt_id: str | None = None,
        content_hash: str | None = None,
        source: str | None = None,
    ) -> Self:
        """Read a valid snapshot. Any client may have written it, so optional fields may hold anything."""
        agent = as_mapping(snapshot.get("agent"))
        ended_at = snapshot["timestamp"]
        started_at = as_number(snapshot.get("started_at"))
        if started_at is None:
            started_at = max(0.0, ended_at - snapshot["session_duration_seconds"])
        counts = {ours: snapshot[name] for name, ours in _REQUIRED.items()}
        for name, ours in _OPTIONAL.items():
            if (count := _as_count(snapshot.get(name))) is not None:
                counts[ours] = count
        return cls(
            session_id=snapshot["session_id"],
            project_id=snapshot["project_id"],
            started_at=started_at,
            ended_at=ended_at,
            model=_as_text(agent.get("model")),
            effort=_as_text(agent.get("effort")),
            version=_as_text(agent.get("version")),
            receipt_id=receipt_id,
            content_hash=content_hash,
            source=source,
            agent=_as_text(agent.get("name")),
            thinking_log_length=as_number(snapshot.get("thinking_log_length")),
            several_models=(_as_count(snapshot.get("models_used")) or 0) > 1,
            reader_revision=_as_count(snapshot.get("reader_revision")) or 0,
            partly_read=snapshot.get("partly_read") is True,
            unreported=tuple(name for name in _ZERO_IF_UNKNOWN if _OPTIONAL[name] not in counts),
            **counts,
        )

    def get(self, name: str, /) -> Any:
        """A count by its name in a snapshot, or None if it is unknown. The table of rates asks this way."""
        return None if name in self.unreported else getattr(self, _ATTRIBUTES.get(name, name), None)

    @property
    def changes(self) -> int:
        return self.edits + self.writes

    @property
    def usable(self) -> bool:
        """Whether it changed a file: until then there is no research before editing to measure."""
        return self.changes > 0

    @property
    def order(self) -> tuple[float, str]:
        """Sessions are judged in this order."""
        return self.started_at, self.session_id


@dataclass(frozen=True, slots=True)
class Period:
    """The sessions that started from `start` to `end`, both included, in Unix seconds."""

    start: float
    end: float


def as_number(value: object) -> float | None:
    """A finite JSON number that is not negative, or None."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value) if 0 <= value <= sys.float_info.max else None


def as_mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _as_count(value: object) -> int | None:
    number = as_number(value)
    return None if number is None else min(int(number), _LARGEST_COUNT)


def _as_text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None
