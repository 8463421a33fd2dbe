"""A signer's own snapshots and records, behind a read token."""

import time
from functools import partial
from typing import Annotated

import msgspec
from fastapi import APIRouter, Path, Query, Request, Response

import nukez_protocol
from nukez_protocol.documents import InheritedPage, ProjectList, ReceiptPage, RecordPage
from nukez_protocol.errors import InvalidRequest, InvalidSignature
from nukez_protocol.limits import MAX_BODY_BYTES
from nukez_protocol.tokens import Revocation, audience, check_revocation, is_loopback

from ...errors import Refused
from ...log.standing import read_standings
from ...storage import lockers
from ...storage.access import has_locker, is_heir
from ...storage.listings import Selection
from ...storage.records import list_locker_records
from ..admission import ROW_BYTES
from ..bodies import read_json
from ..context import client_address, context_of
from ..listings import Latest, Name, inherited_page, project_list, record_page, snapshot_page
from ..openapi import listing, refuses, takes
from ..paging import DEFAULT_PAGE_SIZE, Cursor, Limit, position
from ..tokens import open_locker, require_owner

router = APIRouter(prefix="/v1/lockers/{locker_id}", tags=["Lockers"], default_response_class=Response)

_NO_ACCESS = ("invalid_token", "wrong_locker", "key_retired", "rate_limited", "unavailable")


_listing = partial(listing, "readToken", refuses(*_NO_ACCESS, "invalid_request"))
LockerId = Annotated[
    str, Path(description="`locker_` and 32 hex digits, derived from the signer's identity.")
]


@router.get("/snapshots", **_listing(ReceiptPage, "Newest first."))
async def list_snapshots(
    request: Request,
    locker_id: LockerId,
    project_id: Name = None,
    session_id: Name = None,
    latest: Latest = False,
    limit: Limit = DEFAULT_PAGE_SIZE,
    cursor: Cursor = None,
) -> Response:
    """List a locker's receipts. A locker with nothing in it gives an empty list."""
    await open_locker(request, locker_id)
    selection = Selection(project_id, session_id, latest, before=position(cursor))
    return await snapshot_page(request, locker_id, selection, limit)


@router.get("/records", **_listing(RecordPage, "Oldest first."))
async def list_records(
    request: Request, locker_id: LockerId, limit: Limit = DEFAULT_PAGE_SIZE, cursor: Cursor = None
) -> Response:
    """List the records that a locker's owner has signed. Its `erase` records account for what is gone."""
    await open_locker(request, locker_id)

    return await record_page(request, locker_id, limit, cursor, list_locker_records)


@router.get("/inherited", **_listing(InheritedPage, "Newest first."))
async def list_inherited(
    request: Request,
    locker_id: LockerId,
    key: Annotated[str, Query(pattern="^[0-9A-Za-z]{1,100}$", description="The retired key's identity.")],
    project_id: Name = None,
    session_id: Name = None,
    limit: Limit = DEFAULT_PAGE_SIZE,
    cursor: Cursor = None,
) -> Response:
    """List what a locker's owner may erase as the heir of a retired key, without the snapshots."""
    heir = await open_locker(request, locker_id)
    async with context_of(request).database.reading() as connection:
        if not await is_heir(connection, heir, key):
            raise Refused("wrong_locker", "that key has not retired here with this one as its heir")
    selection = Selection(project_id, session_id, before=position(cursor))
    return await inherited_page(request, nukez_protocol.locker_id(key), selection, limit)


@router.get("/projects", **listing("readToken", refuses(*_NO_ACCESS), ProjectList, "In order of name."))
async def list_projects(request: Request, locker_id: LockerId) -> Response:
    """List a locker's projects, each with its counts."""
    await open_locker(request, locker_id)
    return await project_list(request, locker_id)


@router.post(
    "/revocations",
    status_code=204,
    response_description="Those tokens no longer work.",
    openapi_extra=takes(Revocation),
    responses=refuses(
        "malformed_json",
        "wrong_locker",
        "signer_not_allowed",
        "too_large",
        "invalid_request",
        "invalid_signature",
        "rate_limited",
        "unavailable",
    ),
)
async def revoke_tokens(request: Request, locker_id: LockerId) -> Response:
    r"""End the owner's read tokens and team tokens that were issued before a time.

    The owner signs the text `nukez/revoke/v1\n<audience>\n<signer_identity>\n<before>\n`.
    """
    context = context_of(request)
    context.admission.admit_address(client_address(request))
    body = await read_json(request, MAX_BODY_BYTES)
    try:
        revocation = msgspec.convert(body, Revocation)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InvalidRequest(f"a revocation holds signer_identity, before and signature: {error}") from None
    identity = _revoker(request, revocation)
    require_owner(identity, locker_id)
    await _admit_revoker(request, identity)
    async with context.database.writing() as connection:
        await lockers.revoke_tokens(connection, locker_id, revocation.before)
    return Response(status_code=204)


async def _admit_revoker(request: Request, identity: str) -> None:
    """A key with a locker can always revoke. For any other, the row is a write like a snapshot."""
    context, address = context_of(request), client_address(request)
    async with context.database.reading() as connection:
        if await has_locker(connection, identity):
            return
        standing = (await read_standings(connection, context.settings, {identity}))[identity]
    if not standing.admitted:
        raise standing.not_admitted()
    if (quota := context.admission.quota) and not standing.allowed:
        if refusal := quota.refusal(address):
            raise refusal
        quota.charge(address, ROW_BYTES)


def _revoker(request: Request, revocation: Revocation) -> str:
    """The body doesn't name its audience, so try each name that this service goes by."""
    context = context_of(request)
    dialled = f"{request.scope['scheme']}://{request.headers.get('host', '')}"
    for url in context.settings.public_url or ([audience(dialled)] if is_loopback(dialled) else []):
        try:
            return check_revocation(revocation, url, time.time())
        except InvalidSignature:
            continue
    raise InvalidSignature(
        "signature does not hold for this service's NUKEZ_PUBLIC_URL: sign for that audience"
    )
