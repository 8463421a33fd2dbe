"""Turn Gemini CLI's messages into steps.

A message is written again whenever it changes, so each part of it has a key of its own. The lines that
rewrite history after Esc or `/compress` are passed over: the calls that they remove did run.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

from msgspec import Raw, Struct

from ...measure.events import Action, Event, FileSeen, Interrupt, MissedChange, SubagentCall, Words
from ...measure.paths import canonical
from ..calls import Ending, Outcome, Toolbox
from ..decoding import Count, Format, Moment
from ..journal import Begun, Ended, Journal, Once, Step, reply, split_input
from .folders import hash_of

_TOOLS = Toolbox(
    files={
        **dict.fromkeys(("read_file", "read_many_files"), Action.READ),
        **dict.fromkeys(("grep_search", "search_file_content", "glob"), Action.SEARCH),
        "replace": Action.EDIT,
        "write_file": Action.WRITE,
    },
    shells=frozenset({"run_shell_command"}),
    others=re.compile(
        r"mcp_.*|.*__.*|\w+_(?:agent|mode|todos|memory|skill|user|topic|docs|task|resources?)|tracker_\w+"
        r"|list_directory|web_fetch|google_web_search|codebase_investigator|cli_help|generalist"
    ),
    own_files=re.compile(r"/\.gemini/(?:tmp/|GEMINI\.md$|gemini\.md$)"),
)
_UUID_LENGTH = 36
_INTERRUPT = "Request cancelled."
_EXIT_STATUS = re.compile(r"^Exit Code: (-?\d{1,10})$", re.MULTILINE)
_ATTACHED = re.compile(r"\s*Content from @(.+):\s*")
_REJECTED = re.compile(r"User (?:denied|did not allow)")


class _Tokens(Struct, gc=False):
    input: Count = 0  # cached tokens included
    output: Count = 0  # without the thoughts
    thoughts: Count = 0
    cached: Count | None = None


class _Response(Struct, gc=False):
    output: Any = None
    error: Any = None


class _FunctionResponse(Struct, gc=False):
    response: _Response | None = None


class _Part(Struct, gc=False, rename="camel"):
    text: str | None = None
    function_response: _FunctionResponse | None = None


class _Display(Struct, gc=False, rename="camel"):
    is_new_file: bool | None = None
    file_diff: Raw = Raw()


class _Call(Struct, gc=False, rename="camel"):
    id: str = ""
    name: str = ""
    args: dict[str, Any] | None = None
    status: str = ""
    timestamp: Moment | None = None
    result: list[_Part] | None = None
    result_display: _Display | str | list[Any] | None = None


class Message(Struct, gc=False, rename="camel"):
    id: str = ""
    type: str = ""
    timestamp: Moment | None = None
    content: list[_Part] | str | None = None
    model: str | None = None
    tokens: _Tokens | None = None
    tool_calls: list[_Call] | None = None


MESSAGES = Format(Message, start='{"id":"')


class Chat(Journal):
    calls: int = 0
    results: int = 0


def steps_of(state: Chat, session_id: str, messages: list[Message]) -> Iterator[Step]:
    for message in messages:
        key, time = _key(session_id, message), _note_time(state, message.timestamp)
        parts = message.content if isinstance(message.content, list) else [_Part(message.content)]
        texts = [part.text for part in parts if part.text]
        if message.type == "gemini":
            yield from _answer(state, key, message, "".join(texts))
        elif message.type == "info" and texts == [_INTERRUPT]:
            yield Once(key, [Interrupt(time)])
        elif message.type == "user":
            state.results += any(part.function_response for part in parts)
            if attached := [match[1] for match in map(_ATTACHED.fullmatch, texts) if match]:
                yield Once(key, [FileSeen(canonical(path, state.cwd)) for path in attached])


def subagent_steps(session_id: str, messages: list[Message]) -> Iterator[Step]:
    for message in messages:
        if message.tokens:
            yield Once(f">{_key(session_id, message)}", _reply(message.model, message.tokens, subagent=True))
        for number, call in enumerate(message.tool_calls or ()):
            yield Once(f">{_key(session_id, message)} {call.id or number}", [SubagentCall()])


def folder_with_hash(project_hash: str, messages: list[Message]) -> str | None:
    """Older versions record only a hash of the working folder. It is a parent of some path in a call."""
    calls = (call for message in messages for call in message.tool_calls or ())
    texts = {value for call in calls for value in (call.args or {}).values() if isinstance(value, str)}
    for text in (each for each in texts if len(each) < 1000):
        path = PureWindowsPath(text) if text[1:2] == ":" else PurePosixPath(text)
        for folder in map(str, (path, *path.parents) if path.is_absolute() else ()):
            if hash_of(folder) == project_hash:
                return folder
    return None


def _key(session_id: str, message: Message) -> str:
    """A message keeps its id when it is copied into another session. A short id may not be unique."""
    return f"gemini {message.id}" if len(message.id) >= _UUID_LENGTH else f"{session_id} {message.id}"


def _note_time(state: Chat, moment: datetime | None) -> float | None:
    """What a session copied is older than its start, which is noted first."""
    is_copied = moment and state.span and moment.timestamp() < state.span[0]
    return None if is_copied else state.note_time(moment)


def _answer(state: Chat, key: str, message: Message, text: str) -> Iterator[Step]:
    state.describe(model=message.model)
    if message.tokens:
        yield Once(key, _reply(message.model, message.tokens))
    if text:
        yield Once(f"{key} said", [Words(text)])
    for number, made in enumerate(message.tool_calls or ()):
        state.calls += 1
        call_key = f"{key} {made.id or number}"
        call = _TOOLS.classify(made.name, made.args or {}, state.cwd, state.root)
        call.time = _note_time(state, made.timestamp)
        yield Begun(call_key, call, in_shell=made.name in _TOOLS.shells)
        if made.status in ("success", "error", "cancelled"):
            yield Ended(call_key, _ending(made))
        has_diff = isinstance(made.result_display, _Display) and made.result_display.file_diff
        if call.unknown and has_diff and made.status == "success":
            yield Once(f"{call_key} missed", [MissedChange()])


def _reply(model: str | None, used: _Tokens, *, subagent: bool = False) -> list[Event]:
    tokens = split_input(model, used.input, used.cached, 0, used.output + used.thoughts)
    tokens.subagent = subagent
    return reply(tokens, used.thoughts)


def _ending(call: _Call) -> Ending:
    answers = (part.function_response.response for part in call.result or () if part.function_response)
    response = next(filter(None, answers), _Response())
    output, error = str(response.output or ""), str(response.error or "")
    if call.status == "cancelled" and _REJECTED.search(error):
        return Ending(Outcome.REJECTED)
    if call.status == "cancelled":
        return Ending(Outcome.STOPPED if output or "tool execution" in error else Outcome.SKIPPED)
    # The status of a command is `success` whatever it exits with.
    statuses = _EXIT_STATUS.findall(output[-500:] + error[-500:]) if call.name in _TOOLS.shells else []
    if statuses or call.status == "success":
        created = call.result_display.is_new_file if isinstance(call.result_display, _Display) else None
        return Ending(exit_status=int(statuses[-1]) if statuses else None, created=created)
    return Ending(Outcome.BLOCKED)
