"""Series: each key numbers a project's sessions from 0, so that a verifier sees when one is left out."""

import secrets
import sqlite3
from collections.abc import Iterable

from nukez_protocol.series import SeriesNumber


def take_number(connection: sqlite3.Connection, signer: str, project: str) -> SeriesNumber:
    """The next number. It is taken in the transaction that stores its snapshot, so a crash leaves no gap."""
    [row] = connection.execute(
        "INSERT INTO series VALUES (?, ?, ?, 0) ON CONFLICT DO UPDATE SET last_index = last_index + 1"
        " RETURNING name, last_index",
        (signer, project, secrets.token_hex(16)),
    )
    return SeriesNumber(*row)


def end_series(connection: sqlite3.Connection, signer: str, projects: Iterable[str]) -> None:
    """Nothing after a gap can be shown complete, so these projects' next sessions begin new series."""
    rows = [(signer, project) for project in projects]
    connection.executemany("DELETE FROM series WHERE signer = ? AND project = ?", rows)
