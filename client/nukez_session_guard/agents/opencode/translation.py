"""Turn OpenCode's messages into steps.

A message is updated in place until it is complete. A fork copies it with a new id, but with the same times
and call ids, so keys are made of those.
"""

import re
from collections.abc import Iterator

from nukez_analysis.tokens import Tokens

from ...measure.events import Action, Change, Event, Interrupt, MissedChange, SubagentCall, ToolCall, Words
from ...measure.paths import canonical
from ..calls import MAY_CHANGE_FILES, PATCH_TOOLS, Ending, Outcome, Toolbox, with_changes
from ..journal import Begun, Ended, Journal, Once, Step, reply
from .entries import Info, Message, Part, Session, ToolState

_TOOLS = Toolbox(
    files={
        "read": Action.READ,
        **dict.fromkeys(("grep", "glob"), Action.SEARCH),
        **dict.fromkeys(("edit", "multiedit"), Action.EDIT),
        "write": Action.WRITE,
    },
    shells=frozenset({"bash", "shell"}),
    # An MCP tool's name is joined to its server's by an underscore.
    others=re.compile(r".*_.*|todo\w+|web\w+|task|subagent|list|skill|question|lsp|codesearch|batch|invalid"),
    own_files=re.compile(r"/\.?opencode/(?:plans?|tool-output)/"),
)
_UNREAD = re.compile(r"(?:Error: )?You must read (?:the )?file")
_GIT = re.compile(r"\bgit\b")


class Conversation(Journal):
    checkout: str | None = None
    shapeless: int = 0  # messages without a role, or with a part that has no type


def steps_of(state: Conversation, session: Session, messages: list[Message]) -> Iterator[Step]:
    state.move_to(state.root or session.directory)
    state.describe(version=session.version)
    state.checkout = session.checkout
    state.note_time(session.time.created / 1000)
    for message in messages:
        info = message.info
        if info.time.created >= session.time.created:  # what a fork copied is older than the fork
            state.note_time(max(info.time.created, info.time.completed) / 1000)
        if info.role == "assistant":
            yield from _answer(state, info, message.parts)
        elif info.role == "user":
            paths = [part.source.path for part in message.parts if part.source and part.source.path]
            if paths:
                seen = ToolCall(Action.OTHER, seen=tuple(canonical(path, state.cwd) for path in paths))
                yield Begun(f"{_key(info)} attached", seen, copied=True, ended=True)
        state.shapeless += not (info.role and all(part.type for part in message.parts))


def subagent_steps(messages: list[Message]) -> Iterator[Step]:
    for message in messages:
        for key in _calls(message.info, message.parts):
            yield Once(f">{key}", [SubagentCall()])
        if (info := message.info).role == "assistant" and (info.time.completed or info.error):
            yield Once(f">{_reply_key(info)}", _reply(info, message.parts, subagent=True))


def _answer(state: Conversation, info: Info, parts: list[Part]) -> Iterator[Step]:
    state.move_to(info.path.cwd if info.path else None)
    state.describe(model=info.model_id, effort=info.variant)
    is_complete, calls = bool(info.time.completed or info.error), _calls(info, parts)
    made: list[ToolCall] = []
    for key, part in calls.items():
        call = _TOOLS.classify(part.tool, part.state.input or {}, state.cwd, state.root)
        call.time, in_shell = info.time.created / 1000, part.tool in _TOOLS.shells
        made += [call] if part.state.status == "completed" else []
        yield Begun(key, call, in_shell)
        if part.state.metadata.diff and part.state.status == "completed" and not _is_known(part.tool, call):
            yield Once(f"{key} missed", [MissedChange()])
        # What a command changed is recorded only when its message is complete.
        if part.state.status in ("completed", "error") and (is_complete or not in_shell):
            done = _with_recorded_changes(state, call, part, parts) if in_shell and len(calls) == 1 else call
            yield Ended(key, _ending(part.state), done)
    if not is_complete:
        return
    key = _reply_key(info)
    changed = {canonical(file, state.root) for file in _changed_files(parts)}
    # Without an unknown call, the list would only show what the user or a program changed meanwhile.
    if any(call.unknown for call in made) and changed - {each.path for call in made for each in call.changes}:
        yield Once(f"{key} missed", [MissedChange()])
    if info.error and info.error.name == "MessageAbortedError":
        yield Once(f"{key} interrupt", [Interrupt(info.time.created / 1000)])
    words = [Words(part.text) for part in parts if part.type == "text" and not part.synthetic]
    if events := _reply(info, parts):
        yield Once(key, [*events, *words])


def _reply(info: Info, parts: list[Part], *, subagent: bool = False) -> list[Event]:
    """Nothing for a request that failed before the model began to answer."""
    used = info.tokens
    tokens = Tokens(info.model_id, 1, used.input, used.cache.read, used.cache.write, subagent=subagent)
    if not (tokens.whole_input or any(part.text or part.type == "tool" for part in parts)):
        return []
    # Some providers count reasoning within the output, and then the total is without it.
    tokens.output = used.output + (0 if used.total == tokens.whole_input + used.output else used.reasoning)
    thought = sum(len(part.text) or 1 for part in parts if part.type == "reasoning")
    return reply(tokens, used.reasoning, thought)


def _reply_key(info: Info) -> str:
    return f"{_key(info)} {info.time.completed} {info.tokens.input}"


def _with_recorded_changes(state: Conversation, call: ToolCall, part: Part, parts: list[Part]) -> ToolCall:
    """A `patch` part lists whatever changed during the message, whoever changed it.

    So it counts as a command's doing only if that was the message's one call, and was not git's.
    """
    files = _changed_files(parts)
    if not files or call.action not in MAY_CHANGE_FILES or _GIT.search(str(part.state.input)):
        return call
    known = {change.path: change.created for change in call.changes}
    recorded = tuple(Change(file, created=known.get(canonical(file, state.root))) for file in files)
    return with_changes(call, recorded, state.root, _TOOLS.not_work(state.root))


def _is_known(tool: str, call: ToolCall) -> bool:
    """A new tool's name may look like an MCP tool's, so not every such call is marked as unknown."""
    return not call.unknown and (bool(call.changes) or tool in (*_TOOLS.files, *PATCH_TOOLS))


def _changed_files(parts: list[Part]) -> list[str]:
    return [file for part in parts if part.type == "patch" for file in part.files or ()]


def _calls(info: Info, parts: list[Part]) -> dict[str, Part]:
    calls = (part for part in parts if part.type == "tool")
    return {f"{_key(info)} {number} {part.call_id}": part for number, part in enumerate(calls)}


def _key(info: Info) -> str:
    return f"opencode {info.time.created:.0f}"


def _ending(state: ToolState) -> Ending:
    if state.status == "completed":
        exists = state.metadata.exists
        return Ending(exit_status=state.metadata.exit, created=None if exists is None else not exists)
    if "rejected permission" in state.error:
        return Ending(Outcome.REJECTED)
    if state.metadata.interrupted or state.error == "Tool execution aborted":
        return Ending(Outcome.STOPPED)
    return Ending(Outcome.REFUSED_UNREAD if _UNREAD.match(state.error) else Outcome.BLOCKED)
