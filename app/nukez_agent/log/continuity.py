"""Noticing a database that has gone back in time, before the log signs a second history."""

import fcntl
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nukez_analysis.words import count
from nukez_protocol import Checkpoint, LogKey, ProtocolError, check_checkpoint
from nukez_protocol.merkle import span_nodes, tree_root

from ..errors import LogConflict
from ..storage.database import Connection, Database
from ..storage.entries import read_hashes
from ..storage.head import Head, lock_head, read_head, write_head

logger = logging.getLogger(__name__)

WAY_ON = "restore the newest copy of the database, or run `nukez-agent new-origin`"

_LONGEST_NOTE = 1024
_SIZE = re.compile(rb".*\n([0-9]+)\n")


class Published:
    """The newest checkpoint that this host has shown to anyone, kept outside the database.

    The file is shared by the processes of one data folder. It is not synced: it outlives a killed
    process, and after a power cut an older checkpoint in it is still a true one.
    """

    def __init__(self, data_dir: Path, key: LogKey) -> None:
        self._key = key
        self._path = data_dir / f"published-{key.key_id.hex()}.txt"
        self.checkpoint = self._read()

    async def read_head(self, connection: Connection) -> Head:
        """Read the head in order to show it. From then on, the log may never be behind it."""
        shown = self.checkpoint
        head = await read_head(connection)
        if self._is_news(head):
            # A head of another history is not noted: the next write needs `shown` to find the conflict.
            with suppress(LogConflict):
                await check_history(connection, head, shown, "published")
                self.note(head)
        return head

    def note(self, head: Head) -> None:
        """Call with a committed head that extends this checkpoint, before showing it."""
        if not self._is_news(head):
            return
        self.checkpoint = head.signed
        try:
            with self._locked() as descriptor:
                recorded = _SIZE.match(os.read(descriptor, _LONGEST_NOTE))
                if not recorded or int(recorded[1]) < head.size:  # another worker may be further on
                    # In place, and never shorter than before: a full disk can't leave it empty.
                    os.pwrite(descriptor, head.checkpoint.encode(), 0)
        except OSError as error:
            logger.warning("can't record the published checkpoint in %s: %s", self._path, error.strerror)

    def _is_news(self, head: Head) -> bool:
        return head.log_key == str(self._key) and not (self.checkpoint and head.size <= self.checkpoint.size)

    def _read(self) -> Checkpoint | None:
        if not self._path.exists():
            return None
        with self._locked() as descriptor:
            note = os.read(descriptor, _LONGEST_NOTE).decode(errors="replace")
            try:
                return check_checkpoint(note, [self._key])[0] if note else None
            except ProtocolError:
                logger.warning("%s is damaged, so only the chain can show a lost tail", self._path)
                os.ftruncate(descriptor, 0)
                return None

    @contextmanager
    def _locked(self) -> Iterator[int]:
        descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield descriptor
        finally:
            os.close(descriptor)


async def check_history(connection: Connection, head: Head, shown: Checkpoint | None, where: str) -> None:
    """Raise unless the stored log extends `shown`, a head that was `where` ("published", "anchored…").

    Read `head` after `shown` was found, or an honest log could look as if it were behind.
    """
    if shown is None or shown.origin != head.origin:
        return
    if shown.size > head.size:
        held, were = count(head.size, "entry"), "was" if shown.size == 1 else "were"
        raise LogConflict(f"the database holds {held}, but {shown.size:,} {were} {where}")
    if shown.size == head.size:
        root = head.signed.root
    else:
        root = tree_root(shown.size, await read_hashes(connection, span_nodes(0, shown.size)))
    if root != shown.root:
        raise LogConflict(f"the database does not begin with the {count(shown.size, 'entry')} {where}")


async def stop_writes(database: Database, origin: str, conflict: LogConflict) -> None:
    """Record a conflict in the head, where every process on every host will meet it."""
    async with database.writing() as connection:
        head = await lock_head(connection)
        if head.conflict is None and head.origin == origin:
            logger.critical("writes are stopped: %s; %s", conflict, WAY_ON)
            await write_head(connection, head._replace(conflict=str(conflict)))
