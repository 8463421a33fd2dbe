"""The verified snapshots that were read from a team or from a teammate's locker: each key's furthest."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from nukez_analysis.session import Session
from nukez_protocol import LogKey
from nukez_protocol.furthest import progress
from nukez_protocol.roster import Roster
from nukez_protocol.snapshot import parse_signed_text

from ..teams.schema import drop_uncovered, open_database

if TYPE_CHECKING:
    from ..verification.proofs import Attested

# Only this many are looked for again in each listing. Otherwise each poll would read all of a newcomer's
# past, to reach the recent sessions that were logged before it.
_RECHECKED = 200
# ?1 is the team, and ?2 a signer or null for all of them.
_SELECTED = "team = ?1 AND signer = coalesce(?2, signer)"


class Logged(NamedTuple):
    """A snapshot that a log gave a receipt for. Of one session's snapshots, the furthest is the greatest."""

    signer: str
    project: str
    session: str
    tool_calls: int
    timestamp: float
    log_index: int
    entry: str

    @classmethod
    def of(cls, attested: "Attested") -> "Logged":
        snapshot, receipt = attested.snapshot, attested.receipt
        names = receipt.oev.signer_identity, snapshot["project_id"], snapshot["session_id"]
        return cls(*names, *progress(snapshot), receipt.log.index, receipt.oev.entry.hex())

    @property
    def key(self) -> tuple[str, str, str]:
        return self.signer, self.project, self.session


class SharedSessions:
    """Those of one team or, with no team, those of the lockers that tokens have opened."""

    def __init__(self, home: Path, team_id: str = "") -> None:
        self._database = open_database(home)
        self._team = team_id

    def copies(self, signer: str, project: str | None = None, since: float = 0.0) -> list[Session]:
        """Those that reported at `since` or later."""
        query = """SELECT signed_text, log_index FROM shared_sessions
            WHERE team = ? AND signer = ? AND timestamp >= ? AND project = coalesce(?, project)"""
        return self._database.decoded(
            lambda text, index: Session.parse(parse_signed_text(text), signer, log_index=int(index)),
            query,
            self._team,
            signer,
            since,
            project,
        )

    def last_reported(self, signer: str) -> float | None:
        query = "SELECT max(timestamp) FROM shared_sessions WHERE team = ? AND signer = ?"
        last: float | None = self._database.value(query, self._team, signer)
        return last

    def held(self, log_key: LogKey, signer: str | None, since: float | None) -> list[Logged]:
        """What was read from one log. With `since`, only the last one logged and the recent ones near it."""
        rows = self._database.typed(
            Logged,
            f"""SELECT signer, project, session, tool_calls, timestamp, log_index, entry FROM shared_sessions
            WHERE {_SELECTED} AND log_key = ?3 AND entry NOT NULL ORDER BY log_index DESC LIMIT ?4""",
            self._team,
            signer,
            str(log_key),
            _RECHECKED if since else -1,
        )
        return rows[:1] + [row for row in rows[1:] if row.timestamp >= (since or 0.0)]

    def save(self, receipts: Iterable["Attested"]) -> None:
        """Keep each session's furthest snapshot. One that a new log holds again is noted as that log's."""
        rows = [
            (*Logged.of(each), str(each.log_key), each.receipt.signed_snapshot, self._team)
            for each in receipts
        ]
        with self._database.writing() as connection:
            connection.executemany(
                """INSERT INTO shared_sessions AS old (
                    signer, project, session, tool_calls, timestamp, log_index, entry, log_key, signed_text,
                    team)
                VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
                ON CONFLICT (team, signer, project, session) DO UPDATE SET
                    tool_calls = excluded.tool_calls, timestamp = excluded.timestamp,
                    log_index = excluded.log_index, log_key = excluded.log_key,
                    signed_text = excluded.signed_text, entry = excluded.entry
                WHERE (excluded.tool_calls, excluded.timestamp, excluded.log_index) > (
                    old.tool_calls, old.timestamp,
                    iif(old.log_key = excluded.log_key AND old.entry NOT NULL, old.log_index, -1))""",
                rows,
            )

    def drop(self, erased: Collection[tuple[str, str]]) -> None:
        """Forget these snapshots, each given as its signer and its entry."""
        if erased:
            self._database.write_each("DELETE FROM shared_sessions WHERE signer = ? AND entry = ?", erased)

    def keep_covered(self, roster: Roster) -> None:
        with self._database.writing() as connection:
            drop_uncovered(connection, roster)

    def forget(self, signer: str) -> None:
        self._database.write(f"DELETE FROM shared_sessions WHERE {_SELECTED}", self._team, signer)
