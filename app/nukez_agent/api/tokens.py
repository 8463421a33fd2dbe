"""Who may read: the checks of a bearer token, for a locker and for a team."""

import time
from contextlib import suppress

from fastapi import Request

import nukez_protocol
from nukez_protocol.errors import InvalidToken, NotAMember
from nukez_protocol.limits import MAX_WILLS
from nukez_protocol.roster import NOT_A_MEMBER
from nukez_protocol.tokens import Grant, check_read_token, check_team_token

from ..errors import Refused
from ..log.standing import retired_detail
from ..storage.access import find_retired, is_heir
from ..storage.database import Connection
from ..storage.lockers import revoked_before
from ..storage.rosters import read_roster
from .context import context_of

_NEEDS_READ_TOKEN = "a locker needs a read token"


async def open_locker(request: Request, locker_id: str, token: str | None = None) -> str:
    """Raise unless the request has a good read token of this locker's owner. Returns that key."""
    context = context_of(request)
    token = _bearer(request, _NEEDS_READ_TOKEN) if token is None else token
    grant = check_read_token(token, context.settings.answers_to, time.time())
    require_owner(grant.signer_identity, locker_id)
    async with context.database.reading() as connection:
        await _check_not_ended(connection, grant)
    return grant.signer_identity


async def open_own_lockers(request: Request, locker_id: str) -> tuple[list[str], bool]:
    """The owner's token may be followed, after commas, by those of the keys that it replaced.

    Returns the lockers that open, and whether that is all of them. A former key's locker needs both that
    key's token and its heir's, so that neither key reads it alone.
    """
    context, (own, *formers) = context_of(request), _bearer(request, _NEEDS_READ_TOKEN).split(",")
    heir, keys = await open_locker(request, locker_id, own), set()
    for token in formers[-MAX_WILLS:]:
        with suppress(InvalidToken):
            grant = check_read_token(token, context.settings.answers_to, time.time())
            async with context.database.reading() as connection:
                if await is_heir(connection, heir, grant.signer_identity):
                    await _check_not_revoked(connection, grant)
                    keys.add(grant.signer_identity)
    return [locker_id, *map(nukez_protocol.locker_id, sorted(keys))], len(keys) == len(formers)


async def open_team(request: Request, team_id: str, *, roster_only: bool = False) -> None:
    """Raise unless the request has a good team token of a key that may read the team's snapshots.

    With `roster_only`, an agent's key and a live invite's key pass too.
    """
    context = context_of(request)
    token = _bearer(request, "a team needs a team token")
    grant = check_team_token(token, team_id, context.settings.answers_to, time.time())
    key = grant.signer_identity
    async with context.database.reading() as connection:
        await _check_not_ended(connection, grant)
        roster = await read_roster(connection, team_id, [key])
    place = roster.places.get(key) if roster else None
    if not ((place and not place.removed) or (roster and roster.is_open(key, time.time()))):
        raise NotAMember(NOT_A_MEMBER)
    if not (roster_only or (place and place.reads_snapshots)):
        raise NotAMember("only an admin's or a member's key reads the team's snapshots: this one may not")


def require_owner(identity: str, locker_id: str) -> None:
    if (own := nukez_protocol.locker_id(identity)) != locker_id:
        raise Refused("wrong_locker", f"this signer's locker is {own}: ask for that one")


def _bearer(request: Request, need: str) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        raise InvalidToken(f"{need}: send `Authorization: Bearer <token>`")
    return token.strip()


async def _check_not_ended(connection: Connection, grant: Grant) -> None:
    key = grant.signer_identity
    if await find_retired(connection, [key]):
        raise Refused("key_retired", retired_detail(key))
    await _check_not_revoked(connection, grant)


async def _check_not_revoked(connection: Connection, grant: Grant) -> None:
    if grant.issued_at < await revoked_before(connection, nukez_protocol.locker_id(grant.signer_identity)):
        raise InvalidToken("the key's owner has revoked this token: ask for a new one")
