"""What history.db holds. Readings and summaries are MessagePack: a field added to one needs a default."""

import sqlite3

import msgspec

from ..measure.snapshot import BehavioralSnapshot

MIGRATIONS = (
    (
        # `named`: the project was given by the user, not worked out from the folder.
        """CREATE TABLE sessions (
            number INTEGER PRIMARY KEY, session_id TEXT NOT NULL UNIQUE, rank TEXT NOT NULL,
            source BLOB NOT NULL, project TEXT NOT NULL, named INTEGER NOT NULL DEFAULT 0, summary BLOB)""",
        "CREATE TABLE readings (session INTEGER PRIMARY KEY, reading BLOB NOT NULL)",
        "CREATE TABLE claims (id TEXT PRIMARY KEY, session INTEGER NOT NULL, stamp INTEGER) WITHOUT ROWID",
        "CREATE TABLE folders (cwd TEXT PRIMARY KEY, project TEXT NOT NULL) WITHOUT ROWID",
    ),
)


class Summary(msgspec.Struct):
    """What a listing needs of a session, kept apart from the larger state that resumes it."""

    snapshot: BehavioralSnapshot
    cwd: str
    warnings: list[bytes]  # they name files, whose names need not be text
    unfinished: bool


def remembered_name(connection: sqlite3.Connection, cwd: str) -> str | None:
    row = connection.execute("SELECT project FROM folders WHERE cwd = ?", [cwd]).fetchone()
    return str(row[0]) if row else None
