"""Answering with a page of receipts, and the filters that a locker's and a team's listings share."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import AfterValidator

from nukez_protocol.snapshot import is_name

from ..log.proofs import read_receipts
from ..storage.database import Connection
from ..storage.entries import Entry
from .bodies import listing_response
from .context import context_of
from .paging import next_cursor


def _name(value: str | None) -> str | None:
    if value is not None and not is_name(value):
        raise ValueError("a name is 1 to 200 characters, without control characters")
    return value


Name = Annotated[str | None, AfterValidator(_name), Query(description="Only the snapshots with this id.")]
Member = Annotated[str | None, AfterValidator(_name), Query(description="Only this member's keys.")]
Latest = Annotated[bool, Query(description="Only each session's furthest snapshot.")]


async def receipt_page(
    request: Request, owner: str, limit: int, read: Callable[[Connection, int], Awaitable[list[Entry]]]
) -> Response:
    """`owner` is the locker's or team's id. `read` gives at most the number of entries that it is passed."""
    context = context_of(request)
    async with context.listings.turn(owner), context.database.reading() as connection:
        entries = await read(connection, limit + 1)
        head = await context.published.read_head(connection)
        receipts = await read_receipts(connection, head, entries[:limit])
    cursor = next_cursor([entry.log_index for entry in entries], limit)
    return listing_response(request, {"receipts": receipts, "next_cursor": cursor})
