"""fleet.db: teammates, the verified snapshots read from lockers, and the alarms that have sounded."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nukez_protocol import LogKey
from nukez_protocol.snapshot import parse_signed_text

from ..baseline.refreshing import Position, SessionKey, position
from ..drift import FLEET_WINDOW_SECONDS
from ..home.database import Database
from ..verification.proofs import Attested

_MIGRATIONS = [
    (
        """CREATE TABLE teammates (
            name TEXT PRIMARY KEY, signer TEXT NOT NULL, url TEXT NOT NULL, token TEXT NOT NULL)""",
        """CREATE TABLE sessions (
            signer TEXT, project TEXT, session TEXT,
            tool_calls INTEGER NOT NULL, timestamp REAL NOT NULL, log_index INTEGER NOT NULL,
            log_key TEXT NOT NULL, signed_text TEXT NOT NULL, PRIMARY KEY (signer, project, session))""",
        "CREATE INDEX sessions_by_time ON sessions (signer, timestamp)",
        "CREATE TABLE sounded (alarm TEXT PRIMARY KEY, seen_at REAL NOT NULL)",
    )
]


@dataclass(frozen=True, slots=True)
class Teammate:
    name: str
    signer: str
    url: str
    token: str = field(repr=False)


class FleetStore:
    """Reading never creates the file."""

    def __init__(self, home: Path) -> None:
        self._database = Database(home / "fleet.db", _MIGRATIONS)

    def teammates(self) -> list[Teammate]:
        return self._database.decoded(Teammate, "SELECT * FROM teammates ORDER BY name")

    def add(self, teammate: Teammate) -> None:
        values = (teammate.name, teammate.signer, teammate.url, teammate.token)
        with self._database.writing() as connection:
            connection.execute("REPLACE INTO teammates VALUES (?, ?, ?, ?)", values)

    def remove(self, teammate: Teammate) -> None:
        with self._database.writing() as connection:
            connection.execute("DELETE FROM teammates WHERE name = ?", [teammate.name])
            connection.execute("DELETE FROM sessions WHERE signer = ?", [teammate.signer])

    def save(self, receipts: Iterable[Attested]) -> None:
        """Keep each session's furthest snapshot. One that a new log holds again is noted as that log's."""
        rows = [
            (
                each.receipt.oev.signer_identity,
                each.snapshot["project_id"],
                each.snapshot["session_id"],
                *position(each),
                str(each.log_key),
                each.receipt.signed_snapshot,
            )
            for each in receipts
        ]
        with self._database.writing() as connection:
            connection.executemany(
                """INSERT INTO sessions AS old VALUES (?, ?, ?, ?, ?, ?, ?, ?)
                ON CONFLICT (signer, project, session) DO UPDATE SET
                    tool_calls = excluded.tool_calls, timestamp = excluded.timestamp,
                    log_index = excluded.log_index, log_key = excluded.log_key,
                    signed_text = excluded.signed_text
                WHERE (excluded.tool_calls, excluded.timestamp, excluded.log_index) > (
                    old.tool_calls, old.timestamp,
                    CASE old.log_key WHEN excluded.log_key THEN old.log_index ELSE -1 END)""",
                rows,
            )

    def held(self, signer: str, log_key: LogKey, since: float) -> dict[SessionKey, Position]:
        """The sessions of one log that reported since then, and the one that it logged last."""
        rows = self._database.rows(
            """SELECT project, session, tool_calls, timestamp, log_index FROM sessions
            WHERE signer = ?1 AND log_key = ?2 AND (timestamp >= ?3 OR log_index = (
                SELECT max(log_index) FROM sessions WHERE signer = ?1 AND log_key = ?2))""",
            signer,
            str(log_key),
            since,
        )
        return {(project, session): (calls, time, index) for project, session, calls, time, index in rows}

    def snapshots(
        self, signer: str, *, project: str | None = None, since: float = 0.0
    ) -> list[dict[str, Any]]:
        return self._database.decoded(
            parse_signed_text,
            "SELECT signed_text FROM sessions"
            " WHERE signer = ? AND timestamp >= ? AND project = coalesce(?, project)",
            signer,
            since,
            project,
        )

    def last_reported(self, signer: str) -> float | None:
        query = "SELECT timestamp FROM sessions WHERE signer = ? ORDER BY timestamp DESC LIMIT 1"
        return next(iter(self._database.decoded(float, query, signer)), None)

    def claim(self, alarm: str, now: float) -> bool:
        """Whether it falls to the caller to sound this alarm: true once an episode, for one process."""
        with self._database.writing() as connection:
            # An episode that nobody has watched for so long shares no session with this one.
            connection.execute("DELETE FROM sounded WHERE seen_at < ?", [now - FLEET_WINDOW_SECONDS])
            first = connection.execute("INSERT OR IGNORE INTO sounded VALUES (?, ?)", (alarm, now)).rowcount
        return bool(first)

    def prolong(self, alarm: str, now: float) -> None:
        """Note that the episode, if there is one, goes on."""
        with self._database.writing() as connection:
            connection.execute("UPDATE sounded SET seen_at = ? WHERE alarm = ?", (now, alarm))

    def release(self, alarm: str) -> None:
        with self._database.writing() as connection:
            connection.execute("DELETE FROM sounded WHERE alarm = ?", [alarm])
