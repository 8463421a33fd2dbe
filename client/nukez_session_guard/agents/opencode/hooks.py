"""OpenCode has plugins in place of hooks. Ours is one file, which runs the same command as a hook would."""

import json
import os
import re
import shutil
from pathlib import Path

from ...errors import InputError
from ...home.files import read_text
from ..discovery import stamp
from ..hooks.command import HookCommand, parse_words
from ..hooks.protocol import Hooks, Scope
from .folders import config_folder, data_folder
from .reader import OpenCode

_COMMAND = re.compile(r"^const COMMAND = (\[.*\]);\r?$", re.MULTILINE)


class PluginFile:
    is_ours = True

    def __init__(self, path: Path) -> None:
        self.path = path
        self._text = self._original = read_text(path).replace("\r\n", "\n") if path.exists() else None
        if self._text is not None and self.command() is None:
            raise InputError(f"{path} is not the plugin that nukez writes: rename it, and try again")

    def command(self) -> HookCommand | None:
        found = _COMMAND.search(self._text or "")
        try:
            return parse_words([str(word) for word in json.loads(found[1])]) if found else None
        except ValueError:
            return None

    def missing_events(self) -> list[str]:
        return []

    def add(self, command: HookCommand) -> None:
        template = Path(__file__).with_name("plugin.js").read_text("utf-8")
        self._text = _COMMAND.sub(lambda _: f"const COMMAND = {json.dumps(command.words())};", template)

    def remove(self) -> None:
        self._text = None

    @property
    def changed(self) -> bool:
        return self._text != self._original

    def content(self) -> bytes | None:
        return None if self._text is None else self._text.encode()


class OpenCodeHooks(Hooks):
    agent = "opencode"
    open = PluginFile

    def is_installed(self) -> bool:
        return bool(
            Path(config_folder()).is_dir() or os.path.isdir(data_folder()) or shutil.which("opencode")
        )

    def files(self, scope: Scope) -> list[Path]:
        folders = {Scope.USER: [Path(config_folder()).absolute()], Scope.PROJECT: [Path.cwd() / ".opencode"]}
        return [folder / "plugins" / "nukez.js" for folder in folders.get(scope, [])]

    def transcripts_covered(self, scope: Scope, path: Path) -> list[Path]:
        return _databases() if scope is Scope.USER else []

    def find_moved(self, transcript: Path) -> Path | None:
        """Each release channel has a database of its own, and the plugin can't tell which is in use."""
        return next((each / transcript.name for each in _databases() if stamp(each / transcript.name)), None)


def _databases() -> list[Path]:
    return [place for place in OpenCode().places() if place.is_file()]


HOOKS = OpenCodeHooks()
