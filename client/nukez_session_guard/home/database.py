"""Versioned SQLite files in NUKEZ_HOME, shared safely by threads and processes."""

import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ..errors import StateError

_BUSY_SECONDS = 30.0

Migration = Sequence[str]


class Database:
    """One file. `migrations` holds the statements of each version: append to it, and never edit one.

    Each use has a connection of its own, so there is nothing to close and no thread to stay on.
    """

    def __init__(self, path: Path, migrations: Sequence[Migration]) -> None:
        self.path = path
        self._migrations = migrations

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One consistent view, which waits for no writer."""
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One durable transaction, which excludes other writers from its start."""
        with self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    def rows(self, query: str, *values: object) -> list[Any]:
        """What one query finds. It never creates the file, so reading needs no writable home."""
        if not self.path.exists():
            return []
        with self.reading() as connection:
            return connection.execute(query, values).fetchall()

    def value(self, query: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        return next((row[0] for row in self.rows(query, *values)), None)

    def write(self, statement: str, *values: object) -> None:
        with self.writing() as connection:
            connection.execute(statement, values)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        self._create()
        try:
            with closing(sqlite3.connect(self.path, _BUSY_SECONDS, isolation_level=None)) as connection:
                connection.execute("PRAGMA synchronous = FULL")
                if _version(connection) != len(self._migrations):
                    self._migrate(connection)
                connection.execute(begin)
                yield connection
                connection.execute("COMMIT")  # closing without it rolls back
        except sqlite3.Error as error:
            raise StateError(f"can't use {self.path}: {error}") from error

    def _create(self) -> None:
        if self.path.exists():
            return
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            os.close(os.open(self.path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        except OSError as error:
            if not self.path.exists():
                raise StateError(f"can't create {self.path}: {error.strerror}; check NUKEZ_HOME") from error

    def _migrate(self, connection: sqlite3.Connection) -> None:
        _use_wal(connection)
        connection.execute("BEGIN IMMEDIATE")
        version = _version(connection)  # another process may have got here first
        if version > len(self._migrations):
            raise StateError(f"{self.path} was written by a newer release: upgrade nukez-agent")
        for migration in self._migrations[version:]:
            for statement in migration:
                connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {len(self._migrations)}")
        connection.execute("COMMIT")


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _use_wal(connection: sqlite3.Connection) -> None:
    # SQLite doesn't wait for a lock while it changes the journal mode, so first users can collide.
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
        else:
            return
