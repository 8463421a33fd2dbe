"""`nukez statusline`, for its help. To start fast, `__main__` runs it without loading this."""

from ..hooks.statusline import main
from .terminal import JsonOption


def command(as_json: JsonOption = False) -> None:
    """Print one line for Claude Code's status line. `nukez hooks install --status-line` sets it up."""
    main(["--json"] * as_json)
