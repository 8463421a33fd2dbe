"""Bring stored sessions up to date with their files, within one transaction."""

import json
import math
import os
import sqlite3
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

import msgspec

from ..agents.claude_code.discovery import Transcript, identify, unreadable
from ..agents.claude_code.reading import Reading
from ..errors import InputError, TranscriptError
from ..measure.metrics import SessionMetrics
from ..measure.phrases import Phrases
from .projects import UNKNOWN_PROJECT, declared_name, name_in_path, project_name
from .schema import Summary, remembered_name

_CACHE_KIB = 32 << 10  # ids are random, so new ones land all over their table


class Update:
    def __init__(self, connection: sqlite3.Connection, phrases: Phrases) -> None:
        connection.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        self._execute = connection.execute
        self._connection = connection
        self._phrases = phrases
        self._overtaken: dict[int, Path] = {}  # sessions that counted what an earlier one turns out to hold

    def read(self, transcript: Transcript, project: str | None = None) -> list[str]:
        """Read what is new, and return what could not be read. A TranscriptError leaves nothing changed."""
        warnings = self._read(transcript, project)
        while self._overtaken:
            with suppress(TranscriptError):
                self._read(identify(self._overtaken.popitem()[1]), afresh=True)
        return warnings

    def _read(self, transcript: Transcript, project: str | None = None, afresh: bool = False) -> list[str]:
        try:
            file = transcript.path.open("rb")
        except OSError as error:
            raise TranscriptError(unreadable(transcript.path, error)) from None
        with file:
            number, rank, name, named, source = self._enrol(transcript)
            reading = self._resume(number, transcript, file, afresh)
            claim = partial(self._claim, number, json.loads(rank))
            for _ in reading.advance(transcript, file, claim, self._phrases):
                pass
        warnings, cwd = reading.warnings(transcript), reading.translation.root
        summary = Summary(
            reading.snapshot(), cwd, [*map(os.fsencode, warnings)], reading.is_unfinished(transcript)
        )
        if project or not named:
            name = project or self._name(cwd, name, warnings)
        # A second file of a session, in another folder, may hold nothing but its title.
        if transcript.rank[0] < math.inf or not os.path.exists(source):
            source = os.fsencode(transcript.path)
        self._execute(
            "UPDATE sessions SET source = ?, project = ?, named = ?, summary = ? WHERE number = ?",
            (source, name, bool(named or project), msgspec.msgpack.encode(summary), number),
        )
        self._execute("REPLACE INTO readings VALUES (?, ?)", (number, msgspec.msgpack.encode(reading)))
        return warnings

    def _enrol(self, transcript: Transcript) -> tuple[int, str, str, bool, bytes]:
        # The first rank with a time is kept, so that an original which outlives its fork stays the earlier.
        self._execute(
            "INSERT INTO sessions (session_id, rank, source, project) VALUES (?, ?, ?, ?)"
            " ON CONFLICT (session_id) DO UPDATE SET rank = excluded.rank WHERE rank LIKE '[Infinity%'",
            (
                transcript.session_id,
                json.dumps(transcript.rank),
                os.fsencode(transcript.path),
                UNKNOWN_PROJECT,
            ),
        )
        query = "SELECT number, rank, project, named, source FROM sessions WHERE session_id = ?"
        number, rank, project, named, source = self._execute(query, [transcript.session_id]).fetchone()
        return number, rank, project, named, source

    def _resume(self, number: int, transcript: Transcript, file: BinaryIO, afresh: bool) -> Reading:
        if row := self._execute("SELECT reading FROM readings WHERE session = ?", [number]).fetchone():
            reading = msgspec.msgpack.decode(row[0], type=Reading)
            if not afresh and not reading.was_rewritten(transcript, file):
                return reading
            self._execute("DELETE FROM claims WHERE session = ?", [number])
        return Reading(SessionMetrics(transcript.session_id, UNKNOWN_PROJECT))

    def _claim(self, number: int, rank: list[object], ids: set[str]) -> set[str]:
        # Nearly always every id is new, and one statement shows it. If not, the stamp tells which were.
        stamp = int.from_bytes(os.urandom(5))
        insert = "INSERT OR IGNORE INTO claims SELECT value, ?, ? FROM json_each(?)"
        if not ids or self._execute(insert, (number, stamp, _as_json(ids))).rowcount == len(ids):
            return ids
        held = self._execute(
            "SELECT id, number, rank, source FROM claims JOIN sessions ON number = session"
            " WHERE id IN (SELECT value FROM json_each(?)) AND stamp != ?",
            (_as_json(ids), stamp),
        ).fetchall()
        # What a deleted session counted stays its own, since it can't be counted again without it.
        later = {
            owner: Path(os.fsdecode(source))
            for owner, owners_rank, source in {row[1:] for row in held}
            if rank < json.loads(owners_rank) and os.path.exists(source)
        }
        self._overtaken |= later
        taken = {row[0] for row in held if row[1] in later}
        self._execute(
            "UPDATE claims SET session = ? WHERE id IN (SELECT value FROM json_each(?))",
            (number, _as_json(taken)),
        )
        return ids - {row[0] for row in held} | taken

    def _name(self, cwd: str, current: str, warnings: list[str]) -> str:
        """A session keeps its name, unless its repository has declared one since."""
        remembered = remembered_name(self._connection, cwd)
        try:
            name = project_name(cwd, remembered) if current == UNKNOWN_PROJECT else declared_name(cwd)
        except InputError as error:
            warnings.append(str(error))
            return (remembered or name_in_path(cwd)) if current == UNKNOWN_PROJECT else current
        if name and name != remembered:
            self._execute("REPLACE INTO folders VALUES (?, ?)", (cwd, name))
        return name or current


def _as_json(ids: set[str]) -> str:
    return msgspec.json.encode(ids).decode()
