"""Bring stored sessions up to date with their files, within one transaction."""

import json
import math
import os
import secrets
import sqlite3
import time
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from nukez_analysis.snapshot import BehavioralSnapshot

from ..agents.discovery import identify, stamp
from ..agents.lines import RewrittenError
from ..agents.protocol import Remarks, Transcript
from ..agents.reading import Reading, begin_reading
from ..agents.registry import AGENTS
from ..agents.setups import setup_on_disk
from ..errors import InputError, TranscriptError
from ..home.database import decode_row
from ..measure.phrases import Phrases
from .blindness import SESSIONS_COMPARED, blind_spots, find_jump
from .drafts import Draft
from .projects import UNKNOWN_PROJECT, declared_name, name_in_path, project_name, up_to_repository
from .schema import SUMMARIES, Summary, remembered_name, store_summary
from .setups import Fingerprinter, KeptSetup, is_beginning

_CACHE_KIB = 32 << 10  # ids are random, so new ones land all over their table
_BATCH_BITS = 40
_DECODERS: dict[str, msgspec.msgpack.Decoder[Reading[Any]]] = {
    agent.name: msgspec.msgpack.Decoder(Reading[agent.translation])  # type: ignore[name-defined]
    for agent in AGENTS
}


class _Row(Struct):
    """A session's row in the table."""

    number: int
    rank: str
    project: str
    named: bool
    source: bytes
    reader: str | None
    revision: int | None
    recounts: int
    summary: bytes | None


class Update:
    def __init__(self, connection: sqlite3.Connection, phrases: Phrases, home: Path) -> None:
        connection.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        self._execute = connection.execute
        self._connection = connection
        self._phrases = phrases
        self._fingerprinter = Fingerprinter(home)
        # Many sessions share a folder, and naming one takes a look into each folder above it.
        self._project_name, self._declared_name = cache(project_name), cache(declared_name)
        self._overtaken: dict[int, Path] = {}  # sessions that counted what an earlier one turns out to hold

    def read(
        self, transcript: Transcript, project: str | None = None, draft: Draft | None = None
    ) -> list[str]:
        """Read what is new, and return what could not be read. A TranscriptError leaves nothing changed."""
        warnings = self._read(transcript, project, draft)
        while self._overtaken:
            with suppress(TranscriptError):
                self._read(identify(self._overtaken.popitem()[1]), afresh=True)
        return warnings

    def _read(
        self,
        transcript: Transcript,
        project: str | None = None,
        draft: Draft | None = None,
        afresh: bool = False,
    ) -> list[str]:
        row, agent = self._enrol(transcript), transcript.agent
        stored = None if afresh else self._stored_reading(row, transcript)
        if draft and not stored and self._claim_all(row, msgspec.json.decode(draft.ids, type=set[str])):
            reading = _DECODERS[agent.name].decode(draft.reading)
        else:
            reading = self._advance(row, transcript, stored)
        if (cursor := reading.cursors.of(transcript.path)).error and not cursor.offset:
            self._execute("DELETE FROM sessions WHERE number = ? AND summary IS NULL", [row.number])
            raise TranscriptError(f"can't read {transcript.path}: {cursor.error}")
        remarks, naming_troubles = agent.remarks(transcript, reading.translation), list[str]()
        if project or not row.named:
            cwd = reading.translation.root
            row.project = project or self._name(cwd, row.project, remarks, naming_troubles)
        summary = self._summarize(row, transcript, reading, remarks)
        store_summary(self._connection, row.number, summary)
        # A second file of a session, in another folder, may hold nothing but its title.
        if transcript.rank[0] < math.inf or not os.path.exists(row.source):
            row.source = os.fsencode(transcript.path)
        named = row.named or bool(project)
        self._execute(
            "UPDATE sessions SET source = ?, project = ?, named = ?, reader = ?, revision = ?, recounts = ?"
            " WHERE number = ?",
            (row.source, row.project, named, agent.name, agent.revision, row.recounts, row.number),
        )
        self._execute("REPLACE INTO readings VALUES (?, ?)", (row.number, msgspec.msgpack.encode(reading)))
        return [*map(os.fsdecode, summary.warnings), *naming_troubles]

    def _summarize(
        self, row: _Row, transcript: Transcript, reading: Reading[Any], remarks: Remarks
    ) -> Summary:
        reading.metrics.project_id = row.project
        snapshot, metrics = reading.snapshot(remarks), reading.metrics
        setup = self._setup(row, transcript, reading, snapshot)
        if fingerprint := self._fingerprinter.fingerprint(snapshot.agent.get("name", ""), setup):
            snapshot = replace(snapshot, setup=fingerprint)
        is_unfinished = reading.cursors.of(transcript.path).unfinished
        summary = Summary(
            snapshot, reading.translation.root, [], is_unfinished, setup=msgspec.msgpack.encode(setup)
        )
        summary.unknown_calls, summary.wrapped_calls = metrics.unknown_calls, metrics.wrapped_calls
        summary.jump = find_jump(summary, partial(self._earlier, row, snapshot))
        spots = blind_spots(summary, metrics.missed_changes)
        if spots or remarks.unknown_format:
            summary.snapshot = replace(snapshot, partly_read=True)
        summary.warnings = [*map(os.fsencode, (*spots, *reading.warnings(transcript, remarks)))]
        return summary

    def _setup(
        self, row: _Row, transcript: Transcript, reading: Reading[Any], snapshot: BehavioralSnapshot
    ) -> KeptSetup:
        """What was seen on the disk can't be seen again, so it outlasts every recount."""
        setup, root = KeptSetup(reading.translation.setup), reading.translation.root
        if row.summary:
            with suppress(msgspec.DecodeError, TypeError):
                setup.on_disk = KeptSetup.decode(SUMMARIES.decode(row.summary).setup).on_disk
        if setup.on_disk is None and root and is_beginning(snapshot, time.time()):
            setup.on_disk = setup_on_disk(transcript.agent.name, transcript.path, up_to_repository(root))
        return setup

    def _earlier(self, row: _Row, snapshot: BehavioralSnapshot) -> list[Summary]:
        rows = self._execute(
            "SELECT summary FROM sessions WHERE active = 1 AND project = ? AND agent = ? AND started < ?"
            " AND number != ? ORDER BY started DESC LIMIT ?",
            (row.project, snapshot.agent.get("name", ""), snapshot.start, row.number, SESSIONS_COMPARED),
        )
        return [decode_row(SUMMARIES.decode, stored) for (stored,) in rows][::-1]

    def _enrol(self, transcript: Transcript) -> _Row:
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
        query = (
            "SELECT number, rank, project, named, source, reader, revision, recounts, summary"
            " FROM sessions WHERE session_id = ?"
        )
        return _Row(*self._execute(query, [transcript.session_id]).fetchone())

    def _stored_reading(self, row: _Row, transcript: Transcript) -> Reading[Any] | None:
        """None if the session is new, if another revision counted it, or if what was stored is damaged."""
        agent = transcript.agent
        if (row.reader, row.revision) == (agent.name, agent.revision):
            for (stored,) in self._execute("SELECT reading FROM readings WHERE session = ?", [row.number]):
                with suppress(msgspec.DecodeError, TypeError):
                    return _DECODERS[agent.name].decode(stored)
        return None

    def _advance(self, row: _Row, transcript: Transcript, reading: Reading[Any] | None) -> Reading[Any]:
        if reading is None:
            reading = begin_reading(transcript, UNKNOWN_PROJECT)
            row.recounts += 1
        try:
            for _ in reading.advance(transcript, partial(self._claim, row), self._phrases):
                pass
        except RewrittenError:
            return self._advance(row, transcript, None)
        return reading

    def _claim_all(self, row: _Row, ids: set[str]) -> bool:
        """Begin a count of the session, and return whether it is the first to count all of `ids`."""
        row.recounts += 1
        return len(self._claim(row, ids)) == len(ids)

    def _claim(self, row: _Row, ids: set[str]) -> set[str]:
        """Those of `ids` that this session is the first to count.

        A claim's stamp holds the session's number of recounts, so that a recount can take its own claims
        again. Its lower bits are random, and tell this batch's claims from those that were there before.
        """
        this_count = row.recounts << _BATCH_BITS
        batch = this_count | secrets.randbits(_BATCH_BITS)
        # With OR FAIL, SQLite need not first copy each page that it changes, which takes five times as long.
        insert = (
            "INSERT OR FAIL INTO claims SELECT value, ?, ? FROM json_each(?) WHERE true ON CONFLICT (id)"
            " DO UPDATE SET stamp = excluded.stamp WHERE session = excluded.session AND stamp < ?"
        )
        # Nearly always every id is new, and this one statement shows it.
        if not ids or self._execute(insert, (row.number, batch, as_json(ids), this_count)).rowcount == len(
            ids
        ):
            return ids
        held = self._execute(
            "SELECT id, number, rank, source FROM claims JOIN sessions ON number = session"
            " WHERE id IN (SELECT value FROM json_each(?)) AND stamp != ?",
            (as_json(ids), batch),
        ).fetchall()
        # What a deleted session counted stays its own, since it can't be counted again without it.
        later = {
            owner: Path(os.fsdecode(source))
            for owner, owners_rank, source in {each[1:] for each in held}
            if json.loads(row.rank) < json.loads(owners_rank) and stamp(Path(os.fsdecode(source)))
        }
        self._overtaken |= later
        taken = {each[0] for each in held if each[1] in later}
        self._execute(
            "UPDATE claims SET session = ?, stamp = ? WHERE id IN (SELECT value FROM json_each(?))",
            (row.number, batch, as_json(taken)),
        )
        return ids - {each[0] for each in held} | taken

    def _name(self, cwd: str, current: str, remarks: Remarks, warnings: list[str]) -> str:
        """A session keeps its name, unless its repository has declared one since."""
        if not cwd:
            return remarks.project or current
        stored = remembered_name(self._connection, cwd)
        remembered = stored or remarks.project
        try:
            is_new = current == UNKNOWN_PROJECT
            if is_new and not remembered and remarks.checkout:
                known = remembered_name(self._connection, remarks.checkout)
                remembered = self._project_name(remarks.checkout, known)
            name = self._project_name(cwd, remembered) if is_new else self._declared_name(cwd)
        except InputError as error:
            warnings.append(str(error))
            return (remembered or name_in_path(cwd)) if current == UNKNOWN_PROJECT else current
        if name and name != stored:
            self._execute("REPLACE INTO folders VALUES (?, ?)", (cwd, name))
        return name or current


def as_json(ids: set[str]) -> str:
    return msgspec.json.encode(ids).decode()
