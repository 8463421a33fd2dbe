"""Class Claude Code's tool calls by their names and arguments."""

import re
from functools import partial

from msgspec.structs import asdict

from ...measure.events import Action, Change, ToolCall
from ...measure.paths import canonical, is_scratch
from .. import mcp, shell
from .entries import ToolInput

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


def classify(name: str, arguments: ToolInput | None, cwd: str, root: str) -> ToolCall:
    """The call as it counts until a result says otherwise. `root` is the folder where the session began."""
    action = _FILE_TOOLS.get(name, Action.OTHER)
    if arguments is None:
        return ToolCall(action)
    if name in SHELLS and isinstance(arguments.command, str):
        not_work = partial(is_not_work, root=root)
        return shell.classify(arguments.command, cwd, not_work, powershell=name == "PowerShell")
    if name.startswith("mcp__"):
        action, paths = mcp.file_action(name.rpartition("__")[2], asdict(arguments))
    else:
        paths = [path] if isinstance(path := arguments.file_path or arguments.notebook_path, str) else []
    if action in (Action.OTHER, Action.SEARCH) or not paths:
        return ToolCall(action)
    if action is Action.READ:
        return ToolCall(action, seen=tuple(canonical(path, cwd) for path in paths))
    if is_not_work(path := canonical(paths[0], cwd), root):
        return ToolCall(Action.OTHER)
    whole = action is Action.WRITE
    return ToolCall(action, changes=(Change(path, whole, created=None if whole else False),))


def is_not_work(path: str, root: str) -> bool:
    """Whether a file is temporary, or one of Claude Code's own plans and memories."""
    return is_scratch(path, root) or _PLANS_AND_MEMORY.search(path) is not None
