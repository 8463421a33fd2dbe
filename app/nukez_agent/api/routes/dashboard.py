"""What the dashboard draws. Its shape changes with the page's scripts, so it is no part of the API."""

import gzip
import math
import time
from collections.abc import Sequence
from hashlib import sha256

from fastapi import APIRouter, Request, Response

from ...dashboard import Order, StoredRecord, StoredSnapshot, work_out
from ...storage.entries import Entry
from ...storage.listings import LockerPart, Selection, SummaryIds, list_entries, list_projects
from ...storage.records import list_team_records
from ...storage.rosters import read_roster
from ..context import Context, context_of
from ..listings import open_listing
from ..tokens import open_own_lockers, open_team

router = APIRouter(include_in_schema=False, default_response_class=Response)

MOST_SESSIONS = 20_000
_MOST_CHARACTERS = 64 << 20
_PAGE = 500
_FRESH_SECONDS = 300  # the clock alone ends a running session, and makes a member silent


@router.get("/dashboard/{owner}/data")
async def dashboard_data(
    request: Request, owner: str, since: float = -math.inf, before: float = math.inf, known: str = ""
) -> Response:
    """`owner` is a locker's or a team's id. The answer is 204 while `known` is the data's present stamp."""
    is_team, context = owner.startswith("team_"), context_of(request)
    if is_team:
        await open_team(request, owner)
    owners, all_keys = ([owner], True) if is_team else await open_own_lockers(request, owner)
    async with open_listing(request, owners) as (connection, sources, ids):
        # An erasure lowers a count, and whatever is added is the newest entry or record.
        counts = await list_projects(connection, sources, ids)
        newest = await list_entries(connection, sources, ids, Selection(), 1)
        roster = await read_roster(connection, owner, ()) if is_team else None
    state = (counts, newest, roster and roster.newest, since, before, time.time() // _FRESH_SECONDS)
    if (stamp := sha256(ascii(state).encode()).hexdigest()) == known:
        return Response(status_code=204)
    async with context.dashboards.turn(owner):
        snapshots, partial = await _read_snapshots(context, sources, ids)
        records = await _read_records(context, owner) if is_team else []
        notes = {"partial": partial, "lacks_keys": not all_keys, "stamp": stamp}
        body = await work_out(Order(snapshots, records, notes, time.time(), since, before))
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(body, headers={"Content-Encoding": "gzip"}, media_type="application/json")
    return Response(gzip.decompress(body), media_type="application/json")


async def _read_snapshots(
    context: Context, sources: Sequence[LockerPart], ids: SummaryIds
) -> tuple[list[StoredSnapshot], bool]:
    """The furthest snapshots of the sessions that were logged last, and whether there are more."""
    found: list[StoredSnapshot] = []
    characters = 0
    while True:
        selection = Selection(latest=True, before=found[-1].log_index if found else None)
        async with context.listings.slot(), context.database.reading() as connection:
            page = await list_entries(connection, sources, ids, selection, _PAGE)
        for entry in page:
            characters += len(entry.signed_text)
            if len(found) == MOST_SESSIONS or characters > _MOST_CHARACTERS:
                return found, True
            receipt_id = f"rcpt_{entry.receipt.hex()}"
            found.append(
                StoredSnapshot(entry.signed_text, entry.signer_identity, entry.log_index, receipt_id)
            )
        if len(page) < _PAGE:
            return found, False


async def _read_records(context: Context, team_id: str) -> list[StoredRecord]:
    """All of them. The protocol limits how many a team has."""
    found: list[Entry] = []
    while True:
        async with context.listings.slot(), context.database.reading() as connection:
            page = await list_team_records(connection, team_id, found[-1].log_index if found else None, _PAGE)
        found += page
        if len(page) < _PAGE:
            return [StoredRecord(each.signed_text, each.oev, each.log_index) for each in found]
