"""Marking our own snapshots as erased. Their saved receipts stay, and they are never sent again."""

import sqlite3
from collections.abc import Collection, Iterable

from nukez_protocol import locker_id
from nukez_protocol.records import Erase
from nukez_protocol.submission import Oev
from nukez_protocol.tokens import parse_read_token

from ..home.settings import Settings
from ..service.client import ServiceClient
from .records import read_records
from .schema import open_database
from .series import end_series


def learn_erasures(client: ServiceClient, settings: Settings, token: str) -> set[str]:
    """Mark what the token's signer has erased from any machine. Returns the hex entries of all of it."""
    signer = parse_read_token(token).signer_identity
    listed = (each.record for each in read_records(client, settings, locker_id(signer), token))
    # Anyone can sign a record that names these entries. Only their own signer's erases them.
    acts = [record.act for record in listed if record.signer == signer]
    entries = {entry for act in acts if isinstance(act, Erase) for entry in act.entries}
    mark_entries(settings, signer, entries)
    return entries


def mark_entries(settings: Settings, signer: str, entries: Collection[str]) -> None:
    """Mark the snapshots with these hex entries, and whatever else of their sessions is not delivered."""
    if not entries:
        return
    database = open_database(settings.home)
    rows = database.decoded(
        lambda number, project, session, *oev: (number, project, session, Oev(*oev).entry.hex()),
        "SELECT id, project, session, content_hash, signer, signature FROM snapshots"
        " WHERE signer = ? AND state != 'erased'",
        signer,
    )
    if found := [row[:3] for row in rows if row[3] in entries]:
        with database.writing() as connection:
            statement = "UPDATE snapshots SET state = 'erased' WHERE id = ?"
            connection.executemany(statement, [row[:1] for row in found])
            _close(connection, signer, {row[1:] for row in found}, "+state != 'delivered'")


def mark_sessions(settings: Settings, signer: str, sessions: Iterable[tuple[str, str]]) -> None:
    """Mark every snapshot of these sessions, each given as its project and its id."""
    with open_database(settings.home).writing() as connection:
        _close(connection, signer, sessions, "true")


def _close(
    connection: sqlite3.Connection, signer: str, sessions: Iterable[tuple[str, str]], which: str
) -> None:
    rows, of_session = [(signer, *each) for each in sessions], "(signer, project, session) = (?1, ?2, ?3)"
    end_series(connection, signer, {row[1] for row in rows})
    connection.executemany(f"UPDATE snapshots SET state = 'erased' WHERE {of_session} AND {which}", rows)
    connection.executemany(
        f"""DELETE FROM sessions WHERE {of_session}
        AND NOT EXISTS (SELECT 1 FROM snapshots WHERE {of_session} AND +state != 'erased')""",
        rows,
    )
