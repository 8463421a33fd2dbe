"""What the user chose for a project's baseline, and what the service was last caught at."""

import json
from dataclasses import dataclass
from pathlib import Path

from ..drift import Period
from ..home.database import Database

_MIGRATIONS = [
    (
        "CREATE TABLE choices (project TEXT PRIMARY KEY, pinned_from REAL, pinned_to REAL, reset_at REAL)",
        """CREATE TABLE problems (
            url TEXT, signer TEXT, project TEXT, lines TEXT NOT NULL, PRIMARY KEY (url, signer, project))""",
    )
]


@dataclass(frozen=True, slots=True)
class Choice:
    """A period to compare with for good, or a time before which sessions don't count, or neither."""

    pinned: Period | None = None
    reset_at: float | None = None


class BaselineStore:
    """baselines.db. Reading never creates it."""

    def __init__(self, home: Path) -> None:
        self._database = Database(home / "baselines.db", _MIGRATIONS)

    def choice(self, project: str) -> Choice:
        query = "SELECT pinned_from, pinned_to, reset_at FROM choices WHERE project = ?"
        return next(iter(self._database.decoded(_choice, query, project)), Choice())

    def choose(self, project: str, choice: Choice) -> None:
        period = (choice.pinned.start, choice.pinned.end) if choice.pinned else (None, None)
        with self._database.writing() as connection:
            connection.execute(
                "REPLACE INTO choices VALUES (?, ?, ?, ?)", (project, *period, choice.reset_at)
            )

    def problems(self, url: str, signer: str, project: str) -> tuple[str, ...]:
        query = "SELECT lines FROM problems WHERE url = ? AND signer = ? AND project = ?"
        rows = self._database.decoded(json.loads, query, url, signer, project)
        return tuple(rows[0]) if rows else ()

    def set_problems(self, url: str, signer: str, project: str, lines: tuple[str, ...]) -> None:
        if lines == self.problems(url, signer, project):
            return
        with self._database.writing() as connection:
            connection.execute(
                "REPLACE INTO problems VALUES (?, ?, ?, ?)", (url, signer, project, json.dumps(lines))
            )


def _choice(start: float | None, end: float, reset_at: float | None) -> Choice:
    pinned = None if start is None else Period(float(start), float(end))
    return Choice(pinned, None if reset_at is None else float(reset_at))
