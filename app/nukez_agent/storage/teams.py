"""A team's view of the log: what its keys share, below the cutoff of each key that was removed."""

from collections import defaultdict
from collections.abc import Callable

from sqlalchemy import exists, select

from nukez_protocol.limits import MAX_INTEGER

from .database import Connection
from .entries import Entry, locker_key
from .listings import LockerPart
from .records import list_records
from .rosters import read_roster
from .schema import ALL_PROJECTS, erasures, records, retired_keys, team_keys, team_shares
from .summaries import NO_CUTOFF, View


async def read_sources(connection: Connection, team_id: str, member: str | None) -> list[LockerPart]:
    """What the team may read of each key that shares anything, or of one member's keys."""
    query = select(team_keys.c.locker, team_keys.c.cutoff, team_shares.c.project_id).where(
        team_keys.c.team_id == team_id,
        team_shares.c.team_id == team_id,
        team_shares.c.identity == team_keys.c.identity,
    )
    if member is not None:
        query = query.where(team_keys.c.member == member)
    shared = defaultdict(list)
    for locker, cutoff, project in await connection.execute(query):
        shared[View(locker, NO_CUTOFF if cutoff is None else cutoff)].append(project)
    return [
        LockerPart(view, None if ALL_PROJECTS in projects else projects) for view, projects in shared.items()
    ]


async def list_retirements(
    connection: Connection, team_id: str, after: int | None, limit: int
) -> list[Entry]:
    """The `retire` records of the team's keys. Oldest first."""
    query = select(retired_keys.c.record_index).where(
        team_keys.c.team_id == team_id, retired_keys.c.identity == team_keys.c.identity
    )
    return await list_records(connection, records.c.log_index.in_(query), after, limit)


async def list_erasures(
    connection: Connection,
    team_id: str,
    after: int | None,
    limit: int,
    project_hash: Callable[[str, str], bytes],
) -> list[Entry]:
    """The `erase` records that name a snapshot which the team could otherwise read. Oldest first."""
    roster = await read_roster(connection, team_id)
    found: list[Entry] = []
    for identity, place in roster.places.items() if roster else ():
        below_cutoff = erasures.c.log_index < (MAX_INTEGER if place.cutoff is None else place.cutoff)
        wanted = records.c.owner == locker_key(identity)
        wanted &= exists().where(erasures.c.record_index == records.c.log_index, below_cutoff)
        if place.projects != "all":
            wanted &= records.c.project_hash.in_([project_hash(identity, name) for name in place.projects])
        found = sorted([*found, *await list_records(connection, wanted, after, limit)])[:limit]
    return found
