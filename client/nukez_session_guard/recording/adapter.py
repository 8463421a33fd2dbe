"""Feed a guard with Claude Code's tool calls as they happen."""

import json
import os
from collections.abc import Mapping
from typing import Any, Protocol

from ..agents.claude_code import results, tools
from ..agents.claude_code.entries import ToolInput
from ..errors import InputError
from ..measure.events import Correction, Event, Interrupt, ToolCall

_EXAMPLE = '{"name": "Read", "input": {"file_path": "a.py"}}'
_OTHER_SHAPES = ("args", "arguments", "parameters", "params", "function")


class _Guard(Protocol):
    def record(self, event: Event) -> None: ...


class ClaudeCodeAdapter:
    """Classes each call as the transcript reader would. Relative paths start from `cwd`."""

    def __init__(self, guard: _Guard, cwd: str | os.PathLike[str] | None = None) -> None:
        self._guard = guard
        self._cwd = os.getcwd() if cwd is None else os.fspath(cwd)
        self._recorded: set[str] = set()
        self._without_result: dict[str, tuple[ToolCall, bool]] = {}

    def process_tool_call(self, tool_call: Mapping[str, Any]) -> None:
        """Record a `tool_use` block or a tool hook's input, or correct a call by its `tool_result` block.

        Other blocks are skipped, and a call counts once however often its id comes.
        """
        given = tool_call.get("input", tool_call.get("tool_input"))
        if given is None and (unknown := next((key for key in _OTHER_SHAPES if key in tool_call), None)):
            raise InputError(f'a tool call has its arguments in "input", not "{unknown}", as in {_EXAMPLE}')
        kind, call_id = tool_call.get("type", "tool_use"), tool_call.get("id", tool_call.get("tool_use_id"))
        if kind == "tool_result" or (kind == "tool_use" and call_id in self._recorded):
            self._correct(str(call_id), _result(tool_call))
        elif kind == "tool_use":
            self._record(tool_call, given, call_id)

    def process_interrupt(self) -> None:
        self._guard.record(Interrupt())

    def _record(self, tool_call: Mapping[str, Any], given: object, call_id: str | None) -> None:
        name = tool_call.get("name", tool_call.get("tool_name"))
        if not isinstance(name, str):
            raise InputError(f"a tool call needs a name, as in {_EXAMPLE}")
        arguments = (
            ToolInput(*map(given.get, ToolInput.__struct_fields__)) if isinstance(given, Mapping) else None
        )
        call = tools.classify(name, arguments, tool_call.get("cwd") or self._cwd, self._cwd)
        if result := _result(tool_call):
            call = results.settle(call, result, name in tools.SHELLS, self._cwd)
        elif call_id:
            self._without_result[call_id] = call, name in tools.SHELLS
        if call_id:
            self._recorded.add(call_id)
        self._guard.record(call)

    def _correct(self, call_id: str, result: results.Result | None) -> None:
        if result and call_id in self._without_result:
            call, in_shell = self._without_result.pop(call_id)
            if (settled := results.settle(call, result, in_shell, self._cwd)) != call:
                self._guard.record(Correction(call, settled))


def _result(given: Mapping[str, Any]) -> results.Result | None:
    """How the call ended, if this block or hook's input says."""
    response = given.get("tool_response")
    error = _error(given)
    if error is None and isinstance(response, Mapping):
        error = _error(response)
    elif isinstance(response, str) and response.startswith(("Error", "<tool_use_error>")):
        error = response
    if error is None and response is None and given.get("type") != "tool_result":
        return None
    result = results.result_of(results.read_details(json.dumps(response, default=str).encode()), error)
    result.ran |= "hook_event_name" in given  # no hook follows a call that never started
    result.stopped = bool(given.get("is_interrupt"))
    return result


def _error(given: Mapping[str, Any]) -> str | None:
    failed = given.get("hook_event_name") == "PostToolUseFailure" or given.get("success") is False
    if failed or given.get("is_error") or given.get("error"):
        return results.text_of(given.get("error") or given.get("content"))
    return None
