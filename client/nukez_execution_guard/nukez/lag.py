"""How long entries have waited for an anchor, by this machine's own record.

A checkpoint holds no time, and an old anchor may only mean an idle log. So we note when we first saw
each size of the log: the wait is at least the age of the oldest size that no anchor covers.
"""

from pathlib import Path

from nukez_session_guard.home.database import Database

_MIGRATIONS = [
    [
        """CREATE TABLE sightings (
            log_key TEXT NOT NULL, chain TEXT NOT NULL, size INTEGER NOT NULL, seen_at REAL NOT NULL,
            PRIMARY KEY (log_key, chain, size))"""
    ]
]


def unanchored_since(home: Path, log_key: str, chain: str, size: int, anchored: int, now: float) -> float:
    """Note this sighting. Returns the time of the oldest that is still ahead of the chain, or `now`."""
    log = (log_key, chain)
    with Database(home / "anchor-lag.db", _MIGRATIONS).writing() as database:
        if size > anchored:
            database.execute("INSERT OR IGNORE INTO sightings VALUES (?, ?, ?, ?)", (*log, size, now))
        database.execute(
            "DELETE FROM sightings WHERE log_key = ? AND chain = ? AND size <= ?", (*log, anchored)
        )
        query = "SELECT min(seen_at) FROM sightings WHERE log_key = ? AND chain = ?"
        (since,) = database.execute(query, log).fetchone()
    return now if since is None else min(now, float(since))
