"""A team's view of the log: what its keys share, below the cutoff of each key that was removed."""

from collections.abc import Callable

from sqlalchemy import ColumnElement, exists, func, select

from nukez_protocol.documents import Project
from nukez_protocol.limits import MAX_INTEGER

from .database import Connection
from .entries import Entry, locker_key, session_key
from .lockers import is_furthest
from .records import list_records
from .rosters import read_roster
from .schema import ALL_PROJECTS, entries, erasures, records, team_keys, team_shares

_CUTOFF = func.coalesce(team_keys.c.cutoff, MAX_INTEGER)
_KEYS_WITH_ENTRIES = team_keys.join(entries, entries.c.locker == team_keys.c.locker)
_SHARE_OF_KEY = (team_shares.c.team_id == team_keys.c.team_id) & (
    team_shares.c.identity == team_keys.c.identity
)


def _shared(team_id: str, member: str | None) -> ColumnElement[bool]:
    project = (team_shares.c.project_id == ALL_PROJECTS) | (team_shares.c.project_id == entries.c.project_id)
    shared = (
        (team_keys.c.team_id == team_id)
        & (entries.c.log_index < _CUTOFF)
        & exists().where(_SHARE_OF_KEY, project)
    )
    return shared if member is None else shared & (team_keys.c.member == member)


async def list_entries(
    connection: Connection,
    team_id: str,
    *,
    member: str | None,
    project_id: str | None,
    session_id: str | None,
    latest: bool,
    before: int | None,
    limit: int,
) -> list[Entry]:
    """Newest first. `latest` keeps only each session's furthest snapshot below its key's cutoff."""
    query = select(entries).select_from(_KEYS_WITH_ENTRIES).where(_shared(team_id, member))
    if project_id is not None:
        query = query.where(entries.c.project_id == project_id)
    if session_id is not None:
        query = query.where(entries.c.session == session_key(session_id))
    if before is not None:
        query = query.where(entries.c.log_index < before)
    if latest:
        query = query.where(is_furthest(below=_CUTOFF))
    rows = await connection.execute(query.order_by(entries.c.log_index.desc()).limit(limit))
    return [Entry(*row) for row in rows]


async def list_projects(connection: Connection, team_id: str, member: str | None) -> list[Project]:
    sessions = (
        select(
            entries.c.project_id, func.count().label("snapshots"), func.max(entries.c.timestamp).label("last")
        )
        .select_from(_KEYS_WITH_ENTRIES)
        .where(_shared(team_id, member))
        .group_by(entries.c.project_id, entries.c.locker, entries.c.session)
        .subquery()
    )
    query = select(
        sessions.c.project_id, func.count(), func.sum(sessions.c.snapshots), func.max(sessions.c.last)
    ).group_by(sessions.c.project_id)
    rows = sorted(await connection.execute(query))  # the same order on any collation
    return [Project(name, count, int(snapshots), last) for name, count, snapshots, last in rows]


async def list_erasures(
    connection: Connection,
    team_id: str,
    project_hash: Callable[[str, str], bytes],
    after: int | None,
    limit: int,
) -> list[Entry]:
    """The `erase` records that name a snapshot which the team could otherwise read. Oldest first."""
    roster = await read_roster(connection, team_id)
    found: list[Entry] = []
    for identity, place in roster.places.items() if roster else ():
        below_cutoff = erasures.c.log_index < (MAX_INTEGER if place.cutoff is None else place.cutoff)
        wanted = records.c.locker == locker_key(identity)
        wanted &= exists().where(erasures.c.record_index == records.c.log_index, below_cutoff)
        if place.projects != "all":
            wanted &= records.c.project_hash.in_([project_hash(identity, name) for name in place.projects])
        found = sorted([*found, *await list_records(connection, wanted, after, limit)])[:limit]
    return found
