"""Read tokens, which open a locker; team tokens, which open a team; and the revocations that end both."""

import base64
import ipaddress
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from .errors import InvalidRequest, InvalidToken, ProtocolError
from .limits import MAX_CLOCK_SKEW_SECONDS, MAX_INTEGER, MAX_TOKEN_SECONDS
from .records import TEAM_ID
from .signatures import Signer, check_signature, normal_identity, normal_signature

_TOKEN = re.compile(r"([A-Za-z0-9_-]{1,4096})\.(\S{1,200})")
_SECONDS = r"0|[1-9][0-9]{0,15}"
_AUDIENCE = r"(?P<audience>[!-~]+)\n"
_GRANT = rf"(?P<signer>[!-~]+)\n(?P<issued_at>{_SECONDS})\n(?P<expires_at>{_SECONDS})\n"
_READ_TEXT = re.compile(rf"nukez/read/v1\n{_AUDIENCE}{_GRANT}")
_TEAM_TEXT = re.compile(rf"nukez/team-read/v1\n{_AUDIENCE}(?P<team_id>{TEAM_ID.pattern})\n{_GRANT}")
_DEFAULT_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True, slots=True)
class Grant:
    """What a token says. Only a team token has a `team_id`."""

    audience: str
    signer_identity: str
    issued_at: int
    expires_at: int
    team_id: str | None = None


class Revocation(Struct, frozen=True):
    """Ends the signer's tokens, of both kinds, that were issued before a time."""

    signer_identity: str
    before: Annotated[int, Meta(ge=0, le=MAX_INTEGER, description="Unix seconds.")]
    signature: str


def audience(url: str) -> str:
    """A base URL as tokens name it: lower-case host, no default port, no final slash."""
    try:
        parts = urlsplit(url.strip())
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        host = ""
    if not host or parts.scheme not in _DEFAULT_PORTS:
        raise InvalidRequest("a service's URL looks like https://host or http://127.0.0.1:8000")
    host = f"[{host}]" if ":" in host else host
    suffix = "" if port in (None, _DEFAULT_PORTS[parts.scheme]) else f":{port}"
    return f"{parts.scheme}://{host}{suffix}{parts.path.rstrip('/')}"


def is_loopback(url: str) -> bool:
    """Whether a URL names this machine, judged without a DNS lookup."""
    try:
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def sign_read_token(signer: Signer, url: str, issued_at: int, expires_at: int) -> str:
    return _sign_token(signer, f"nukez/read/v1\n{audience(url)}", issued_at, expires_at)


def sign_team_token(signer: Signer, url: str, team_id: str, issued_at: int, expires_at: int) -> str:
    return _sign_token(signer, f"nukez/team-read/v1\n{audience(url)}\n{team_id}", issued_at, expires_at)


def parse_read_token(token: str) -> Grant:
    """What a token grants, if its signer signed it. Says nothing of where or when it is good."""
    return _open_token(token, _READ_TEXT, "read token", "make one with `nukez share`, and copy it whole")


def check_read_token(token: str, accepts: Callable[[str], bool], now: float) -> Grant:
    """Raise unless the token is good now, for an audience that `accepts` allows."""
    grant = parse_read_token(token)
    _check_grant(grant, "read token", accepts, now)
    return grant


def check_team_token(token: str, team_id: str, accepts: Callable[[str], bool], now: float) -> Grant:
    """As `check_read_token`, for this team. Says nothing of whether the signer is in it."""
    advice = "sign one for this team, since a read token opens only a locker"
    grant = _open_token(token, _TEAM_TEXT, "team token", advice)
    _check_grant(grant, "team token", accepts, now)
    if grant.team_id != team_id:
        raise InvalidToken(f"the team token is for {grant.team_id}: sign one for the team that you ask for")
    return grant


def _sign_token(signer: Signer, first_lines: str, issued_at: int, expires_at: int) -> str:
    identity = normal_identity(signer.identity)
    text = f"{first_lines}\n{identity}\n{issued_at}\n{expires_at}\n".encode()
    encoded = base64.urlsafe_b64encode(text).decode().rstrip("=")
    return f"{encoded}.{normal_signature(identity, signer.sign(text))}"


def _open_token(token: str, form: re.Pattern[str], kind: str, advice: str) -> Grant:
    """Raise unless the token has the `form` of its kind, and its signer signed it."""
    parts = _TOKEN.fullmatch(token)
    text = base64.urlsafe_b64decode(parts[1] + "===") if parts and len(parts[1]) % 4 != 1 else b""
    fields = form.fullmatch(text.decode("latin-1"))
    if not parts or not fields:
        raise InvalidToken(f"this is not a {kind}: {advice}")
    try:
        identity, _ = check_signature(fields["signer"], text, parts[2])
    except ProtocolError:
        raise InvalidToken(f"the {kind}'s signature does not match: copy the token whole") from None
    times = int(fields["issued_at"]), int(fields["expires_at"])
    return Grant(fields["audience"], identity, *times, fields.groupdict().get("team_id"))


def _check_grant(grant: Grant, kind: str, accepts: Callable[[str], bool], now: float) -> None:
    if not accepts(grant.audience):
        raise InvalidToken(
            f"the {kind} is for {grant.audience[:200]}, which is not this service's NUKEZ_PUBLIC_URL"
        )
    if not 0 <= grant.expires_at - grant.issued_at <= MAX_TOKEN_SECONDS:
        raise InvalidToken(f"a {kind}'s expires_at must be within 90 days after its issued_at")
    if grant.issued_at > now + MAX_CLOCK_SKEW_SECONDS:
        raise InvalidToken(f"the {kind}'s issued_at is in the future: set the signer's clock")
    if grant.expires_at <= now:
        raise InvalidToken(f"the {kind} has expired: sign a new one")


def sign_revocation(signer: Signer, url: str, before: int) -> Revocation:
    identity = normal_identity(signer.identity)
    signature = signer.sign(_revocation_text(audience(url), identity, before))
    return Revocation(identity, before, normal_signature(identity, signature))


def check_revocation(revocation: Revocation, service: str, now: float) -> str:
    """Raise unless the revocation was signed for the audience `service`. Returns its signer."""
    if revocation.before > now + MAX_CLOCK_SKEW_SECONDS:
        raise InvalidRequest("before is more than 5 minutes ahead: give the present time in Unix seconds")
    identity = normal_identity(revocation.signer_identity)
    check_signature(identity, _revocation_text(service, identity, revocation.before), revocation.signature)
    return identity


def _revocation_text(service: str, identity: str, before: int) -> bytes:
    return f"nukez/revoke/v1\n{service}\n{identity}\n{before}\n".encode()
