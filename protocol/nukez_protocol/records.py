"""Records: signed acts that are logged beside snapshots. Each kind of act is one class here."""

import re
from hashlib import sha256
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from .errors import InvalidRecord, InvalidRequest
from .limits import MAX_ERASED_ENTRIES, MAX_INTEGER, MAX_NAME_LENGTH
from .signatures import Signer, normal_identity
from .snapshot import CANONICAL_JSON, encode_signed_text, is_name, parse_signed_object
from .submission import Oev, check_oev, content_hash, read_oev

RECORD_PREFIX = "nukez/record/v1\n"
TEAM_ID = re.compile(r"team_[0-9a-f]{32}")

Role = Literal["admin", "member", "agent"]
Projects = tuple[str, ...] | Literal["all"]
Integer = Annotated[int, Meta(ge=0, le=MAX_INTEGER)]
HexEntry = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]


class _Act(Struct, frozen=True, tag_field="kind", tag=str.lower, forbid_unknown_fields=True):
    audience: str

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class Found(_Act, frozen=True):
    """Begins a team, with the signer as its first admin."""

    name: str
    member: str
    projects: Projects
    nonce: str


class _TeamAct(_Act, frozen=True):
    team: Annotated[str, Meta(pattern=rf"\A{TEAM_ID.pattern}\Z")]
    previous: HexEntry


class Invite(_TeamAct, frozen=True):
    """Lets whoever holds the one-time `key` bring one key into the team."""

    key: str
    member: str
    role: Role
    expires_at: Integer


class Join(_TeamAct, frozen=True):
    """Spends an invite. `proof` is the one-time key's signature for the joining key."""

    invite: str
    proof: str
    projects: Projects


class Share(_TeamAct, frozen=True):
    """Replaces what the signer shares with the team."""

    projects: Projects


class Remove(_TeamAct, frozen=True):
    """Ends a key's place in the team, or an invite."""

    key: str
    from_index: Integer | None


class Retire(_Act, frozen=True):
    """Ends the signer's use of the service, for good."""


class Erase(_Act, frozen=True):
    """Asks the service to forget some of the signer's snapshots."""

    entries: Annotated[tuple[HexEntry, ...], Meta(min_length=1, max_length=MAX_ERASED_ENTRIES)]


TeamAct = Invite | Join | Share | Remove
Act = Found | TeamAct | Retire | Erase


class Record(Struct, frozen=True):
    """An act whose hash and signature hold, with `oev` in normal form."""

    signed_text: str
    act: Act
    oev: Oev

    @property
    def signer(self) -> str:
        return self.oev.signer_identity

    @property
    def team_id(self) -> str | None:
        """The team that this record founds or belongs to."""
        if isinstance(self.act, Found):
            return "team_" + sha256(b"nukez/team/v1\n" + self.oev.statement()).hexdigest()[:32]
        return self.act.team if isinstance(self.act, TeamAct) else None

    def to_dict(self) -> dict[str, Any]:
        """The body to send."""
        return {"record": self.signed_text, "oev": msgspec.to_builtins(self.oev)}


def sign_record(act: Act, signer: Signer) -> Record:
    text = RECORD_PREFIX + CANONICAL_JSON.encode(msgspec.to_builtins(act))
    return open_record(text, Oev(content_hash(text), signer.identity, signer.sign(text.encode())))


def check_record(body: object) -> Record:
    """Check the parsed body of `POST /v1/records`."""
    if not isinstance(body, dict) or not isinstance(body.get("record"), str):
        raise InvalidRequest("send a JSON object with record, the signed text as a string, and oev")
    return open_record(body["record"], read_oev(body.get("oev")))


def open_record(text: str, oev: Oev) -> Record:
    """Check a signed text's hash and signature, then read the act in it."""
    try:
        checked = check_oev(text, oev)
    except UnicodeEncodeError:
        raise InvalidRecord("the signed text holds a lone surrogate: write it as an escape") from None
    return Record(text, parse_record(text), checked)


def parse_record(text: str) -> Act:
    """The act in a signed text, whoever signed it."""
    if not text.startswith(RECORD_PREFIX):
        raise InvalidRecord("a record's signed text starts with the line nukez/record/v1")
    try:
        encode_signed_text(text)  # the first line counts towards the size
        act: Act = msgspec.convert(parse_signed_object(text.removeprefix(RECORD_PREFIX)), Act)
    except (InvalidRequest, msgspec.ValidationError, UnicodeError) as error:
        # The error may quote the record, which a stranger wrote.
        raise InvalidRecord(f"the record is not well formed: {ascii(str(error))[1:-1][:200]}") from None
    _check_names(act)
    _check_identities(act)
    return act


def _check_names(act: Act) -> None:
    names = [(field, getattr(act, field)) for field in ("name", "member", "nonce") if hasattr(act, field)]
    if (projects := getattr(act, "projects", "all")) != "all":
        names += [("project", project) for project in projects]
    for field, name in names:
        if not is_name(name):
            raise InvalidRecord(
                f"a record's {field} must be 1 to {MAX_NAME_LENGTH} characters, without control characters"
            )


def _check_identities(act: Act) -> None:
    """A key has one spelling in records, so that comparing the texts compares the keys."""
    if not isinstance(act, Invite | Join | Remove):
        return
    field, identity = ("invite", act.invite) if isinstance(act, Join) else ("key", act.key)
    try:
        is_normal = normal_identity(identity) == identity
    except InvalidRequest:
        is_normal = False
    if not is_normal:
        raise InvalidRecord(f"a record's {field} must be an identity in normal form")
    if identity.startswith("0x") and not isinstance(act, Remove):
        raise InvalidRecord("an invite's one-time key must be an Ed25519 key")
