"""The sessions read on this machine. Each is resumed where it stopped, by any number of processes.

A session's counts, its place in its files and the ids that it counted change in one transaction, so a
crash at any moment loses only work that will be done again.
"""

import math
import os
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from nukez_analysis.dates import day, is_ahead
from nukez_analysis.session import Session

from ..agents.discovery import changed_since, find_transcripts, identify, places
from ..agents.files import CLOCK_TICK_SECONDS
from ..agents.protocol import Transcript
from ..agents.registry import AGENTS
from ..errors import InputError, TranscriptError
from ..home.database import Database, decode_row
from ..measure.phrases import Phrases
from .drafts import drafting
from .projects import check_name, declared_name, load_aliases, project_name, resolve_alias
from .schema import MIGRATIONS, SUMMARIES, is_active, remembered_name
from .setups import KeptSetup, SetupChange, name_changes
from .update import Update, as_json

_BYTES_PER_TRANSACTION = 256 << 20  # a scan lets waiting hooks in between
_READERS = " ".join(f"{agent.name}/{agent.revision}" for agent in AGENTS)

Progress = Callable[[int, int], None]  # it is told the bytes done, and their total


@dataclass(frozen=True, slots=True, kw_only=True)
class LocalSession(Session):
    """A session as it was read from its transcript."""

    transcript: Path
    cwd: str
    warnings: tuple[str, ...] = ()  # what could not be read
    unfinished: bool = False  # its last line is half written
    named: bool = False  # the user gave it its project's name, as with `--as` or an alias

    @property
    def active(self) -> bool:
        return is_active(self.snapshot)

    @property
    def partly_read(self) -> bool:
        """Whether the reader knows that it missed some of what the agent did."""
        return bool(self.snapshot.partly_read)


@dataclass(frozen=True, slots=True)
class Scan:
    sessions: list[LocalSession]  # the active ones, in order of start
    warnings: list[str]
    idle: list[Path]  # transcripts with nothing to measure


class History:
    """`sessions`, `update_all` and an unbounded `recent` cost more as history grows. The rest don't."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._database = Database(home / "history.db", MIGRATIONS)

    def update(self, transcript: Path, project: str | None = None) -> LocalSession:
        """Read what is new in a transcript and its subagents'. `project` names the session for good."""
        found = identify(transcript)
        with self._database.writing() as connection:
            Update(connection, Phrases.load(self._home), self._home).read(
                found, project and check_name(project)
            )
            return self._select(connection, "session_id = ?", found.session_id)[0]

    def update_all(
        self, paths: Iterable[Path] | None, progress: Progress | None = None, *, parallel: bool = False
    ) -> Scan:
        """Read what is new at or under `paths`, and give the sessions there.

        None stands for every agent's own places, and gives the whole record, since agents delete their
        transcripts in time. `parallel` may fork this process, which must then have no other threads.
        """
        began, tops = time.time(), None if paths is None else [*paths]
        record = self.sessions(idle=True) if tops is None else []
        transcripts, warnings = find_transcripts(tops, self._unchanged(record, began))
        warnings += self._read(transcripts, progress, parallel)
        self._note_read(set(places()).intersection(places() if tops is None else tops), began)
        read = self.with_ids({transcript.session_id for transcript in transcripts})
        warnings += [warning for each in read for warning in _passing_warnings(each, began)]
        sessions = sorted({each.id: each for each in (*record, *read)}.values(), key=lambda each: each.order)
        idle = [each.transcript for each in sessions if not each.active]
        return Scan([each for each in sessions if each.active], list(dict.fromkeys(warnings)), idle)

    def refresh(self) -> None:
        """Read only what has changed in the agents' own places, and what an older revision counted."""
        began = time.time()
        read_at = self._read_at(began)
        sources = _changed_sources(read_at) | (set() if read_at else self._outdated_sources())
        transcripts = []
        for source in sources:
            with suppress(TranscriptError):  # a scan names these
                transcripts.append(identify(source))
        self._read(sorted(transcripts, key=lambda transcript: transcript.rank))
        if sources or not read_at:
            self._note_read(places(), began)

    def keep_names(self, sessions: Collection[LocalSession]) -> None:
        """Store the project that each session was given, if it is another than it had."""
        aliases = load_aliases(self._home)
        with self._database.writing() as connection:
            stored = dict(
                connection.execute(
                    "SELECT session_id, project FROM sessions"
                    " WHERE session_id IN (SELECT value FROM json_each(?))",
                    [as_json({each.id for each in sessions})],
                )
            )
            connection.executemany(
                "UPDATE sessions SET project = ?, named = 1 WHERE session_id = ?",
                [
                    (each.project, each.id)
                    for each in sessions
                    if each.project != resolve_alias(stored.get(each.id, ""), aliases)
                ],
            )

    def sessions(self, *, idle: bool = False) -> list[LocalSession]:
        """Every session read so far, in order of start, even if deleted. `idle` adds those not active."""
        with self._database.reading() as connection:
            return self._select(connection, "active >= ?", not idle)

    def recent(
        self,
        project: str,
        agent: str | None = None,
        *,
        limit: int | None = None,
        idle: bool = False,
        since: float | None = None,
    ) -> list[LocalSession]:
        """The `limit` sessions of a project that began last, and not before `since`, in order of start."""
        newest = (
            "number IN (SELECT number FROM sessions WHERE active = ? AND project = ? AND agent = ?"
            " AND started >= ? ORDER BY started DESC, session_id DESC LIMIT ?)"
        )
        with self._database.reading() as connection:
            sessions = [
                session
                for active in ([True, False] if idle else [True])
                for name in self._stored_names(project)
                for each in ([agent] if agent is not None else _agents(connection, name, active))
                for session in self._select(
                    connection, newest, active, name, each, since or -math.inf, limit or -1
                )
            ]
        return sorted(sessions, key=lambda each: each.order)[-limit if limit else 0 :]

    def count_before(self, project: str, time: float) -> int:
        """How many of a project's sessions began before this time."""
        query = "SELECT count(*) FROM sessions WHERE active = 1 AND project = ? AND started < ?"
        return sum(self._database.value(query, name, time) or 0 for name in self._stored_names(project))

    def session(self, session_id: str) -> LocalSession | None:
        return next(iter(self.with_ids({session_id})), None)

    def with_ids(self, ids: set[str]) -> list[LocalSession]:
        with self._database.reading() as connection:
            return self._select(connection, "session_id IN (SELECT value FROM json_each(?))", as_json(ids))

    def setup_changes(self, before: str, after: str) -> list[SetupChange]:
        """What differs between the set-ups of the sessions with these ids, of the parts that both know."""
        with self._database.reading() as connection:
            query = "SELECT summary FROM sessions WHERE session_id = ? AND summary IS NOT NULL"
            rows = [row for each in (before, after) for row in connection.execute(query, [each])]
        summaries = [decode_row(SUMMARIES.decode, stored) for (stored,) in rows]
        found = [(each.snapshot, decode_row(KeptSetup.decode, each.setup)) for each in summaries]
        return name_changes(*found) if len(found) == 2 else []

    def projects(self) -> list[str]:
        aliases = load_aliases(self._home)
        with self._database.reading() as connection:
            names = _distinct(connection, "project", "active = 1")
        return sorted({resolve_alias(name, aliases) for name in names})

    def project_for(self, cwd: str | Path) -> str:
        """The project that a session in `cwd` would belong to."""
        folder = os.fsencode(cwd).decode(errors="replace")
        with self._database.reading() as connection:
            name = project_name(os.fspath(cwd), remembered_name(connection, folder))
        return resolve_alias(name, load_aliases(self._home))

    def _read(
        self, transcripts: list[Transcript], progress: Progress | None = None, parallel: bool = False
    ) -> list[str]:
        warnings, phrases = [], Phrases.load(self._home)
        # A session in a database has no size, and the reading must still be seen to have begun.
        done, total = 0, sum(transcript.size or 1 for transcript in transcripts)
        if progress and transcripts:
            progress(done, total)
        with drafting(transcripts, self._uncounted(transcripts) if parallel else set(), phrases) as drafts:
            for group in _groups(transcripts):
                with self._database.writing() as connection:
                    update = Update(connection, phrases, self._home)
                    for transcript in group:
                        try:
                            warnings += update.read(transcript, draft=next(drafts))
                        except TranscriptError as error:
                            warnings.append(str(error))
                        done += transcript.size or 1
                        if progress:
                            progress(done, total)
        return warnings

    def _unchanged(self, record: list[LocalSession], now: float) -> set[Path]:
        """The transcripts that need no reading: they are as they were, and there was nothing to warn of."""
        if not record or not (read_at := self._read_at(now)):
            return set()
        aliases = load_aliases(self._home)

        @cache
        def keeps_name(cwd: str, project: str) -> bool:
            try:
                declared = cwd and declared_name(cwd)
            except InputError:
                return False
            return not declared or resolve_alias(declared, aliases) == project

        sound = {
            each.transcript
            for each in record
            if keeps_name(each.cwd, each.project) and not (each.warnings or any(_passing_warnings(each, now)))
        }
        return sound - _changed_sources(read_at) - self._outdated_sources()

    def _read_at(self, now: float) -> dict[bytes, float]:
        """When today's readers last read each place in full."""
        query = "SELECT path, read_at FROM places WHERE readers = ? AND read_at <= ?"
        return dict(self._database.rows(query, _READERS, now))

    def _outdated_sources(self) -> set[Path]:
        current = {(agent.name, agent.revision) for agent in AGENTS}
        rows = self._database.rows("SELECT source, reader, revision FROM sessions")
        return {Path(os.fsdecode(source)) for source, *reader in rows if tuple(reader) not in current}

    def _uncounted(self, transcripts: list[Transcript]) -> set[str]:
        """The ids of the sessions that must be read from their start."""
        counted = set(self._database.rows("SELECT session_id, reader, revision FROM sessions"))
        return {
            each.session_id
            for each in transcripts
            if (each.session_id, each.agent.name, each.agent.revision) not in counted
        }

    def _note_read(self, places: Collection[Path], at: float) -> None:
        """A place that appears later may be a copy, whose sessions are older than `at`."""
        if places:
            with self._database.writing() as connection:
                rows = [(os.fsencode(place), at if place.exists() else 0, _READERS) for place in places]
                connection.executemany("REPLACE INTO places VALUES (?, ?, ?)", rows)

    def _stored_names(self, project: str) -> list[str]:
        """The names that its sessions may be stored under, since aliases apply only when they are listed."""
        aliases = load_aliases(self._home)
        return [name for name in {project, *aliases} if resolve_alias(name, aliases) == project]

    def _select(self, connection: sqlite3.Connection, condition: str, *values: object) -> list[LocalSession]:
        sessions, aliases = [], load_aliases(self._home)
        query = f"SELECT source, project, named, summary FROM sessions WHERE {condition}"
        for source, unaliased, named, stored in connection.execute(query, values):
            summary = decode_row(SUMMARIES.decode, stored)
            snapshot, project = summary.snapshot, resolve_alias(unaliased, aliases)
            if snapshot.project_id != project:
                snapshot = replace(snapshot, project_id=project)
            warnings = tuple(map(os.fsdecode, summary.warnings))
            sessions.append(
                LocalSession(
                    snapshot,
                    transcript=Path(os.fsdecode(source)),
                    cwd=summary.cwd,
                    warnings=warnings,
                    unfinished=summary.unfinished,
                    named=bool(named) or project != unaliased,
                )
            )
        return sorted(sessions, key=lambda each: each.order)


def _passing_warnings(session: LocalSession, now: float) -> Iterator[str]:
    """What is wrong now, but may not be later, and so is not stored with the session."""
    if session.unfinished:
        yield f"{session.transcript}: the last line is unfinished, and was skipped"
    if is_ahead(time := session.snapshot.timestamp, now):
        yield (
            f"{session.transcript} is dated {day(time)}, which is ahead of the clock:"
            " it is counted, but never taken for its project's newest session"
        )


def _agents(connection: sqlite3.Connection, project: str, active: bool) -> list[str]:
    return _distinct(connection, "agent", "active = ? AND project = ?", active, project)


def _distinct(connection: sqlite3.Connection, column: str, condition: str, *values: object) -> list[str]:
    """SELECT DISTINCT would walk the whole index. This steps from each value to the next."""
    query = f"SELECT min({column}) FROM sessions WHERE {condition} AND {column} > ?"
    found = [""]
    while (following := connection.execute(query, (*values, found[-1])).fetchone()[0]) is not None:
        found.append(following)
    return found[1:]


def _changed_sources(read_at: Mapping[bytes, float]) -> set[Path]:
    """What was written in each of the agents' places since it was last read."""
    since = {place: read_at.get(os.fsencode(place), 0.0) - CLOCK_TICK_SECONDS for place in places()}
    return {source for place, at in since.items() for source in changed_since([place], at, copied=True)}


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
