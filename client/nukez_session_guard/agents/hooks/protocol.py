"""What it takes to install, inspect and remove one agent's hooks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import Protocol

from .command import HookCommand


class Scope(StrEnum):
    USER = "user"  # all of the user's projects
    PROJECT = "project"  # the working folder, in a file that the team shares
    LOCAL = "local"  # the working folder, in a file of the user's own


class HookFile(Protocol):
    """A file of an agent's that can hold our hooks. Nothing here writes to it."""

    path: Path
    is_ours: bool  # we wrote all of it, so it needs no backup

    def command(self) -> HookCommand | None:
        """Our command, if the file holds it."""

    def missing_events(self) -> list[str]:
        """The events that it lacks our hook for, and without which sessions go unrecorded."""

    def add(self, command: HookCommand) -> None: ...

    def remove(self) -> None: ...

    @property
    def changed(self) -> bool: ...

    def content(self) -> bytes | None:
        """What the file should hold now. None means that it should be deleted."""


class Hooks(ABC):
    agent: str  # the name of its reader
    open: Callable[[Path], HookFile]
    """Raises InputError if the file is there, and can't be changed without harm."""
    has_status_line = False

    @abstractmethod
    def is_installed(self) -> bool:
        """Whether the agent is on this machine."""

    @abstractmethod
    def files(self, scope: Scope) -> list[Path]:
        """Where that scope's hooks go. There are none if the agent has no such scope."""

    def switched_off(self) -> Iterator[str]:
        """The settings that keep all hooks from running here, each with its fix."""
        yield from ()

    def enabled_plugin(self) -> str | None:
        """If the user has our hooks as a plugin that the agent installed, the command that removes it."""
        return None

    def awaited_approval(self, path: Path) -> str | None:
        """What the user has yet to do before the agent runs the hooks in this file."""
        return None

    def transcripts_covered(self, scope: Scope, path: Path) -> list[Path]:
        """Folders in which every session should fire the hooks in this file."""
        return []

    def find_moved(self, transcript: Path) -> Path | None:
        """Where a transcript is, if it is not where a hook said."""
        return None
