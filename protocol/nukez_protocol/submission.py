"""A signed snapshot, and the identifiers that anyone can derive from it."""

import re
from collections.abc import Mapping
from functools import cached_property, lru_cache
from hashlib import sha256
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import asdict

from .errors import ContentHashMismatch, InvalidRequest
from .limits import MAX_NESTING
from .signatures import Signer, check_signature
from .snapshot import nested_deeper_than, parse_signed_text, signed_text, signed_text_of_parsed

RECEIPT_ID = re.compile(r"rcpt_[0-9a-f]{40}")

_CONTENT_HASH = re.compile(r"(?:sha256:)?([0-9a-f]{64})")


class Oev(Struct, frozen=True, dict=True):
    """Operator-excluded verification: what the signer committed to before sending."""

    content_hash: Annotated[str, Meta(description="SHA-256 of the signed text, in hex.")]
    signer_identity: Annotated[str, Meta(description="An Ed25519 key in base58, or a 0x address.")]
    signature: Annotated[str, Meta(description="Over the signed text, not over its hash.")]

    @cached_property
    def entry(self) -> bytes:
        """The 32 bytes that the log holds."""
        return sha256(b"nukez/entry/v1\n" + self.statement()).digest()

    @cached_property
    def receipt_id(self) -> str:
        return "rcpt_" + sha256(b"nukez/receipt/v1\n" + self.statement()).hexdigest()[:40]

    def statement(self) -> bytes:
        return f"{self.signer_identity}\n{self.content_hash}\n{self.signature}".encode()


class Submission(Struct, frozen=True):
    """A snapshot whose hash and signature hold, with `oev` in normal form."""

    signed_text: str
    snapshot: dict[str, Any]
    oev: Oev

    def to_dict(self) -> dict[str, Any]:
        """The body to send, in the string form, which no parser on the way can respell."""
        return {"behavioral_snapshot": self.signed_text, "oev": asdict(self.oev)}


def content_hash(text: str) -> str:
    return sha256(text.encode()).hexdigest()


@lru_cache(maxsize=4096)
def locker_id(identity: str) -> str:
    """The locker of an identity in normal form."""
    return "locker_" + sha256(f"nukez/locker/v1\n{identity}".encode()).hexdigest()[:32]


def sign_snapshot(snapshot: Mapping[str, Any], signer: Signer) -> Submission:
    text = signed_text(snapshot)
    message = text.encode()
    # Checking costs little, and catches a signer whose halves don't match before anything is queued.
    identity, signature = check_signature(signer.identity, message, signer.sign(message))
    return Submission(text, dict(snapshot), Oev(content_hash(text), identity, signature))


def check_submission(body: object) -> Submission:
    """Validate a parsed submission, then check its hash and its signature."""
    if not isinstance(body, dict):
        raise InvalidRequest("a submission must be a JSON object with behavioral_snapshot and oev")
    snapshot = body.get("behavioral_snapshot")
    if isinstance(snapshot, dict):
        text = signed_text_of_parsed(snapshot)
    elif isinstance(snapshot, str):
        text, snapshot = snapshot, parse_signed_text(snapshot)
    else:
        raise InvalidRequest("behavioral_snapshot must be a JSON object, or the signed text as a string")

    claimed = read_oev(body.get("oev"))
    # Only members that we ignore are still unchecked.
    if len(body) + len(body["oev"]) > 5 and nested_deeper_than(MAX_NESTING + 1, body):
        raise InvalidRequest(f"the submission is nested more than {MAX_NESTING} deep: flatten it")
    return Submission(text, snapshot, check_oev(text, claimed))


def check_oev(text: str, claimed: Oev) -> Oev:
    """Raise unless the hash and the signature are those of `text`. Returns them in normal form."""
    digest = content_hash(text)
    if claimed.content_hash != digest:
        _check_other_spelling(claimed.content_hash, digest)
    identity, signature = check_signature(claimed.signer_identity, text.encode(), claimed.signature)
    return Oev(digest, identity, signature)


def read_oev(oev: object) -> Oev:
    if not isinstance(oev, dict):
        raise InvalidRequest("oev must be a JSON object with content_hash, signer_identity and signature")
    for field in Oev.__struct_fields__:
        if not isinstance(oev.get(field), str):
            raise InvalidRequest(f"oev.{field} must be given, as a string")
    return Oev(oev["content_hash"], oev["signer_identity"], oev["signature"])


def _check_other_spelling(claimed: str, digest: str) -> None:
    match = _CONTENT_HASH.fullmatch(claimed.lower())
    if not match:
        raise InvalidRequest("oev.content_hash must be 64 hex digits: the SHA-256 of the signed text")
    if match[1] != digest:
        raise ContentHashMismatch(
            f"oev.content_hash is not the SHA-256 of the signed text, which is {digest}: hash the snapshot "
            "with sorted keys and no spaces, or send the exact text as a string in behavioral_snapshot"
        )
