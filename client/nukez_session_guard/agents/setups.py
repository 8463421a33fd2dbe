"""A set-up as the disk shows it, where a transcript leaves it out. Of settings, only names are kept."""

import json
import os
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from nukez_analysis.json_values import as_mapping
from nukez_analysis.setups import INSTRUCTIONS, MCP_SERVERS, SKILLS

from ..measure.setup import Setup, digested, named, servers
from .claude_code.discovery import config_folders
from .codex.reader import codex_home
from .files import open_regular
from .gemini_cli.comments import parse_loosely
from .gemini_cli.folders import gemini_folder
from .opencode.folders import config_folder

_MOST_BYTES = 8 << 20


class _Layout(Struct, frozen=True):
    """Patterns of files. Those with `~/` are in the agent's own folder, and the rest in the project."""

    folder_name: str
    instructions: str
    skills: str
    settings: str
    servers_key: str = "mcpServers"


_LAYOUTS = {
    "claude-code": _Layout(
        "~/.claude",
        "~/CLAUDE.md ~/rules/*.md CLAUDE.md CLAUDE.local.md .claude/CLAUDE.md .claude/rules/*.md",
        "~/skills .claude/skills",
        "~/.claude.json ~/../.claude.json .mcp.json",
    ),
    "codex": _Layout(
        "~/.codex",
        "~/AGENTS.md ~/AGENTS.override.md AGENTS.md AGENTS.override.md",
        "~/skills ~/../.agents/skills .agents/skills .codex/skills",
        "~/config.toml .codex/config.toml",
        "mcp_servers",
    ),
    "gemini-cli": _Layout(
        "~/.gemini",
        "~/GEMINI.md GEMINI.md",
        "~/skills ~/../.agents/skills .gemini/skills .agents/skills",
        "~/settings.json .gemini/settings.json",
    ),
    "opencode": _Layout(
        "~/.config/opencode",
        "~/AGENTS.md AGENTS.md CLAUDE.md",
        "~/skill ~/skills .opencode/skill .opencode/skills .claude/skills .agents/skills",
        "~/opencode.json ~/opencode.jsonc opencode.json opencode.jsonc .opencode/opencode.json",
        "mcp",
    ),
}


def setup_on_disk(agent: str, transcript: Path, folders: list[Path]) -> Setup:
    """`folders` are the session's own, and those above it in the repository."""
    if not (layout := _LAYOUTS.get(agent)) or not folders:
        return {}
    own = _own_folder(agent, transcript)

    def find(patterns: str, below: str = "") -> Iterator[tuple[str, Path]]:
        for pattern in patterns.split():
            is_own = pattern.startswith("~/")
            for folder in [own] if is_own else folders:
                for file in folder.glob(pattern.removeprefix("~/") + below):
                    yield f"{layout.folder_name}/" * is_own + file.relative_to(folder).as_posix(), file

    try:
        settings = [_settings(file) for _, file in find(layout.settings)]
        # Claude Code keeps a project's private servers in the user's file.
        settings += [as_mapping(as_mapping(each.get("projects")).get(str(folders[-1]))) for each in settings]
        listed = [item for each in settings for item in as_mapping(each.get(layout.servers_key)).items()]
        return {
            INSTRUCTIONS: digested((name, _text(file)) for name, file in find(layout.instructions)),
            SKILLS: named(file.parent.name for _, file in find(layout.skills, "/*/SKILL.md")),
            MCP_SERVERS: servers(
                name for name, server in listed if as_mapping(server).get("enabled") is not False
            ),
        }
    except (OSError, ValueError, RecursionError):
        return {}  # a part that is only half known would look like a change


def _own_folder(agent: str, transcript: Path) -> Path:
    """A transcript's place tells which of the user's accounts it ran under."""
    store, usual = {
        "claude-code": ("projects", config_folders()[0]),
        "codex": ("sessions", codex_home()),
        "gemini-cli": (None, gemini_folder()),
        "opencode": (None, Path(config_folder())),
    }[agent]
    return next((each.parent for each in transcript.parents if each.name == store), usual)


def _text(file: Path) -> str:
    if not os.path.isfile(file):
        return ""
    with open_regular(file) as opened:
        return opened.read(_MOST_BYTES).decode("utf-8-sig", errors="replace")


def _settings(file: Path) -> Mapping[str, Any]:
    if not (text := _text(file)).strip() or file.suffix == ".toml":
        return tomllib.loads(text)
    with suppress(ValueError):
        return as_mapping(json.loads(text))
    return as_mapping(parse_loosely(text))
