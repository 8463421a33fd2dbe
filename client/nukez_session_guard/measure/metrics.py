"""Events in, snapshot out."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

from nukez_analysis.models import model_names
from nukez_analysis.snapshot import BASIC_COUNTS, BehavioralSnapshot
from nukez_analysis.tokens import Tokens

from .events import (
    Action,
    Change,
    Correction,
    Event,
    FileSeen,
    Interrupt,
    MissedChange,
    Spent,
    SubagentCall,
    Thinking,
    ToolCall,
    Totals,
    Usage,
    Words,
)
from .paths import identity
from .phrases import Phrases
from .spending import add_tokens, with_side_requests

_THRASH_EDITS = 3
_BUILT_IN_PHRASES = Phrases()


@dataclass(slots=True)
class SessionMetrics:
    """One session's running totals. Plain data, so that it can be stored and resumed. Not thread-safe."""

    session_id: str
    project_id: str
    cwd: str = ""  # what relative paths are relative to
    agent: dict[str, str] = field(default_factory=dict)
    first_time: float | None = None
    last_time: float | None = None
    calls: dict[Action, int] = field(default_factory=lambda: dict.fromkeys(Action, 0))
    seen: set[str] = field(default_factory=set)
    changed: dict[str, int] = field(default_factory=dict)
    blind_changes: int = 0
    interrupts: int = 0
    subagent_calls: int = 0
    messages: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    stop_phrases: int = 0
    self_corrections: int = 0
    simplest_mentions: int = 0
    tool_errors: int = 0
    unknown_calls: int = 0
    wrapped_calls: int = 0
    missed_changes: int = 0
    thinking_messages: int = 0
    thinking_log_length: float = 0.0
    last_thinking_length: float = 0.0
    models: set[str] = field(default_factory=set)
    usage: list[Tokens] = field(default_factory=list)
    totals: list[Tokens] = field(default_factory=list)
    # The optional counts that the agent shows. Any other is unknown for as long as no event has added to it.
    reports: frozenset[str] = BASIC_COUNTS
    reader_revision: int | None = None

    @property
    def total_tool_calls(self) -> int:
        return sum(self.calls.values())

    def record(self, event: Event, phrases: Phrases = _BUILT_IN_PHRASES) -> None:
        if event.time is not None:
            self.note_time(event.time)
        if isinstance(event, ToolCall):  # the commonest come first
            self._record_call(event)
        elif isinstance(event, Words):
            stops, corrections, simplest = phrases.count(event.text)
            self.stop_phrases += stops
            self.self_corrections += corrections
            self.simplest_mentions += simplest
        elif isinstance(event, SubagentCall):
            self.subagent_calls += 1
        elif isinstance(event, Thinking):
            self._record_thinking(event)
        elif isinstance(event, Usage):
            self._record_usage(event)
        elif isinstance(event, (Spent, Totals)):
            self._record_tokens(event)
        elif isinstance(event, Interrupt):
            self.interrupts += 1
        elif isinstance(event, FileSeen):
            self.seen.add(identity(event.path, self.cwd))
        elif isinstance(event, MissedChange):
            self.missed_changes += 1
        elif isinstance(event, Correction):
            self._take_back(event.recorded)
            self._record_call(event.actual)

    def note_time(self, time: float) -> None:
        """Stretch the session to hold `time`. Times may come in any order."""
        if self.first_time is None or time < self.first_time:
            self.first_time = time
        if self.last_time is None or time > self.last_time:
            self.last_time = time

    def copy(self) -> Self:
        return replace(
            self,
            agent=dict(self.agent),
            calls=dict(self.calls),
            seen=set(self.seen),
            changed=dict(self.changed),
            models=set(self.models),
            usage=list(self.usage),
        )

    def snapshot(self) -> BehavioralSnapshot:
        calls, total = self.calls, self.total_tool_calls
        reads, searches = calls[Action.READ], calls[Action.SEARCH]
        edits, writes = calls[Action.EDIT], calls[Action.WRITE]
        thrashed = sum(times >= _THRASH_EDITS for times in self.changed.values())
        first, last = self.first_time or 0.0, self.last_time or 0.0
        optional: dict[str, Any] = {
            "total_builds": calls[Action.BUILD],
            "total_tests": calls[Action.TEST],
            "total_rejections": calls[Action.REJECTED],
            "edits_refused_unread": calls[Action.REFUSED_UNREAD],
            "files_changed": len(self.changed),
            "subagent_tool_calls": self.subagent_calls,
            "input_tokens": self.input_tokens,
            "output_tokens": self.output_tokens,
            "assistant_messages": self.messages,
            "self_corrections": self.self_corrections,
            "simplest_mentions": self.simplest_mentions,
            "stop_phrases": self.stop_phrases,
            "tool_errors": self.tool_errors,
            "thinking_messages": self.thinking_messages,
            "thinking_log_length": round(self.thinking_log_length, 3),
        }
        known = {name: count for name, count in optional.items() if count or name in self.reports}
        return BehavioralSnapshot(
            session_id=self.session_id,
            project_id=self.project_id,
            timestamp=last,
            total_reads=reads,
            total_edits=edits,
            total_writes=writes,
            total_greps=searches,
            read_edit_ratio=_ratio(reads, edits, 2),
            research_mutation_ratio=_ratio(reads + searches, edits + writes, 2),
            edits_without_prior_read=self.blind_changes,
            blind_edit_rate=_ratio(self.blind_changes, edits + writes, 4),
            write_pct_of_mutations=_ratio(writes, edits + writes, 4),
            files_edited_3plus_times=thrashed,
            thrash_rate=_ratio(thrashed, len(self.changed), 4),
            total_interrupts=self.interrupts,
            interrupt_rate_per_1k=_ratio(1000 * self.interrupts, total, 2),
            total_tool_calls=total,
            session_duration_seconds=round(last - first, 3),
            started_at=first,
            agent=dict(self.agent),
            models_used=len({*model_names(self.models).values()}) or None,
            usage=with_side_requests(self.usage, self.totals) or None,
            reader_revision=self.reader_revision,
            **known,
        )

    def _record_call(self, call: ToolCall) -> None:
        self.calls[call.action] += 1
        self.unknown_calls += call.unknown
        self.wrapped_calls += call.wrapped and call.action is Action.OTHER
        self.tool_errors += call.failed and call.action is not Action.REJECTED
        for path in call.seen:
            self.seen.add(identity(path, self.cwd))
        if call.changes:
            self._record_changes(call.changes)
        for path in call.seen_after:
            self.seen.add(identity(path, self.cwd))

    def _take_back(self, call: ToolCall) -> None:
        """Files that the call saw stay seen, since an earlier call may have seen them too."""
        self.calls[call.action] -= 1
        changes = {identity(change.path, self.cwd): change for change in call.changes}
        self.blind_changes -= any(
            each.created is False and path not in self.seen for path, each in changes.items()
        )
        for path in changes:
            self.changed[path] -= 1
            if not self.changed[path]:
                del self.changed[path]

    def _record_usage(self, usage: Usage) -> None:
        self.messages += usage.messages
        self.input_tokens += usage.input_tokens
        self.output_tokens += usage.output_tokens
        if usage.model:
            self.models.add(usage.model)

    def _record_tokens(self, event: Spent | Totals) -> None:
        if isinstance(event, Spent):
            add_tokens(self.usage, event.tokens)
        else:
            self.totals = event.rows

    def _record_thinking(self, thinking: Thinking) -> None:
        length = max(1.0, thinking.length)  # so that no logarithm is negative
        if thinking.continued and self.thinking_messages:
            self.thinking_log_length -= math.log(self.last_thinking_length)
            length += self.last_thinking_length
        else:
            self.thinking_messages += 1
        self.thinking_log_length += math.log(length)
        self.last_thinking_length = length

    def _record_changes(self, changes: tuple[Change, ...]) -> None:
        blind, paths = False, set()
        for change in changes:
            path = identity(change.path, self.cwd)
            existed = path in self.changed if change.created is None else not change.created
            blind |= existed and path not in self.seen
            paths.add(path)
            if change.whole or change.created:
                self.seen.add(path)
        # A call counts once however many files it changes, so that no rate exceeds 1.
        self.blind_changes += blind
        for path in paths:
            self.changed[path] = self.changed.get(path, 0) + 1


def _ratio(part: int, whole: int, decimals: int) -> float:
    return round(part / (whole or 1), decimals)
