import sys
import time
from dataclasses import asdict, replace
from typing import Annotated

import typer

from ..errors import VerificationError
from ..home.settings import load_settings
from ..hooks.sessions import catch_up
from ..locker.delivery import Delivery, deliver
from ..locker.outbox import Outbox
from ..locker.records import resend_records
from .terminal import JsonOption, UrlOption, complain, say, say_json

TimeoutOption = Annotated[
    float, typer.Option("--timeout", metavar="SECONDS", min=0, max=86400, help="Give up after this long.")
]


def command(
    everything: Annotated[
        bool, typer.Option("--all", help="Send all that is saved again, for a new service or origin.")
    ] = False,
    url: UrlOption = None,
    timeout: TimeoutOption = 120.0,
    as_json: JsonOption = False,
) -> None:
    """Send the signed snapshots that still wait on this machine."""
    settings = load_settings(url=url)
    settings.service_url()
    for warning in catch_up(settings):
        complain(f"warning: {warning}")
    outbox = Outbox(settings)
    outbox.claim(again=everything)
    if (earlier := outbox.trouble()) and earlier.until > time.time() + timeout:
        outbox.note_trouble(None)  # Ask once more: the operator may have lifted the limit since.
    delivery = deliver(settings, timeout, progress=_show_progress if sys.stderr.isatty() else None)
    for problem in resend_records(settings) if everything and not delivery.error else ():
        complain(f"warning: {problem}")
    set_aside = outbox.refused()
    if as_json:
        say_json(
            {
                "delivered": delivery.delivered,
                "waiting": delivery.waiting,
                "set_aside": [asdict(each) for each in set_aside],
                "error": delivery.error and str(delivery.error),
            }
        )
    else:
        for line in replace(delivery, refused=set_aside).lines() or ["The outbox is empty."]:
            say(line)
        if set_aside:
            say("`nukez flush --all` tries again what was set aside.")
        if held := outbox.held_back():
            say(
                f"{held} snapshot(s) stay on this machine: see `nukez exclude`, or the scope of `nukez init`."
            )
    raise typer.Exit(exit_status(delivery))


def exit_status(delivery: Delivery) -> int:
    """1 if the service refused or lied, 3 if snapshots still wait."""
    if delivery.refused or isinstance(delivery.error, VerificationError):
        return 1
    return 3 if delivery.error and delivery.waiting else 0


def _show_progress(delivered: int) -> None:
    if delivered >= 100:
        complain(f"{delivered} delivered")
