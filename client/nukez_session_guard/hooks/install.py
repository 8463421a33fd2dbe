"""Installing and removing the hooks."""

import os
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from ..agents.claude_code.discovery import projects_folder
from .command import HookCommand, own_program
from .mailbox import Mailbox, file_key
from .settings_file import SettingsFile


class Scope(StrEnum):
    USER = "user"
    PROJECT = "project"
    LOCAL = "local"

    @property
    def path(self) -> Path:
        if self is Scope.USER:
            return projects_folder().absolute().with_name("settings.json")
        return Path.cwd() / ".claude" / ("settings.json" if self is Scope.PROJECT else "settings.local.json")


@dataclass(frozen=True)
class Edit:
    path: Path
    changed: bool
    backup: Path | None = None
    command: HookCommand | None = None


def install(home: Path, scope: Scope, *, stop_guard: bool | None = None, nudge: bool | None = None) -> Edit:
    """An option that is None stays as it was installed before."""
    file = SettingsFile(scope.path)
    before = file.commands().values()
    if stop_guard is None:
        stop_guard = any(command.stop_guard for command in before)
    if nudge is None:
        nudge = any(command.nudge for command in before)
    if scope is Scope.PROJECT:
        command = HookCommand(stop_guard=stop_guard, nudge=nudge)
    else:
        moved = os.environ.get("NUKEZ_HOME") or os.environ.get("XDG_DATA_HOME")
        command = HookCommand(own_program(), stop_guard, nudge, str(home) if moved else None)
    file.add(command)
    # Remembered, so that it shows when something else takes the hooks out again.
    mailbox, key = Mailbox(home), file_key(str(file.path))
    mailbox.make()
    backup = _save(home, scope, file)
    if file.changed or not mailbox.read("installed", key):
        mailbox.write("installed", key, path=str(file.path), scope=scope)
    return Edit(file.path, file.changed, backup, command)


def uninstall(home: Path, scope: Scope) -> Edit:
    file = SettingsFile(scope.path)
    file.remove()
    backup = _save(home, scope, file)
    mailbox = Mailbox(home)
    mailbox.remove("installed", file_key(str(file.path)))
    for topic in mailbox.names("problems"):  # no later hook would resolve them
        mailbox.resolve(topic)
    return Edit(file.path, file.changed, backup)


def _save(home: Path, scope: Scope, file: SettingsFile) -> Path | None:
    if not file.changed:
        return None
    if scope is Scope.USER:
        return file.save(file.path.with_name(f"{file.path.name}.nukez-backup"))
    # Not in the repository, where a copy of ignored settings could be committed with their secrets.
    return file.save(home / "backups" / f"{file_key(str(file.path))}.json")
