"""The keys that a key has replaced. Other machines learn them from its `inherit` record."""

from pathlib import Path

from .schema import open_database


class FormerKeys:
    def __init__(self, home: Path) -> None:
        self._database = open_database(home)

    def of(self, identity: str) -> list[str]:
        """Oldest first."""
        query = "SELECT former FROM former_keys WHERE successor = ? ORDER BY rowid"
        return [former for (former,) in self._database.rows(query, identity)]

    def successor(self, identity: str) -> str | None:
        """The key that came next, if any did."""
        query = "SELECT successor FROM former_keys WHERE former = ? ORDER BY rowid LIMIT 1"
        successor: str | None = self._database.value(query, identity)
        return successor

    def add(self, former: str, successor: str) -> None:
        """The successor also inherits the former key's own predecessors."""
        rows = [(successor, each) for each in (*self.of(former), former)]
        self._database.write_each("INSERT OR IGNORE INTO former_keys VALUES (?, ?)", rows)
