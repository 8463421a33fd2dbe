"""A signer's own snapshots, behind a read token."""

from functools import partial
from typing import Annotated

import msgspec
from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import AfterValidator

import nukez_protocol
from nukez_protocol.documents import ProjectList, ReceiptPage
from nukez_protocol.errors import InvalidRequest, InvalidSignature, InvalidToken
from nukez_protocol.limits import MAX_BODY_BYTES
from nukez_protocol.snapshot import is_name
from nukez_protocol.tokens import Revocation, audience, check_read_token, check_revocation, is_loopback

from ...errors import Refused
from ...log.proofs import read_receipts
from ...settings import Settings
from ...storage import lockers
from ..bodies import json_response, listing_response, read_json
from ..context import client_address, context_of
from ..openapi import NEEDS_READ_TOKEN, gives, refuses, takes
from ..paging import DEFAULT_PAGE_SIZE, Cursor, Limit, next_cursor, position

router = APIRouter(prefix="/v1/lockers/{locker_id}", tags=["Lockers"], default_response_class=Response)

_NO_ACCESS = ("invalid_token", "wrong_locker", "rate_limited", "unavailable")


def _name(value: str | None) -> str | None:
    if value is not None and not is_name(value):
        raise ValueError("a name is 1 to 200 characters, without control characters")
    return value


LockerId = Annotated[
    str, Path(description="`locker_` and 32 hex digits, derived from the signer's identity.")
]
Name = Annotated[str | None, AfterValidator(_name), Query(description="Only the snapshots with this id.")]


@router.get(
    "/snapshots",
    openapi_extra=NEEDS_READ_TOKEN,
    responses={200: gives(ReceiptPage, "Newest first."), **refuses(*_NO_ACCESS, "invalid_request")},
)
async def list_snapshots(
    request: Request,
    locker_id: LockerId,
    project_id: Name = None,
    session_id: Name = None,
    latest: Annotated[bool, Query(description="Only each session's furthest snapshot.")] = False,
    limit: Limit = DEFAULT_PAGE_SIZE,
    cursor: Cursor = None,
) -> Response:
    """List a locker's receipts. A locker with nothing in it gives an empty list."""
    context = context_of(request)
    await _authorize(request, locker_id)
    async with context.listings.turn(locker_id), context.database.reading() as connection:
        entries = await lockers.list_entries(
            connection,
            locker_id,
            project_id=project_id,
            session_id=session_id,
            latest=latest,
            before=position(cursor),
            limit=limit + 1,
        )
        receipts = await read_receipts(
            connection, await context.published.read_head(connection), entries[:limit]
        )
    page = ReceiptPage(receipts, next_cursor([entry.log_index for entry in entries], limit))
    return listing_response(request, page)


@router.get(
    "/projects",
    openapi_extra=NEEDS_READ_TOKEN,
    responses={200: gives(ProjectList, "In order of name."), **refuses(*_NO_ACCESS)},
)
async def list_projects(request: Request, locker_id: LockerId) -> Response:
    """List a locker's projects, each with its counts."""
    context = context_of(request)
    await _authorize(request, locker_id)
    async with context.listings.turn(locker_id), context.database.reading() as connection:
        return json_response(ProjectList(await lockers.list_projects(connection, locker_id)))


@router.post(
    "/revocations",
    status_code=204,
    response_description="Those tokens no longer work.",
    openapi_extra=takes(Revocation),
    responses=refuses(
        "malformed_json",
        "wrong_locker",
        "too_large",
        "invalid_request",
        "invalid_signature",
        "rate_limited",
        "unavailable",
    ),
)
async def revoke_tokens(request: Request, locker_id: LockerId) -> Response:
    r"""End the locker's read tokens that were issued before a time.

    The owner signs the text `nukez/revoke/v1\n<audience>\n<signer_identity>\n<before>\n`.
    """
    context = context_of(request)
    context.admission.admit_address(client_address(request))
    body = await read_json(request, MAX_BODY_BYTES)
    try:
        revocation = msgspec.convert(body, Revocation)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InvalidRequest(f"a revocation holds signer_identity, before and signature: {error}") from None
    _require_owner(_revoker(request, revocation), locker_id)
    async with context.database.writing() as connection:
        await lockers.revoke_tokens(connection, locker_id, revocation.before)
    return Response(status_code=204)


async def _authorize(request: Request, locker_id: str) -> None:
    context = context_of(request)
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        raise InvalidToken("a locker needs a read token: send `Authorization: Bearer <token>`")
    grant = check_read_token(token.strip(), partial(_is_ours, context.settings), context.clock())
    _require_owner(grant.signer_identity, locker_id)
    async with context.database.reading() as connection:
        if grant.issued_at < await lockers.revoked_before(connection, locker_id):
            raise InvalidToken("the locker's owner has revoked this read token: ask for a new one")


def _is_ours(settings: Settings, url: str) -> bool:
    return url in settings.public_url if settings.public_url else is_loopback(url)


def _revoker(request: Request, revocation: Revocation) -> str:
    """The body doesn't name its audience, so try each name that this service goes by."""
    context = context_of(request)
    dialled = f"{request.scope['scheme']}://{request.headers.get('host', '')}"
    for url in context.settings.public_url or ([audience(dialled)] if is_loopback(dialled) else []):
        try:
            return check_revocation(revocation, url, context.clock())
        except InvalidSignature:
            continue
    raise InvalidSignature(
        "signature does not hold for this service's NUKEZ_PUBLIC_URL: sign for that audience"
    )


def _require_owner(identity: str, locker_id: str) -> None:
    if (own := nukez_protocol.locker_id(identity)) != locker_id:
        raise Refused("wrong_locker", f"this signer's locker is {own}: ask for that one")
