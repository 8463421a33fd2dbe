"""Our hooks in Gemini CLI's settings."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from nukez_analysis.json_values import member

from ...errors import InputError
from ..hooks.command import HookCommand
from ..hooks.protocol import Hooks, Scope
from ..hooks.settings_file import TIMEOUT_SECONDS, Json, SettingsFile, handler
from .comments import blank_comments, with_value
from .folders import chat_stores, gemini_folder
from .trust import is_trusted

_NAME = "nukez"  # of our hooks. `/hooks disable` takes it
_SYSTEM_FOLDERS = {"darwin": "/Library/Application Support/GeminiCli", "win32": r"C:\ProgramData\gemini-cli"}


class GeminiSettings(SettingsFile):
    needed_events = ("SessionStart", "BeforeAgent", "AfterTool", "AfterAgent", "SessionEnd")
    tool_events = ("AfterTool",)

    def handlers(self, command: HookCommand) -> dict[str, Json]:
        milliseconds = 1000 * TIMEOUT_SECONDS
        # Gemini CLI shows a hook's name while it runs, and else its whole command.
        return {event: {"name": _NAME} | handler(command, milliseconds) for event in self.needed_events}

    def _as_json(self, text: str) -> str:
        return blank_comments(text)

    def _rewritten(self, text: str, indent: str) -> str:
        if (plain := blank_comments(text)) == text:
            return super()._rewritten(text, indent)
        whole = text if plain.strip() else f"{text}\n{{}}\n"  # it may hold nothing but comments
        return with_value(whole, self.settings, indent)


class GeminiHooks(Hooks):
    agent = "gemini-cli"
    open = GeminiSettings

    def is_installed(self) -> bool:
        return bool(gemini_folder().is_dir() or shutil.which("gemini"))

    def files(self, scope: Scope) -> list[Path]:
        folders = {Scope.USER: [gemini_folder().absolute()], Scope.PROJECT: [Path.cwd() / ".gemini"]}
        return [folder / "settings.json" for folder in folders.get(scope, [])]

    def switched_off(self) -> Iterator[str]:
        paths = [_system_file(), *self.files(Scope.PROJECT), *self.files(Scope.USER)]
        for path, enabled in _said(paths, "hooksConfig", "enabled")[:1]:  # the first that says decides
            if enabled is False:
                yield f"hooksConfig.enabled is false in {path}: remove it"
        for path, names in _said(paths, "hooksConfig", "disabled"):  # all of these lists apply
            if isinstance(names, list) and _NAME in names:
                yield f'hooksConfig.disabled in {path} lists "{_NAME}": take it off that list'

    def awaited_approval(self, path: Path) -> str | None:
        said = _said([_system_file(), *self.files(Scope.USER)], "security", "folderTrust", "enabled")
        if is_trusted(Path.cwd(), asks=not said or said[0][1] is not False):
            return None
        return "start `gemini` in each project's folder, this one too, and trust the folder when it asks"

    def transcripts_covered(self, scope: Scope, path: Path) -> list[Path]:
        return [path.with_name("tmp"), *chat_stores()[1:]] if scope is Scope.USER else []


def _system_file() -> Path:
    """The administrator's settings, which override all others."""
    usual = Path(_SYSTEM_FOLDERS.get(sys.platform, "/etc/gemini-cli"), "settings.json")
    return Path(os.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or usual)


def _said(paths: list[Path], *names: str) -> list[tuple[Path, object]]:
    """The files that have a setting, each with its value."""
    found = []
    for path in paths:
        with suppress(InputError, OSError):
            value = member(GeminiSettings(path).settings, *names)
            found += [] if value is None else [(path, value)]
    return found


HOOKS = GeminiHooks()
