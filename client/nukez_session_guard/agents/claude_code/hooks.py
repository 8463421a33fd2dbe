"""Our hooks and status line in Claude Code's settings."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...errors import InputError
from ..hooks.command import HookCommand, parse_command
from ..hooks.protocol import Hooks, Scope
from ..hooks.settings_file import Json, SettingsFile, handler, handler_after_call
from .discovery import config_folders
from .policy import managed_settings

_STATUS_LINE_SECONDS = 10
_PLUGIN = "nukez@nukez"  # its name, and its marketplace's


class ClaudeSettings(SettingsFile):
    needed_events = ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop", "SessionEnd")
    tool_events = ("PreToolUse", "PostToolUse", "PostToolUseFailure")

    def handlers(self, command: HookCommand) -> dict[str, Json]:
        return {event: handler(command) for event in self.needed_events} | {
            "PreToolUse": handler(command.if_paused()),
            "PostToolUse": handler_after_call(command),
            "PostToolUseFailure": handler_after_call(command),
        }

    def command(self) -> HookCommand | None:
        command = super().command()
        return command and replace(command, status_line=self._has_our_status_line())

    def add(self, command: HookCommand) -> None:
        super().add(command)
        if not command.status_line:
            self._remove_status_line()
        elif self._has_our_status_line():
            self.settings["statusLine"]["command"] = command.for_status_line()
        elif not any(file.has_other_status_line() for file in (self, *self._files_beneath())):
            line = {"type": "command", "command": command.for_status_line()}
            # Claude Code redraws the line as a turn ends, which is before the worker has read that turn.
            self.settings["statusLine"] = line | {"refreshInterval": _STATUS_LINE_SECONDS}

    def remove(self) -> None:
        super().remove()
        self._remove_status_line()

    def has_other_status_line(self) -> bool:
        return bool(self.settings.get("statusLine")) and not self._has_our_status_line()

    def _has_our_status_line(self) -> bool:
        line = self.settings.get("statusLine")
        return isinstance(line, dict) and parse_command(line.get("command"), "statusline") is not None

    def _remove_status_line(self) -> None:
        if self._has_our_status_line():
            del self.settings["statusLine"]

    def _files_beneath(self) -> Iterator["ClaudeSettings"]:
        """The wider scopes' settings, whose status line one in this file would hide."""
        for scope in Scope:
            if self.path in HOOKS.files(scope):
                return
            yield from _readable(scope)


class ClaudeCodeHooks(Hooks):
    agent = "claude-code"
    has_status_line = True
    open = ClaudeSettings

    def is_installed(self) -> bool:
        return bool(
            os.environ.get("CLAUDE_CONFIG_DIR") or config_folders()[0].is_dir() or shutil.which("claude")
        )

    def files(self, scope: Scope) -> list[Path]:
        if scope is Scope.USER:
            return [folder.absolute() / "settings.json" for folder in config_folders()]
        return [
            Path.cwd() / ".claude" / ("settings.json" if scope is Scope.PROJECT else "settings.local.json")
        ]

    def switched_off(self) -> Iterator[str]:
        yield from _forbidden_by_policy()
        for scope in reversed(Scope):  # the narrowest scope that speaks of it decides
            said = {file.path: file.settings.get("disableAllHooks") for file in _readable(scope)}
            yield from (f"disableAllHooks is set in {path}: remove it" for path in said if said[path] is True)
            if any(isinstance(value, bool) for value in said.values()):
                return

    def enabled_plugin(self) -> str | None:
        for scope in reversed(Scope):
            for file in _readable(scope):
                if isinstance(plugins := file.settings.get("enabledPlugins"), dict) and _PLUGIN in plugins:
                    return f"claude plugin uninstall {_PLUGIN} --scope {scope}" if plugins[_PLUGIN] else None
        return None

    def transcripts_covered(self, scope: Scope, path: Path) -> list[Path]:
        if scope is Scope.USER:
            return [path.with_name("projects")]
        here = re.sub(r"[^A-Za-z0-9]", "-", str(Path.cwd()))
        return [folder / "projects" / here for folder in config_folders()]

    def find_moved(self, transcript: Path) -> Path | None:
        """Claude Code moves a transcript to another project's folder when the session enters a worktree."""
        with suppress(OSError, ValueError):
            for folder in transcript.parent.parent.iterdir():
                if os.path.isfile(folder / transcript.name):
                    return folder / transcript.name
        return None


def _forbidden_by_policy() -> Iterator[str]:
    managed = dict(managed_settings())
    plugins = [settings.get("enabledPlugins") for settings in managed.values()]
    is_managed = any(isinstance(each, dict) and each.get(_PLUGIN) for each in plugins)
    for path, settings in managed.items():
        if settings.get("disableAllHooks") is True:
            yield f"disableAllHooks is set in {path}: ask its administrator, or use `nukez watch`"
        elif settings.get("allowManagedHooksOnly") is True and not is_managed:
            yield (
                f"allowManagedHooksOnly is set in {path}: ask its administrator to enable the plugin "
                f"{_PLUGIN} there, or use `nukez watch`"
            )


def _readable(scope: Scope) -> Iterator[ClaudeSettings]:
    for path in HOOKS.files(scope):
        with suppress(InputError):
            yield ClaudeSettings(path)


HOOKS = ClaudeCodeHooks()
