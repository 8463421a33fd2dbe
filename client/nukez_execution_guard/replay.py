"""Letting each job through once in 24 hours, across processes."""

import hashlib
import os
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nukez_session_guard.errors import InputError, StateError
from nukez_session_guard.home.database import Database
from nukez_session_guard.home.folder import home_folder

from .times import iso_time

WINDOW_MS = 24 * 60 * 60 * 1000

_APPLICATION_ID = int.from_bytes(b"NKZR")
_MIGRATIONS = [
    [
        f"PRAGMA application_id = {_APPLICATION_ID}",
        "CREATE TABLE jobs (hash TEXT PRIMARY KEY, recorded_ms INTEGER NOT NULL)",
        "CREATE INDEX jobs_by_age ON jobs (recorded_ms)",
    ]
]


@dataclass(frozen=True)
class JobCheck:
    """True when the job may run."""

    allowed: bool
    hash: str
    original_execution: float | None = None
    """When a duplicate was first allowed, in Unix seconds."""

    def __bool__(self) -> bool:
        return self.allowed

    def to_dict(self) -> dict[str, Any]:
        if self.original_execution is None:
            return {"allowed": True, "hash": self.hash}
        first = iso_time(self.original_execution)
        return {"allowed": False, "reason": "duplicate", "hash": self.hash, "originalExecution": first}


def job_hash(job_id: str, nonce: int, timestamp: int) -> str:
    if not isinstance(job_id, str) or not job_id.strip():
        raise InputError("a job's id can't be empty: give text that names this job and no other")
    for name, number in (("nonce", nonce), ("timestamp", timestamp)):
        if isinstance(number, bool) or not isinstance(number, int) or number < 0:
            raise InputError(f"a job's {name} must be a whole number, 0 or more, not {number!r}")
    # The id comes last, after fields that hold no line break, so no two jobs are spelled alike.
    text = f"nukez/job/v1\n{nonce}\n{timestamp}\n{job_id}"
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def anti_replay(tracked: int | None) -> dict[str, Any]:
    return {"tracked": tracked, "windowMs": WINDOW_MS}


class ReplayStore:
    """The jobs allowed in the last 24 hours. Every method raises `StateError` if the file is unusable."""

    def __init__(
        self, path: str | os.PathLike[str] | None = None, *, clock: Callable[[], float] = time.time
    ) -> None:
        path = path or os.environ.get("REPLAY_STORE_PATH", "").strip() or Path(home_folder(), "replay.db")
        self.path = Path(os.path.realpath(os.path.expanduser(path)))
        self._database = Database(self.path, _MIGRATIONS)
        self._clock = clock
        self._inspected = False

    def check(self, job_id: str, nonce: int = 0, timestamp: int = 0) -> JobCheck:
        """Allow the job and record it, unless it is on record. The record is on disk before this returns."""
        key = job_hash(job_id, nonce, timestamp)
        with self._writing() as (connection, now):
            connection.execute("DELETE FROM jobs WHERE recorded_ms <= ?", (now - WINDOW_MS,))
            if row := connection.execute("SELECT recorded_ms FROM jobs WHERE hash = ?", (key,)).fetchone():
                return JobCheck(False, key, row[0] / 1000)
            connection.execute("INSERT INTO jobs VALUES (?, ?)", (key, now))
        return JobCheck(True, key)

    def release(self, check: JobCheck) -> None:
        """Take back a job that was allowed but could not be started."""
        if check.allowed:
            with self._writing() as (connection, _):
                connection.execute("DELETE FROM jobs WHERE hash = ?", (check.hash,))

    def tracked(self) -> int:
        """How many jobs are on record. It inspects the whole file, and takes the lock that `check` needs."""
        self._inspected = False
        with self._writing() as (connection, now):
            connection.execute("DELETE FROM jobs WHERE 0")  # fails on a store that can only be read
            count = connection.execute("SELECT count(*) FROM jobs WHERE recorded_ms > ?", (now - WINDOW_MS,))
            return int(count.fetchone()[0])

    @contextmanager
    def _writing(self) -> Iterator[tuple[sqlite3.Connection, int]]:
        try:
            if not self.path.exists():
                self._create()
            if not self._inspected or not self.path.stat().st_size:
                self._inspect()
        except (OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", None) or error
            raise StateError(
                f"can't use the replay store {self.path}: {cause}; set REPLAY_STORE_PATH to a writable file"
            ) from error
        with self._database.writing() as connection:
            yield connection, int(self._clock() * 1000)

    def _create(self) -> None:
        # A store appears whole or not at all, so an empty file is always one that lost its records.
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.path.parent, prefix=".replay-") as folder:
            draft = Path(folder, "replay.db")
            with Database(draft, _MIGRATIONS).writing():
                pass
            try:
                self.path.hardlink_to(draft)
            except FileExistsError:
                return  # another process was first, and may have recorded a job already

    def _inspect(self) -> None:
        if damage := self._damage():
            raise StateError(
                f"the replay store {self.path} is damaged ({damage}), so no job is allowed: "
                "restore it, or delete it to forget the jobs of the last 24 hours"
            )
        self._inspected = True

    def _damage(self) -> str | None:
        if not self.path.stat().st_size:
            return "the file is empty"
        try:
            with closing(sqlite3.connect(self.path, timeout=30)) as connection:
                if connection.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
                    return "it is another program's database"
                # Unlike quick_check, this compares the table with its indexes, so one changed byte shows.
                sound = connection.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise
            return str(error)
        return None if sound else "it fails SQLite's integrity check"
