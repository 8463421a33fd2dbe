"""Copilot CLI as an `Agent`. A session is one file of events, and its subagents write to the same file."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from nukez_analysis.snapshot import OPTIONAL_COUNTS

from ...errors import TranscriptError
from ...measure.events import (
    Action,
    Event,
    FileSeen,
    Interrupt,
    MissedChange,
    SubagentCall,
    Thinking,
    Usage,
    Words,
)
from ...measure.paths import canonical
from ..calls import Ending, Outcome, Toolbox
from ..decoding import Count, Format, Moment
from ..files import first_line, open_regular
from ..journal import Begun, Ended, Journal, Once, Step
from ..lines import Cursors, opening_entries
from ..protocol import Claim, Remarks, Transcript, transcript_of
from .spending import Ledger, ModelMetrics

_TOOLS = Toolbox(
    files={
        "view": Action.READ,
        **dict.fromkeys(("grep", "rg", "glob"), Action.SEARCH),
        **dict.fromkeys(("edit", "str_replace", "insert"), Action.EDIT),
        "create": Action.WRITE,
    },
    shells=frozenset({"bash", "powershell"}),
    others=re.compile(
        r".*-.*|\w+_(?:agents?|bash|powershell|memory|sql|mode|todo)|(?:web|fetch|task|report)_\w+"
        r"|ask_user|skill|sql|task|think"
    ),
    own_files=re.compile(r"/\.copilot/session-state/"),
)
_OPENING = re.compile(rb'"type":\s*"session\.start"')
_BESIDE_THE_EVENTS = re.compile(r"/session-state/[^/]+/(?!events\.jsonl$)|/\.copilot/[^/]+$")
_EXIT_STATUS = re.compile(r"<[^<>]*exit code (-?\d{1,10})>\s*$")
_BASE64_SHARE = 0.75
_SHORTEST_UNIQUE_ID = 24  # a shorter id of a call may be a counter, which starts anew in each session


class _Detail(Struct, gc=False, rename="camel"):
    """A session's context, a call's result or error, a permission's answer, an attachment, or changes."""

    cwd: str | None = None
    content: Any = None
    code: Any = None
    kind: Any = None
    path: Any = None
    files_modified: list[str] | None = None


class _Data(Struct, gc=False, rename="camel"):
    session_id: str | None = None
    copilot_version: str | None = None
    context: _Detail | None = None
    model: str | None = None
    new_model: str | None = None
    selected_model: str | None = None
    reasoning_effort: Any = None
    content: Any = None
    attachments: list[_Detail] | None = None
    output_tokens: Count | None = None
    api_call_id: str | None = None
    chunk_index: int | None = None
    model_metrics: dict[str, ModelMetrics] | None = None
    reasoning_text: str | None = None
    reasoning_opaque: str | None = None
    parent_tool_call_id: str | None = None
    tool_call_id: str = ""
    tool_name: str = ""
    arguments: Any = None
    success: bool | None = None
    result: _Detail | None = None
    error: _Detail | None = None
    code_changes: _Detail | None = None


class _Entry(Struct, gc=False, rename="camel"):
    type: str = ""
    id: str = ""
    timestamp: Moment | None = None
    agent_id: str | None = None
    data: _Data = msgspec.field(default_factory=_Data)


_ENTRIES = Format(_Entry, start='{"type":"')


class CopilotSession(Journal):
    calls: int = 0
    results: int = 0
    changed: set[str] = field(default_factory=set)  # by calls that we know, those of subagents too
    ledger: Ledger = field(default_factory=Ledger)
    # A reply is written in chunks, one for each stretch of reasoning. These describe the latest reply.
    reply_id: str | None = None
    has_thought: bool = False

    def provisional(self) -> Iterator[Event]:
        yield from Journal.provisional(self)
        yield from self.ledger.provisional()


class CopilotCli:
    name = "copilot-cli"
    title = "Copilot CLI"
    revision = 2
    # The input is given only at a clean exit, and with the subagents'. Older versions give no output.
    reports = OPTIONAL_COUNTS - {"input_tokens", "output_tokens"}
    translation = CopilotSession

    def places(self) -> list[Path]:
        return [Path(os.path.expanduser(os.environ.get("COPILOT_HOME") or "~/.copilot"), "session-state")]

    def ignores(self, file: str) -> bool:
        return _BESIDE_THE_EVENTS.search(file) is not None

    def recognises(self, file: Path, opening: bytes) -> bool:
        return _OPENING.search(first_line(opening)) is not None

    def sources(self, file: Path, since: float) -> dict[Path, int]:
        return {file: file.stat().st_size}

    def identify(self, source: Path) -> Transcript:
        with open_regular(source) as file:
            first = next(opening_entries(file, _ENTRIES, 1), None)
        if not (first and first.data.session_id):
            raise TranscriptError(f"{source} does not begin with a whole session.start line of Copilot's")
        start = first.timestamp.timestamp() if first.timestamp else math.inf
        return transcript_of(self, source, first.data.session_id, start)

    def read(
        self, transcript: Transcript, state: CopilotSession, cursors: Cursors, claim: Claim
    ) -> Iterator[list[Event]]:
        state.describe(name=self.name)
        for entries in cursors.follow(transcript.path, _ENTRIES):
            yield state.take((step for entry in entries for step in _steps(state, transcript, entry)), claim)

    def remarks(self, transcript: Transcript, state: CopilotSession) -> Remarks:
        return Remarks(unknown_format=state.results > 2 * state.calls + 1)


def _steps(state: CopilotSession, transcript: Transcript, entry: _Entry) -> Iterator[Step]:
    kind, data, time = entry.type, entry.data, entry.timestamp.timestamp() if entry.timestamp else None
    is_copied = time and time < transcript.rank[0] < math.inf  # what a fork copied is older than the fork
    state.note_time(None if is_copied else time)
    key, call_key = f"copilot {entry.id} {time}", data.tool_call_id or entry.id
    if len(call_key) < _SHORTEST_UNIQUE_ID:
        call_key = f"{transcript.session_id} {call_key}"
    yield from () if is_copied else _spending(state, entry, key)
    if entry.agent_id or data.parent_tool_call_id:
        if kind == "tool.execution_start":
            _call(state, call_key, data, time)  # only to note the files that it changes
            yield Once(f">{call_key}", [SubagentCall()])
    elif kind == "tool.execution_start":
        state.calls += 1
        yield _call(state, call_key, data, time)
    elif kind == "tool.execution_complete":
        state.results += 1
        yield Ended(call_key, _ending(data))
    elif kind == "permission.completed" and data.result and "by-user" in str(data.result.kind):
        yield Ended(call_key, Ending(Outcome.REJECTED))
    elif kind == "assistant.message":
        state.describe(model=data.model)
        yield Once(key, _chunk(state, data, time))
    elif kind == "user.message":
        paths = [each.path for each in data.attachments or () if isinstance(each.path, str)]
        yield Once(key, [FileSeen(canonical(path, state.cwd)) for path in paths])
    elif kind == "session.shutdown" and data.code_changes:
        paths = [canonical(path, state.cwd) for path in data.code_changes.files_modified or ()]
        not_work = _TOOLS.not_work(state.root)
        yield Once(key, [MissedChange() for path in paths if not (path in state.changed or not_work(path))])
    elif kind == "abort":
        yield Once(key, [Interrupt(time)])
    elif kind in ("session.start", "session.resume", "session.model_change"):
        state.move_to(data.context.cwd if data.context else None)
        model = data.new_model or data.selected_model
        state.describe(version=data.copilot_version, model=model, effort=data.reasoning_effort)


def _spending(state: CopilotSession, entry: _Entry, key: str) -> Iterator[Step]:
    data = entry.data
    if entry.type == "assistant.message":
        model = data.model or state.agent.get("model")
        state.ledger.note_reply(model, int(not data.chunk_index), data.output_tokens)
    elif entry.type == "session.shutdown" and data.model_metrics:
        yield Once(f"{key} totals", state.ledger.settle(data.model_metrics))


def _chunk(state: CopilotSession, data: _Data, time: float | None) -> list[Event]:
    is_first = not data.api_call_id or data.api_call_id != state.reply_id
    state.reply_id, state.has_thought = data.api_call_id, state.has_thought and not is_first
    events: list[Event] = [Usage(int(is_first), 0, data.output_tokens or 0, model=state.agent.get("model"))]
    if thought := len(data.reasoning_text or "") or _BASE64_SHARE * len(data.reasoning_opaque or ""):
        events.append(Thinking(thought, continued=state.has_thought))
        state.has_thought = True
    return [*events, Words(data.content, time)] if isinstance(data.content, str) else events


def _call(state: CopilotSession, key: str, data: _Data, time: float | None) -> Begun:
    name = data.tool_name
    arguments = data.arguments if isinstance(data.arguments, dict) else {"input": data.arguments}
    if name == "str_replace_editor":  # older versions had this one tool for all work on files
        name = str(arguments.get("command"))
    call = _TOOLS.classify(name, arguments, state.cwd, state.root)
    call.time = time
    for change in call.changes:
        state.changed.add(change.path)
        change.created = name == "create" or change.created  # that tool fails if the file exists
    return Begun(key, call, in_shell=name in _TOOLS.shells)


def _ending(data: _Data) -> Ending:
    if data.success is False:
        is_rejected = data.error and data.error.code == "rejected"
        return Ending(Outcome.REJECTED if is_rejected else Outcome.BLOCKED)
    output = data.result.content if data.result else None
    status = _EXIT_STATUS.search(output[-200:]) if isinstance(output, str) else None
    return Ending(exit_status=int(status[1]) if status else None)
