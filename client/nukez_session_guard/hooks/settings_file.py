"""One of Claude Code's settings files. All in it but our own hooks is somebody else's, and is kept."""

import copy
import json
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..home.files import decode_json, read_text, write_file
from .command import HookCommand, parse_command

EVENTS = ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop", "SessionEnd")

_TIMEOUT_SECONDS = 10


class SettingsFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._text = read_text(path) if path.exists() else ""
        self._original = decode_json(self._text, path) if self._text.strip() else {}
        self._check_shape()
        self._settings: dict[str, Any] = copy.deepcopy(self._original)

    @property
    def changed(self) -> bool:
        return bool(self._settings != self._original)

    @property
    def disables_hooks(self) -> bool | None:
        value = self._settings.get("disableAllHooks")
        return value if isinstance(value, bool) else None

    def commands(self) -> dict[str, HookCommand]:
        """Our command for each event that has it."""
        return {event: command for event, _, _, command in self._ours()}

    def add(self, command: HookCommand) -> None:
        """Give each event exactly one of our hooks. One that is there stays in its place."""
        missing = list(EVENTS)
        for event, group, hook, _ in list(self._ours()):
            if event in missing and group.get("matcher") in (None, "", "*"):
                hook["command"] = str(command)
                missing.remove(event)
            elif event in EVENTS:
                self._drop(event, group, hook)
        for event in missing:
            hook = {"type": "command", "command": str(command), "timeout": _TIMEOUT_SECONDS}
            matcher = {"matcher": "*"} if event == "PostToolUse" else {}
            events = self._settings["hooks"] = self._settings.get("hooks") or {}
            events[event] = [*(events.get(event) or []), {**matcher, "hooks": [hook]}]

    def remove(self) -> None:
        for event, group, hook, _ in list(self._ours()):
            self._drop(event, group, hook)

    def save(self, backup: Path) -> Path | None:
        """Write the file, indented and with line ends as it was. Returns `backup` if one was made."""
        indent = re.search(r'^([ \t]+)"', self._text, re.MULTILINE)
        text = json.dumps(self._settings, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
        if "\r\n" in self._text:
            text = text.replace("\n", "\r\n")
        existed = self.path.exists()
        if existed:
            write_file(backup, self.path.read_bytes())
        mode = stat.S_IMODE(self.path.stat().st_mode) if existed else 0o644
        write_file(self.path, text.encode("utf-8", "backslashreplace"), mode=mode)
        return backup if existed else None

    def _ours(self) -> Iterator[tuple[str, dict[str, Any], dict[str, Any], HookCommand]]:
        for event, groups in (self._settings.get("hooks") or {}).items():
            for group in _objects(groups):
                for hook in _objects(group.get("hooks")):
                    if command := parse_command(hook.get("command")):
                        yield event, group, hook, command

    def _drop(self, event: str, group: dict[str, Any], hook: dict[str, Any]) -> None:
        """Remove a hook, and whatever that leaves empty."""
        events = self._settings["hooks"]
        group["hooks"] = [other for other in group["hooks"] if other is not hook]
        if not group["hooks"]:
            events[event] = [other for other in events[event] if other is not group]
        if not events[event]:
            del events[event]
        if not events:
            del self._settings["hooks"]

    def _check_shape(self) -> None:
        if not isinstance(self._original, dict):
            raise InputError(f"{self.path} must hold a JSON object: fix it, and try again")
        events = self._original.get("hooks") or {}
        if not isinstance(events, dict):
            raise InputError(f'"hooks" in {self.path} must be an object of events: fix it, and try again')
        for event in EVENTS:
            if not isinstance(events.get(event) or [], list):
                raise InputError(f'"hooks.{event}" in {self.path} must be a list: fix it, and try again')


def _objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
