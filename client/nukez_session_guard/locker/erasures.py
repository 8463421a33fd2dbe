"""Erased sessions: learning of them from the key's records, and keeping them from being sent again."""

import json
import sqlite3
import time
from collections.abc import Collection, Iterable, Sequence

from nukez_protocol import LogKey, Signer, Submission, locker_id
from nukez_protocol.heirs import line_holds
from nukez_protocol.marks import MarkSeal, session_mark
from nukez_protocol.records import Erase, Inherit, Record, Retire, sign_record
from nukez_protocol.submission import Oev
from nukez_protocol.tokens import parse_read_token

from ..home.settings import Settings
from ..service.client import ServiceClient
from ..signing.handler import SigningHandler
from ..signing.keys import find_key
from ..verification.trust import Pins
from .erased import UNNAMED, blank, is_erased, note_marks
from .former_keys import FormerKeys
from .records import SignedRecords, read_records, send_record
from .schema import open_database

HELD_BACK = "it may be one that your key erased before 0.3.0: `nukez flush --held` asks you"

_MARKS_IN_A_RECORD = 900
_LONGEST_LIVE_SECONDS = 86400  # a session that began longer ago than this has been resumed


class Erasures:
    """What this machine knows to be erased, whichever machine erased it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._database = open_database(settings.home)

    def marks(self) -> set[bytes]:
        return {mark for (mark,) in self._database.rows("SELECT mark FROM erased_sessions")} - {UNNAMED}

    def forget(self, signer: str, marks: Collection[bytes], session_ids: Collection[str]) -> None:
        """Erase sessions here. `session_ids` holds the id of each that this machine has."""
        keys = self._keys(signer)
        with self._database.writing() as connection:
            note_marks(connection, marks)
            _blank_sessions(connection, keys, marks, session_ids)

    def note_gone(self, receipt_ids: Collection[str]) -> None:
        """The service at `settings.url` no longer has these snapshots."""
        log_keys = self._log_keys()
        with self._database.writing() as connection:
            _drop_receipts(connection, receipt_ids, log_keys)

    def learn(self, client: ServiceClient, key: Signer, log_key: LogKey | None = None) -> None:
        """Read the key's records that are new to this machine."""
        self._learn(client, SigningHandler(key).read_token(client.url), key, log_key)

    def learn_entries(self, client: ServiceClient, token: str) -> set[str]:
        """The same for a token's signer. Returns the hex entries of all that it has erased."""
        signer, key = parse_read_token(token).signer_identity, find_key(self._settings)
        self._learn(client, token, key if key and key.identity == signer else None, None)
        query = "SELECT entry FROM erased_entries WHERE signer = ?"
        return {entry for (entry,) in self._database.rows(query, signer)}

    def _learn(self, client: ServiceClient, token: str, key: Signer | None, log_key: LogKey | None) -> None:
        """Without the `key` of the token's signer, marks stay sealed, and are read again another time."""
        signer = parse_read_token(token).signer_identity
        log_key = log_key or Pins(self._settings).current_key(client)
        reader = (str(log_key), signer)
        query = "SELECT log_index FROM records_read WHERE (log_key, signer) = (?, ?)"
        after = self._database.value(query, *reader)
        listed = [*read_records(client, self._settings, locker_id(signer), token, after=after, key=log_key)]
        # Anyone can sign a record that names our entries. Only our own erase them.
        if not (own := [each for each in listed if each.record.signer == signer]):
            return
        self._learn_of_keys([each.record for each in own])
        erasures = [each.record for each in own if isinstance(each.record.act, Erase)]
        seal = MarkSeal(key) if key and erasures else None
        told, entries, unnamed = _contents(erasures, seal)
        if unnamed:  # The machine that signed such a record noted its sessions then.
            signed_here = SignedRecords(self._settings).all()
            unnamed -= _contents([each for each in erasures if each in signed_here], seal)[1]
        keys, log_keys = self._keys(signer), self._log_keys()
        with self._database.writing() as connection:
            rows = [(signer, entry) for entry in entries]
            connection.executemany("INSERT OR IGNORE INTO erased_entries VALUES (?, ?)", rows)
            marks = told | _marks_of_entries(connection, keys, unnamed, doubt=key is not None)
            if new := note_marks(connection, marks):
                _blank_sessions(connection, keys, new, None)
            if entries:
                _drop_receipts(connection, _erased_ids(connection, entries), log_keys)
            told |= {UNNAMED} if unnamed else set()
            _note_told(connection, *reader, told)
            if key:
                connection.execute("REPLACE INTO records_read VALUES (?, ?, ?)", (*reader, own[-1].log_index))

    def tell(self, client: ServiceClient, key: Signer, *, but: Collection[bytes] = ()) -> None:
        """Log the marks that the key's records at this service lack, for its other machines. Learn first."""
        if not self._database.value("SELECT 1 FROM erased_sessions LIMIT 1"):
            return
        reader = (str(Pins(self._settings).current_key(client)), key.identity)
        query = """SELECT mark FROM erased_sessions WHERE noted_at > 0
            EXCEPT SELECT mark FROM marks_told WHERE (log_key, signer) = (?, ?)"""
        untold = [mark for (mark,) in self._database.rows(query, *reader) if mark not in but]
        for at in range(0, len(untold), _MARKS_IN_A_RECORD):
            marks = untold[at : at + _MARKS_IN_A_RECORD]
            act = Erase(client.url, (), MarkSeal(key).seal(marks))
            send_record(client, self._settings, sign_record(act, key))
            with self._database.writing() as connection:
                _note_told(connection, *reader, marks)

    def screen(self, batch: Sequence[Submission]) -> tuple[list[Submission], list[Submission]]:
        """Drop what is erased. Returns what may be sent, and what may be erased for all that we know."""
        erased, clear, doubtful = [], [], []
        with self._database.reading() as connection:
            query = "SELECT noted_at FROM erased_sessions WHERE mark = ?"
            [doubt_since] = connection.execute(query, [UNNAMED]).fetchone() or [0.0]
            for each in batch:
                # A copy that a service holds under another name was left there by the user's choice.
                if is_erased(connection, each.snapshot) and (
                    is_erased(connection, each.snapshot, any_name=False) or not _is_logged(connection, each)
                ):
                    erased.append(each.oev.receipt_id)
                elif doubt_since and _began_before(each, doubt_since) and not _is_logged(connection, each):
                    doubtful.append(each)
                else:
                    clear.append(each)
        if erased:
            with self._database.writing() as connection:
                blank(connection, erased)
        return clear, doubtful

    def release_held(self) -> None:
        """The user has said that what was held back may be sent."""
        with self._database.writing() as connection:
            connection.execute("UPDATE erased_sessions SET noted_at = 0 WHERE mark = ?", [UNNAMED])
            connection.execute(
                "UPDATE snapshots SET state = 'waiting', reason = NULL"
                " WHERE state = 'set_aside' AND reason = ?",
                [HELD_BACK],
            )

    def _learn_of_keys(self, records: Sequence[Record]) -> None:
        kept = [each for each in records if isinstance(each.act, Inherit | Retire)]
        SignedRecords(self._settings).save(kept)
        for record in kept:
            if isinstance(record.act, Inherit) and line_holds(record.act.line, record.signer):
                for will in record.act.line:
                    FormerKeys(self._settings.home).add(will.key, record.signer)

    def _keys(self, signer: str) -> set[str]:
        return {signer, *FormerKeys(self._settings.home).of(signer)}

    def _log_keys(self) -> list[str]:
        """A service's earlier origins count too, since it carried their entries on."""
        return [str(key) for key in Pins(self._settings).log_keys(self._settings.url)]


def _contents(erasures: Iterable[Record], seal: MarkSeal | None) -> tuple[set[bytes], set[str], set[str]]:
    """Their marks, their entries, and those of the entries whose record has no marks that we can read."""
    marks: set[bytes] = set()
    entries: set[str] = set()
    unnamed: set[str] = set()
    for act in (each.act for each in erasures if isinstance(each.act, Erase)):
        entries.update(act.entries)
        if opened := (seal.open(act.sessions) if seal and act.sessions else None):
            marks |= opened
        else:
            unnamed.update(act.entries)
    return marks, entries, unnamed


def _marks_of_entries(
    connection: sqlite3.Connection, keys: Collection[str], entries: set[str], *, doubt: bool
) -> set[bytes]:
    """With `doubt`, an entry that this machine has never had makes it hold back older sessions."""
    if not entries:
        return set()
    marks, unknown = set(), set(entries)
    query = "SELECT project, session, content_hash, signer, signature FROM snapshots"
    for project, session, *oev in connection.execute(query):
        if oev[1] in keys and (entry := Oev(*oev).entry.hex()) in entries:
            unknown.discard(entry)
            marks |= {session_mark(project, session)} if project else set()
    if unknown and doubt:
        connection.execute("REPLACE INTO erased_sessions VALUES (?, ?)", (UNNAMED, time.time()))
    return marks


def _blank_sessions(
    connection: sqlite3.Connection,
    keys: Collection[str],
    marks: Collection[bytes],
    ids: Collection[str] | None,
) -> None:
    """Without their `ids`, every session here is looked at."""
    if ids is None:
        query = "SELECT project, session FROM sessions"
        ids = {
            session
            for project, session in connection.execute(query)
            if session_mark(project, session) in marks
        }
    rows = connection.execute(
        """SELECT receipt_id, signer, project, session FROM snapshots
        WHERE session IN (SELECT value FROM json_each(?))""",
        [json.dumps([*ids])],
    )
    blank(connection, [row[0] for row in rows if row[1] in keys and session_mark(*row[2:]) in marks])


def _erased_ids(connection: sqlite3.Connection, entries: Collection[str]) -> list[str]:
    """Those of these entries' snapshots that are erased here, and still noted as held by some service."""
    query = """SELECT receipt_id, content_hash, signer, signature FROM snapshots
        WHERE state = 'erased' AND project > ''"""
    return [row[0] for row in connection.execute(query) if Oev(*row[1:]).entry.hex() in entries]


def _drop_receipts(connection: sqlite3.Connection, ids: Collection[str], log_keys: Collection[str]) -> None:
    rows = [(receipt_id, log_key) for receipt_id in ids for log_key in log_keys]
    connection.executemany("DELETE FROM receipts WHERE (receipt_id, log_key) = (?, ?)", rows)
    blank(connection, ids)


def _note_told(connection: sqlite3.Connection, log_key: str, signer: str, marks: Iterable[bytes]) -> None:
    rows = [(log_key, signer, mark) for mark in marks]
    connection.executemany("INSERT OR IGNORE INTO marks_told VALUES (?, ?, ?)", rows)


def _is_logged(connection: sqlite3.Connection, submission: Submission) -> bool:
    """Whether a service has given a receipt for any snapshot of its session, under this project's name."""
    query = "SELECT 1 FROM snapshots JOIN receipts USING (receipt_id) WHERE session = ? AND +project = ?"
    names = (submission.snapshot["session_id"], submission.snapshot["project_id"])
    return connection.execute(query, names).fetchone() is not None


def _began_before(submission: Submission, moment: float) -> bool:
    """A session that is recorded as it runs is new, or a fresh CI runner could never send its own."""
    snapshot = submission.snapshot
    began = float(snapshot["timestamp"] - snapshot["session_duration_seconds"])
    return began < moment - (0 if snapshot.get("backfilled") else _LONGEST_LIVE_SECONDS)
