"""What the readers share: calls that wait for their results, and counting each thing once.

A reader turns its agent's entries into steps. Each step has a key, which is the same wherever the agent
repeats it: later in the file, in a copy of the file, or in a fork of the session.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime

from msgspec import Struct, field

from nukez_analysis.models import same_model
from nukez_analysis.tokens import Tokens, context_over

from ..measure.events import CHARACTERS_PER_TOKEN, Event, FileSeen, Spent, Thinking, ToolCall, Usage
from ..measure.setup import Setup
from .calls import Ending, settle
from .protocol import Claim

_LONGEST_WAIT = 128  # calls; a result that is later than this is taken to be missing
EARLIEST = 365 * 86400.0  # an earlier time comes from a clock that was never set
_LATEST = 253402214400.0  # the end of the year 9999


class Begun(Struct):
    """A call was made."""

    key: str
    call: ToolCall
    in_shell: bool = False
    copied: bool = False  # another session made it, so it only tells which files the agent has seen
    ended: bool = False


class Ended(Struct):
    """A call's result came. `call` replaces the call, if the result tells better what it did."""

    key: str
    ending: Ending
    call: ToolCall | None = None


class Once(Struct):
    """Events that count unless their key was counted before."""

    key: str
    events: list[Event]


Step = Begun | Ended | Once


class Journal(Struct):
    """A session's `Translation`."""

    root: str = ""
    cwd: str = ""
    agent: dict[str, str] = field(default_factory=dict)
    span: list[float] = field(default_factory=list)
    setup: Setup = field(default_factory=dict)
    # Calls leave in the order they were made, once their results are in.
    waiting: dict[str, Begun] = field(default_factory=dict)

    def provisional(self) -> Iterator[Event]:
        for begun in self.waiting.values():
            yield from _events(begun)

    def describe(self, **settings: object) -> None:
        """Note the agent's name, model, version or another setting, wherever one is given."""
        self.agent |= {name: text for name, text in settings.items() if text and isinstance(text, str)}

    def move_to(self, cwd: str | None) -> None:
        if cwd:
            self.root, self.cwd = self.root or cwd, cwd

    def note_time(self, moment: datetime | float | None) -> float | None:
        """Stretch the session to hold a time, and return it in Unix seconds."""
        time = moment.timestamp() if isinstance(moment, datetime) else moment
        if time is None or not EARLIEST < time < _LATEST:
            return None
        first, last = self.span or (time, time)
        self.span = [min(first, time), max(last, time)]
        return time

    def take(self, steps: Iterable[Step], claim: Claim) -> list[Event]:
        """The events that these steps add."""
        steps = list(steps)
        events: list[Event] = []
        fresh = claim(_keys(steps))
        for step in steps:
            if isinstance(step, Ended):
                self._end(step)
            elif isinstance(step, Once):
                events += step.events if step.key in fresh else ()
                fresh.discard(step.key)
            elif step.key not in self.waiting:
                step.copied = step.key not in fresh
                self.waiting[step.key] = step
                fresh.discard(step.key)
            events += self._release()
        return events

    def _end(self, ended: Ended) -> None:
        if (begun := self.waiting.get(ended.key)) and not begun.ended:
            if ended.call:
                ended.call.time = begun.call.time
            begun.call, begun.ended = settle(ended.call or begun.call, ended.ending, begun.in_shell), True

    def _release(self) -> Iterator[Event]:
        while self.waiting:
            first = next(iter(self.waiting.values()))
            if not first.ended and len(self.waiting) <= _LONGEST_WAIT:
                return
            yield from _events(self.waiting.pop(first.key))


def reply(tokens: Tokens, reasoning_tokens: int, thought: float = 0) -> list[Event]:
    """One message from the model. Where reasoning tokens aren't given, `thought` is its thinking's length."""
    tokens.requests, tokens.context_over = 1, context_over(tokens.whole_input)
    tokens.model = tokens.model or None
    tokens.requested_model = other_model(tokens.requested_model, tokens.model)
    if tokens.subagent:
        return [Spent(tokens)]
    length = reasoning_tokens * CHARACTERS_PER_TOKEN or thought
    events: list[Event] = [
        Usage(1, tokens.whole_input, tokens.output or 0, model=tokens.model),
        Spent(tokens),
    ]
    return [*events, Thinking(length)] if length else events


def split_input(
    model: str | None, whole: int, read: int | None, written: int | None, output: int | None
) -> Tokens:
    """For an agent whose count of the input includes the cache's part."""
    read = read and min(read, whole)
    written = written and min(written, whole - (read or 0))
    return Tokens(model, 1, whole - (read or 0) - (written or 0), read, written, output)


def other_model(requested: str | None, answered: str | None) -> str | None:
    """`requested`, if it names another model than `answered`. Bedrock's own profiles name none."""
    if not requested or not answered or same_model(requested, answered):
        return None
    return None if ":application-inference-profile/" in requested else requested


def _keys(steps: list[Step]) -> set[str]:
    return {
        step.key for step in steps if isinstance(step, Once) or (isinstance(step, Begun) and not step.copied)
    }


def _events(begun: Begun) -> list[Event]:
    call = begun.call
    if not begun.copied:
        return [call]
    written = [change.path for change in call.changes if change.whole]
    return [FileSeen(path) for path in (*call.seen, *written, *call.seen_after)]
