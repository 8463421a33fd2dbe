"""The sessions read on this machine. Each is resumed where it stopped, by any number of processes.

A session's counts, its place in its files and the ids that it counted change in one transaction, so a
crash at any moment loses only work that will be done again.
"""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from ..agents.claude_code.discovery import Transcript, find_transcripts, identify
from ..agents.claude_code.reading import UNKNOWN_FORMAT
from ..errors import TranscriptError
from ..home.database import Database
from ..measure.phrases import Phrases
from ..measure.snapshot import BehavioralSnapshot
from .projects import check_name, load_aliases, project_name, resolve_alias
from .schema import MIGRATIONS, Summary, remembered_name
from .update import Update

_BYTES_PER_TRANSACTION = 256 << 20  # a scan lets waiting hooks in between


@dataclass(frozen=True, slots=True)
class LocalSession:
    snapshot: BehavioralSnapshot
    source: Path
    cwd: str
    warnings: tuple[str, ...] = ()  # what could not be read
    unfinished: bool = False  # its last line is half written

    @property
    def active(self) -> bool:
        """Whether there is anything to measure. Many transcripts hold only a chat, or nothing."""
        return bool(
            self.snapshot.total_tool_calls or self.snapshot.total_interrupts or self.snapshot.stop_phrases
        )

    @property
    def unknown_format(self) -> bool:
        return any(warning.endswith(UNKNOWN_FORMAT) for warning in self.warnings)


@dataclass(frozen=True, slots=True)
class Scan:
    sessions: list[LocalSession]  # the active ones, in order of start
    warnings: list[str]
    idle: list[Path]  # transcripts with nothing to measure


class History:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._database = Database(home / "history.db", MIGRATIONS)

    def update(self, transcript: Path, project: str | None = None) -> LocalSession:
        """Read what is new in a transcript and its subagents'. `project` names the session for good."""
        found, aliases = identify(transcript), load_aliases(self._home)
        with self._database.writing() as connection:
            Update(connection, Phrases.load(self._home)).read(found, project and check_name(project))
            return _select(connection, aliases, found.session_id)[0]

    def update_all(self, paths: Iterable[Path], progress: Callable[[int, int], None] | None = None) -> Scan:
        """Read what is new at or under `paths`. `progress` is told the bytes done, and their total."""
        transcripts, warnings = find_transcripts(paths)
        phrases, read = Phrases.load(self._home), set()
        done, total = 0, sum(transcript.size for transcript in transcripts)
        if progress and transcripts:
            progress(done, total)
        for group in _groups(transcripts):
            with self._database.writing() as connection:
                update = Update(connection, phrases)
                for transcript in group:
                    try:
                        warnings += update.read(transcript)
                        read.add(transcript.session_id)
                    except TranscriptError as error:
                        warnings.append(str(error))
                    done += transcript.size
                    if progress:
                        progress(done, total)
        sessions = [each for each in self._all() if each.snapshot.session_id in read]
        warnings += [
            f"{each.source}: the last line is unfinished, and was skipped"
            for each in sessions
            if each.unfinished
        ]
        idle = [each.source for each in sessions if not each.active]
        return Scan([each for each in sessions if each.active], list(dict.fromkeys(warnings)), idle)

    def keep_names(self, sessions: Iterable[LocalSession]) -> None:
        """Store the project that each session was given, if it is another than it had."""
        aliases = load_aliases(self._home)
        with self._database.writing() as connection:
            stored = dict(connection.execute("SELECT session_id, project FROM sessions"))
            connection.executemany(
                "UPDATE sessions SET project = ?, named = 1 WHERE session_id = ?",
                [
                    (snapshot.project_id, snapshot.session_id)
                    for snapshot in (each.snapshot for each in sessions)
                    if snapshot.project_id != resolve_alias(stored.get(snapshot.session_id, ""), aliases)
                ],
            )

    def sessions(self, project: str | None = None, *, idle: bool = False) -> list[LocalSession]:
        """The sessions read so far, in order of start, even if deleted. `idle` adds those not active."""
        return [
            each
            for each in self._all()
            if (idle or each.active) and project in (None, each.snapshot.project_id)
        ]

    def session(self, session_id: str) -> LocalSession | None:
        with self._database.reading() as connection:
            return next(iter(_select(connection, load_aliases(self._home), session_id)), None)

    def projects(self) -> list[str]:
        return sorted({each.snapshot.project_id for each in self.sessions()})

    def project_for(self, cwd: str | Path) -> str:
        """The project that a session in `cwd` would belong to."""
        folder = os.fsencode(cwd).decode(errors="replace")
        with self._database.reading() as connection:
            name = project_name(os.fspath(cwd), remembered_name(connection, folder))
        return resolve_alias(name, load_aliases(self._home))

    def _all(self) -> list[LocalSession]:
        with self._database.reading() as connection:
            sessions = _select(connection, load_aliases(self._home))
        return sorted(sessions, key=lambda each: (each.snapshot.start, each.snapshot.session_id))


def _select(
    connection: sqlite3.Connection, aliases: dict[str, str], session_id: str | None = None
) -> list[LocalSession]:
    query = "SELECT source, project, summary FROM sessions"
    rows = (
        connection.execute(f"{query} WHERE session_id = ?", [session_id])
        if session_id
        else connection.execute(query)
    )
    sessions = []
    for source, project, stored in rows:
        summary = msgspec.msgpack.decode(stored, type=Summary)
        snapshot = replace(summary.snapshot, project_id=resolve_alias(project, aliases))
        warnings = tuple(map(os.fsdecode, summary.warnings))
        sessions.append(
            LocalSession(snapshot, Path(os.fsdecode(source)), summary.cwd, warnings, summary.unfinished)
        )
    return sessions


def _groups(transcripts: list[Transcript]) -> Iterator[list[Transcript]]:
    group, size = [], 0
    for transcript in transcripts:
        group.append(transcript)
        size += transcript.size
        if size >= _BYTES_PER_TRANSACTION:
            yield group
            group, size = [], 0
    if group:
        yield group
