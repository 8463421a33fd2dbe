"""Feed a guard with Claude Code's tool calls as they happen."""

import os
from collections.abc import Mapping
from typing import Any, Protocol

from ..agents.claude_code import tools
from ..agents.claude_code.entries import ToolInput
from ..errors import InputError
from ..measure.events import Event, Interrupt


class _Guard(Protocol):
    def record(self, event: Event) -> None: ...


class ClaudeCodeAdapter:
    """Classes each call as the transcript reader would. Relative paths start from `cwd`."""

    def __init__(self, guard: _Guard, cwd: str | os.PathLike[str] | None = None) -> None:
        self._guard = guard
        self._cwd = os.getcwd() if cwd is None else os.fspath(cwd)
        self._recorded: set[str] = set()

    def process_tool_call(self, tool_call: Mapping[str, Any]) -> None:
        """Record a `tool_use` block, or a tool hook's input. Other blocks and repeated ids are skipped."""
        if tool_call.get("type", "tool_use") != "tool_use":
            return
        name = tool_call.get("name", tool_call.get("tool_name"))
        if not isinstance(name, str):
            raise InputError(
                'a tool call needs a name, as in {"name": "Read", "input": {"file_path": "a.py"}}'
            )
        if call_id := tool_call.get("id", tool_call.get("tool_use_id")):
            if call_id in self._recorded:
                return
            self._recorded.add(call_id)
        given = tool_call.get("input", tool_call.get("tool_input"))
        arguments = (
            ToolInput(*map(given.get, ToolInput.__struct_fields__)) if isinstance(given, Mapping) else None
        )
        call = tools.classify(name, arguments, tool_call.get("cwd") or self._cwd, self._cwd)
        result = tools.Result(created=tools.created(tool_call.get("tool_response")))
        self._guard.record(tools.settle(call, result, name in tools.SHELLS))

    def process_interrupt(self) -> None:
        self._guard.record(Interrupt())
