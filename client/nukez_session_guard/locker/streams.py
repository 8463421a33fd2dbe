"""Each session's stream: its signed snapshots, every one of which names the hash of the one before."""

import json
import secrets
import sqlite3
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from nukez_analysis.json_values import member
from nukez_analysis.session import same_work
from nukez_analysis.tokens import usage_of
from nukez_protocol import LogKey, Signer, Submission, sign_snapshot
from nukez_protocol.furthest import progress
from nukez_protocol.series import SeriesLength, series_number
from nukez_protocol.signatures import normal_identity
from nukez_protocol.snapshot import signed_text

from ..home.database import decode_row
from ..home.settings import Settings
from .consent import NO_SERVICE, Consent
from .erased import is_erased, nameless
from .former_keys import FormerKeys
from .schema import open_database, read_snapshot, read_submission, store_snapshot
from .series import NUMBERING, give_back, series_lengths, take_number

_OWN_KEYS = "SELECT ?1 UNION SELECT former FROM former_keys WHERE successor = ?1"


class Queued(Struct, frozen=True):
    receipt_id: str
    created: bool
    """False when the session had not moved on, or was erased: `receipt_id` is then an earlier snapshot's."""


class Streams:
    def __init__(self, settings: Settings) -> None:
        self._database = open_database(settings.home)
        self._former_keys = FormerKeys(settings.home)
        self._consent = Consent(settings)

    def queue(self, snapshot: Mapping[str, Any], signer: Signer) -> Queued:
        """Chain a snapshot to its session's last, sign it and put it in the outbox, in one step."""
        return self.queue_many([snapshot], signer)[0]

    def queue_many(self, snapshots: Iterable[Mapping[str, Any]], signer: Signer) -> list[Queued]:
        service = self._consent.addressee
        with self._database.writing() as connection:
            return [_extend_stream(connection, snapshot, signer, service) for snapshot in snapshots]

    def number_again(self, snapshots: Sequence[Mapping[str, Any]], signer: Signer) -> None:
        """Sign these again with new numbers. If one had a number, its series is broken: a new one begins."""
        service = self._consent.addressee
        with self._database.writing() as connection:
            broken = {each["project_id"] for each in snapshots if series_number(each)}
            for snapshot in snapshots:
                project = snapshot["project_id"]
                number = take_number(
                    connection, normal_identity(signer.identity), project, anew=project in broken
                )
                broken.discard(project)
                _extend_stream(connection, snapshot, signer, service, number)

    def series_lengths(self, signer: str, projects: Collection[str]) -> list[SeriesLength]:
        return series_lengths(self._database, signer, projects)

    def sign_undelivered_anew(self, former: str, successor: Signer) -> None:
        """Replace what a retired key signed and no service has, since none would take it now."""
        undelivered = """signer = ? AND state IN ('waiting', 'set_aside')
            AND receipt_id NOT IN (SELECT receipt_id FROM receipts)
            AND (signer, project, session) IN (SELECT signer, project, session FROM streams)"""
        with self._database.writing() as connection:
            query = (
                f"SELECT signed_text, content_hash, service FROM snapshots WHERE {undelivered} ORDER BY id"
            )
            rows = connection.execute(query, [former]).fetchall()
            connection.execute(f"DELETE FROM snapshots WHERE {undelivered}", [former])
            unsent = [(decode_row(read_snapshot, text, digest), service) for text, digest, service in rows]
            give_back(connection, (snapshot for snapshot, _ in unsent))
            for snapshot, service in unsent:
                _extend_stream(connection, snapshot, successor, service)

    def furthest(
        self,
        signer: str,
        project: str | None = None,
        *,
        session: str | None = None,
        since: float | None = None,
        newest: int | None = None,
        attested: bool = False,
        unattested: bool = False,
        log_key: LogKey | None = None,
        former: bool = True,
    ) -> list[Submission]:
        """Each session's furthest snapshot, in the order stored. It reads only the sessions selected.

        `since` selects the sessions with a snapshot of that time or later, and `newest` the last that many.
        Of their snapshots, `attested` counts only those with a receipt, and `log_key` those of that log.
        `unattested` gives the furthest only where it has no receipt. With `former`, the keys that the signer
        replaced give theirs first, so a session may come once for each key. An erased snapshot never counts.
        """
        conditions = {"project = ?": project, "session = ?": session, "timestamp >= ?": since}
        given = {condition: value for condition, value in conditions.items() if value is not None}
        selection = f"SELECT * FROM sessions WHERE {' AND '.join(['signer = ?', *given])}"
        if newest is not None:
            selection += f" ORDER BY timestamp DESC LIMIT {newest:d}"
        query = f"""SELECT receipt_id, signed_text, content_hash, found.signer, signature
            FROM ({selection}) AS chosen CROSS JOIN snapshots AS found ON found.id = (
                SELECT snapshots.id FROM snapshots {"" if attested or log_key else "LEFT"} JOIN receipts
                    ON receipts.receipt_id = snapshots.receipt_id AND log_key = coalesce(?, log_key)
                WHERE (signer, project, session) = (chosen.signer, chosen.project, chosen.session)
                    AND +state != 'erased'
                ORDER BY tool_calls DESC, timestamp DESC, log_index DESC NULLS FIRST, snapshots.id DESC)
            {"WHERE NOT EXISTS (SELECT 1 FROM receipts WHERE receipt_id = found.receipt_id)" * unattested}
            ORDER BY found.id"""
        keys, log = [*self._former_keys.of(signer), signer] if former else [signer], log_key and str(log_key)
        return [
            each
            for key in keys
            for each in self._database.decoded(read_submission, query, key, *given.values(), log)
        ]

    def census(self, signer: str, time: float) -> list[tuple[int, int]]:
        """How many sessions ended before this time, once for each key and name, and how many are erased."""
        older = f"SELECT count(*) FROM sessions WHERE signer IN ({_OWN_KEYS}) AND timestamp < ?2"
        return self._database.rows(f"SELECT ({older}), count(*) FROM erased_sessions", signer, time)

    def in_each_series(self, signer: str, projects: Collection[str]) -> list[Submission]:
        """Each session's furthest snapshot under every number that it has had, in the order stored.

        Those of former keys are among them. A session of which anything was erased is not.
        """
        return self._database.decoded(
            read_submission,
            f"""SELECT receipt_id, signed_text, content_hash, signer, signature FROM snapshots JOIN (
                SELECT id, max(state = 'erased') OVER (PARTITION BY project, session) AS erased,
                    row_number() OVER (
                        PARTITION BY signer, project, session,
                            iif(json_valid(signed_text),
                                json_extract(signed_text, '$.series', '$.series_index'), NULL)
                        ORDER BY tool_calls DESC, timestamp DESC, id DESC) AS place
                FROM snapshots
                WHERE signer IN ({_OWN_KEYS}) AND project IN (SELECT value FROM json_each(?2))) USING (id)
            WHERE place = 1 AND NOT erased ORDER BY id""",
            signer,
            json.dumps([*projects]),
        )

    def other_names(self, signer: str, project: str, ids: Collection[str]) -> list[str]:
        """The other projects under which a session with one of these ids was signed."""
        query = f"""SELECT DISTINCT project FROM sessions WHERE signer IN ({_OWN_KEYS})
            AND session IN (SELECT value FROM json_each(?2)) AND +project != ?3"""
        return [name for (name,) in self._database.rows(query, signer, json.dumps([*ids]), project)]

    def projects(self, signer: str) -> list[str]:
        query = f"SELECT DISTINCT project FROM sessions WHERE signer IN ({_OWN_KEYS}) ORDER BY project"
        return [project for (project,) in self._database.rows(query, signer)]


def _extend_stream(
    connection: sqlite3.Connection,
    snapshot: Mapping[str, Any],
    signer: Signer,
    service: str,
    number: Mapping[str, Any] | None = None,
) -> Queued:
    """Given a new `number`, it is signed under that, even if its session has not moved on."""
    signed_text(snapshot)  # refuses a bad one before its fields are relied on
    session = (normal_identity(signer.identity), snapshot["project_id"], snapshot["session_id"])
    if is_erased(connection, snapshot):
        return Queued(_stand_in(connection, session, snapshot, signer), created=False)
    if service != NO_SERVICE:  # What a hook signed of it with no agreement now goes where it was asked to.
        connection.execute(
            """UPDATE snapshots INDEXED BY snapshots_by_session SET service = ?4
            WHERE signer = ?1 AND project = ?2 AND session = ?3 AND state = 'waiting' AND service = ?5""",
            (*session, service, NO_SERVICE),
        )
    if not number and (earlier := _reason_not_to_sign(connection, session, snapshot)):
        return Queued(earlier, created=False)
    row = connection.execute(
        """SELECT receipt_id, content_hash, signed_text, EXISTS (
            SELECT 1 FROM snapshots AS later INDEXED BY snapshots_by_id WHERE session = ?3 AND signer = ?1
                AND project != ?2 AND state != 'erased' AND id > snapshots.id)
        FROM streams JOIN snapshots USING (receipt_id)
        WHERE (streams.signer, streams.project, streams.session) = (?1, ?2, ?3)""",
        session,
    ).fetchone()
    link = {"stream": secrets.token_hex(16), "sequence": 0, "previous_hash": None}
    if row:
        last = decode_row(read_snapshot, row[2], row[1])
        moves_back = row[3] and snapshot.get("backfilled")  # others go by the name that was signed last
        if not (number or moves_back or _moved_on(last, snapshot)):
            return Queued(row[0], created=False)
        link = {"stream": last["stream"], "sequence": last["sequence"] + 1, "previous_hash": row[1]}
        if not number and series_number(last):
            number = {name: last[name] for name in NUMBERING if name in last}
    if not number and "trial" not in snapshot:  # a trial's plan numbers its runs
        number = take_number(connection, *session[:2])
    unnumbered = {name: value for name, value in snapshot.items() if name not in NUMBERING}
    submission = sign_snapshot({**unnumbered, **link, **(number or {})}, signer)
    store_snapshot(connection, submission, "waiting", service)
    receipt_id = submission.oev.receipt_id
    connection.execute("INSERT OR REPLACE INTO streams VALUES (?, ?, ?, ?)", (*session, receipt_id))
    return Queued(receipt_id, created=True)


def _stand_in(
    connection: sqlite3.Connection, session: tuple[str, str, str], snapshot: Mapping[str, Any], signer: Signer
) -> str:
    """A receipt id for a session that is erased. `Outbox.state` says so of it, and it takes no number."""
    query = "SELECT receipt_id FROM snapshots WHERE session IN (?, ?) AND +state = 'erased'"
    for (receipt_id,) in connection.execute(query, (session[2], nameless(session[2])[1])):
        return str(receipt_id)
    submission = sign_snapshot(snapshot, signer)
    store_snapshot(connection, submission, "erased", "")
    return submission.oev.receipt_id


def _reason_not_to_sign(
    connection: sqlite3.Connection, session: tuple[str, str, str], snapshot: Mapping[str, Any]
) -> str | None:
    """The receipt id of a former key's snapshot of the session, if that is as far on."""
    former = """SELECT receipt_id, signed_text, content_hash FROM snapshots INDEXED BY snapshots_by_session
        WHERE signer IN (SELECT former FROM former_keys WHERE successor = ?1)
            AND project = ?2 AND session = ?3 AND state = 'delivered'
        ORDER BY tool_calls DESC, timestamp DESC, id DESC LIMIT 1"""
    own = "SELECT 1 FROM streams WHERE (signer, project, session) = (?, ?, ?)"
    if (row := connection.execute(former, session).fetchone()) and not connection.execute(
        own, session
    ).fetchone():
        return None if _moved_on(decode_row(read_snapshot, row[1], row[2]), snapshot) else str(row[0])
    return None


def _moved_on(last: Mapping[str, Any], snapshot: Mapping[str, Any]) -> bool:
    if progress(snapshot) != progress(last):
        return progress(snapshot) > progress(last)
    # A backfill only guesses that a session has ended, so that alone is no reason to sign again.
    if snapshot.get("final") and not last.get("final") and not snapshot.get("backfilled"):
        return True
    if (restated := member(snapshot, "drift", "project")) and restated != member(last, "drift", "project"):
        return True
    if snapshot.get("reader_revision") != last.get("reader_revision") and same_work(last, snapshot):
        return False  # Signed again today, a session that was attested in time would count as late.
    # Subagents and side requests use tokens while the main thread stands still.
    used_before, used = (sum(row.whole_input for row in usage_of(each)) for each in (last, snapshot))
    return used > used_before or any(
        type(count) is int and type(last.get(name)) is int and count > last[name]
        for name, count in snapshot.items()
    )
