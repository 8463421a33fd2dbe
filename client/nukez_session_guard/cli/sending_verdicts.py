"""Telling the service of a verdict that a command has changed, though the command does not exist to send."""

from contextlib import suppress

import typer

from nukez_protocol import Signer

from ..home.settings import Settings
from ..locker.consent import Consent
from ..locker.delivery import deliver
from ..locker.streams import Streams
from ..recording.restating import restatements
from .terminal import complain, confirm

_DELIVERY_SECONDS = 5.0  # what can't be sent by then waits in the outbox


def send_verdicts(
    settings: Settings, key: Signer, project: str, yes: bool, *, figures: bool = True, offline: bool = False
) -> None:
    """With no standing agreement it asks, and a yes covers these snapshots and nothing else that waits."""
    consent = Consent(settings)
    snapshots = [*restatements(settings, key.identity, project, figures=figures)]
    if not snapshots or consent.private([project]):
        return
    with suppress(typer.Exit):  # The command's own work is done, whatever the answer.
        question = f"Sign the present verdict on {project}, and send it to {settings.url}?"
        confirm(question, yes or consent.given, "The dashboard and your team keep the earlier verdict.")
        for queued in Streams(settings).queue_many(snapshots, key):
            if not offline:
                deliver(settings, _DELIVERY_SECONDS, only=None if consent.given else queued.receipt_id)
        complain(f"The newest session of {project} was signed again, with the present verdict.")
