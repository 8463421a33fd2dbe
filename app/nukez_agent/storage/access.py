"""The operator's list of signers and teams, and the keys that have retired."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import exists, insert, select

from nukez_protocol.limits import MAX_WILLS
from nukez_protocol.records import Retire, parse_record

from .database import Connection
from .dialects import Lookup, upsert
from .entries import Entry, locker_key
from .schema import access, entries, records, retired_keys, team_keys


class Listed(NamedTuple):
    """A line of the operator's list. `id` is a signer's identity or a team's id."""

    id: str
    allowed: bool
    taken_down: bool
    changed_at: float


_LISTED = Lookup(access.c.id, select(access.c.id, access.c.allowed).where)
_RETIRED = Lookup(retired_keys.c.identity, select(retired_keys.c.identity).where)
_IN_ALLOWED_TEAM = Lookup(
    team_keys.c.identity,
    select(team_keys.c.identity)
    .join(access, access.c.id == team_keys.c.team_id)
    .where(access.c.allowed, team_keys.c.cutoff.is_(None))
    .where,
)


async def find_listed(connection: Connection, ids: Sequence[str]) -> dict[str, bool]:
    """True for each of these signers or teams that is allowed, and False for each that is blocked."""
    return {row[0]: row[1] for row in await _LISTED(connection, ids)}


async def find_retired(connection: Connection, identities: Sequence[str]) -> set[str]:
    return {row[0] for row in await _RETIRED(connection, identities)}


async def find_in_allowed_teams(connection: Connection, identities: Sequence[str]) -> set[str]:
    return {row[0] for row in await _IN_ALLOWED_TEAM(connection, identities)}


async def has_locker(connection: Connection, identity: str) -> bool:
    """Whether the key has a snapshot or a record here."""
    locker = locker_key(identity)
    either = exists().where(entries.c.locker == locker) | exists().where(records.c.locker == locker)
    return bool(await connection.scalar(select(either)))


async def read_access(connection: Connection) -> list[Listed]:
    return [Listed(*row) for row in await connection.execute(select(access).order_by(access.c.changed_at))]


async def write_access(connection: Connection, line: Listed) -> None:
    """A takedown stays on the list whatever comes later, because it accounts for the blank entries."""
    changes = line._asdict() | {"taken_down": line.taken_down or access.c.taken_down}
    new = upsert(connection, access).values(line._asdict())
    await connection.execute(new.on_conflict_do_update(index_elements=[access.c.id], set_=changes))


async def retire_key(connection: Connection, identity: str, record_index: int) -> None:
    await connection.execute(insert(retired_keys).values((identity, record_index)))


async def find_retirement(connection: Connection, identity: str) -> Entry | None:
    """The record with which this key retired."""
    query = select(entries).join(retired_keys, retired_keys.c.record_index == entries.c.log_index)
    row = (await connection.execute(query.where(retired_keys.c.identity == identity))).first()
    return Entry(*row) if row else None


async def is_heir(connection: Connection, identity: str, former: str) -> bool:
    """Whether `former` retired with `identity` as its heir, or with a key whose heir that is in turn."""
    for _ in range(MAX_WILLS):
        record = await find_retirement(connection, former)
        if not (record and isinstance(act := parse_record(record.signed_text), Retire) and act.heir):
            return False
        if act.heir == identity:
            return True
        former = act.heir
    return False


async def read_retired_keys(connection: Connection, size: int) -> dict[str, int]:
    """Each key that retired within the first `size` entries, with its record's index."""
    query = select(retired_keys).where(retired_keys.c.record_index < size)
    return {row.identity: row.record_index for row in await connection.execute(query)}
