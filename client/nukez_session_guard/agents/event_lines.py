"""Our own format, which any agent can write: a header, then one event on each line of JSON."""

import math
import re
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec import Struct, ValidationError, convert, field, json

from nukez_analysis.setups import INSTRUCTIONS, MCP_SERVERS, SKILLS
from nukez_analysis.snapshot import THINKING_COUNTS

from ..errors import TranscriptError
from ..measure.events import Action, Event, Interrupt, SubagentCall, ToolCall, Usage, Words
from ..measure.paths import canonical, is_scratch
from ..measure.setup import Setup, digested, named
from .calls import MOST_PATHS, Ending, Outcome, file_call, script_of, settle, shell_call
from .decoding import Count, Format
from .files import first_line, open_regular
from .journal import EARLIEST, Journal, Once, Step, reply, split_input
from .lines import Cursors, opening_entries
from .protocol import Claim, Remarks, Transcript, transcript_of

_VERSION = 1
_OPENING = re.compile(rb'"nukez"\s*:\s*[\d"]')
_FULL_PATH = re.compile(r"(?:[A-Za-z]:)?[/\\]")
_CALLS = ("read", "search", "edit", "write", "build", "test", "shell", "other")
_SETTINGS = ("name", "version", "model", "effort", "entrypoint", "permission_mode")
_LATEST_SECONDS = 10**11  # a larger number is most likely in milliseconds
_MOST_TROUBLES = 5
_FLAGS = (("created", "failed", "rejected", "subagent"), bool | None, "true or false")
_INPUT_PARTS = ("cache_read_tokens", "cache_write_tokens", "cache_write_1h_tokens")
_COUNTS = (
    ("input_tokens", "output_tokens", "reasoning_tokens", *_INPUT_PARTS),
    Count | None,
    "a whole number from 0 up",
)
# A count is unknown until a line shows that the agent reports it, by having the field on the left.
_SHOWN_BY = {
    "failed": {"tool_errors"},
    "rejected": {"total_rejections"},
    "subagent": {"subagent_tool_calls"},
    "input_tokens": {"input_tokens"},
    "output_tokens": {"output_tokens"},
    "reasoning_tokens": THINKING_COUNTS,
    "text": {"stop_phrases", "self_corrections", "simplest_mentions"},
}


class _Line(Struct, gc=False):
    nukez: Any = None
    session_id: Any = None
    agent: Any = None
    setup: Any = None
    cwd: str | None = None
    type: Any = None
    time: Any = None
    path: str | list[str] | None = None
    command: Any = None
    # The decoder would drop these in silence if they had another type, so `_check` looks at them.
    created: Any = None
    failed: Any = None
    rejected: Any = None
    subagent: Any = None
    input_tokens: Any = None
    output_tokens: Any = None
    reasoning_tokens: Any = None
    cache_read_tokens: Any = None
    cache_write_tokens: Any = None
    cache_write_1h_tokens: Any = None
    model: str | None = None
    requested_model: str | None = None
    text: str | None = None


_LINES = Format(_Line)


class EventFile(Journal):
    lines: dict[bytes, int] = field(default_factory=dict)  # how many were read of each copy of the file
    is_timed: bool = False
    shown: set[str] = field(default_factory=set)
    troubles: dict[str, None] = field(default_factory=dict)


class EventLines:
    name = "json-lines"  # a snapshot has the name that the file's header gives
    title = "any other agent"
    revision = 2
    reports = frozenset({"total_builds", "total_tests", "files_changed", "edits_refused_unread"})
    translation = EventFile

    def places(self) -> list[Path]:
        return []

    def ignores(self, file: str) -> bool:
        return False

    def recognises(self, file: Path, opening: bytes) -> bool:
        if not _OPENING.search(line := first_line(opening)):
            return False
        return any(header.nukez is not None for header in _LINES.decode_each([line]))

    def sources(self, file: Path, since: float) -> dict[Path, int]:
        return {file: file.stat().st_size}

    def identify(self, source: Path) -> Transcript:
        with open_regular(source) as file:
            header = next(opening_entries(file, _LINES, 1), _Line())
        if header.nukez != _VERSION:
            raise TranscriptError(f'{source} needs "nukez": 1 on its first line, or a newer release')
        name = header.agent.get("name") if isinstance(header.agent, dict) else None
        name = name.strip("/\\") if isinstance(name, str) else None  # a snapshot keeps a path's last part
        for value, example in (
            (header.session_id, '"session_id": "a-unique-id"'),
            (header.cwd, '"cwd": "/the/working/folder"'),
            (name, '"agent": {"name": "my-agent"}'),
        ):
            if not (isinstance(value, str) and value.strip()):
                raise TranscriptError(f"the first line of {source} needs text such as {example}")
        return transcript_of(self, source, header.session_id, _seconds(header.time) or math.inf)

    def read(
        self, transcript: Transcript, state: EventFile, cursors: Cursors, claim: Claim
    ) -> Iterator[list[Event]]:
        file = bytes(transcript.path)
        for lines in cursors.follow(transcript.path, _LINES):
            first = state.lines.get(file, 0)
            state.lines[file] = first + len(lines)
            # Lines without a time happened no later than the file's last change.
            if not any(_seconds(line.time) for line in lines) and not state.is_timed:
                state.note_time(transcript.path.stat().st_mtime)
            steps: list[Step] = [
                Once(
                    f"{transcript.session_id} {number} {zlib.crc32(json.encode(line))}", _events(state, line)
                )
                for number, line in enumerate(lines, first)
            ]
            yield state.take(steps, claim)

    def remarks(self, transcript: Transcript, state: EventFile) -> Remarks:
        return Remarks(troubles=list(state.troubles), reports=frozenset(state.shown))


def _events(state: EventFile, line: _Line) -> list[Event]:
    time = state.note_time(_seconds(line.time))
    state.is_timed |= time is not None
    if time is None and line.time is not None:
        _complain(state, "a `time` must be Unix seconds, or text such as 2026-03-14T09:30:00Z")
    if line.nukez is not None:
        if not state.root and isinstance(line.agent, dict):
            state.move_to(line.cwd)
            if not _FULL_PATH.match(state.root):
                _complain(state, "the first line's `cwd` must be a full path, since it names the project")
            state.describe(**{name: line.agent.get(name) for name in _SETTINGS})
            state.setup = _setup(state, line.setup)
        return []
    _check(state, line)
    shown = ["subagent"] if line.subagent and line.type == "usage" else _SHOWN_BY
    state.shown.update(*(_SHOWN_BY[name] for name in shown if getattr(line, name) is not None))
    if line.type not in (*_CALLS, "interrupt", "usage"):
        _complain(state, f"lines whose `type` is {str(line.type)[:40]!r} were skipped: no such event exists")
        return []
    if line.type == "usage":
        return _reply(state, line, time)
    if line.subagent:
        return [SubagentCall(time)] if line.type in _CALLS else []
    if line.type == "interrupt":
        return [Interrupt(time)]
    outcome = Outcome.REJECTED if line.rejected else Outcome.FAILED if line.failed else Outcome.DONE
    call = _call(state, line)
    call.time, call.unknown = time, False  # a line that lacks something is the writer's to mend
    return [settle(call, Ending(outcome, created=line.created), line.type in ("shell", "build", "test"))]


def _setup(state: EventFile, given: object) -> Setup:
    setup: Setup = {}
    for part, items in given.items() if isinstance(given, dict) else [("", given)] * (given is not None):
        if part == INSTRUCTIONS and isinstance(items, dict):
            setup[part] = digested((name, str(text)) for name, text in items.items())
        elif part in (MCP_SERVERS, SKILLS) and isinstance(items, list):
            setup[part] = named(items)
        else:
            _complain(
                state,
                "`setup` takes `instructions` as texts by name, and lists of `mcp_servers` and `skills`",
            )
    return setup


def _reply(state: EventFile, line: _Line, time: float | None) -> list[Event]:
    if not line.subagent:
        state.describe(model=line.model)
    whole, cached = line.input_tokens or 0, (line.cache_read_tokens, line.cache_write_tokens)
    tokens = split_input(line.model or state.agent.get("model"), whole, *cached, line.output_tokens)
    tokens.cache_write_1h = min(line.cache_write_1h_tokens or 0, tokens.cache_write or 0)
    tokens.subagent, tokens.requested_model = bool(line.subagent), line.requested_model
    if line.input_tokens is None:
        tokens.input = tokens.cache_read = tokens.cache_write = None
    if sum(filter(None, cached)) > whole:
        _complain(state, "`input_tokens` must include `cache_read_tokens` and `cache_write_tokens`")
        tokens.input = tokens.cache_read = tokens.cache_write = None
    events = reply(tokens, line.reasoning_tokens or 0)
    if isinstance(events[0], Usage):
        events[0].input_tokens = whole
    return events if line.subagent else [*events, Words(line.text or "", time)]


def _check(state: EventFile, line: _Line) -> None:
    for names, kind, wanted in (_FLAGS, _COUNTS):
        for name in names:
            try:
                setattr(line, name, convert(getattr(line, name), kind, strict=False))
            except ValidationError:
                setattr(line, name, None)
                _complain(state, f"`{name}` must be {wanted}, and was left out")


def _call(state: EventFile, line: _Line) -> ToolCall:
    def not_work(path: str) -> bool:
        return is_scratch(path, state.root)

    cwd = canonical(line.cwd, state.root) if line.cwd else state.root
    if line.type == "shell":
        if not script_of(line.command):
            _complain(state, "a `shell` event needs a `command`, or it has no class")
        return shell_call(line.command, cwd, not_work, "bash")
    paths = list(filter(None, [line.path] if isinstance(line.path, str) else line.path or []))
    if line.type in ("read", "edit", "write") and not paths:
        _complain(state, f"each `{line.type}` event needs a `path`, or blind edits are counted wrongly")
    if len(paths) > MOST_PATHS:
        _complain(state, f"a call may have {MOST_PATHS:,} paths, and one with more has no class")
    return file_call(Action(line.type), paths, cwd, not_work)


def _seconds(time: object) -> float | None:
    """None unless it is a time that a session can have. Seconds since the agent started are none."""
    if isinstance(time, str):
        try:
            moment = datetime.fromisoformat(time)
        except ValueError:
            return None
        time = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return time if isinstance(time, int | float) and EARLIEST < time < _LATEST_SECONDS else None


def _complain(state: EventFile, trouble: str) -> None:
    if len(state.troubles) < _MOST_TROUBLES:
        state.troubles[trouble] = None
