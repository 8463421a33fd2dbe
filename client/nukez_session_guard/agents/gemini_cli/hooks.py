"""Our hooks in Gemini CLI's settings."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...errors import InputError
from ..hooks.command import HookCommand
from ..hooks.protocol import Hooks, Scope
from ..hooks.settings_file import TIMEOUT_SECONDS, Json, SettingsFile, handler
from .comments import blank_comments, with_value
from .reader import gemini_folder


class GeminiSettings(SettingsFile):
    needed_events = ("SessionStart", "BeforeAgent", "AfterTool", "AfterAgent", "SessionEnd")
    tool_events = ("AfterTool",)

    def handlers(self, command: HookCommand) -> dict[str, Json]:
        milliseconds = 1000 * TIMEOUT_SECONDS
        # Gemini CLI shows a hook's name while it runs, and else its whole command.
        return {event: {"name": "nukez"} | handler(command, milliseconds) for event in self.needed_events}

    def _as_json(self, text: str) -> str:
        return blank_comments(text)

    def _rewritten(self, text: str, indent: str) -> str:
        if (plain := blank_comments(text)) == text:
            return super()._rewritten(text, indent)
        whole = text if plain.strip() else f"{text}\n{{}}\n"  # it may hold nothing but comments
        return with_value(whole, self.settings, indent)


class GeminiHooks(Hooks):
    agent = "gemini-cli"

    def is_installed(self) -> bool:
        return bool(gemini_folder().is_dir() or shutil.which("gemini"))

    def files(self, scope: Scope) -> list[Path]:
        folders = {Scope.USER: [gemini_folder().absolute()], Scope.PROJECT: [Path.cwd() / ".gemini"]}
        return [folder / "settings.json" for folder in folders.get(scope, [])]

    def open(self, path: Path) -> GeminiSettings:
        return GeminiSettings(path)

    def switched_off(self) -> Iterator[str]:
        for path in (*self.files(Scope.PROJECT), *self.files(Scope.USER)):  # the narrower one decides
            with suppress(InputError):
                config = self.open(path).settings.get("hooksConfig")
                if isinstance(config, dict) and "enabled" in config:
                    if config["enabled"] is False:
                        yield f"hooksConfig.enabled is false in {path}: remove it"
                    return

    def transcripts_covered(self, scope: Scope, path: Path) -> list[Path]:
        return [path.with_name("tmp")] if scope is Scope.USER else []


HOOKS = GeminiHooks()
