"""What a locker's and a team's listings share: their filters, and reading each in its turn."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import AfterValidator

from nukez_protocol.documents import Inherited, InheritedPage, ProjectList
from nukez_protocol.marks import ID_PART_BYTES, project_part
from nukez_protocol.snapshot import is_name

from ..log.proofs import read_receipts
from ..storage.database import Connection
from ..storage.entries import Entry, stored_id
from ..storage.listings import LockerPart, Selection, SummaryIds, list_entries, list_projects
from ..storage.summaries import View
from ..storage.teams import read_sources
from .bodies import json_response, listing_response
from .context import context_of
from .paging import next_cursor, position


def _name(value: str | None) -> str | None:
    if value is not None and not is_name(value):
        raise ValueError("a name is 1 to 200 characters, without control characters")
    return value


Name = Annotated[str | None, AfterValidator(_name), Query(description="Only the snapshots with this id.")]
Member = Annotated[str | None, AfterValidator(_name), Query(description="Only this member's keys.")]
Latest = Annotated[bool, Query(description="Only each session's furthest snapshot.")]


ReadRecords = Callable[[Connection, str, int | None, int], Awaitable[list[Entry]]]
"""Gives an owner's records after a log index, and at most the number that it is passed."""


@asynccontextmanager
async def open_listing(
    request: Request, owners: Sequence[str], member: str | None = None, *, summarized: bool = True
) -> AsyncIterator[tuple[Connection, list[LockerPart], SummaryIds]]:
    """Wait for the first owner's turn. Gives a connection, what these owners may read, and its summaries.

    An owner is a locker's or a team's id, here and below.
    """
    context = context_of(request)
    async with context.listings.first_in_line(owners[0]):
        if owners[0].startswith("team_"):
            async with context.listings.slot(), context.database.reading() as connection:
                sources = await read_sources(connection, owners[0], member)
        else:
            sources = [LockerPart(View(stored_id(owner))) for owner in owners]
        ids = await context.summarizer.update(source.view for source in sources if summarized)
        async with context.listings.slot(), context.database.reading() as connection:
            yield connection, sources, ids


async def record_page(
    request: Request, owner: str, limit: int, cursor: str | None, read: ReadRecords
) -> Response:
    context = context_of(request)
    async with context.listings.turn(owner), context.database.reading() as connection:
        entries = await read(connection, owner, position(cursor), limit + 1)
        page = await _page(request, connection, entries, limit)
    return listing_response(request, page)


async def snapshot_page(
    request: Request, owner: str, selection: Selection, limit: int, member: str | None = None
) -> Response:
    listing = open_listing(request, [owner], member, summarized=selection.needs_summaries)
    async with listing as (connection, sources, ids):
        entries = await list_entries(connection, sources, ids, selection, limit + 1)
        page = await _page(request, connection, entries, limit)
    return listing_response(request, page)


async def inherited_page(request: Request, locker_id: str, selection: Selection, limit: int) -> Response:
    """No text and no receipt id, since an heir may erase these snapshots and may not read them."""
    async with open_listing(request, [locker_id], summarized=selection.needs_summaries) as listing:
        entries = await list_entries(*listing, selection, limit + 1)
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
    async with open_listing(request, [owner], member) as listing:
        return json_response(ProjectList(await list_projects(*listing)))


async def _page(request: Request, connection: Connection, entries: list[Entry], limit: int) -> object:
    head = await context_of(request).published.read_head(connection)
    receipts = await read_receipts(connection, head, entries[:limit])
    return {"receipts": receipts, "next_cursor": next_cursor([entry.log_index for entry in entries], limit)}
