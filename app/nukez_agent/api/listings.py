"""What a locker's and a team's listings share: their filters, and reading each in its turn."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import AfterValidator

from nukez_protocol.documents import Inherited, InheritedPage, ProjectList
from nukez_protocol.marks import ID_PART_BYTES, project_part
from nukez_protocol.snapshot import is_name

from ..log.proofs import read_receipts
from ..storage.database import Connection
from ..storage.entries import Entry, stored_id
from ..storage.listings import LockerPart, Selection, list_entries, list_projects
from ..storage.summaries import View
from ..storage.teams import read_sources
from .bodies import json_response, listing_response
from .context import Context, context_of
from .paging import next_cursor, position


def _name(value: str | None) -> str | None:
    if value is not None and not is_name(value):
        raise ValueError("a name is 1 to 200 characters, without control characters")
    return value


Name = Annotated[str | None, AfterValidator(_name), Query(description="Only the snapshots with this id.")]
Member = Annotated[str | None, AfterValidator(_name), Query(description="Only this member's keys.")]
Latest = Annotated[bool, Query(description="Only each session's furthest snapshot.")]


ReadEntries = Callable[[Connection, int], Awaitable[list[Entry]]]
"""Gives at most the number of entries that it is passed."""
ReadRecords = Callable[[Connection, str, int | None, int], Awaitable[list[Entry]]]
"""The same for an owner's records after a log index."""


async def record_page(
    request: Request, owner: str, limit: int, cursor: str | None, read: ReadRecords
) -> Response:
    """`owner` is the locker's or team's id, here and below."""
    async with context_of(request).listings.first_in_line(owner):
        return await _page(
            request, limit, lambda connection, count: read(connection, owner, position(cursor), count)
        )


async def snapshot_page(
    request: Request, owner: str, selection: Selection, limit: int, member: str | None = None
) -> Response:
    context = context_of(request)
    async with context.listings.first_in_line(owner):
        sources = await sources_of(context, owner, member)
        ids = await context.summarizer.update(source.view for source in sources if selection.needs_summaries)
        return await _page(
            request, limit, lambda connection, count: list_entries(connection, sources, ids, selection, count)
        )


async def inherited_page(request: Request, locker_id: str, selection: Selection, limit: int) -> Response:
    """No text and no receipt id, since an heir may erase these snapshots and may not read them."""
    context, view = context_of(request), View(stored_id(locker_id))
    async with context.listings.first_in_line(locker_id):
        ids = await context.summarizer.update([view] if selection.needs_summaries else [])
        async with context.listings.slot(), context.database.reading() as connection:
            entries = await list_entries(connection, [LockerPart(view)], ids, selection, limit + 1)
    snapshots = [
        Inherited(
            each.entry.hex(),
            each.log_index,
            each.project_id,
            each.timestamp,
            each.session[:ID_PART_BYTES] + project_part(each.project_id),
        )
        for each in entries[:limit]
    ]
    cursor = next_cursor([entry.log_index for entry in entries], limit)
    return listing_response(request, InheritedPage(snapshots, cursor))


async def project_list(request: Request, owner: str, member: str | None = None) -> Response:
    context = context_of(request)
    async with context.listings.first_in_line(owner):
        sources = await sources_of(context, owner, member)
        ids = await context.summarizer.update(source.view for source in sources)
        async with context.listings.slot(), context.database.reading() as connection:
            return json_response(ProjectList(await list_projects(connection, sources, ids)))


async def sources_of(context: Context, owner: str, member: str | None) -> list[LockerPart]:
    if owner.startswith("locker_"):
        return [LockerPart(View(stored_id(owner)))]
    async with context.listings.slot(), context.database.reading() as connection:
        return await read_sources(connection, owner, member)


async def _page(request: Request, limit: int, read: ReadEntries) -> Response:
    context = context_of(request)
    async with context.listings.slot(), context.database.reading() as connection:
        entries = await read(connection, limit + 1)
        head = await context.published.read_head(connection)
        receipts = await read_receipts(connection, head, entries[:limit])
    cursor = next_cursor([entry.log_index for entry in entries], limit)
    return listing_response(request, {"receipts": receipts, "next_cursor": cursor})
