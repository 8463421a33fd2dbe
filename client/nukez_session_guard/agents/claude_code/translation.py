"""Turn a transcript's entries into events. How the entries are batched changes no count."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from operator import attrgetter

from msgspec import Struct

from ...measure.events import (
    Action,
    Event,
    FileSeen,
    Interrupt,
    MissedChange,
    SubagentCall,
    Thinking,
    ToolCall,
    Usage,
    Words,
)
from ...measure.paths import canonical
from ...measure.setup import Setup
from ..protocol import Claim
from . import tools
from .entries import Block, Entry, Message, Relayed, Used
from .results import Result, needs_details, read_result, settle
from .setup import note_setup
from .spending import PLACEHOLDER_MODEL, Ledger, Meter, totals_in

_INTERRUPT = "[Request interrupted by user"
_LONGEST_WAIT = 128  # calls; a result that is later than this is taken to be missing
_SETTINGS = ("version", "entrypoint", "permission_mode", "effort")
_THINKING = ("thinking", "redacted_thinking")
# Claude Code hides the text of thinking, but a signature is that text in base64, plus this many characters.
_SIGNATURE_OVERHEAD = 233
_SHORTEST_THINKING = 20.0
_NO_TOKENS = Used()
_EARLIEST = datetime(1971, 1, 1, tzinfo=UTC)  # an earlier time comes from a clock that was never set


class _Waiting(Struct):
    call: ToolCall
    in_shell: bool = False
    repeated: bool = False  # counted already, so it only tells which files the agent has seen
    settled: bool = False
    id: str = ""  # by which its result names it


@dataclass(slots=True)
class Translation:
    """What one entry leaves for the next. Plain data, so that it can be stored and resumed."""

    root: str = ""  # the folder where the session began
    cwd: str = ""
    agent: dict[str, str] = field(default_factory=lambda: {"name": "claude-code"})
    span: list[float] = field(default_factory=list)  # its first and last times
    calls: int = 0
    results: int = 0
    shapeless: int = 0  # entries by the user or the assistant that hold no message
    original: bool = False  # something in it was new
    is_fork: bool = False  # it begins with a copy of another session
    repeating: bool = False  # the entries now passing are history, repeated
    message_id: str | None = None
    message_tokens: int = 0  # the output of that message so far
    message_thinking: float | None = None  # the estimated length of its thinking so far
    # Calls leave in the order they were made, once their results are in. A result can also precede its call.
    waiting: dict[str, _Waiting] = field(default_factory=dict)
    early: dict[str, Result] = field(default_factory=dict)
    setup: Setup = field(default_factory=dict)
    ledger: Ledger = field(default_factory=Ledger)

    def provisional(self) -> Iterator[Event]:
        """The events that are still held back, as they count if no more results come."""
        for waiting in self.waiting.values():
            yield from _events(waiting)


def ids_in(entries: list[Entry]) -> set[str]:
    """The ids of whatever counts only once in the main thread: calls, and entries with words or thinking."""
    ids = set()
    for entry in entries:
        if (message := entry.message) and not entry.is_sidechain:
            if isinstance(message.content, list):
                for block in message.content:
                    if block.type == "tool_use":
                        ids.add(_call_key(block, message, entry))
                    elif block.text or block.type in _THINKING:
                        ids.add(entry.uuid)
            else:
                ids.add(entry.uuid)
    ids.discard("")
    return ids


def subagent_events(
    state: Translation, entries: list[Entry], claim: Claim, *, own_file: bool, has_files: bool
) -> list[Event]:
    """Subagents' calls and tokens. Where they have files, the parent's copies of their replies are stale."""
    lines = [(entry, entry.message) for entry in entries if own_file or entry.is_sidechain]
    relayed = [
        (entry, copy.message)
        for entry in entries
        if entry.data and isinstance(copy := entry.data.message, Relayed)
    ]
    if not (lines or relayed):
        return []
    # Marked, so that a subagent that repeats its parent's history can never take a call from the main thread.
    calls = {
        f">{_call_key(block, message, entry)}"
        for entry, message in (*lines, *relayed)
        if message and isinstance(message.content, list)
        for block in message.content
        if block.type == "tool_use"
    }
    keyed = [
        (entry, message, _reply_key(entry, message))
        for entry, message in lines + ([] if has_files else relayed)
    ]
    fresh, meter = claim(calls | {key for _, _, key in keyed if key}), Meter(state.ledger, subagent=True)
    events: list[Event] = [SubagentCall()] * len(calls & fresh)
    for entry, message, key in keyed:
        if message and key:
            meter.count_for_subagent(entry, message, key, key in fresh)
            fresh.discard(key)
        elif entry.fallback_model:
            meter.note_fallback(entry)
    return events + meter.events()


def _reply_key(entry: Entry, message: Message | None) -> str:
    if not (message and message.usage) or message.model == PLACEHOLDER_MODEL:
        return ""
    return f"${message.id}" if len(message.id) >= 24 else f"${message.id or entry.uuid} {entry.agent_id}"


def _call_key(block: Block, message: Message, entry: Entry) -> str:
    """What tells a call from all others. Anthropic's ids do; other models may number each message's anew."""
    if not block.id or (len(block.id) >= 24 and block.id.startswith("toolu_")):
        return block.id
    return f"{block.id} {message.id or entry.uuid}"


def translate(state: Translation, entries: list[Entry], fresh: set[str]) -> list[Event]:
    """The main thread's events. `fresh` holds those of `ids_in(entries)` that were never counted before."""
    return _Batch(state, fresh).translate([entry for entry in entries if not entry.is_sidechain])


class _Batch:
    def __init__(self, state: Translation, fresh: set[str]) -> None:
        self._state = state
        self._fresh = fresh
        self._usage = Usage()
        self._events: list[Event] = [self._usage]
        self._times: list[datetime] = []
        self._meter = Meter(state.ledger)

    def translate(self, entries: list[Entry]) -> list[Event]:
        state = self._state
        for entry in entries:
            kind = entry.type
            if kind == "assistant" or kind == "user":
                self._turn(entry)
            elif entry.attachment and entry.attachment.type == "file" and entry.attachment.filename:
                self._attach(canonical(entry.attachment.filename, entry.cwd or state.cwd))
            elif entry.attachment:
                note_setup(state.setup, entry.attachment)
            elif entry.fallback_model:
                self._meter.note_fallback(entry)
            elif kind == "cost-state" and not state.is_fork:
                self._events += totals_in(entry)
            if entry.timestamp and not state.repeating:
                self._times.append(entry.timestamp)
        self._stretch_span()
        for name in _SETTINGS:
            latest = next(filter(None, map(attrgetter(name), reversed(entries))), None)
            if isinstance(latest, str):
                state.agent[name] = latest
        return self._events + self._meter.events()

    def _turn(self, entry: Entry) -> None:
        state, message = self._state, entry.message
        if entry.cwd != state.cwd and entry.cwd:
            state.root, state.cwd = state.root or entry.cwd, entry.cwd
        if message is None or (content := message.content) is None:
            state.shapeless += 1
            return
        texts, thoughts, is_new = [], [], False
        for block in content if isinstance(content, list) else [Block("text", content)]:
            if block.type == "tool_result":
                self._result(block, entry)
            elif block.type == "tool_use":
                is_new |= self._call(block, _call_key(block, message, entry), entry)
            elif block.type in _THINKING:
                thoughts.append(block)
            elif block.text:
                texts.append(block.text)
        if (texts or thoughts) and not self._is_new(entry.uuid):
            texts, thoughts = [], []
        if entry.type == "user":
            if texts and any(text.startswith(_INTERRUPT) for text in texts):
                self._events.append(Interrupt(_time(entry)))
        elif (is_new or texts or thoughts) and message.model != PLACEHOLDER_MODEL:
            self._count_message(entry, message, thoughts)
            self._events += [Words("\n".join(texts), _time(entry))] if texts else []

    def _call(self, block: Block, key: str, entry: Entry) -> bool:
        """Returns whether the call is new."""
        state, is_new = self._state, self._is_new(key)
        state.calls += 1
        key = key or f"call {state.calls}"
        if key in state.waiting:
            return False
        call = tools.classify(block.name, block.input, state.cwd, state.root)
        call.time = _time(entry)
        state.waiting[key] = waiting = _Waiting(call, block.name in tools.SHELLS, not is_new, id=block.id)
        if block.id in state.early:
            self._settle(waiting, state.early.pop(block.id))
        elif len(state.waiting) > _LONGEST_WAIT:
            self._release()
        return is_new

    def _result(self, block: Block, entry: Entry) -> None:
        state, call_id = self._state, block.tool_use_id
        state.results += 1
        waiting = state.waiting.get(call_id) or next(
            (each for each in reversed(state.waiting.values()) if each.id == call_id), None
        )
        if waiting is None:
            state.early[call_id] = read_result(block, entry)
            if len(state.early) > _LONGEST_WAIT:
                del state.early[next(iter(state.early))]
        elif not waiting.settled:
            # Results are most of a transcript's bytes, so only those that can matter are looked into.
            matters = block.is_error or needs_details(waiting.call, waiting.in_shell)
            self._settle(waiting, read_result(block, entry) if matters else None)

    def _attach(self, path: str) -> None:
        seen = ToolCall(Action.OTHER, seen=(path,))
        self._state.waiting.setdefault(path, _Waiting(seen, repeated=True, settled=True))
        self._release()

    def _settle(self, waiting: _Waiting, result: Result | None) -> None:
        if result:
            waiting.call = settle(waiting.call, result, waiting.in_shell, self._state.root)
            call, recorded = waiting.call, result.patched or result.changed is not None
            if recorded and call.unknown and not (call.changes or waiting.repeated):
                self._events.append(MissedChange())
        waiting.settled = True
        self._release()

    def _release(self) -> None:
        queue = self._state.waiting
        while queue:
            key = next(iter(queue))
            if not queue[key].settled and len(queue) <= _LONGEST_WAIT:
                return
            self._events += _events(queue.pop(key))

    def _count_message(self, entry: Entry, message: Message, thoughts: list[Block]) -> None:
        # Every line of a message repeats its usage, and the output tokens may grow from line to line.
        state, usage, tokens = self._state, self._usage, message.usage or _NO_TOKENS
        if is_first_line := message.id != state.message_id:
            state.message_id, state.message_tokens, state.message_thinking = message.id or None, 0, None
            usage.messages += 1
            usage.input_tokens += (
                tokens.input_tokens + tokens.cache_creation_input_tokens + tokens.cache_read_input_tokens
            )
        if message.model and message.model != state.agent.get("model"):
            state.agent["model"] = message.model
            self._events.append(Usage(model=message.model))
        if thoughts:
            self._count_thinking(sum(map(_thinking_length, thoughts)))
        more_output = tokens.output_tokens - state.message_tokens
        if is_first_line or more_output > 0:
            usage.output_tokens += more_output
            state.message_tokens += more_output
            self._meter.count(entry, message, is_first_line, more_output)

    def _count_thinking(self, length: float) -> None:
        before = self._state.message_thinking
        self._state.message_thinking = total = (before or 0.0) + length
        counted = 0.0 if before is None else max(_SHORTEST_THINKING, before)
        if (more := max(_SHORTEST_THINKING, total) - counted) > 0:
            self._events.append(Thinking(more, continued=before is not None))

    def _is_new(self, key: str) -> bool:
        state = self._state
        if key in self._fresh or not key:
            self._fresh.discard(key)
            state.original, state.repeating = True, False
            return True
        if not state.original:  # a resumed session begins after the history that it copied
            state.is_fork = True
            state.span.clear()
            self._times.clear()
        state.repeating = True
        return False

    def _stretch_span(self) -> None:
        times = sorted(self._times)
        if times := times[bisect_left(times, _EARLIEST) :]:
            span = [*self._state.span, times[0].timestamp(), times[-1].timestamp()]
            self._state.span = [min(span), max(span)]


def _thinking_length(block: Block) -> float:
    """From the signature even where the text is there, so that hiding the text changes no length."""
    signature, text = len(block.signature) - 2, len(block.thinking) - 2  # both are JSON, with their quotes
    return 0.75 * (signature - _SIGNATURE_OVERHEAD) if signature > _SIGNATURE_OVERHEAD else max(text, 0)


def _time(entry: Entry) -> float | None:
    return entry.timestamp.timestamp() if entry.timestamp else None


def _events(waiting: _Waiting) -> list[Event]:
    call = waiting.call
    if not waiting.repeated:
        return [call]
    written = [change.path for change in call.changes if change.whole]
    return [FileSeen(path) for path in (*call.seen, *written, *call.seen_after)]
