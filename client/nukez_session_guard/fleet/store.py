"""The teammates whose tokens we hold, and the alarms that have sounded."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from ..drift.pooling import FLEET_WINDOW_SECONDS
from ..sessions.shared import SharedSessions
from ..teams.schema import open_database


@dataclass(frozen=True, slots=True)
class Teammate:
    name: str
    signer: str
    url: str
    token: str = field(repr=False)


class FleetStore:
    """Reading never creates the file."""

    def __init__(self, home: Path) -> None:
        self._database = open_database(home)
        self.sessions = SharedSessions(home)

    def teammates(self) -> list[Teammate]:
        return self._database.decoded(Teammate, "SELECT * FROM teammates ORDER BY name")

    def add(self, teammate: Teammate) -> None:
        values = (teammate.name, teammate.signer, teammate.url, teammate.token)
        self._database.write("REPLACE INTO teammates VALUES (?, ?, ?, ?)", *values)

    def remove(self, teammate: Teammate) -> None:
        self.sessions.forget(teammate.signer)
        self._database.write("DELETE FROM teammates WHERE name = ?", teammate.name)

    def claim(self, alarm: str, now: float) -> bool:
        """Whether it falls to the caller to sound this alarm: true once an episode, for one process."""
        with self._database.writing() as connection:
            # An episode that nobody has watched for so long shares no session with this one.
            connection.execute("DELETE FROM sounded WHERE seen_at < ?", [now - FLEET_WINDOW_SECONDS])
            first = connection.execute("INSERT OR IGNORE INTO sounded VALUES (?, ?)", (alarm, now)).rowcount
        return bool(first)

    def prolong(self, alarm: str, now: float) -> None:
        """Note that the episode, if there is one, goes on."""
        self._database.write("UPDATE sounded SET seen_at = ? WHERE alarm = ?", now, alarm)

    def release(self, alarm: str) -> None:
        self._database.write("DELETE FROM sounded WHERE alarm = ?", alarm)

    def begin_episode(self, alarm: str, subject: str, now: float) -> bool:
        """As `claim`, for an episode that lasts until it is ended: a project's drift, or an outage."""
        return bool(
            self._database.write("INSERT OR IGNORE INTO drifting VALUES (?, ?, ?)", alarm, subject, now)
        )

    def end_episodes(self, alarm: str, but: Collection[str], now: float) -> bool:
        """End the other subjects' episodes, unless a later look began them. Returns whether any did."""
        query = """DELETE FROM drifting
            WHERE alarm = ? AND began_at < ? AND project NOT IN (SELECT value FROM json_each(?))"""
        return bool(self._database.write(query, alarm, now, json.dumps(sorted(but))))

    def forget_episode(self, alarm: str, subject: str) -> None:
        self._database.write("DELETE FROM drifting WHERE alarm = ? AND project = ?", alarm, subject)

    def note_busy(self, alarm: str, until: float) -> None:
        """Remember that an alarm's receiver wants nothing before this time."""
        self._database.write("REPLACE INTO sounded VALUES (?, ?)", f"{alarm} busy", until)

    def is_busy(self, alarm: str, now: float) -> bool:
        query = "SELECT 1 FROM sounded WHERE alarm = ? AND seen_at > ?"
        return bool(self._database.value(query, f"{alarm} busy", now))
