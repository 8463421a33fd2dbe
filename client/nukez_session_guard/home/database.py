"""Versioned SQLite files in NUKEZ_HOME, shared safely by threads and processes."""

import logging
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ..errors import RebuiltError, StateError
from .damage import damaged, is_rebuilt, rebuilt_message

logger = logging.getLogger(__name__)

_BUSY_SECONDS = 30.0
_SMALLEST_FILE = 512  # one page. SQLite would take a file of 0 or 1 bytes for a new database

T = TypeVar("T")
Migration = Sequence[str | Callable[[sqlite3.Connection], None]]
"""The steps to one version: SQL statements, and functions for what SQL can't do, in one transaction."""


class _Damage(Exception):
    """A database holds what we can't have written."""


def decode_row(read: Callable[..., T], *columns: object) -> T:
    """Call `read` on stored columns, inside a transaction. If it fails, the database is damaged."""
    try:
        return read(*columns)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise _Damage("a row can't be read") from error


class Database:
    """One file. `migrations` holds the steps of each version: append to it, and never edit one.

    Each use has a connection of its own, so there is nothing to close and no thread to stay on.
    `damage.py` says, by the file's name, what happens when it is damaged.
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
        return self.decoded(lambda *row: row, query, *values)

    def decoded(self, read: Callable[..., T], query: str, *values: object) -> list[T]:
        """As `rows`, with each row's columns passed through `read`."""
        if not self.path.exists():
            return []
        with self.reading() as connection:
            return [decode_row(read, *row) for row in connection.execute(query, values)]

    def typed(self, row_type: type[T], query: str, *values: object) -> list[T]:
        """As `rows`, where a column of another type than in the tuple `row_type` is damage."""
        return self.decoded(lambda *row: msgspec.convert(row, row_type), query, *values)

    def first(self, read: Callable[..., T], query: str, *values: object) -> T | None:
        """The first of the `decoded` rows, if there is one."""
        return next(iter(self.decoded(read, query, *values)), None)

    def value(self, query: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        return self.first(lambda *row: row[0], query, *values)

    def write(self, statement: str, *values: object) -> int:
        """Returns how many rows it changed."""
        return self.write_each(statement, [values])

    def write_each(self, statement: str, rows: Iterable[Sequence[object]]) -> int:
        """As `write`, once for each row of values, in one transaction."""
        with self.writing() as connection:
            return connection.executemany(statement, rows).rowcount

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        try:
            connection, file = self._open()
        except RebuiltError:
            connection, file = self._open()
        with self._explaining(file), closing(connection):
            connection.execute(begin)
            yield connection
            connection.execute("COMMIT")  # closing without it rolls back

    def _open(self) -> tuple[sqlite3.Connection, os.stat_result]:
        file = self._create_if_missing()
        with self._explaining(file):
            if file.st_size < _SMALLEST_FILE:
                raise _Damage("it was emptied or cut short")
            return self._connect(), file

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, _BUSY_SECONDS, isolation_level=None)
        try:
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA secure_delete = ON")  # what is erased must not linger in a free page
            if _version(connection) != len(self._migrations):
                self._migrate(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _migrate(self, connection: sqlite3.Connection) -> None:
        connection.execute("BEGIN IMMEDIATE")
        version = _version(connection)  # another process may have got here first
        if version > len(self._migrations):
            raise StateError(f"{self.path} was written by a newer release: upgrade the client")
        for migration in self._migrations[version:]:
            for step in migration:
                if isinstance(step, str):
                    connection.execute(step)
                else:
                    step(connection)
        connection.execute(f"PRAGMA user_version = {len(self._migrations)}")
        connection.execute("COMMIT")
        if version:  # An earlier release left deleted rows in free pages. A busy file has to keep them.
            with suppress(sqlite3.OperationalError):
                connection.execute("VACUUM")

    def _create_if_missing(self) -> os.stat_result:
        """A new file appears whole or not at all, so an empty one has always lost what it held."""
        with suppress(OSError):
            return self.path.stat()
        path = self.path.resolve()
        draft = path.with_name(f".{path.name}.new")
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._locked():
                if not path.exists():
                    # SQLite would apply the write-ahead log of a deleted database to the new one.
                    for leftover in (draft, *_logs(draft), *_logs(path)):
                        leftover.unlink(missing_ok=True)
                    draft.touch(0o600)
                    with closing(sqlite3.connect(draft, isolation_level=None)) as connection:
                        connection.execute("PRAGMA journal_mode = MEMORY")  # a spoilt draft is thrown away
                        self._migrate(connection)
                        connection.execute("PRAGMA journal_mode = WAL")
                    draft.replace(path)
                return path.stat()
        except (OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", None) or error
            raise StateError(f"can't create {self.path}: {cause}; check NUKEZ_HOME") from error

    @contextmanager
    def _explaining(self, file: os.stat_result) -> Iterator[None]:
        """Turn SQLite's errors into ours, and move a damaged file away if it can be rebuilt."""
        try:
            yield
        except (sqlite3.Error, _Damage) as error:
            if not _shows_damage(error):
                raise StateError(f"can't use {self.path}: {error}") from error
            if not is_rebuilt(self.path):
                raise damaged(self.path, error) from error
            kept_as = self.path.with_name(f"{self.path.name}.damaged")
            with self._locked(), suppress(FileNotFoundError):
                if os.path.samestat(self.path.stat(), file):  # or another process has replaced it already
                    self.path.replace(kept_as)
                    logger.warning("%s", rebuilt_message(self.path, error, kept_as))
            raise RebuiltError(f"{self.path} was damaged, and has been started afresh: try again") from error

    def _locked(self) -> AbstractContextManager[None]:
        """Keep others from creating or moving a database in this folder."""
        return locked(self.path.with_name(".databases.lock"), _BUSY_SECONDS)


@contextmanager
def locked(path: Path, seconds: float) -> Iterator[None]:
    """An empty database is the lock. Raises `sqlite3.OperationalError` if it isn't free in that time."""
    with closing(sqlite3.connect(path, seconds)) as lock:
        lock.execute("BEGIN EXCLUSIVE")
        yield


def _logs(path: Path) -> list[Path]:
    return [path.with_name(path.name + suffix) for suffix in ("-wal", "-shm", "-journal")]


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _shows_damage(error: Exception) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return (
        isinstance(error, _Damage)
        or code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
        or str(error).startswith(("no such table", "Could not decode to UTF-8"))
    )
