import shlex
from typing import Annotated

import typer

from ..errors import InputError
from ..home.settings import load_settings
from ..locker.attest import to_submission
from ..locker.delivery import deliver
from ..locker.outbox import Outbox
from ..locker.receipts import Receipts
from ..measure.sample import sample_snapshot
from ..verification.sources import read_document
from .flush import exit_status
from .options import TimeoutOption
from .terminal import JsonOption, UrlOption, complain, say_result


def command(
    file: Annotated[
        str | None,
        typer.Argument(metavar="[FILE]", help="A snapshot or a signed submission; - for standard input."),
    ] = None,
    sample: Annotated[bool, typer.Option("--sample", help="Attest a made-up session instead.")] = False,
    url: UrlOption = None,
    timeout: TimeoutOption = 30.0,
    as_json: JsonOption = False,
) -> None:
    """Sign a snapshot, send it to the service, and save its receipt."""
    if sample == (file is not None):
        raise InputError("give either a FILE that holds a snapshot, or --sample")
    settings = load_settings(url=url)
    settings.service_url()
    document = sample_snapshot().to_dict() if file is None else read_document(file)
    submission = to_submission(document, "standard input" if file == "-" else file, settings)
    receipt_id, outbox = submission.oev.receipt_id, Outbox(settings)
    if outbox.state(receipt_id) == "erased":
        raise InputError("that snapshot has been erased, so it is never sent again")
    outbox.add(submission)
    # Alone, so that trying out a service with --url sends it none of the real sessions that wait.
    delivery = deliver(settings, timeout, only=receipt_id)

    saved = Receipts(settings).get(receipt_id)
    if outbox.state(receipt_id) != "delivered" or not saved:
        complain(*(f"nukez: {line}" for line in delivery.lines()))
        raise typer.Exit(exit_status(delivery) or 1)
    check = f"  nukez verify {receipt_id} --wait 60" + (f" --url {shlex.quote(settings.url)}" if url else "")
    say_result(as_json, saved.receipt.to_dict(), f"Attested as {receipt_id}", "Check it with:", check)
