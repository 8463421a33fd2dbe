"""All that this client has signed: each session's stream, the outbox, and the verified receipts.

A snapshot is `waiting` until a verified receipt for it is saved (`delivered`), or the service refuses it
for good (`set_aside`). It is never deleted, so it can be sent again to another service.
"""

import json
import secrets
import sqlite3
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec

from nukez_protocol import LogKey, Receipt, Signer, Submission, sign_snapshot
from nukez_protocol.signatures import normal_identity
from nukez_protocol.snapshot import signed_text
from nukez_protocol.submission import Oev

from ..home.database import Database

State = Literal["waiting", "delivered", "set_aside"]

_MIGRATIONS = [
    [
        """CREATE TABLE snapshots (
            id INTEGER PRIMARY KEY, receipt_id TEXT NOT NULL UNIQUE,
            signer TEXT NOT NULL, project TEXT NOT NULL, session TEXT NOT NULL,
            tool_calls INTEGER NOT NULL, timestamp REAL NOT NULL,
            content_hash TEXT NOT NULL, signature TEXT NOT NULL, state TEXT NOT NULL, reason TEXT,
            queued_at REAL NOT NULL, signed_text TEXT NOT NULL)""",
        "CREATE INDEX snapshots_by_session ON snapshots (signer, project, session, tool_calls, timestamp)",
        "CREATE INDEX snapshots_by_state ON snapshots (state, id)",
        """CREATE TABLE streams (
            signer TEXT NOT NULL, project TEXT NOT NULL, session TEXT NOT NULL, receipt_id TEXT NOT NULL,
            PRIMARY KEY (signer, project, session))""",
        """CREATE TABLE receipts (
            id INTEGER PRIMARY KEY, receipt_id TEXT NOT NULL, log_key TEXT NOT NULL,
            log_index INTEGER NOT NULL, anchors INTEGER NOT NULL, receipt BLOB NOT NULL,
            UNIQUE (receipt_id, log_key))""",
        """CREATE TABLE trouble (
            service TEXT PRIMARY KEY, error TEXT NOT NULL, at REAL NOT NULL, until REAL NOT NULL)""",
    ]
]


@dataclass(frozen=True)
class Attested:
    """A receipt that this client has verified, with the snapshot in it and the key of its log."""

    receipt: Receipt
    snapshot: dict[str, Any]
    log_key: LogKey


@dataclass(frozen=True)
class Signed:
    """A snapshot as it was signed."""

    receipt_id: str
    content_hash: str
    snapshot: dict[str, Any]
    log_key: str | None
    """The key of a log that gave a verified receipt for it, if any did."""


@dataclass(frozen=True)
class Queued:
    receipt_id: str
    created: bool
    """False when the session had not moved on: `receipt_id` is then its last snapshot's."""


@dataclass(frozen=True)
class SetAside:
    receipt_id: str
    project: str
    session: str
    reason: str


@dataclass(frozen=True)
class Trouble:
    """Why the last delivery to a service stopped, when, and until when it asked to be left alone."""

    error: str
    at: float
    until: float


class Attestations:
    def __init__(self, home: Path) -> None:
        self._database = Database(home / "attestations.db", _MIGRATIONS)

    def queue(self, snapshot: Mapping[str, Any], signer: Signer) -> Queued:
        """Chain a snapshot to its session's last, sign it and put it in the outbox, in one step."""
        return self.queue_many([snapshot], signer)[0]

    def queue_many(self, snapshots: Iterable[Mapping[str, Any]], signer: Signer) -> list[Queued]:
        with self._database.writing() as database:
            return [_extend_stream(database, snapshot, signer) for snapshot in snapshots]

    def queue_submission(self, submission: Submission) -> None:
        """Put what is already signed in the outbox, even if it has been sent before."""
        with self._database.writing() as database:
            _store(database, submission, "waiting")

    def queue_all_again(self) -> None:
        """Put every snapshot back in the outbox, for a new service or origin."""
        with self._database.writing() as database:
            database.execute(
                "UPDATE snapshots SET state = 'waiting', reason = NULL, queued_at = ?"
                " WHERE state != 'waiting'",
                [time.time()],
            )

    def waiting(self, limit: int, only: str | None = None) -> list[Submission]:
        """The oldest snapshots in the outbox, or `only` the one with that receipt id."""
        rows = self._rows(
            "SELECT signed_text, content_hash, signer, signature FROM snapshots"
            " WHERE state = 'waiting' AND receipt_id = coalesce(?, receipt_id) ORDER BY id LIMIT ?",
            only,
            limit,
        )
        return [Submission(text, json.loads(text), Oev(*oev)) for text, *oev in rows]

    def count(self, state: State) -> int:
        rows = self._rows("SELECT count(*) FROM snapshots WHERE state = ?", state)
        return int(rows[0][0]) if rows else 0

    def waiting_since(self) -> float | None:
        """When the oldest snapshot in the outbox was put there."""
        rows = self._rows("SELECT min(queued_at) FROM snapshots WHERE state = 'waiting'")
        return rows[0][0] if rows else None

    def state(self, receipt_id: str) -> State | None:
        rows = self._rows("SELECT state FROM snapshots WHERE receipt_id = ?", receipt_id)
        return rows[0][0] if rows else None

    def set_aside(self, reasons: Mapping[str, str]) -> None:
        """Take what the service refused for good out of the outbox, by receipt id."""
        with self._database.writing() as database:
            database.executemany(
                "UPDATE snapshots SET state = 'set_aside', reason = ? WHERE receipt_id = ?",
                [(reason, receipt_id) for receipt_id, reason in reasons.items()],
            )

    def refused(self) -> list[SetAside]:
        query = (
            "SELECT receipt_id, project, session, reason FROM snapshots WHERE state = 'set_aside' ORDER BY id"
        )
        return [SetAside(*row) for row in self._rows(query)]

    def save(self, receipts: Iterable[Attested]) -> None:
        """Keep the user's own verified receipts, and take their snapshots out of the outbox."""
        with self._database.writing() as database:
            for attested in receipts:
                receipt = attested.receipt
                _store(
                    database, Submission(receipt.signed_snapshot, attested.snapshot, receipt.oev), "delivered"
                )
                # A service can't take back an anchor by leaving it out of a later copy.
                database.execute(
                    "INSERT INTO receipts VALUES (NULL, ?, ?, ?, ?, ?) ON CONFLICT (receipt_id, log_key)"
                    " DO UPDATE SET anchors = excluded.anchors, receipt = excluded.receipt"
                    " WHERE excluded.anchors > anchors",
                    (
                        receipt.receipt_id,
                        str(attested.log_key),
                        receipt.log.index,
                        len(receipt.anchors),
                        receipt.to_json(),
                    ),
                )

    def receipt(self, receipt_id: str) -> Attested | None:
        """The saved receipt. Where two logs gave one, the later log's."""
        query = "SELECT receipt, log_key FROM receipts WHERE receipt_id = ? ORDER BY id DESC LIMIT 1"
        return next((_attested(*row) for row in self._rows(query, receipt_id)), None)

    def furthest(
        self,
        signer: str,
        project: str | None = None,
        *,
        session: str | None = None,
        since: float = 0.0,
        attested: bool = False,
        log_key: LogKey | None = None,
    ) -> list[Signed]:
        """Each session's furthest snapshot, if its timestamp is `since` or later.

        With `attested`, only snapshots that have a receipt count; with `log_key`, one from that log.
        """
        filters = {
            "signer": signer,
            "project": project,
            "session": session,
            "log_key": log_key and str(log_key),
        }
        given = {column: value for column, value in filters.items() if value is not None}
        rows = self._rows(
            f"""SELECT receipt_id, content_hash, signed_text, log_key FROM snapshots JOIN (
                SELECT snapshots.id, log_key, row_number() OVER (
                    PARTITION BY project, session
                    ORDER BY tool_calls DESC, timestamp DESC, log_index DESC NULLS FIRST, snapshots.id DESC
                ) AS place
                FROM snapshots {"" if attested else "LEFT"} JOIN receipts USING (receipt_id)
                WHERE {" AND ".join(f"{column} = ?" for column in given)}
            ) USING (id) WHERE place = 1 AND timestamp >= ? ORDER BY id""",
            *given.values(),
            since,
        )
        return [Signed(receipt_id, digest, json.loads(text), key) for receipt_id, digest, text, key in rows]

    def receipt_ids(self, signer: str, project: str | None = None) -> list[str]:
        """Every snapshot of a signer's that has a saved receipt."""
        rows = self._rows(
            "SELECT DISTINCT receipt_id FROM snapshots JOIN receipts USING (receipt_id)"
            " WHERE signer = ? AND project = coalesce(?, project)",
            signer,
            project,
        )
        return [receipt_id for (receipt_id,) in rows]

    def projects(self, signer: str) -> list[str]:
        query = "SELECT DISTINCT project FROM snapshots WHERE signer = ? ORDER BY project"
        return [project for (project,) in self._rows(query, signer)]

    def trouble(self, service: str) -> Trouble | None:
        rows = self._rows("SELECT error, at, until FROM trouble WHERE service = ?", service)
        return Trouble(*rows[0]) if rows else None

    def note_trouble(self, service: str, trouble: Trouble | None) -> None:
        with self._database.writing() as database:
            database.execute("DELETE FROM trouble WHERE service = ?", [service])
            if trouble:
                values = (service, trouble.error, trouble.at, trouble.until)
                database.execute("INSERT INTO trouble VALUES (?, ?, ?, ?)", values)

    def _rows(self, query: str, *values: object) -> list[Any]:
        if not self._database.path.exists():
            return []
        with self._database.reading() as database:
            return database.execute(query, values).fetchall()


def _extend_stream(database: sqlite3.Connection, snapshot: Mapping[str, Any], signer: Signer) -> Queued:
    signed_text(snapshot)  # refuses a bad one before its fields are relied on
    session = (normal_identity(signer.identity), snapshot["project_id"], snapshot["session_id"])
    row = database.execute(
        "SELECT receipt_id, content_hash, signed_text FROM streams JOIN snapshots USING (receipt_id)"
        " WHERE streams.signer = ? AND streams.project = ? AND streams.session = ?",
        session,
    ).fetchone()
    link = {"stream": secrets.token_hex(16), "sequence": 0, "previous_hash": None}
    if row:
        last = json.loads(row[2])
        if not _moved_on(last, snapshot):
            return Queued(row[0], created=False)
        link = {"stream": last["stream"], "sequence": last["sequence"] + 1, "previous_hash": row[1]}
    submission = sign_snapshot({**snapshot, **link}, signer)
    _store(database, submission, "waiting")
    receipt_id = submission.oev.receipt_id
    database.execute("INSERT OR REPLACE INTO streams VALUES (?, ?, ?, ?)", (*session, receipt_id))
    return Queued(receipt_id, created=True)


def _moved_on(last: Mapping[str, Any], snapshot: Mapping[str, Any]) -> bool:
    before, now = ((each["total_tool_calls"], each["timestamp"]) for each in (last, snapshot))
    if now != before:
        return bool(now > before)
    # A backfill can't know that a session has ended, so its word on that is no news.
    if snapshot.get("final") and not last.get("final") and not snapshot.get("backfilled"):
        return True
    return any(
        type(count) is int and type(last.get(name)) is int and count > last[name]
        for name, count in snapshot.items()
    )


def _store(database: sqlite3.Connection, submission: Submission, state: State) -> None:
    snapshot, oev = submission.snapshot, submission.oev
    database.execute(
        "INSERT INTO snapshots VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, ?, ?) ON CONFLICT (receipt_id)"
        " DO UPDATE SET state = excluded.state, reason = NULL, queued_at = excluded.queued_at"
        " WHERE state != excluded.state",
        (
            oev.receipt_id,
            oev.signer_identity,
            snapshot["project_id"],
            snapshot["session_id"],
            snapshot["total_tool_calls"],
            float(snapshot["timestamp"]),
            oev.content_hash,
            oev.signature,
            state,
            time.time(),
            submission.signed_text,
        ),
    )


def _attested(stored: bytes, log_key: str) -> Attested:
    receipt = msgspec.json.decode(stored, type=Receipt)
    return Attested(receipt, json.loads(receipt.signed_snapshot), LogKey.parse(log_key))
