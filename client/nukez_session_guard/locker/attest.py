"""Attesting one snapshot that the user gives, exactly as it is."""

from nukez_protocol import ProtocolError, Submission, check_submission, sign_snapshot
from nukez_protocol.snapshot import signed_text

from ..errors import InputError
from ..home.settings import Settings
from ..signing.keys import load_key


def to_submission(document: object, name: object, settings: Settings) -> Submission:
    """A signed submission, once checked, or a snapshot, signed with the configured key."""
    if not isinstance(document, dict):
        raise InputError(f"{name} must hold one JSON object: a snapshot, or a signed submission")
    if "signed_snapshot" in document and "oev" in document:
        raise InputError(f"{name} is a receipt: check it with `nukez verify`")
    try:
        if "behavioral_snapshot" in document:
            return check_submission(document)
        signed_text(document)  # so that a mistake makes no key
        return sign_snapshot(document, load_key(settings))
    except ProtocolError as error:
        raise InputError(f"{name}: {error}") from None
