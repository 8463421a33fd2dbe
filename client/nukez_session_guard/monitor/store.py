"""What the monitor holds of one log: its entries, open claims and failures, and its place on each chain."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from nukez_chain import Transaction
from nukez_protocol import Checkpoint, LogKey, check_checkpoint
from nukez_protocol.merkle import HASH_SIZE, Tree, split_hashes
from nukez_protocol.tiles import TILE_WIDTH

from ..home.database import Database, decode_row
from .position import Position

T = TypeVar("T")

_MIGRATIONS = [
    [
        "CREATE TABLE logs (log TEXT PRIMARY KEY, size INTEGER NOT NULL, checkpoint TEXT NOT NULL)",
        # With the tree's frontier at the start of each bundle, the root of any size costs one row.
        """CREATE TABLE bundles (
            log TEXT NOT NULL, number INTEGER NOT NULL, frontier BLOB NOT NULL, entries BLOB NOT NULL,
            PRIMARY KEY (log, number))""",
        # A size is text, since an anchor can claim more than SQLite's integers hold.
        """CREATE TABLE claims (
            log TEXT NOT NULL, name TEXT NOT NULL, size TEXT NOT NULL, root BLOB NOT NULL,
            source TEXT NOT NULL, UNIQUE (log, name))""",
        """CREATE TABLE places (
            log TEXT NOT NULL, list TEXT NOT NULL, id TEXT NOT NULL, PRIMARY KEY (log, list))""",
        """CREATE TABLE transactions (
            log TEXT NOT NULL, account TEXT NOT NULL, id TEXT NOT NULL, nonce INTEGER,
            anchors INTEGER NOT NULL, listed INTEGER NOT NULL,
            PRIMARY KEY (log, account, id)) WITHOUT ROWID""",
    ],
    [
        """CREATE TABLE failures (
            log TEXT NOT NULL, name TEXT NOT NULL, detail TEXT NOT NULL, evidence TEXT NOT NULL,
            PRIMARY KEY (log, name))"""
    ],
    [
        "ALTER TABLE transactions ADD COLUMN kept BLOB",
        """CREATE TABLE positions (
            log TEXT NOT NULL, account TEXT NOT NULL, position BLOB NOT NULL, PRIMARY KEY (log, account))""",
        # An empty page could move these past transactions that were never read, so the list is read again.
        "DELETE FROM places WHERE list LIKE 'chain %'",
    ],
]


@dataclass(frozen=True)
class Claim:
    """The operator's signed word that the log's first `head.size` entries have `head.root`."""

    name: str
    head: Checkpoint
    source: dict[str, Any]
    """`checkpoint`, the signed note; or `chain`, `signer`, `transaction`, `block` and `text`."""


@dataclass(frozen=True)
class Bundle:
    number: int
    frontier: bytes
    entries: list[bytes]


def _bundle(number: int, row: tuple[bytes, bytes]) -> Bundle:
    frontier, entries = map(bytes, row)
    if len(frontier) != HASH_SIZE * number.bit_count() or not entries or len(entries) % HASH_SIZE:
        raise ValueError("hashes are missing")
    return Bundle(number, frontier, split_hashes(entries))


class LogStore:
    def __init__(self, home: Path, key: LogKey) -> None:
        self.key = key
        self._log = str(key)
        self._database = Database(home / "monitor.db", _MIGRATIONS)

    def held(self) -> tuple[int, str | None]:
        """How many entries are held, and a signed checkpoint whose tree starts with them."""

        def signed(size: int, note: str) -> tuple[int, str | None]:
            check_checkpoint(note, [self.key])
            return int(size), note

        return self._database.first(signed, "SELECT size, checkpoint FROM logs WHERE log = ?", self._log) or (
            0,
            None,
        )

    def bundle(self, number: int) -> Bundle:
        query = "SELECT frontier, entries FROM bundles WHERE log = ? AND number = ?"
        with self._database.reading() as database:
            return decode_row(_bundle, number, database.execute(query, (self._log, number)).fetchone())

    def tree(self, size: int) -> Tree:
        """The tree of the first `size` entries, which must be held."""
        if not size:
            return Tree()
        bundle = self.bundle((size - 1) // TILE_WIDTH)
        tree = Tree(bundle.number * TILE_WIDTH, bundle.frontier)
        for entry in bundle.entries[: size - tree.size]:
            tree.append(entry)
        return tree

    def extend(self, old_size: int, size: int, bundles: Iterable[Bundle], note: str) -> None:
        """Hold more entries, unless another monitor has changed what they were checked against."""
        with self._database.writing() as database:
            row = database.execute("SELECT size FROM logs WHERE log = ?", [self._log]).fetchone()
            if (row[0] if row else 0) != old_size:
                return
            database.executemany(
                "INSERT OR REPLACE INTO bundles VALUES (?, ?, ?, ?)",
                [(self._log, each.number, each.frontier, b"".join(each.entries)) for each in bundles],
            )
            database.execute("INSERT OR REPLACE INTO logs VALUES (?, ?, ?)", (self._log, size, note))

    def claims(self) -> list[Claim]:
        def claim(name: str, size: str, root: bytes, source: str) -> Claim:
            return Claim(name, Checkpoint(self.key.origin, int(size), root), json.loads(source))

        query = "SELECT name, size, root, source FROM claims WHERE log = ? ORDER BY rowid"
        return self._database.decoded(claim, query, self._log)

    def add_claim(self, claim: Claim) -> None:
        """A claim stays until it is matched."""
        values = (claim.name, str(claim.head.size), claim.head.root, json.dumps(claim.source))
        self._database.write("INSERT OR IGNORE INTO claims VALUES (?, ?, ?, ?, ?)", self._log, *values)

    def drop_claims(self, names: Iterable[str]) -> None:
        self._database.write_each(
            "DELETE FROM claims WHERE log = ? AND name = ?", [(self._log, name) for name in names]
        )

    def failures(self) -> list[tuple[str, str, list[Path]]]:
        """The name, the detail and the evidence of each check that has not passed since it failed."""
        return self._database.decoded(
            lambda name, detail, paths: (name, detail, [*map(Path, json.loads(paths))]),
            "SELECT name, detail, evidence FROM failures WHERE log = ? ORDER BY rowid",
            self._log,
        )

    def add_failure(self, name: str, detail: str, evidence: Iterable[Path]) -> None:
        values = (self._log, name, detail, json.dumps([str(path) for path in evidence]))
        self._database.write("INSERT OR REPLACE INTO failures VALUES (?, ?, ?, ?)", *values)

    def drop_failure(self, name: str) -> None:
        self._database.write("DELETE FROM failures WHERE log = ? AND name = ?", self._log, name)

    def place(self, listing: str) -> str | None:
        """The newest anchor in a service's list that has been read to its end."""
        return self._database.first(
            str, "SELECT id FROM places WHERE log = ? AND list = ?", self._log, listing
        )

    def set_place(self, listing: str, transaction: str) -> None:
        self._database.write(
            "INSERT OR REPLACE INTO places VALUES (?, ?, ?)", self._log, listing, transaction
        )

    def has_read(self, account: str, transaction: str, *, listed: bool = False) -> bool:
        query = "SELECT 1 FROM transactions WHERE log = ? AND account = ? AND id = ? AND listed >= ?"
        return bool(self._database.value(query, self._log, account, transaction, listed))

    def mark_read(
        self,
        account: str,
        transaction: str,
        nonce: int | None,
        anchors: int,
        listed: bool,
        kept: Transaction | None,
    ) -> None:
        """`listed` says that the service's list was checked against it. Until then it may be `kept`."""
        values = (self._log, account, transaction, nonce, anchors, listed, kept and msgspec.json.encode(kept))
        self._database.write("INSERT OR REPLACE INTO transactions VALUES (?, ?, ?, ?, ?, ?, ?)", *values)

    def kept(self, account: str, transaction: str) -> Transaction | None:
        query = "SELECT kept FROM transactions WHERE log = ? AND account = ? AND id = ? AND kept NOT NULL"
        return self._json(Transaction, query, account, transaction)

    def position(self, account: str) -> Position | None:
        return self._json(Position, "SELECT position FROM positions WHERE log = ? AND account = ?", account)

    def set_position(self, account: str, position: Position) -> None:
        values = (self._log, account, msgspec.json.encode(position))
        self._database.write("INSERT OR REPLACE INTO positions VALUES (?, ?, ?)", *values)

    def anchors(self, account: str) -> int:
        query = "SELECT coalesce(sum(anchors), 0) FROM transactions WHERE log = ? AND account = ?"
        return self._database.first(int, query, self._log, account) or 0

    def nonces_below(self, account: str, count: int) -> int:
        query = "SELECT count(DISTINCT nonce) FROM transactions WHERE log = ? AND account = ? AND nonce < ?"
        return self._database.first(int, query, self._log, account, count) or 0

    def _json(self, kind: type[T], query: str, *values: object) -> T | None:
        return self._database.first(partial(msgspec.json.decode, type=kind), query, self._log, *values)
