import sys
import time
from collections import Counter
from dataclasses import replace
from typing import Annotated

import typer
from msgspec.structs import asdict

from nukez_analysis.words import count

from ..errors import VerificationError
from ..home.settings import Settings, load_settings
from ..hooks.sessions import catch_up
from ..locker.delivery import Delivery, deliver
from ..locker.erasures import HELD_BACK, Erasures
from ..locker.former_keys import FormerKeys
from ..locker.outbox import Outbox
from ..locker.records import resend_records
from ..ownership.erasing import erase_again
from ..signing.handler import SigningHandler
from ..signing.keys import find_key
from .options import TimeoutOption
from .records import showing_records
from .terminal import JsonOption, UrlOption, YesOption, complain, confirm, say, say_json, warn


def command(
    everything: Annotated[
        bool, typer.Option("--all", help="Send all that is saved again, for a new service or origin.")
    ] = False,
    held: Annotated[
        bool, typer.Option("--held", help="Show what is held back because it may have been erased, and ask.")
    ] = False,
    yes: YesOption = False,
    url: UrlOption = None,
    timeout: TimeoutOption = 120.0,
    as_json: JsonOption = False,
) -> None:
    """Send the signed snapshots that still wait on this machine."""
    settings = load_settings(url=url)
    settings.service_url()
    warn(*catch_up(settings))
    outbox = Outbox(settings)
    outbox.claim(again=everything)
    if held:
        _ask_about_held(settings, yes)
    if (earlier := outbox.trouble()) and earlier.until > time.time() + timeout:
        outbox.note_trouble(None)  # Ask once more: the operator may have lifted the limit since.
    if everything:
        # A plan must be in the log before its runs. Any trouble with it is told with the other records'.
        resend_records(settings, "plan")
    delivery = deliver(settings, timeout, progress=_show_progress if sys.stderr.isatty() else None)
    if everything and not delivery.error:
        _repeat_records(settings)
    set_aside = outbox.refused()
    if as_json:
        say_json(
            {
                "delivered": delivery.delivered,
                "waiting": delivery.waiting,
                "held": delivery.held,
                "set_aside": [asdict(each) for each in set_aside],
                "error": delivery.error and str(delivery.error),
            }
        )
    else:
        say(*replace(delivery, refused=set_aside, held=0).lines() or ["The outbox is empty."])
        if any(each.reason != HELD_BACK for each in set_aside):
            say("`nukez flush --all` tries again what was set aside.")
        if private := outbox.held_back():
            say(
                f"{count(private, 'snapshot')} will stay on this machine: "
                "see `nukez exclude`, or the scope of `nukez init`."
            )
    raise typer.Exit(exit_status(delivery))


def _ask_about_held(settings: Settings, yes: bool) -> None:
    sessions = {
        (each.project, each.session) for each in Outbox(settings).refused() if each.reason == HELD_BACK
    }
    if not sessions:
        return
    complain("Your key erased sessions before 0.3.0, with no record of which. These may be among them:")
    for project, held in sorted(Counter(project for project, _ in sessions).items()):
        complain(f"  {project}: {count(held, 'session')}")
    complain("`nukez erase` takes out those that must stay erased, by project, session or date.")
    confirm("Send these, and hold back no more?", yes, "They are still held back.")
    Erasures(settings).release_held()


def _repeat_records(settings: Settings) -> None:
    """A key with no heir has to erase before it retires again, and an heir can only afterwards."""
    key = SigningHandler(found) if (found := find_key(settings)) else None
    _erase_again(settings, key)
    warn(*resend_records(settings))
    if key and FormerKeys(settings.home).of(key.identity):
        _erase_again(settings, key)


def _erase_again(settings: Settings, key: SigningHandler | None) -> None:
    with showing_records():
        if key and (erased := erase_again(settings, key)):
            complain(f"Erased {count(erased, 'snapshot')} again, which the service had brought back.")


def exit_status(delivery: Delivery) -> int:
    """1 if the service refused or lied, 3 if snapshots still wait or are held back."""
    if delivery.refused or isinstance(delivery.error, VerificationError):
        return 1
    return 3 if delivery.held or (delivery.error and delivery.waiting) else 0


def _show_progress(delivered: int) -> None:
    if delivered >= 100:
        complain(f"{delivered} delivered")
