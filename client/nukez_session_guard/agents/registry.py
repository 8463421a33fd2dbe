"""The agents that we can read. A new one needs a reader in this folder, and a line here."""

from typing import Any

from .claude_code.reader import ClaudeCode
from .protocol import Agent

# A file is offered to each in turn. Claude Code's format has no mark of its own, so it comes last.
AGENTS: tuple[Agent[Any], ...] = (ClaudeCode(),)
