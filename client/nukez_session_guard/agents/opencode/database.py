"""OpenCode's database. It holds credentials too, so a connection can read only the tables of sessions."""

import errno
import math
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ...errors import TranscriptError
from ..lines import Cursor
from .entries import INFOS, PARTS, Message, Session, Times

_TABLES = frozenset({"session", "message", "part"})
_BUSY_SECONDS = 5.0
_BATCH_MESSAGES = 200
_LONGEST_TURN_MS = 86_400_000  # a session's own time changes at each prompt, and not always in between
_DEEPEST = 32

# When a session's last message, or a part of it, was last written.
_LAST_CHANGE = """
    SELECT max(time_updated, (SELECT ifnull(max(time_updated), 0) FROM part WHERE message_id = message.id))
    FROM message WHERE session_id = ? ORDER BY time_created DESC, id DESC LIMIT 1"""


class Store:
    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._path = path
        self._execute = connection.execute

    def has_sessions(self) -> bool:
        return _TABLES.issubset(name for (name,) in self._execute("SELECT name FROM sqlite_master"))

    def session(self, session_id: str) -> Session:
        query = "SELECT parent_id, directory, version, time_created FROM session WHERE id = ?"
        for parent, directory, version, created in self._execute(query, [session_id]):
            return Session(session_id, parent, str(directory), str(version), Times(_number(created)))
        raise TranscriptError(f"{self._path} holds no session {session_id}")

    def changed_since(self, time: float) -> dict[str, int]:
        """When each main session that was written to after `time`, or a subagent of it, last changed."""
        changed: dict[str, int] = {}
        query = "SELECT id FROM session WHERE time_updated > ?"
        for (session_id,) in self._execute(query, [time * 1000 - _LONGEST_TURN_MS]).fetchall():
            if (last := self.last_change(str(session_id))) > time * 1000:
                main = self.main_session(str(session_id))
                changed[main] = max(last, changed.get(main, 0))
        return changed

    def last_change(self, session_id: str) -> int:
        return next((int(_number(row[0])) for row in self._execute(_LAST_CHANGE, [session_id])), 0)

    def first_message_time(self, session_id: str) -> float:
        query = "SELECT min(time_created) FROM message WHERE session_id = ?"
        return _number(self._execute(query, [session_id]).fetchone()[0]) / 1000 or math.inf

    def main_session(self, session_id: str) -> str:
        """The session that a subagent worked for, as far up as the database goes."""
        query = "SELECT parent.id FROM session JOIN session AS parent ON parent.id = session.parent_id"
        for _ in range(_DEEPEST):
            if not (row := self._execute(f"{query} WHERE session.id = ?", [session_id]).fetchone()):
                break
            session_id = str(row[0])
        return session_id

    def subagents(self, session_id: str) -> list[str]:
        query = """WITH RECURSIVE family(id) AS
            (VALUES (?) UNION SELECT session.id FROM session JOIN family ON parent_id = family.id)
            SELECT id FROM family"""
        return sorted({str(row[0]) for row in self._execute(query, [session_id])} - {session_id})

    def messages(self, session_id: str, cursor: Cursor) -> Iterator[list[Message]]:
        """The messages that may have changed. The cursor's offset is the time of the first of those."""
        if (last_change := self.last_change(session_id)) == cursor.mark:
            return
        query = "SELECT id, time_created, data FROM message WHERE session_id = ? AND time_created >= ?"
        rows = self._execute(f"{query} ORDER BY time_created, id", (session_id, cursor.offset))
        while batch := rows.fetchmany(_BATCH_MESSAGES):
            messages = []
            for message_id, created, data in batch:
                parts = self._execute("SELECT data FROM part WHERE message_id = ? ORDER BY id", [message_id])
                for info in INFOS.decode_each([data]):
                    messages.append(Message(info, PARTS.decode_each(row[0] for row in parts)))
                    if info.role == "assistant":  # one runs at a time, so those before it are final
                        cursor.offset = int(_number(created))
            yield messages
        cursor.mark = last_change


@contextmanager
def open_store(path: Path) -> Iterator[Store]:
    """Nothing is written, not even beside the database. Its errors are raised as OSError."""
    # To read a database in WAL mode, SQLite creates its journal. With none there, nobody is writing.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?{mode}", _BUSY_SECONDS, uri=True)) as connection:
            connection.text_factory = lambda text: text.decode(errors="replace")
            connection.execute("BEGIN")  # one view, however OpenCode writes meanwhile
            connection.set_authorizer(_authorize)
            yield Store(path, connection)
    except sqlite3.Error as error:
        raise OSError(errno.EIO, str(error), str(path)) from None


def _authorize(action: int, table: str | None, *_: str | None) -> int:
    if action == sqlite3.SQLITE_READ:
        return sqlite3.SQLITE_OK if table in (*_TABLES, "sqlite_master", "family") else sqlite3.SQLITE_DENY
    allowed = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
    return sqlite3.SQLITE_OK if action in allowed else sqlite3.SQLITE_DENY


def _number(value: object) -> float:
    """SQLite lets a column hold any type."""
    return value if isinstance(value, int) else 0
