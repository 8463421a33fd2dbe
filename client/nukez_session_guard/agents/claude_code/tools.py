"""Class Claude Code's tool calls, and correct the class by the call's result."""

import re
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import msgspec

from ...measure.events import Action, Change, ToolCall
from ...measure.paths import canonical, is_scratch
from .. import shell
from .entries import Block, ToolInput

SHELLS = ("Bash", "PowerShell")
_FILE_TOOLS = {
    **dict.fromkeys(("Read", "View", "NotebookRead"), Action.READ),
    **dict.fromkeys(("Grep", "Glob"), Action.SEARCH),
    **dict.fromkeys(("Edit", "MultiEdit", "NotebookEdit"), Action.EDIT),
    "Write": Action.WRITE,
}
_PLANS_AND_MEMORY = re.compile(
    r"/\.claude[^/]*/(?:plans|todos|agent-memory[^/]*|projects/[^/]+/(?:[^/]+/)?(?:session-)?memory)/"
)
_REJECTED = "The user doesn't want to proceed"
_UNREAD = "File has not been read yet"


@dataclass(slots=True)
class Result:
    """What a call's result says about its class."""

    failure: Action | None = None  # REJECTED, REFUSED_UNREAD, or OTHER for any other error
    created: bool | None = None


def classify(name: str, arguments: ToolInput | None, cwd: str, root: str) -> ToolCall:
    """The call as it counts until a result says otherwise. `root` is the folder where the session began."""
    action = _FILE_TOOLS.get(name, Action.OTHER)
    if arguments is None:
        return ToolCall(action)
    if name in SHELLS and isinstance(arguments.command, str):
        return shell.classify(arguments.command, cwd, partial(_is_scratch, root=root))
    path = arguments.file_path or arguments.notebook_path
    if action in (Action.OTHER, Action.SEARCH) or not isinstance(path, str):
        return ToolCall(action)
    path = canonical(path, cwd)
    if action is Action.READ:
        return ToolCall(action, seen=(path,))
    if _is_scratch(path, root):
        return ToolCall(Action.OTHER)
    whole = action is Action.WRITE
    return ToolCall(action, changes=(Change(path, whole, created=None if whole else False),))


def read_result(block: Block, details: msgspec.Raw) -> Result:
    if block.is_error:
        text = _text(_decode(block.content))
        if text.startswith(_REJECTED):
            return Result(Action.REJECTED)
        return Result(Action.REFUSED_UNREAD if _UNREAD in text[:80] else Action.OTHER)
    return Result(created=created(_decode(details)))


def created(details: object) -> bool | None:
    """Whether a Write made its file, if the details of its result say."""
    if isinstance(details, dict) and details.get("type") in ("create", "update"):
        return bool(details["type"] == "create")
    return None


def settle(call: ToolCall, result: Result, in_shell: bool) -> ToolCall:
    # A command that exits with an error still ran: a failing test is a test.
    if result.failure is Action.REJECTED or (result.failure and not in_shell):
        refused_scratch = result.failure is Action.REFUSED_UNREAD and call.action is Action.OTHER
        return ToolCall(Action.OTHER if refused_scratch else result.failure, call.time)
    if result.created is not None and not in_shell:
        return replace(call, changes=tuple(replace(each, created=result.created) for each in call.changes))
    return call


def _is_scratch(path: str, root: str) -> bool:
    return is_scratch(path, root) or _PLANS_AND_MEMORY.search(path) is not None


def _decode(raw: msgspec.Raw) -> Any:
    try:
        return msgspec.json.decode(raw)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


def _text(content: Any) -> str:
    if isinstance(content, list):
        content = next((part["text"] for part in content if isinstance(part, dict) and "text" in part), "")
    return content if isinstance(content, str) else ""
