"""The log's head: its key, its size and its newest checkpoint."""

import secrets
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import bindparam, insert, select, update

from nukez_protocol import Checkpoint
from nukez_protocol.checkpoint import read_checkpoint

from ..errors import StorageError
from .database import Connection
from .dialects import Rows, Statement, upsert
from .schema import head, retired_logs

_read_checkpoint = lru_cache(maxsize=8)(read_checkpoint)  # a commit asks for each several times


class Head(NamedTuple):
    log_key: str
    size: int
    frontier: bytes
    checkpoint: str
    conflict: str | None = None
    access_stamp: int = 0  # changes whenever a key's right to write may have changed

    @property
    def origin(self) -> str:
        return self.log_key.partition("+")[0]

    @property
    def signed(self) -> Checkpoint:
        """What its checkpoint says."""
        return _read_checkpoint(self.checkpoint)

    def with_new_access_stamp(self) -> "Head":
        # Random, since a count could give one number twice after a failed commit or a restore.
        return self._replace(access_stamp=secrets.randbits(63))


_SELECT = select(*(head.c[name] for name in Head._fields)).where(head.c.id == 1)
_READ = Statement(_SELECT)
_LOCK = Statement(_SELECT.with_for_update())
_WRITE = Statement(
    update(head).where(head.c.id == 1).values({name: bindparam(name) for name in Head._fields})
)


async def find_head(connection: Connection) -> Head | None:
    rows = await _READ(connection)
    return Head(*rows[0]) if rows else None


async def read_head(connection: Connection) -> Head:
    return _only(await _READ(connection))


async def lock_head(connection: Connection) -> Head:
    """Read the head, and keep every other writer waiting until this transaction ends."""
    return _only(await _LOCK(connection))


async def create_head(connection: Connection, first: Head) -> None:
    """Does nothing if another process made one first."""
    await connection.execute(
        upsert(connection, head).values(id=1, **first._asdict()).on_conflict_do_nothing()
    )


async def write_head(connection: Connection, new: Head) -> None:
    await _WRITE(connection, **new._asdict())


async def retire_log(connection: Connection, old: Head, now: float) -> None:
    await connection.execute(
        insert(retired_logs).values(origin=old.origin, log_key=old.log_key, retired_at=now)
    )


async def read_retired_logs(connection: Connection) -> dict[str, str]:
    """The key of each earlier origin, oldest first."""
    query = select(retired_logs.c.origin, retired_logs.c.log_key).order_by(retired_logs.c.retired_at)
    return {row.origin: row.log_key for row in await connection.execute(query)}


def _only(rows: Rows) -> Head:
    if not rows:
        raise StorageError("the database holds no log: check NUKEZ_DATA_DIR and NUKEZ_DATABASE_URL")
    return Head(*rows[0])
