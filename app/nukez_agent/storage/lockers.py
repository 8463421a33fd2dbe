"""One signer's view of the log."""

from sqlalchemy import ColumnElement, func, select

from nukez_protocol.documents import Project

from .database import Connection
from .dialects import upsert
from .entries import Entry, session_key, stored_id
from .schema import entries, revocations

_other = entries.alias("other")


def _next_in_session(further: ColumnElement[bool]) -> ColumnElement[int]:
    """One step along the session's index for each row. With NOT EXISTS, a planner may compare every pair."""
    query = select(_other.c.log_index).where(
        _other.c.locker == entries.c.locker,
        _other.c.session == entries.c.session,
        # The empty suffix keeps the planner off the project's index, which would walk the whole project.
        _other.c.project_id.concat("") == entries.c.project_id,
        further,
    )
    in_order = query.order_by(_other.c.total_tool_calls, _other.c.timestamp, _other.c.log_index)
    return in_order.limit(1).scalar_subquery()


def is_furthest(below: ColumnElement[int] | None = None) -> ColumnElement[bool]:
    """Whether a row is its session's furthest snapshot, among those with an index under `below`."""
    # Three probes, because SQLite answers one comparison of rows by walking every tie.
    same_calls = _other.c.total_tool_calls == entries.c.total_tool_calls
    same_time = _other.c.timestamp == entries.c.timestamp
    further = [
        _other.c.total_tool_calls > entries.c.total_tool_calls,
        same_calls & (_other.c.timestamp > entries.c.timestamp),
        same_calls & same_time & (_other.c.log_index > entries.c.log_index),
    ]
    if below is not None:
        further = [condition & (_other.c.log_index + 0 < below) for condition in further]
    # Not IS NULL: PostgreSQL expects almost no row to pass that, and sorts the whole project for one page.
    return func.coalesce(*map(_next_in_session, further), -1) < 0


_IS_FURTHEST = is_furthest()


async def list_entries(
    connection: Connection,
    locker_id: str,
    *,
    project_id: str | None,
    session_id: str | None,
    latest: bool,
    before: int | None,
    limit: int,
) -> list[Entry]:
    """Newest first. `latest` keeps only each session's furthest snapshot."""
    query = select(entries).where(entries.c.locker == stored_id(locker_id))
    position: ColumnElement[int] = entries.c.log_index
    if project_id is not None:
        query = query.where(entries.c.project_id == project_id)
    if session_id is not None:
        query = query.where(entries.c.session == session_key(session_id))
        position += 0  # sort the session, rather than walk the whole locker in order
    if before is not None:
        query = query.where(position < before)
    if latest:
        query = query.where(_IS_FURTHEST)
    rows = await connection.execute(query.order_by(position.desc()).limit(limit))
    return [Entry(*row) for row in rows]


async def list_projects(connection: Connection, locker_id: str) -> list[Project]:
    query = (
        select(
            entries.c.project_id,
            func.count(entries.c.session.distinct()),
            func.count(),
            func.max(entries.c.timestamp),
        )
        .where(entries.c.locker == stored_id(locker_id))
        .group_by(entries.c.project_id)
    )
    projects = [Project(*row) for row in await connection.execute(query)]
    return sorted(projects, key=lambda project: project.project_id)  # the same order on any collation


async def revoked_before(connection: Connection, locker_id: str) -> int:
    query = select(revocations.c.issued_before).where(revocations.c.locker == stored_id(locker_id))
    return await connection.scalar(query) or 0


async def revoke_tokens(connection: Connection, locker_id: str, before: int) -> None:
    """Keeps the greatest time, so that an old revocation sent again brings no token back."""
    insert = upsert(connection, revocations).values(locker=stored_id(locker_id), issued_before=before)
    await connection.execute(
        insert.on_conflict_do_update(
            index_elements=[revocations.c.locker],
            set_={"issued_before": before},
            where=revocations.c.issued_before < before,
        )
    )
