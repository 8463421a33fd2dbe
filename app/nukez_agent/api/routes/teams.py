"""A team's roster and what its keys share, behind a team token."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Request, Response

from nukez_protocol.documents import ProjectList, ReceiptPage, RecordPage

from ...storage import teams
from ...storage.listings import Selection
from ...storage.records import list_team_records
from ..context import context_of
from ..listings import Latest, Member, Name, project_list, record_page, snapshot_page
from ..openapi import listing, refuses
from ..paging import DEFAULT_PAGE_SIZE, Cursor, Limit, position
from ..tokens import open_team

router = APIRouter(prefix="/v1/teams/{team_id}", tags=["Teams"], default_response_class=Response)

_REFUSALS = refuses(
    "invalid_token", "key_retired", "not_a_member", "invalid_request", "rate_limited", "unavailable"
)

_listing = partial(listing, "teamToken", _REFUSALS)
TeamId = Annotated[str, Path(description="`team_` and 32 hex digits, derived from the team's first record.")]


@router.get("/records", **_listing(RecordPage, "Oldest first."))
async def list_roster(
    request: Request, team_id: TeamId, limit: Limit = DEFAULT_PAGE_SIZE, cursor: Cursor = None
) -> Response:
    """List the records that make up a team, to any key in it and to a live invite's key."""
    await open_team(request, team_id, roster_only=True)
    return await record_page(request, team_id, limit, cursor, list_team_records)


@router.get("/retirements", **_listing(RecordPage, "Oldest first."))
async def list_retirements(
    request: Request, team_id: TeamId, limit: Limit = DEFAULT_PAGE_SIZE, cursor: Cursor = None
) -> Response:
    """List the `retire` records of a team's keys, to whoever may read its roster."""
    await open_team(request, team_id, roster_only=True)
    return await record_page(request, team_id, limit, cursor, teams.list_retirements)


@router.get("/snapshots", **_listing(ReceiptPage, "Newest first."))
async def list_team_snapshots(
    request: Request,
    team_id: TeamId,
    member: Member = None,
    project_id: Name = None,
    session_id: Name = None,
    latest: Latest = False,
    limit: Limit = DEFAULT_PAGE_SIZE,
    cursor: Cursor = None,
) -> Response:
    """List the receipts that a team's keys share, to its admins and members.

    Of a removed key, only the snapshots below its cutoff are listed or counted.
    """
    await open_team(request, team_id)
    selection = Selection(project_id, session_id, latest, before=position(cursor))
    return await snapshot_page(request, team_id, selection, limit, member)


@router.get("/projects", **_listing(ProjectList, "In order of name."))
async def list_team_projects(request: Request, team_id: TeamId, member: Member = None) -> Response:
    """List the projects that a team's keys share, each with its counts, to its admins and members."""
    await open_team(request, team_id)
    return await project_list(request, team_id, member)


@router.get("/erasures", **_listing(RecordPage, "Oldest first."))
async def list_team_erasures(
    request: Request, team_id: TeamId, limit: Limit = DEFAULT_PAGE_SIZE, cursor: Cursor = None
) -> Response:
    """List the `erase` records of shared projects, to a team's admins and members."""
    await open_team(request, team_id)
    read = partial(teams.list_erasures, project_hash=context_of(request).sequencer.project_hash)
    return await record_page(request, team_id, limit, cursor, read)
