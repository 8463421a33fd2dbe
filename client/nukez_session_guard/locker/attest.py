"""Attesting one snapshot that the user gives, exactly as it is."""

from nukez_protocol import ProtocolError, Submission, check_submission, sign_snapshot
from nukez_protocol.snapshot import signed_text

from ..errors import InputError
from ..home.dates import NO_SECONDS_FROM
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
            submission = check_submission(document)
            _check_timestamp(submission.snapshot["timestamp"], name)
            return submission
        signed_text(document)  # so that a mistake makes no key
        _check_timestamp(document["timestamp"], name)
        return sign_snapshot(document, load_key(settings))
    except ProtocolError as error:
        raise InputError(f"{name}: {error}") from None


def _check_timestamp(timestamp: float, name: object) -> None:
    if timestamp >= NO_SECONDS_FROM:
        raise InputError(
            f"{name}: the snapshot's timestamp must be in seconds since 1970, and {timestamp:.15g} is too "
            "large for that: divide milliseconds by 1000"
        )
