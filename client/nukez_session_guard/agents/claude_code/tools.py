"""Class Claude Code's tool calls by their names and arguments."""

import re

from msgspec.structs import asdict

from ...measure.events import Action, ToolCall
from .. import mcp, shell
from ..calls import file_call, not_work_under
from .entries import ToolInput

SHELLS = ("Bash", "PowerShell")
_FILE_TOOLS = {
    **dict.fromkeys(("Read", "View", "NotebookRead"), Action.READ),
    **dict.fromkeys(("Grep", "Glob"), Action.SEARCH),
    **dict.fromkeys(("Edit", "MultiEdit", "NotebookEdit"), Action.EDIT),
    "Write": Action.WRITE,
}
# Those that are known to leave the project's files alone.
_OTHER_TOOLS = re.compile(
    r"(?:Task|Todo|Web|Cron|Team|Send|Kill|Enter|Exit)\w*|\w*Mcp\w+|\w*Agents?|AskUserQuestion|BashOutput"
    r"|LS|LSP|Monitor|ScheduleWakeup|Skill|SlashCommand|StructuredOutput|ToolSearch|Workflow|exit_plan_mode"
)
_NO_ARGUMENTS = ToolInput()
PLANS_AND_MEMORY = re.compile(
    r"/\.claude[^/]*/(?:plans|todos|agent-memory[^/]*|projects/[^/]+/(?:[^/]+/)?(?:session-)?memory)/"
)


def classify(name: str, arguments: ToolInput | None, cwd: str, root: str) -> ToolCall:
    """The call as it counts until a result says otherwise. `root` is the folder where the session began."""
    arguments, not_work = arguments or _NO_ARGUMENTS, not_work_under(root, PLANS_AND_MEMORY)
    if name in SHELLS:
        if not isinstance(arguments.command, str):
            return ToolCall(Action.OTHER, unknown=True)
        return shell.classify(arguments.command, cwd, not_work, powershell=name == "PowerShell")
    if action := _FILE_TOOLS.get(name):
        path = arguments.file_path or arguments.notebook_path
        return file_call(action, [path] if isinstance(path, str) else [], cwd, not_work)
    if name.startswith("mcp__"):
        return file_call(*mcp.file_action(name.rpartition("__")[2], asdict(arguments)), cwd, not_work)
    return ToolCall(Action.OTHER, unknown=not _OTHER_TOOLS.fullmatch(name))
