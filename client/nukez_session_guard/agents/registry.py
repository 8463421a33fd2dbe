"""The agents that we can read. A new one needs a reader in this folder, and a line here."""

from typing import Any

from .claude_code.reader import ClaudeCode
from .codex.reader import Codex
from .copilot_cli.reader import CopilotCli
from .event_lines import EventLines
from .gemini_cli.reader import GeminiCli
from .opencode.reader import OpenCode
from .protocol import Agent

# A file is offered to each in turn. Claude Code's format has no mark of its own, so it comes last.
AGENTS: tuple[Agent[Any], ...] = (Codex(), CopilotCli(), GeminiCli(), OpenCode(), EventLines(), ClaudeCode())


def title_of(name: str) -> str:
    """An agent's name as people write it."""
    return next((agent.title for agent in AGENTS if agent.name == name), name)
