"""Kept importable for programs written for 0.1.0. Claude Code's reader is `agents.claude_code`."""

from .recording.adapter import ClaudeCodeAdapter

__all__ = ["ClaudeCodeAdapter"]
