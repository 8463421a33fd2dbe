"""A JSON file of settings with hooks in Claude Code's layout, which Codex and Gemini CLI share.

All in it but our own hooks is somebody else's, and is kept.
"""

import copy
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...home.files import decode_json, read_text
from .command import HookCommand, parse_command

TIMEOUT_SECONDS = 10

Json = dict[str, Any]


def handler(command: object, timeout: int = TIMEOUT_SECONDS) -> Json:
    return {"type": "command", "command": str(command), "timeout": timeout}


def handler_after_call(command: HookCommand) -> Json:
    """The agent need not wait for a note to be left. But its model hears only a hook that was waited for."""
    return handler(command) | ({} if command.nudge else {"async": True})


class SettingsFile(ABC):
    """A subclass says which hooks its agent gets."""

    is_ours = False
    needed_events: tuple[str, ...]
    tool_events: tuple[str, ...]  # those whose hooks take a matcher, which names tools

    def __init__(self, path: Path) -> None:
        self.path = path
        self._text = read_text(path) if path.exists() else ""
        plain = self._as_json(self._text)
        self._original = decode_json(plain, path) if plain.strip() else {}
        self._check_shape()
        self.settings: Json = copy.deepcopy(self._original)

    @abstractmethod
    def handlers(self, command: HookCommand) -> dict[str, Json]:
        """Our hook for each event."""

    @property
    def changed(self) -> bool:
        return bool(self.settings != self._original)

    def command(self) -> HookCommand | None:
        return next((command for _, _, _, command in self.ours()), None)

    def missing_events(self) -> list[str]:
        present = {event for event, _, _, _ in self.ours()}
        return [event for event in self.needed_events if event not in present]

    def add(self, command: HookCommand) -> None:
        """Give each event exactly one of our hooks. One that is there keeps its place and its timeout."""
        wanted = self.handlers(command)
        missing = list(wanted)
        for event, group, hook, _ in list(self.ours()):
            if event in missing and group.get("matcher") in (None, "", "*"):
                missing.remove(event)
                hook.pop("async", None)
                hook |= wanted[event] | {"timeout": hook.get("timeout", wanted[event]["timeout"])}
            elif event in wanted:
                self._drop(event, group, hook)
        for event in missing:
            matcher = {"matcher": "*"} if event in self.tool_events else {}
            events = self.settings["hooks"] = self.settings.get("hooks") or {}
            events[event] = [*(events.get(event) or []), {**matcher, "hooks": [wanted[event]]}]

    def remove(self) -> None:
        for event, group, hook, _ in list(self.ours()):
            self._drop(event, group, hook)

    def content(self) -> bytes:
        """Indented as the file was, and with the same line ends."""
        indent = re.search(r'^([ \t]+)"', self._text, re.MULTILINE)
        text = self._rewritten(self._text.replace("\r\n", "\n"), indent[1] if indent else "  ")
        if "\r\n" in self._text:
            text = text.replace("\n", "\r\n")
        return text.encode("utf-8", "backslashreplace")

    def ours(self) -> Iterator[tuple[str, Json, Json, HookCommand]]:
        """Each of our hooks, with its event, its group and its command."""
        for event, groups in (self.settings.get("hooks") or {}).items():
            for group in _objects(groups):
                for hook in _objects(group.get("hooks")):
                    if command := parse_command(hook.get("command")):
                        yield event, group, hook, command

    def _as_json(self, text: str) -> str:
        return text

    def _rewritten(self, text: str, indent: str) -> str:
        return json.dumps(self.settings, indent=indent, ensure_ascii=False) + "\n"

    def _drop(self, event: str, group: Json, hook: Json) -> None:
        """Remove a hook, and whatever that leaves empty."""
        events = self.settings["hooks"]
        group["hooks"] = [other for other in group["hooks"] if other is not hook]
        if not group["hooks"]:
            events[event] = [other for other in events[event] if other is not group]
        if not events[event]:
            del events[event]
        if not events:
            del self.settings["hooks"]

    def _check_shape(self) -> None:
        if not isinstance(self._original, dict):
            raise InputError(f"{self.path} must hold a JSON object: fix it, and try again")
        events = self._original.get("hooks") or {}
        if not isinstance(events, dict):
            raise InputError(f'"hooks" in {self.path} must be an object of events: fix it, and try again')
        for event in self.handlers(HookCommand()):
            if not isinstance(events.get(event) or [], list):
                raise InputError(f'"hooks.{event}" in {self.path} must be a list: fix it, and try again')


def _objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
