"""Turn a rollout's lines into steps.

Each `response_item` of a call is one call, and so is each tool that a script calls. The `event_msg` lines add
no calls: they tell what one did, by its id or, in a script, by their order.
"""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from msgspec import Struct, field

from ...measure.events import Action, Change, Event, Interrupt, MissedChange, SubagentCall, ToolCall, Words
from ..calls import Ending, Outcome, Toolbox, patch_call, script_of, shell_call
from ..decoding import json_value
from ..journal import Begun, Ended, Journal, Once, Step, reply, split_input
from .entries import Line, Payload, Used
from .scripts import calls_in
from .setup import note_setup

TOOLS = Toolbox(
    files={"read_file": Action.READ, "view_image": Action.READ, "grep_files": Action.SEARCH},
    shells=frozenset({"exec_command", "shell_command", "shell", "container.exec", "local_shell_call"}),
    others=re.compile(
        r"mcp__.*|\w+_agents?|\w+_mcp_\w+|\w+_goal|(?:web|tool|image|send|request|load)_\w+"
        r"|exec|wait|write_stdin|update_plan|followup_task|list_dir"
    ),
    own_files=re.compile(r"/\.codex/(?:memories|plans)/"),
)
_PATCH = "apply_patch"
_POLL = "write_stdin"  # it waits for a command that is still running, and gets its exit status
_EXIT_STATUS = re.compile(r'(?:^Process exited with code|^Exit code:|"exit_code":) ?(-?\d{1,10})', re.M)
_BLOCKED = re.compile(r"[\w ]{0,40}(?:failed|blocked by|rejected|unsupported|not allowed)")
_STILL_RUNNING = re.compile(r"Script running with cell ID (\S+)")
_REPOSITORY_NAME = re.compile(r"[/:]([\w.-]{1,200}?)(?:\.git)?/?$")
_USUAL_TIERS = ("default", "auto", "standard")
_UUID_LENGTH = 36
_COPYING_SECONDS = 10
_MOST_SCRIPTS = 16


class RolloutFile(Struct):
    """One file. A fork's or a subagent's may begin with a copy of its parent's history, under new times."""

    id: str = ""  # of its thread, followed by its own start if it goes on from another file
    calls: int = 0
    total_tokens: int = 0
    has_usage_records: bool = False
    model: str | None = None  # the one that is asked for
    tier: str | None = None
    ends_at: int | None = None  # the number of the first line that is the session's own, if that is given
    began: float | None = None  # None once the copy is over
    has_turn_ids: bool = False
    goes_on: bool = False  # from another file, of its own thread or of the one that it forks
    is_subagents: bool = False

    def is_copied(self, line: Line, payload: Payload) -> bool:
        time = line.timestamp.timestamp() if line.timestamp else 0.0
        if not self.id and line.type == "session_meta":
            self.id, self.ends_at = payload.id or "?", payload.subagent_history_start_ordinal
            is_copy = payload.forked_from_id and not payload.history_base
            self.began = time if is_copy or self.ends_at else None
            self.id += f"@{time}" if self.goes_on else ""
            return False
        if self.began is None:
            return False
        if self.ends_at is not None and line.ordinal is not None:
            is_over = line.ordinal >= self.ends_at
        elif payload.type == "task_started" and len(payload.turn_id or "") == _UUID_LENGTH:
            self.has_turn_ids = True
            is_over = (payload.turn_id or "") > self.id  # both are UUIDs that begin with their time
        else:
            is_over = not self.has_turn_ids and time > self.began + _COPYING_SECONDS
        self.began = None if is_over else self.began
        return not is_over

    def replies(self, kind: str, payload: Payload, key: str, *, subagent: bool = False) -> Iterator[Once]:
        """The reply whose tokens this line gives, if any. `key` is that of its millisecond."""
        info = payload.info
        if kind == "turn_context":
            self.model = payload.model or self.model
        elif settings := payload.thread_settings:
            self.tier = None if settings.service_tier in _USUAL_TIERS else settings.service_tier
        elif kind == "token_usage_record" and payload.usage:
            self.has_usage_records = True
            yield Once(f"{key} {payload.response_id}", self._reply(payload.usage, payload.model, subagent))
        elif info and info.last_token_usage and info.total_token_usage and not self.has_usage_records:
            before, self.total_tokens = self.total_tokens, info.total_token_usage.total_tokens
            if self.total_tokens != before:  # the same count is written again whenever the rate limits change
                yield Once(f"{key} {self.total_tokens}", self._reply(info.last_token_usage, None, subagent))

    def _reply(self, used: Used, model: str | None, subagent: bool) -> list[Event]:
        cached = (used.cached_input_tokens, used.cache_write_input_tokens)
        tokens = split_input(model or self.model, used.input_tokens, *cached, used.output_tokens)
        tokens.tier, tokens.subagent, tokens.requested_model = self.tier, subagent, self.model
        return reply(tokens, used.reasoning_output_tokens)


class _ScriptCall(Struct):
    key: str
    tool: str
    command: str | None  # None unless the script spells it out
    done: ToolCall | None = None  # what the events say that it did. In a loop, there are several
    ending: Ending = field(default_factory=Ending)


class Rollout(Journal):
    files: dict[bytes, RolloutFile] = field(default_factory=dict)
    # The key and the tool of each call that has no output yet, by its id.
    open: dict[str, tuple[str, str]] = field(default_factory=dict)
    scripts: dict[str, list[_ScriptCall]] = field(default_factory=dict)  # those running, by call or cell id
    repository: str | None = None  # its name in the git remote
    calls: int = 0
    outputs: int = 0


def steps_of(state: Rollout, file: RolloutFile, lines: list[Line]) -> Iterator[Step]:
    for line in lines:
        if (payload := line.payload) is None:
            continue
        copied = file.is_copied(line, payload)
        time = None if copied else state.note_time(line.timestamp)
        for step in _Reader(state, file, f"{file.id} {time or line.timestamp}", time).steps(
            line.type, payload
        ):
            if isinstance(step, Begun):
                step.copied = copied
            if not (copied and isinstance(step, Once)):
                yield step


def subagent_steps(file: RolloutFile, lines: list[Line]) -> Iterator[Step]:
    for line in lines:
        if (payload := line.payload) is None:
            continue
        copied = file.is_copied(line, payload)
        replies = [*file.replies(line.type, payload, f">{file.id} {line.timestamp}", subagent=True)]
        yield from () if copied else replies
        if not copied and _is_call(line.type, payload):
            count = len([*calls_in(payload.input)]) if _is_script(payload) else 1
            file.calls += 1
            yield Once(f">{file.id} {file.calls}", [SubagentCall()] * (count or 1))


class _Reader(Struct):
    """Reads one line. `key` is shared only by the session's lines of the same millisecond."""

    state: Rollout
    file: RolloutFile
    key: str
    time: float | None

    def steps(self, kind: str, payload: Payload) -> Iterator[Step]:
        state = self.state
        note_setup(state.setup, payload)
        yield from self.file.replies(kind, payload, self.key)
        if _is_call(kind, payload):
            yield from self._call(payload)
        elif kind == "response_item" and payload.type.endswith("_output"):
            yield from self._output(payload)
        elif kind == "response_item" and payload.role == "assistant" and isinstance(payload.content, list):
            text = "\n".join(each.text for each in payload.content)
            yield Once(f"{self.key} said {len(text)}", [Words(text, self.time)])
        elif kind == "event_msg":
            yield from self._event(payload.item or payload)
        elif kind == "token_usage_record":
            state.describe(model=payload.model)
        elif kind == "turn_context":
            state.move_to(payload.cwd)
            state.describe(
                model=payload.model, effort=payload.effort, permission_mode=payload.approval_policy
            )
        elif kind == "session_meta" and not state.root:
            state.move_to(payload.cwd)
            remote = _REPOSITORY_NAME.search(payload.git.repository_url or "") if payload.git else None
            state.repository = remote[1] if remote else None
            state.describe(version=payload.cli_version, entrypoint=payload.originator)

    def _event(self, event: Payload) -> Iterator[Step]:
        state = self.state
        if event.type in ("exec_command_end", "CommandExecution"):
            cwd = unquote(re.sub(r"^file://(?:/(?=\w:))?", "", event.cwd or "")) or state.cwd
            call = shell_call(event.command, cwd, TOOLS.not_work(state.root))
            yield from self._report(event, call, Ending(exit_status=event.exit_code))
        elif event.type in ("patch_apply_end", "FileChange"):
            added = {path: change.type == "add" for path, change in (event.changes or {}).items()}
            changes = [Change(path, whole=is_new, created=is_new) for path, is_new in added.items()]
            has_failed = event.success is False or event.status == "failed"
            call = patch_call(changes, state.cwd, TOOLS.not_work(state.root))
            yield from self._report(event, call, Ending(Outcome.BLOCKED if has_failed else Outcome.DONE))
        elif event.type == "turn_aborted" and event.reason == "interrupted":
            yield Once(f"{self.key} interrupt", [Interrupt(self.time)])

    def _call(self, payload: Payload) -> Iterator[Step]:
        state, name = self.state, payload.name or payload.type
        if (payload.namespace or "").startswith("mcp__"):
            name = f"mcp__{name}"
        state.calls += 1
        self.file.calls += 1
        call_id, key = payload.call_id or "", f"{self.file.id} {self.file.calls}"
        if _is_script(payload) and (calls := list(calls_in(payload.input))):
            state.scripts[call_id] = []
            for number, (tool, arguments) in enumerate(calls):
                state.scripts[call_id].append(_script_call(f"{key} {number}", tool, arguments))
                yield self._begin(f"{key} {number}", tool, arguments)
            while len(state.scripts) > _MOST_SCRIPTS:
                del state.scripts[next(iter(state.scripts))]
            return
        arguments = _arguments(payload)
        yield self._begin(key, name, arguments)
        if payload.call_id is None:  # a web search, which has no output
            yield Ended(key, Ending())
        else:
            cell = f" {arguments.get('cell_id')}" if name == "wait" else ""
            state.open[call_id] = (key, name + cell)

    def _begin(self, key: str, tool: str, arguments: dict[str, Any]) -> Begun:
        call = TOOLS.classify(tool, arguments, self.state.cwd, self.state.root)
        call.time = self.time
        return Begun(key, call, in_shell=tool in TOOLS.shells)

    def _report(self, event: Payload, call: ToolCall, ending: Ending) -> Iterator[Step]:
        """An event has told what a command or a patch did."""
        call_id, command = event.call_id or event.id or "", script_of(event.command)
        if event.status == "declined":
            ending = Ending(Outcome.REJECTED)
        if call_id in self.state.open:
            key, tool = self.state.open[call_id]
            # A patch's own text shows when it deletes a file to write it anew, which the event doesn't.
            yield Ended(key, ending, None if tool in (_PATCH, _POLL) else call)
            return
        tool = "exec_command" if command else _PATCH
        running = [each for calls in reversed(self.state.scripts.values()) for each in calls]
        fitting = [each for each in running if each.tool == tool and each.command in (None, command)]
        fitting.sort(key=lambda each: (each.done is not None, each.command is None))
        if fitting:
            fitting[0].done, fitting[0].ending = _joined(fitting[0].done, call), ending
        elif not command and call.changes and ending.outcome is Outcome.DONE:
            yield Once(f"{self.key} {call_id}", [MissedChange()])
        elif poll := next((each for each in running if each.tool == _POLL), None):
            poll.ending = ending

    def _output(self, payload: Payload) -> Iterator[Step]:
        state, call_id = self.state, payload.call_id or ""
        state.outputs += 1
        text = _text(json_value(payload.output))
        key, tool = state.open.pop(call_id, ("", ""))
        if key:
            yield Ended(key, _ending(tool, text))
        script = tool.removeprefix("wait ") if key else call_id
        if (calls := state.scripts.pop(script, None)) and (running := _STILL_RUNNING.match(text)):
            state.scripts[running[1]] = calls
        elif calls:
            yield from _script_endings(calls, text)


def _script_endings(calls: list[_ScriptCall], output: str) -> Iterator[Ended]:
    unreported = [each for each in calls if each.done is None]
    # A patch that applies is always reported, but before 0.177 a command never is.
    patches = [each for each in unreported if each.tool == _PATCH]
    for patch in patches:
        patch.ending = Ending(Outcome.BLOCKED)
    if output.startswith("Script failed") and unreported:
        culprit = patches[0] if patches else unreported[-1]
        culprit.ending = Ending(Outcome.REJECTED if "rejected by user" in output else Outcome.BLOCKED)
        for later in unreported[unreported.index(culprit) + 1 :]:
            later.ending = Ending(Outcome.SKIPPED)
    elif output.startswith("aborted by user"):
        for each in unreported:
            each.ending = Ending(Outcome.STOPPED)
    elif len(calls) == 1 and unreported and not patches and (status := _EXIT_STATUS.search(output)):
        calls[0].ending = Ending(exit_status=int(status[1]))
    return (Ended(each.key, each.ending, each.done) for each in calls)


def _ending(tool: str, output: str) -> Ending:
    """How a call ended, by the words that Codex puts before its output."""
    head = output.partition("Output:\n")[0]
    if tool == _PATCH and "Success. Updated the following files" in output:
        return Ending()
    if (tool in TOOLS.shells or tool == _POLL) and (status := _EXIT_STATUS.search(head)):
        return Ending(exit_status=int(status[1]))
    if head.startswith("aborted"):
        return Ending(Outcome.STOPPED)
    if head == output and "rejected by user" in head[:200]:
        return Ending(Outcome.REJECTED)
    return Ending(Outcome.BLOCKED if tool == _PATCH or _BLOCKED.match(head) else Outcome.DONE)


def _joined(earlier: ToolCall | None, call: ToolCall) -> ToolCall:
    """A call in a loop counts once, with the files of every round."""
    if earlier is None:
        return call
    action = call.action if call.changes and not earlier.changes else earlier.action
    return ToolCall(action, seen=earlier.seen + call.seen, changes=earlier.changes + call.changes)


def _is_call(kind: str, payload: Payload) -> bool:
    return kind == "response_item" and payload.type.endswith("_call")


def _is_script(payload: Payload) -> bool:
    return payload.name == "exec" and isinstance(payload.input, str)


def _script_call(key: str, tool: str, arguments: dict[str, str]) -> _ScriptCall:
    command = arguments.get("cmd", "")
    if command.startswith(_PATCH):  # Codex applies it itself, and reports it as a patch
        return _ScriptCall(key, _PATCH, None)
    return _ScriptCall(key, tool, command if command and "${" not in command else None)


def _arguments(payload: Payload) -> dict[str, Any]:
    given = json_value(payload.arguments) if isinstance(payload.arguments, str) else payload.arguments
    return next(
        (each for each in (given, payload.action) if isinstance(each, dict)), {"input": payload.input}
    )


def _text(output: object) -> str:
    if isinstance(output, list):
        return "\n".join(str(each.get("text", "")) for each in output if isinstance(each, dict))
    return output if isinstance(output, str) else ""
