"""Our hooks in Codex's hooks.json. Codex runs none until its user trusts it. We never do that for them."""

import hashlib
import json
import os
import re
import shutil
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nukez_analysis.json_values import member

from ...errors import InputError, TranscriptError
from ...home.files import read_text
from ..files import open_regular
from ..hooks.command import HookCommand
from ..hooks.protocol import Hooks, Scope
from ..hooks.settings_file import Json, SettingsFile, handler, handler_after_call
from ..launching.settings import read_settings
from .reader import codex_home

_SESSION_END_SECONDS = 3  # the most that Codex allows
_FIRST_WITH_ASYNC = (0, 148)  # an earlier Codex drops a hook that it is not to wait for
_OPENING_BYTES = 4096


class CodexHooksFile(SettingsFile):
    needed_events = ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop", "SessionEnd")
    tool_events = ("PreToolUse", "PostToolUse")

    def handlers(self, command: HookCommand) -> dict[str, Json]:
        return {event: handler(command) for event in self.needed_events} | {
            "PreToolUse": handler(command.if_paused()),
            "PostToolUse": handler(command) if _drops_async_hooks() else handler_after_call(command),
            "SessionEnd": handler(command, _SESSION_END_SECONDS),
        }

    def missing_events(self) -> list[str]:
        dropped = [event for event, _, hook, _ in self.ours() if hook.get("async") and _drops_async_hooks()]
        return [*super().missing_events(), *dropped]

    def is_trusted(self, states: dict[str, Any]) -> bool:
        """Codex keeps a hash of each hook that was trusted, under the hook's file and place in it."""
        for event, group, hook, _ in self.ours():
            name = re.sub(r"(?<!^)(?=[A-Z])", "_", event).lower()
            place = f"{name}:{self.settings['hooks'][event].index(group)}:{group['hooks'].index(hook)}"
            state = states.get(f"{self.path}:{place}") or states.get(f"{self.path.resolve()}:{place}")
            if not isinstance(state, dict) or state.get("enabled") is False:
                return False
            if state.get("trusted_hash") != _hash(name, group, hook):
                return False
        return True


class CodexHooks(Hooks):
    agent = "codex"
    open = CodexHooksFile

    def is_installed(self) -> bool:
        return bool(codex_home().is_dir() or shutil.which("codex"))

    def files(self, scope: Scope) -> list[Path]:
        if scope is Scope.PROJECT:
            return list(dict.fromkeys([_in_main_checkout(own := Path.cwd() / ".codex/hooks.json"), own]))
        return [codex_home().absolute() / "hooks.json"] if scope is Scope.USER else []

    def switched_off(self) -> Iterator[str]:
        if _setting("features", "hooks") is False:
            yield f"features.hooks is false in {_config_file()}: remove it"

    def awaited_approval(self, path: Path) -> str | None:
        states, (read, *own) = _setting("hooks", "state"), self.files(Scope.PROJECT)
        if path == read and own and not own[0].parent.is_dir():
            return "run `nukez hooks install --scope project` in this worktree too, and then start `codex`"
        if isinstance(states, dict) and CodexHooksFile(read if path in own else path).is_trusted(states):
            return None
        return "start `codex`, and trust the hooks when it asks, or under /hooks"

    def transcripts_covered(self, scope: Scope, path: Path) -> list[Path]:
        return [path.with_name("sessions")] if scope is Scope.USER else []


def _drops_async_hooks() -> bool:
    """Going by the version that began the newest session. Its folders and files are named by date."""
    newest = codex_home() / "sessions"
    try:
        for pattern in ("[0-9]*", "[0-9]*", "[0-9]*", "rollout-*.jsonl"):
            newest = max(newest.glob(pattern))
        with open_regular(newest) as file:
            version = re.search(rb'"cli_version": ?"(\d{1,9})\.(\d{1,9})', file.read(_OPENING_BYTES))
    except (OSError, ValueError, TranscriptError):
        return False
    return version is not None and (int(version[1]), int(version[2])) < _FIRST_WITH_ASYNC


def _in_main_checkout(path: Path) -> Path:
    """In a linked worktree that has a `.codex` folder, Codex reads the main checkout's hooks instead."""
    top = next((each for each in path.parents if os.path.exists(each / ".git")), path.parent)
    try:
        link = (top / read_text(top / ".git").removeprefix("gitdir:").strip()).resolve()
    except InputError:
        return path
    is_linked = link.parts[-3:-1] == (".git", "worktrees")
    return link.parents[2] / path.relative_to(top) if is_linked else path


def _config_file() -> Path:
    return codex_home() / "config.toml"


def _setting(table: str, name: str) -> object:
    return member(read_settings(_config_file(), tomllib.loads), table, name)


def _hash(event: str, group: Json, hook: Json) -> str:
    identity = {**group, "event_name": event, "hooks": [{"async": False, **hook}]}
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return "sha256:" + hashlib.sha256(text.encode(errors="replace")).hexdigest()


HOOKS = CodexHooks()
