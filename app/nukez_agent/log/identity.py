"""The log's origin and key. The database remembers both, and refuses others."""

import secrets
import time
from pathlib import Path
from urllib.parse import urlsplit

from nukez_protocol.checkpoint import LogSigner
from nukez_protocol.merkle import EMPTY_ROOT, Tree

from ..errors import SetupError
from ..keys import load_ed25519_seed
from ..settings import Settings
from ..storage.database import Database
from ..storage.head import (
    Head,
    create_head,
    find_head,
    lock_head,
    read_head,
    read_retired_logs,
    retire_log,
    write_head,
)


async def open_log(database: Database, settings: Settings) -> LogSigner:
    """The signer of this database's log, which begins here if the database is new."""
    key_file = _key_file(settings)
    async with database.writing() as connection:
        head = await find_head(connection)
        if head is None:
            first = LogSigner(_origin(settings), load_ed25519_seed(key_file, create=True))
            await create_head(connection, Head(str(first.key), 0, b"", first.sign(0, EMPTY_ROOT)))
            head = await read_head(connection)

    if settings.log_origin not in (None, head.origin):
        raise SetupError(
            f"this database holds the log {head.origin}, not {settings.log_origin}: "
            "correct NUKEZ_LOG_ORIGIN, or run `nukez-agent new-origin`"
        )
    signer = LogSigner(head.origin, load_ed25519_seed(key_file, create=False)) if key_file.exists() else None
    if signer is None or str(signer.key) != head.log_key:
        raise SetupError(
            f"{key_file} does not hold the key of this database's log, {head.origin}: "
            "point NUKEZ_LOG_KEY_FILE at that key, or if it is lost, run `nukez-agent new-origin`"
        )
    return signer


async def start_new_origin(database: Database, settings: Settings) -> tuple[Head, Head]:
    """Retire the origin, and carry the stored entries on under another. Returns the old and new heads.

    Nothing was ever signed under the new origin, so whatever the database has lost, it is one history.
    """
    async with database.writing() as connection:
        old = await lock_head(connection)
        origin = _origin(settings)
        if origin == old.origin or origin in await read_retired_logs(connection):
            raise SetupError(f"{origin} has been used: set NUKEZ_LOG_ORIGIN to a new name, or unset it")
        signer = LogSigner(origin, load_ed25519_seed(_key_file(settings), create=True))
        checkpoint = signer.sign(old.size, Tree(old.size, old.frontier).root())
        new = Head(str(signer.key), old.size, old.frontier, checkpoint).with_new_access_stamp()
        await retire_log(connection, old, time.time())
        await write_head(connection, new)
    return old, new


def _key_file(settings: Settings) -> Path:
    return settings.log_key_file or settings.data_dir / "log-key.json"


def _origin(settings: Settings) -> str:
    """The origin for a log that begins now. A generated one is random, so it was never used before."""
    host = urlsplit(settings.public_url[0]).hostname if settings.public_url else None
    return settings.log_origin or f"{(host or 'localhost')[:70]}/log/{secrets.token_hex(6)}"
