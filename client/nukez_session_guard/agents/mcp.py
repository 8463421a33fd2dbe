"""MCP tools that work on local files: the reference filesystem server's, Desktop Commander's and Serena's.

The user chooses a server's name, so a tool is known by its own name and by taking a local path.
"""

from collections.abc import Mapping
from typing import Any

from ..measure.events import Action

_NAMES = {
    Action.READ: "read_file read_text_file read_media_file read_multiple_files",
    Action.SEARCH: "search_files search_code start_search directory_tree get_symbols_overview",
    Action.EDIT: "edit_file edit_block replace_content replace_regex replace_symbol_body rename_symbol"
    " insert_after_symbol insert_before_symbol insert_at_line replace_lines delete_lines safe_delete_symbol",
    Action.WRITE: "write_file create_text_file",
}
_ACTIONS = {name: action for action, names in _NAMES.items() for name in names.split()}
# Serena's searches cover the whole project when they are given no path.
_PROJECT_SEARCHES = ("search_for_pattern", "find_symbol", "find_referencing_symbols", "find_file")


def file_action(tool: str, arguments: Mapping[str, Any]) -> tuple[Action, list[str]]:
    """What a tool does, given its name without the server's, and the files that it does it to."""
    given = next(filter(None, map(arguments.get, ("file_path", "path", "relative_path", "paths"))), None)
    paths = [
        path
        for path in (given if isinstance(given, list) else [given])
        if isinstance(path, str) and "://" not in path
    ]
    if tool in _PROJECT_SEARCHES:
        shows_code = tool == "find_symbol" and paths and arguments.get("include_body")
        return (Action.READ, paths) if shows_code else (Action.SEARCH, [])
    if not paths or arguments.get("repo") or arguments.get("dryRun"):
        return Action.OTHER, []
    action = _ACTIONS.get(tool, Action.OTHER)
    return Action.EDIT if action is Action.WRITE and arguments.get("mode") == "append" else action, paths
