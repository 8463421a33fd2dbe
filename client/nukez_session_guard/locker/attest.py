"""Attesting one snapshot that the user gives, exactly as it is."""

from typing import Any

from nukez_protocol import ProtocolError, Submission, check_submission, sign_snapshot
from nukez_protocol.snapshot import signed_text

from ..errors import InputError
from ..history.exclusions import Exclusions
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
            _check_sendable(submission.snapshot, name, settings)
            return submission
        signed_text(document)  # so that a mistake makes no key
        _check_sendable(document, name, settings)
        return sign_snapshot(document, load_key(settings))
    except ProtocolError as error:
        raise InputError(f"{name}: {error}") from None


def _check_sendable(snapshot: dict[str, Any], name: object, settings: Settings) -> None:
    timestamp, project = snapshot["timestamp"], snapshot["project_id"]
    if Exclusions(settings.home).covers(project):
        raise InputError(f"{name}: the project {project} is excluded, so it is not sent: see `nukez exclude`")
    if timestamp >= NO_SECONDS_FROM:
        raise InputError(
            f"{name}: the snapshot's timestamp must be in seconds since 1970, and {timestamp:.15g} is too "
            "large for that: divide milliseconds by 1000"
        )
