"""What the detector needs to know of one session."""

from typing import Any, Self

from msgspec import Struct

from nukez_analysis.prices import cost_usd
from nukez_analysis.session import Session
from nukez_analysis.tokens import main_fallback

LEARNING_SESSIONS = 10
"""How many sessions that changed a file make a baseline."""

# A snapshot's name for each count, and ours.
_ATTRIBUTES = {
    "total_tool_calls": "tool_calls",
    "total_reads": "reads",
    "total_greps": "greps",
    "total_edits": "edits",
    "total_writes": "writes",
    "edits_without_prior_read": "blind_edits",
    "total_interrupts": "interrupts",
    "edits_refused_unread": "refused_edits",
    "assistant_messages": "messages",
}


class SessionCounts(Struct, frozen=True):
    """The little that the detector keeps of a `Session`, since it saves hundreds of them with its state.

    A count is None if it is unknown. `receipt_id`, `content_hash` and `source` are only handed back.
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
    refused_edits: int | None = None
    interrupts: int = 0
    stop_phrases: int | None = None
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
    subagent_calls: int = 0
    cost_usd: float | None = None  # at list prices, with its subagents'
    fallback: tuple[str, str] | None = None  # the model that was asked for, and another that answered
    permission_mode: str | None = None
    setup: tuple[tuple[str, str], ...] = ()  # each known part, with its keyed hash
    erased: bool = False

    @classmethod
    def of(cls, session: Session) -> Self:
        snapshot = session.snapshot
        return cls(
            session_id=snapshot.session_id,
            project_id=snapshot.project_id,
            started_at=snapshot.start,
            ended_at=snapshot.timestamp,
            stop_phrases=snapshot.stop_phrases,
            model=snapshot.agent.get("model") or None,
            effort=snapshot.agent.get("effort") or None,
            version=snapshot.agent.get("version") or None,
            receipt_id=session.receipt_id,
            content_hash=session.content_hash,
            source=str(session.transcript) if session.transcript else None,
            agent=session.agent,
            tool_errors=snapshot.tool_errors,
            thinking_messages=snapshot.thinking_messages,
            thinking_log_length=snapshot.thinking_log_length,
            several_models=snapshot.several_models,
            reader_revision=snapshot.reader_revision or 0,
            partly_read=bool(snapshot.partly_read),
            subagent_calls=snapshot.subagent_tool_calls or 0,
            cost_usd=cost_usd(snapshot),
            fallback=main_fallback(snapshot),
            permission_mode=snapshot.agent.get("permission_mode") or None,
            erased=session.erased,
            setup=tuple((snapshot.setup or {}).items()),
            **{ours: getattr(snapshot, name) for name, ours in _ATTRIBUTES.items()},
        )

    def get(self, name: str, /) -> Any:
        """A count by its name in a snapshot, or None if it is unknown. The table of rates asks this way."""
        return getattr(self, _ATTRIBUTES.get(name, name), None)

    def hash_of(self, part: str) -> str | None:
        return dict(self.setup).get(part)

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


Sides = tuple[tuple[SessionCounts, ...], tuple[SessionCounts, ...]]


class Period(Struct, frozen=True):
    """The sessions that started from `start` to `end`, both included, in Unix seconds."""

    start: float
    end: float
