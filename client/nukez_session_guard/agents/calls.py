"""Class a tool call by its name and arguments, and correct the class by how the call ended."""

import re
import shlex
from collections.abc import Callable, Mapping
from enum import StrEnum
from functools import lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ..measure.events import Action, Change, ToolCall
from ..measure.paths import canonical, is_scratch
from . import mcp, shell
from .shell.programs import UNKNOWN_NAME

# An agent's record holds whatever changed meanwhile, so a read, a search, a build or a test stays one.
MAY_CHANGE_FILES = (Action.OTHER, Action.EDIT, Action.WRITE)
PATCH_TOOLS = ("apply_patch", "patch")
MOST_PATHS = 10_000  # in one call. With more, it has no class

_PATH_ARGUMENTS = ("file_path", "filePath", "absolute_path", "path", "paths", "include")
_PATCH_HEADER = re.compile(r"^\*\*\* (Add File|Update File|Delete File|Move to): *+(.*\S)", re.MULTILINE)
_PATCH_IN_SHELL = re.compile(r"(?:cd +(\S+) *&& *)?apply_?patch\b")
_NAME_SEPARATOR = re.compile(r"[_.-]+")
_LONGEST_NAME = 200
_NO_MATCH = 1  # the exit status of grep and its kin when they find nothing

IsNotWork = Callable[[str], bool]


class Outcome(StrEnum):
    """How a call ended."""

    DONE = "done"
    FAILED = "failed"  # an error. A command that fails has still run
    BLOCKED = "blocked"  # an error that kept it from running, such as a rule or a hook
    REFUSED_UNREAD = "refused_unread"
    REJECTED = "rejected"  # the user said no
    STOPPED = "stopped"  # the user stopped it while it ran
    SKIPPED = "skipped"  # it was dropped before it began, through no fault of its own


class Ending(Struct):
    outcome: Outcome = Outcome.DONE
    exit_status: int | None = None
    created: bool | None = None  # whether a write made its file


class Toolbox(Struct, frozen=True):
    """One agent's tools, by name."""

    files: Mapping[str, Action]
    shells: frozenset[str]
    others: re.Pattern[str]  # the tools that are known to do none of these, MCP tools among them
    own_files: re.Pattern[str]  # its plans and memories, whose changes are not work on the project

    def classify(self, name: str, arguments: Mapping[str, Any], cwd: str, root: str) -> ToolCall:
        """The call as it counts until it ends. `root` is the folder where the session began."""
        not_work = self.not_work(root)
        if name in self.shells:
            folder = _text(arguments, "workdir", "working_directory", "dir_path", "directory", "cwd")
            command = arguments.get("command") or arguments.get("cmd")
            return shell_call(command, canonical(folder, cwd) if folder else cwd, not_work, name)
        if name in PATCH_TOOLS:
            return patch_call(patch_changes(_text(arguments, "patchText", "input", "patch")), cwd, not_work)
        action, paths = self.files.get(name), _paths(arguments)
        if action is None:
            action, paths = _mcp_action(name, arguments)
        if action is Action.OTHER:
            return ToolCall(action, unknown=not self.others.fullmatch(name[:_LONGEST_NAME]))
        return file_call(action, paths, cwd, not_work)

    def not_work(self, root: str) -> IsNotWork:
        return not_work_under(root, self.own_files)


def file_call(action: Action, paths: list[str], cwd: str, not_work: IsNotWork) -> ToolCall:
    if len(paths) > MOST_PATHS:
        return ToolCall(Action.OTHER)
    paths = [canonical(path, cwd) for path in paths]
    if action is Action.READ:
        return ToolCall(action, seen=tuple(paths), unknown=not paths)
    if action not in (Action.EDIT, Action.WRITE):
        return ToolCall(action)
    if not paths:
        return ToolCall(action, unknown=True)
    whole = action is Action.WRITE
    changes = tuple(Change(path, whole, None if whole else False) for path in paths if not not_work(path))
    return ToolCall(action if changes else Action.OTHER, changes=changes)


def shell_call(command: object, cwd: str, not_work: IsNotWork, tool: str = "") -> ToolCall:
    """`command` is a script, or a program and its arguments."""
    if not (script := script_of(command)):
        return ToolCall(Action.OTHER, unknown=True)
    if (start := _PATCH_IN_SHELL.match(script)) and (changes := patch_changes(script)):
        return patch_call(changes, canonical(start[1], cwd) if start[1] else cwd, not_work)
    # On Windows, a tool that is not named after Bash runs PowerShell.
    powershell = tool == "powershell" or (tool != "bash" and canonical(cwd)[1:2] == ":")
    return shell.classify(script, cwd, not_work, powershell=powershell)


def script_of(command: object) -> str:
    if isinstance(command, list) and all(isinstance(word, str) for word in command):
        is_wrapped = len(command) >= 3 and re.fullmatch(r"-[a-z]*c|-Command", command[-2])
        return str(command[-1]) if is_wrapped else shlex.join(command)
    return command if isinstance(command, str) else ""


def patch_changes(patch: str) -> list[Change]:
    """The files of a patch in OpenAI's format, which several agents use."""
    changes: dict[str, Change] = {}
    for header in _PATCH_HEADER.finditer(patch):
        if len(changes) > MOST_PATHS:
            break
        kind, path = header.groups()
        if kind == "Add File":  # after "Delete File", this replaces a file that was there
            changes[path] = Change(path, whole=True, created=path not in changes)
        elif kind != "Move to":
            changes[path] = Change(path)
    return list(changes.values())


def patch_call(changes: list[Change], cwd: str, not_work: IsNotWork) -> ToolCall:
    """A patch is a write if it only writes whole files, and otherwise an edit."""
    if len(changes) > MOST_PATHS:
        return ToolCall(Action.OTHER)
    spelt = (replace(change, path=canonical(change.path, cwd)) for change in changes)
    work = tuple(change for change in spelt if not not_work(change.path))
    if not work:
        return ToolCall(Action.OTHER) if changes else ToolCall(Action.EDIT, unknown=True)
    return ToolCall(Action.WRITE if all(change.whole for change in work) else Action.EDIT, changes=work)


def settle(call: ToolCall, ending: Ending, in_shell: bool) -> ToolCall:
    """The call as it counts now that it has ended."""
    outcome = ending.outcome
    if ending.exit_status and (ending.exit_status, call.action) != (_NO_MATCH, Action.SEARCH):
        outcome = Outcome.FAILED
    if outcome is Outcome.REJECTED:
        return ToolCall(Action.REJECTED, call.time)
    failed = outcome in (Outcome.FAILED, Outcome.BLOCKED, Outcome.REFUSED_UNREAD)
    if outcome is Outcome.REFUSED_UNREAD and call.changes:
        return ToolCall(Action.REFUSED_UNREAD, call.time, failed=True)
    # A command that ran keeps its class however it ended: a failing test is a test.
    if outcome is not Outcome.DONE and not (in_shell and outcome in (Outcome.FAILED, Outcome.STOPPED)):
        return ToolCall(Action.OTHER, call.time, failed=failed)
    if ending.created is not None:
        call = replace(call, changes=tuple(replace(each, created=ending.created) for each in call.changes))
    return replace(call, failed=True) if failed else call


def with_changes(call: ToolCall, recorded: tuple[Change, ...], root: str, not_work: IsNotWork) -> ToolCall:
    """Join the changes that the command's text shows with those that the agent recorded."""
    if not recorded:
        return replace(call, action=Action.EDIT) if call.action is Action.OTHER else call
    # The record names the files for which a pattern or a variable stood.
    changes = {each.path: each for each in call.changes if not UNKNOWN_NAME.search(each.path)}
    for change in recorded:
        if not not_work(path := canonical(change.path, root)):
            changes[path] = Change(path, path in changes and changes[path].whole, change.created)
    if not changes:
        return call
    wrote = all(each.whole or each.created for each in changes.values())
    return replace(call, action=Action.WRITE if wrote else Action.EDIT, changes=tuple(changes.values()))


@lru_cache(maxsize=16)
def not_work_under(root: str, own_files: re.Pattern[str]) -> IsNotWork:
    """Tells whether a file is temporary, or one of the agent's `own_files`, such as its plans."""

    @lru_cache(maxsize=1024)
    def is_not_work(path: str) -> bool:
        return is_scratch(path, root) or own_files.search(path) is not None

    return is_not_work


def _text(arguments: Mapping[str, Any], *names: str) -> str:
    return next((value for name in names if isinstance(value := arguments.get(name), str) and value), "")


def _paths(arguments: Mapping[str, Any]) -> list[str]:
    given = next(filter(None, map(arguments.get, _PATH_ARGUMENTS)), None)
    return [path for path in (given if isinstance(given, list) else [given]) if isinstance(path, str)]


def _mcp_action(name: str, arguments: Mapping[str, Any]) -> tuple[Action, list[str]]:
    """Each agent joins a server's name to its tool's in its own way, so every ending of the name is tried."""
    for start in (0, *(separator.end() for separator in _NAME_SEPARATOR.finditer(name[:_LONGEST_NAME]))):
        action, paths = mcp.file_action(name[start:], arguments)
        if action is not Action.OTHER:
            return action, paths
    return Action.OTHER, []
