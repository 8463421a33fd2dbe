"""Summaries: each session's furthest snapshot and each project's counts, so that no listing works them out.

A summary is derived from one locker's entries, and covers those below its `next_index`. It is extended
after the writes and without the head's lock, so it costs a commit nothing. An erasure deletes it whole.
"""

import os
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Select, bindparam, delete, insert, select, update

from nukez_protocol.furthest import progress
from nukez_protocol.limits import MAX_INTEGER

from .database import Connection
from .dialects import IndexRange, Lookup, Statement, insert_rows, lock_key
from .schema import entries, summaries, summary_projects, summary_sessions

NO_CUTOFF = MAX_INTEGER
ID_BYTES = 8
STEP = 2000  # snapshots in one transaction, which an erasure may have to wait for

_MOST_CUTOFFS = 4  # for one locker: a key can be removed from any number of teams


class View(NamedTuple):
    """A locker's snapshots below a log index. A team reads a removed key's locker up to such a cutoff."""

    locker: bytes
    cutoff: int = NO_CUTOFF


class Summary(NamedTuple):
    """`id` is random, so a summary that was deleted and begun again has another."""

    id: bytes
    next_index: int


class Progress(NamedTuple):
    """The protocol's `progress`, and then the log index, which breaks a tie. The furthest is the greatest."""

    total_tool_calls: int
    timestamp: float
    log_index: int


class Counts(NamedTuple):
    sessions: int
    snapshots: int
    last_timestamp: float

    def plus(self, other: "Counts | None") -> "Counts":
        if other is None:
            return self
        last = max(self.last_timestamp, other.last_timestamp)
        return Counts(self.sessions + other.sessions, self.snapshots + other.snapshots, last)


class _Snapshot(NamedTuple):
    session: bytes
    project_id: str
    progress: Progress


_FIND = Statement(
    select(summaries.c.id, summaries.c.next_index).where(
        summaries.c.locker == bindparam("locker"), summaries.c.cutoff == bindparam("cutoff")
    )
)
_EXISTING = Lookup(summaries.c.id, select(summaries.c.id).where)
_ADVANCE = Statement(
    update(summaries).where(summaries.c.id == bindparam("summary")).values(next_index=bindparam("index"))
)
_SNAPSHOTS_FROM = IndexRange(
    select(entries.c.session, entries.c.project_id, *(entries.c[name] for name in Progress._fields)),
    [entries.c.locker],
    newest_first=False,
)
_SESSIONS = Lookup(summary_sessions.c.session_key, select(summary_sessions).where)
_DELETE_SESSIONS = Lookup(summary_sessions.c.session_key, delete(summary_sessions).where)
_OF_SUMMARY = summary_projects.c.summary == bindparam("of_summary")
_COUNTS: Select[*tuple[object, ...]] = select(
    summary_projects.c.project_id, *(summary_projects.c[name] for name in Counts._fields)
).where(_OF_SUMMARY)
_ALL_PROJECTS = Statement(_COUNTS)
_PROJECTS = Lookup(summary_projects.c.project_id, _COUNTS.where)
_DELETE_PROJECTS = Lookup(summary_projects.c.project_id, delete(summary_projects).where(_OF_SUMMARY).where)


def summary_session_key(summary_id: bytes, session: bytes) -> bytes:
    """One column for both, so that the primary key is the only index that a planner can pick for it."""
    return summary_id + session


async def find_summary(connection: Connection, view: View) -> Summary | None:
    rows = await _FIND(connection, locker=view.locker, cutoff=view.cutoff)
    return Summary(*rows[0]) if rows else None


async def is_behind(connection: Connection, view: View, summary: Summary | None) -> bool:
    return bool(await _read_snapshots(connection, view, summary.next_index if summary else 0, 1))


async def all_exist(connection: Connection, summary_ids: set[bytes]) -> bool:
    return len(await _EXISTING(connection, list(summary_ids))) == len(summary_ids)


async def read_counts(
    connection: Connection, summary_id: bytes, projects: Sequence[str] | None
) -> dict[str, Counts]:
    """The counts of these projects, or of all."""
    if projects is None:
        rows = await _ALL_PROJECTS(connection, of_summary=summary_id)
    else:
        rows = await _PROJECTS(connection, projects, of_summary=summary_id)
    return {name: Counts(*counts) for name, *counts in rows}


async def extend_summary(connection: Connection, view: View) -> tuple[bytes, bool]:
    """Take the next snapshots into a view's summary. Returns its id, and whether there may be more."""
    await lock_key(connection, view.locker)
    summary = await find_summary(connection, view) or await _begin_summary(connection, view)
    snapshots = await _read_snapshots(connection, view, summary.next_index, STEP)
    if snapshots:
        await _take_in(connection, summary.id, snapshots)
        await _ADVANCE(connection, summary=summary.id, index=snapshots[-1].progress.log_index + 1)
    return summary.id, len(snapshots) == STEP


async def forget_summaries(connection: Connection, locker: bytes) -> None:
    """Call in the transaction that erases. Until it ends, nobody can extend or begin one of this locker."""
    await lock_key(connection, locker)
    await _delete(connection, select(summaries.c.id).where(summaries.c.locker == locker))


async def _begin_summary(connection: Connection, view: View) -> Summary:
    if view.cutoff != NO_CUTOFF:
        # A cutoff is only ever lowered, so the highest are the least likely to be needed again.
        others = select(summaries.c.id).where(
            summaries.c.locker == view.locker, summaries.c.cutoff < NO_CUTOFF
        )
        await _delete(connection, others.order_by(summaries.c.cutoff).offset(_MOST_CUTOFFS - 1))
    summary = Summary(os.urandom(ID_BYTES), next_index=0)
    await connection.execute(insert(summaries).values(**view._asdict(), **summary._asdict()))
    return summary


async def _delete(connection: Connection, ids: Select[bytes]) -> None:
    for summary_id in (await connection.scalars(ids)).all():
        await connection.execute(delete(summary_sessions).where(summary_sessions.c.summary == summary_id))
        await connection.execute(delete(summary_projects).where(summary_projects.c.summary == summary_id))
        await connection.execute(delete(summaries).where(summaries.c.id == summary_id))


async def _read_snapshots(connection: Connection, view: View, start: int, limit: int) -> list[_Snapshot]:
    rows = await _SNAPSHOTS_FROM(connection, [view.locker], start, limit)
    snapshots = []
    for session, project, calls, timestamp, index in rows:
        if index < view.cutoff:
            reached = progress({"total_tool_calls": calls, "timestamp": timestamp})
            snapshots.append(_Snapshot(session, project, Progress(*reached, index)))
    return snapshots


async def _take_in(connection: Connection, summary_id: bytes, snapshots: list[_Snapshot]) -> None:
    """Read the rows that these snapshots touch, bring them up to date here, and write them in their place."""
    keys = {summary_session_key(summary_id, snapshot.session) for snapshot in snapshots}
    stored = await _SESSIONS(connection, list(keys))
    furthest = {(key, project): Progress(*rest) for key, project, _, *rest in stored}
    counts = await read_counts(connection, summary_id, list({snapshot.project_id for snapshot in snapshots}))
    await _DELETE_SESSIONS(connection, list({key for key, _ in furthest}))
    await _DELETE_PROJECTS(connection, list(counts), of_summary=summary_id)

    for session, project, reached in snapshots:
        key = (summary_session_key(summary_id, session), project)
        counts[project] = Counts(int(key not in furthest), 1, reached.timestamp).plus(counts.get(project))
        furthest[key] = max(furthest.get(key, reached), reached)

    await insert_rows(
        connection, summary_sessions, [(*key, summary_id, *each) for key, each in furthest.items()]
    )
    await insert_rows(
        connection, summary_projects, [(summary_id, name, *each) for name, each in counts.items()]
    )
