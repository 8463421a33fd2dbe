"""The newest roster of each team that this machine has verified."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from nukez_protocol import LogKey
from nukez_protocol.roster import LoggedRecord, Roster, build_roster

from ..home.database import decode_row
from ..home.settings import Settings
from ..locker.records import record_columns, stored_record
from .schema import drop_uncovered, open_database


@dataclass(frozen=True)
class Team:
    url: str
    log_key: str
    """The key of the log that the records' indexes are in."""
    records: tuple[LoggedRecord, ...]
    roster: Roster
    shut_out: str | None = None
    """A key of ours that was removed by a later record, which it can't read."""

    @property
    def id(self) -> str:
        return self.roster.team_id

    def has(self, identity: str) -> bool:
        place = self.roster.places.get(identity)
        return place is not None and not place.removed and identity != self.shut_out

    @property
    def admins(self) -> set[str]:
        return {identity for identity, place in self.roster.places.items() if place.is_admin}


def at_service(settings: Settings, url: str) -> Settings:
    """The settings for another service. A log key that was named for ours is not that one's."""
    return settings if url == settings.url else replace(settings, url=url, log_key=None)


class TeamStore:
    def __init__(self, home: Path) -> None:
        self._database = open_database(home)

    def teams(self) -> list[Team]:
        ids = self._database.rows("SELECT team FROM teams ORDER BY rowid")
        return [team for (team_id,) in ids if (team := self.get(team_id))]

    def get(self, team_id: str) -> Team | None:
        if not self._database.path.exists():
            return None
        with self._database.reading() as connection:
            return _read(connection, team_id)

    def save(self, team: Team) -> None:
        """Keep a verified roster, unless another process has kept a longer one meanwhile."""
        with self._database.writing() as connection:
            query = "SELECT count(*) FROM team_records WHERE team = ?"
            if connection.execute(query, [team.id]).fetchone()[0] > len(team.records):
                return
            drop_uncovered(connection, team.roster)
            connection.execute(
                "INSERT INTO teams (team, url, log_key, shut_out) VALUES (?1, ?2, ?3, ?4)"
                " ON CONFLICT (team) DO UPDATE SET url = ?2, log_key = ?3, shut_out = ?4",
                (team.id, team.url, team.log_key, team.shut_out),
            )
            connection.execute("DELETE FROM team_records WHERE team = ?", [team.id])
            connection.executemany(
                "INSERT INTO team_records VALUES (?, ?, ?, ?, ?, ?)",
                [(team.id, each.log_index, *record_columns(each.record)) for each in team.records],
            )

    def forget(self, team_id: str) -> None:
        with self._database.writing() as connection:
            for table in ("teams", "team_records", "shared_sessions"):
                connection.execute(f"DELETE FROM {table} WHERE team = ?", [team_id])

    def forget_sessions(self, team_id: str) -> None:
        """Drop this machine's copies of what the team shares, and keep its roster."""
        with self._database.writing() as connection:
            connection.execute("DELETE FROM shared_sessions WHERE team = ?", [team_id])
            connection.execute("UPDATE teams SET read_shares = NULL WHERE team = ?", [team_id])

    def problems(self, team_id: str) -> tuple[str, ...]:
        """What the service was caught at when it last answered."""
        return tuple(
            self._database.first(json.loads, "SELECT problems FROM teams WHERE team = ?", team_id) or ()
        )

    def set_problems(self, team_id: str, problems: Sequence[str]) -> None:
        if tuple(problems) != self.problems(team_id):
            self._database.write(
                "UPDATE teams SET problems = ? WHERE team = ?", json.dumps(problems), team_id
            )

    def has_read_all(self, team: Team) -> bool:
        """Whether all the team's snapshots have been read since its members last changed what they share."""
        return bool(
            self._database.value("SELECT read_shares = ? FROM teams WHERE team = ?", _shares(team), team.id)
        )

    def note_read_all(self, team: Team) -> None:
        self._database.write("UPDATE teams SET read_shares = ? WHERE team = ?", _shares(team), team.id)


def _shares(team: Team) -> str:
    places = team.roster.places
    return json.dumps([team.log_key, {key: [place.projects, place.cutoff] for key, place in places.items()}])


def _read(connection: sqlite3.Connection, team_id: str) -> Team | None:
    def team(url: str, log_key: str, shut_out: str | None) -> Team:
        query = """SELECT log_index, signed_text, content_hash, signer, signature FROM team_records
            WHERE team = ? ORDER BY log_index"""
        rows = connection.execute(query, [team_id])
        records = tuple(LoggedRecord(stored_record(*columns), index) for index, *columns in rows)
        roster = build_roster(records)
        return Team(msgspec.convert(url, str), str(LogKey.parse(log_key)), records, roster, shut_out)

    row = connection.execute("SELECT url, log_key, shut_out FROM teams WHERE team = ?", [team_id]).fetchone()
    return decode_row(team, *row) if row else None
