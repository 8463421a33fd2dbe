"""What the reader of one agent provides.

A session is named by a path, its *source*. That is its transcript's file. In a store that holds many
sessions, it is the store's path followed by the session's id, as in `opencode.db/ses_123`.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol, TypeVar

from msgspec import Struct, field

from ..measure.events import Event
from ..measure.setup import Setup
from .files import printable_id
from .lines import Cursors

# When a session began, whether it is marked as a copy, when it ended, and its id.
Rank = tuple[float, bool, str, str]

# Given some ids, keep and return those that no session has counted yet.
Claim = Callable[[set[str]], set[str]]


class Transcript(Struct):
    """The record of one session."""

    agent: "Agent[Any]"
    path: Path  # its source
    session_id: str
    rank: Rank  # of two sessions that hold the same history, the lower one made it
    size: int
    subagents: list[Path] = field(default_factory=list)  # and any later files of the main thread
    oldest: float = math.inf  # the time of its first entry, where a fork's may be before the session's start


class Remarks(Struct):
    """What a reader has to say about a session, besides its events."""

    unknown_format: bool = False  # its calls can't be found, or not all of them
    troubles: list[str] = field(default_factory=list)  # what else it could not make sense of
    project: str | None = None  # a name for the project, if its folder is gone or is no repository
    checkout: str | None = None  # the folder of the main checkout, whose name then serves
    reports: frozenset[str] = frozenset()  # counts that this session shows, besides the agent's usual ones


class Translation(Protocol):
    """What a reader remembers between reads. It must be plain data, so that it can be stored."""

    root: str  # the folder where the session began
    agent: dict[str, str]  # the snapshot's `agent`: name, model, version and settings
    span: list[float]  # the session's first and last times, or nothing
    setup: Setup  # what the transcript shows of it

    def provisional(self) -> Iterator[Event]:
        """The events that are still held back, as they count if nothing more is written."""


State = TypeVar("State", bound=Translation)


class Agent(Protocol[State]):
    name: str  # as in a snapshot
    title: str  # as people write it
    revision: int  # raised when the same transcript would count differently
    reports: frozenset[str]  # the optional counts that it can see. The rest are unknown, not 0
    translation: type[State]

    def places(self) -> list[Path]:
        """The folders and files where it would keep its sessions on this machine. They need not exist."""

    def ignores(self, file: str) -> bool:
        """Whether this path, with forward slashes, is that of a file of the agent's that is no transcript."""

    def recognises(self, file: Path, opening: bytes) -> bool:
        """Whether a file that begins with these bytes is in its format."""

    def sources(self, file: Path, since: float) -> dict[Path, int]:
        """The sessions that a file of its own records a part of, each with a number that changes with it.

        A store of many sessions leaves out those that have not changed after the time `since`.
        """

    def identify(self, source: Path) -> Transcript:
        """The session with this source. Raises TranscriptError or OSError."""

    def read(
        self, transcript: Transcript, state: State, cursors: Cursors, claim: Claim
    ) -> Iterator[list[Event]]:
        """The events since the last read, in batches. It opens the session's files through `cursors`."""

    def remarks(self, transcript: Transcript, state: State) -> Remarks: ...


def transcript_of(
    agent: Agent[Any], file: Path, session_id: str, start: float, subagents: Iterable[Path] = ()
) -> Transcript:
    """The transcript of a session that has a file of its own, and begins later than any that it copies."""
    session_id = printable_id(session_id)
    return Transcript(
        agent, file, session_id, (start, False, "", session_id), file.stat().st_size, [*subagents]
    )
