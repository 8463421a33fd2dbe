"""The user's own receipts, saved once they are verified."""

import json
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import msgspec

from nukez_protocol import LogKey, Receipt, Submission
from nukez_protocol.marks import session_mark
from nukez_protocol.submission import Oev

from ..home.settings import Settings
from ..verification.proofs import Attested
from .schema import open_database, read_snapshot, store_snapshot


class LocalCopy(NamedTuple):
    """A snapshot on this machine, and a log that has it too. `log_key` is None if none does."""

    receipt_id: str
    signer: str
    project: str
    session: str
    timestamp: float
    log_key: str | None
    log_index: int
    entry: str
    mark: bytes


class Receipts:
    def __init__(self, settings: Settings) -> None:
        self._database = open_database(settings.home)
        self._service = settings.url

    def save(self, receipts: Iterable[Attested]) -> None:
        """Keep verified receipts, and take their snapshots out of the outbox."""
        with self._database.writing() as connection:
            for attested in receipts:
                receipt = attested.receipt
                submission = Submission(receipt.signed_snapshot, attested.snapshot, receipt.oev)
                if not store_snapshot(connection, submission, "delivered", self._service):
                    continue
                # A service can't take back an anchor by leaving it out of a later copy.
                connection.execute(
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

    def get(self, receipt_id: str) -> Attested | None:
        """The saved receipt. Where two logs gave one, the later log's."""
        query = (
            "SELECT receipt, log_key FROM receipts WHERE receipt_id = ? AND receipt != x'' ORDER BY id DESC"
        )
        return self._database.first(_attested, query, receipt_id)

    def ids(self, signer: str, project: str | None = None) -> list[str]:
        """Every snapshot of a signer's that has a saved receipt, and is not erased."""
        rows = self._database.rows(
            "SELECT DISTINCT receipt_id FROM snapshots JOIN receipts USING (receipt_id)"
            " WHERE signer = ? AND project = coalesce(?, project) AND state != 'erased'",
            signer,
            project,
        )
        return [receipt_id for (receipt_id,) in rows]

    def copies(
        self, signers: Collection[str], projects: Collection[str | None], session: str | None
    ) -> list[LocalCopy]:
        """Of these projects, where None is all. An erased snapshot is among them while a service has it."""
        conditions = {"signer IN (SELECT value FROM json_each(?))": json.dumps([*signers])}
        if None not in projects:
            conditions["project IN (SELECT value FROM json_each(?))"] = json.dumps([*projects])
        if session is not None:
            conditions["session = ?"] = session
        index = "snapshots_by_session" if session is None else "snapshots_by_id"
        return self._database.decoded(
            _local_copy,
            f"""SELECT content_hash, signature, receipt_id, signer, project, session, timestamp,
                log_key, log_index
            FROM snapshots INDEXED BY {index} LEFT JOIN receipts USING (receipt_id)
            WHERE {" AND ".join(conditions)} AND (state != 'erased' OR log_key NOT NULL)""",
            *conditions.values(),
        )

    def logged_under(self, session_ids: Collection[str]) -> list[tuple[str, str, str, bool]]:
        """The signer, project and id under which a service has these sessions, and if it is a backfill."""
        query = """SELECT DISTINCT signer, project, session, instr(signed_text, '"backfilled":true') > 0
            FROM snapshots JOIN receipts USING (receipt_id)
            WHERE session IN (SELECT value FROM json_each(?))"""
        return self._database.rows(query, json.dumps([*session_ids]))

    def is_held(self, receipt_id: str, log_key: str) -> bool:
        """Whether that log gave a receipt for the snapshot, and is not known to have erased it."""
        query = "SELECT 1 FROM receipts WHERE (receipt_id, log_key) = (?, ?)"
        return bool(self._database.value(query, receipt_id, log_key))

    def has_any_of(self, signer: str, log_keys: Collection[str] | None = None) -> bool:
        """Whether this machine has had a snapshot of that key's or, with `log_keys`, one in those logs."""
        query = """SELECT 1 FROM snapshots WHERE signer = ?1 AND (?2 IS NULL OR EXISTS (SELECT 1 FROM receipts
            WHERE receipt_id = snapshots.receipt_id AND log_key IN (SELECT value FROM json_each(?2))))
            LIMIT 1"""
        return bool(
            self._database.value(query, signer, None if log_keys is None else json.dumps([*log_keys]))
        )

    def has_any_from(self, log_key: LogKey) -> bool:
        return bool(self._database.value("SELECT 1 FROM receipts WHERE log_key = ? LIMIT 1", str(log_key)))

    def given_by(self, log_key: LogKey) -> dict[str, int]:
        """The id of each receipt that one log gave, and its index there."""
        query = "SELECT receipt_id, log_index FROM receipts WHERE log_key = ?"
        return dict(self._database.rows(query, str(log_key)))

    def erased_ids(self) -> set[str]:
        query = "SELECT receipt_id FROM snapshots WHERE state = 'erased'"
        return {receipt_id for (receipt_id,) in self._database.rows(query)}


def _local_copy(digest: str, signature: str, *columns: Any) -> LocalCopy:
    _, signer, project, session, *_ = columns
    return LocalCopy._make(
        [*columns, Oev(digest, signer, signature).entry.hex(), session_mark(project, session)]
    )


def _attested(stored: bytes, log_key: str) -> Attested:
    receipt = msgspec.json.decode(stored, type=Receipt)
    return Attested(
        receipt, read_snapshot(receipt.signed_snapshot, receipt.oev.content_hash), LogKey.parse(log_key)
    )
