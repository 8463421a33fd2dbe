"""What the result of a call says about it, and the call as it counts once that is known."""

from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ...measure.events import Action, Change, ToolCall
from ..calls import MAY_CHANGE_FILES, not_work_under, with_changes
from ..decoding import json_value
from .entries import Block, Entry
from .tools import PLANS_AND_MEMORY

_REJECTED = "The user doesn't want to"
_UNREAD = "File has not been read yet"
# Whatever stops a command from starting has its own words, and a hook may choose any. So it is the
# commands that did run which are known by how their error begins.
_RAN = ("Exit code", "Error: Exit code", "Command timed out", "Command failed", "Command was aborted")
# Before version 2, a command's error was only its output.
_NEVER_RAN_IN_VERSION_1 = ("<tool_use_error>", "Permission to use", "Claude requested permissions")


class _ChangedFile(Struct, rename="camel"):
    file_path: str = ""
    created: bool | None = None


class _Diff(Struct, rename="camel"):
    files: list[_ChangedFile] | None = None
    changed_files: list[str] | None = None
    created_files: list[str] | None = None
    more_files: int | None = None


class Details(Struct, rename="camel"):
    """The parts of `toolUseResult`, or of a hook's `tool_response`, that we use."""

    type: Any = None
    structured_patch: msgspec.Raw = msgspec.Raw()
    stdout: msgspec.Raw = msgspec.Raw()
    bash_edit_diff: _Diff | None = None


_DETAILS = msgspec.json.Decoder(Details, strict=False)


class Result(Struct):
    failure: Action | None = None  # REJECTED, REFUSED_UNREAD, or OTHER for any other error
    created: bool | None = None
    ran: bool = False  # a command that started keeps its class however it ended: a failing test is a test
    stopped: bool = False  # the user pressed Esc while it ran, which is no error of the agent's
    changed: tuple[Change, ...] | None = None  # the files that Claude Code saw a command change
    patched: bool = False  # Claude Code recorded that a tool changed a file


def needs_details(call: ToolCall, in_shell: bool) -> bool:
    """Whether a result that is no error can still change how this call counts."""
    return call.action in MAY_CHANGE_FILES if in_shell else call.action is Action.WRITE or call.unknown


def read_result(block: Block, entry: Entry) -> Result:
    details = read_details(entry.tool_use_result)
    if not block.is_error:
        return result_of(details)
    if entry.tool_call_ended == "stopped_during_run":
        return replace(result_of(details), failure=Action.OTHER, ran=True, stopped=True)
    if entry.tool_denial_by_person:
        return Result(Action.REJECTED)
    text = text_of(json_value(block.content))
    decision = entry.permission_decision
    if entry.tool_denial_kind not in (None, "user-rejected") or (decision and decision.decision == "reject"):
        return Result(Action.OTHER)
    result = result_of(details, text)
    if entry.version.startswith(("0.", "1.")):
        result.ran = not text.startswith(_NEVER_RAN_IN_VERSION_1)
    return result


def read_details(document: bytes | msgspec.Raw) -> Details:
    try:
        return _DETAILS.decode(document)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return Details()  # many tools give text, or nothing


def result_of(details: Details, error: str | None = None) -> Result:
    """The result of a call that ended with these details and, if it failed, with this text."""
    result = Result(changed=_changes(details.bash_edit_diff) if details.bash_edit_diff else None)
    if error is None:
        result.patched = bool(details.structured_patch)
        result.created = details.type == "create" if details.type in ("create", "update") else None
    elif error.startswith(_REJECTED):
        result.failure = Action.REJECTED
    else:
        result.failure = Action.REFUSED_UNREAD if _UNREAD in error[:80] else Action.OTHER
        result.ran = error.startswith(_RAN) or bool(details.stdout)
    return result


def settle(call: ToolCall, result: Result, in_shell: bool, root: str) -> ToolCall:
    """`root` is the folder where the session began."""
    if result.failure is Action.REJECTED:
        return ToolCall(Action.REJECTED, call.time)
    failed = result.failure is not None and not result.stopped
    if result.failure and not (in_shell and result.ran):
        tried_a_change = not in_shell and call.action is not Action.OTHER
        return ToolCall(result.failure if tried_a_change else Action.OTHER, call.time, failed=failed)
    if not in_shell and result.created is not None:
        return replace(call, changes=tuple(replace(each, created=result.created) for each in call.changes))
    if in_shell and result.changed is not None and call.action in MAY_CHANGE_FILES:
        call = with_changes(call, result.changed, root, not_work_under(root, PLANS_AND_MEMORY))
    return replace(call, failed=True) if failed else call


def text_of(content: Any) -> str:
    if isinstance(content, list):
        content = next((part["text"] for part in content if isinstance(part, dict) and "text" in part), "")
    return content if isinstance(content, str) else ""


def _changes(diff: _Diff) -> tuple[Change, ...] | None:
    """None if nothing changed, and empty if files changed but none is named."""
    # A file without an entry of its own may have been created, unless the created ones are listed.
    default = False if diff.created_files is not None or not diff.more_files else None
    created: dict[str, bool | None] = dict.fromkeys(diff.changed_files or (), default)
    created |= {file.file_path: bool(file.created) for file in diff.files or () if file.file_path}
    created |= dict.fromkeys(diff.created_files or (), True)
    if not created and not diff.more_files:
        return None
    return tuple(Change(path, created=is_new) for path, is_new in created.items())
