"""What the user chose for a project's baseline, what they were told, and what the service was caught at."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from nukez_analysis.json_values import as_mapping
from nukez_analysis.session import baseline_name

from ..drift.sessions import Period
from ..errors import StateError
from ..home.database import Database

_MIGRATIONS = [
    (
        "CREATE TABLE choices (project TEXT PRIMARY KEY, pinned_from REAL, pinned_to REAL, reset_at REAL)",
        """CREATE TABLE problems (
            url TEXT, signer TEXT, project TEXT, lines TEXT NOT NULL, PRIMARY KEY (url, signer, project))""",
    ),
    (
        # Each agent may have a choice of its own. Those made before there were several are for every agent.
        """CREATE TABLE agent_choices (
            project TEXT, agent TEXT, pinned_from REAL, pinned_to REAL, reset_at REAL,
            PRIMARY KEY (project, agent))""",
        "INSERT INTO agent_choices SELECT project, '', pinned_from, pinned_to, reset_at FROM choices",
        "DROP TABLE choices",
        "ALTER TABLE agent_choices RENAME TO choices",
    ),
    ("CREATE TABLE told (news TEXT PRIMARY KEY)",),
]

EVERY_AGENT = ""


class Choice(Struct, frozen=True):
    """A period to compare with for good, or a time before which sessions don't count, or neither."""

    pinned: Period | None = None
    reset_at: float | None = None


def choice_of(choices: Mapping[str, Choice], agent: str | None) -> Choice:
    return choices.get(baseline_name(agent)) or choices.get(EVERY_AGENT) or Choice()


def choices_field(choices: Mapping[str, Choice]) -> dict[str, Any]:
    """What a signed verdict says of them, so that they reach the key's other machines, such as CI's."""
    return {"choices": msgspec.to_builtins(choices)} if choices else {}


def signed_choices(snapshots: Iterable[Mapping[str, Any]]) -> dict[str, Choice]:
    """Those of the newest snapshot that states any."""
    for snapshot in sorted(snapshots, key=lambda each: each["timestamp"], reverse=True):
        drift = as_mapping(snapshot.get("drift"))
        with suppress(msgspec.ValidationError):
            return msgspec.convert(as_mapping(drift.get("project", drift)).get("choices"), dict[str, Choice])
    return {}


class BaselineStore:
    """baselines.db. Reading never creates it."""

    def __init__(self, home: Path) -> None:
        self._database = Database(home / "baselines.db", _MIGRATIONS)

    def choices(self, project: str) -> dict[str, Choice]:
        """By agent. One that has none of its own takes that of `EVERY_AGENT`."""
        query = "SELECT agent, pinned_from, pinned_to, reset_at FROM choices WHERE project = ? ORDER BY agent"
        return dict(self._database.decoded(_choice, query, project))

    def choice(self, project: str, agent: str | None = None) -> Choice:
        return choice_of(self.choices(project), agent)

    def choose(self, project: str, choice: Choice, agent: str | None = None) -> None:
        """For one agent, or else for all, in place of their own choices."""
        period = (choice.pinned.start, choice.pinned.end) if choice.pinned else (None, None)
        row = (project, baseline_name(agent) if agent else EVERY_AGENT, *period, choice.reset_at)
        with self._database.writing() as connection:
            if not agent:
                connection.execute("DELETE FROM choices WHERE project = ?", [project])
            connection.execute("REPLACE INTO choices VALUES (?, ?, ?, ?, ?)", row)

    def mark_told(self, news: str) -> bool:
        """True the first time. In a home that can't be written, to tell twice is better than never."""
        with suppress(StateError):
            return bool(self._database.write("INSERT OR IGNORE INTO told VALUES (?)", news))
        return True

    def problems(self, url: str, signer: str, project: str) -> tuple[str, ...]:
        query = "SELECT lines FROM problems WHERE url = ? AND signer = ? AND project = ?"
        return tuple(self._database.first(json.loads, query, url, signer, project) or ())

    def set_problems(self, url: str, signer: str, project: str, lines: tuple[str, ...]) -> None:
        if lines != self.problems(url, signer, project):
            statement = "REPLACE INTO problems VALUES (?, ?, ?, ?)"
            self._database.write(statement, url, signer, project, json.dumps(lines))


def _choice(agent: str, start: float | None, end: float, reset_at: float | None) -> tuple[str, Choice]:
    pinned = None if start is None else Period(float(start), float(end))
    return agent, Choice(pinned, None if reset_at is None else float(reset_at))
