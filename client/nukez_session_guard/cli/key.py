"""`nukez key rotate` and `nukez key retire`."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from nukez_analysis.words import count
from nukez_protocol.invites import InviteCode

from ..home.files import user_path
from ..home.settings import Settings, load_settings
from ..locker.former_keys import FormerKeys
from ..locker.outbox import Outbox
from ..ownership import retiring, rotation
from ..signing.handler import SigningHandler, require_key
from ..teams.moving import shares_to_move
from ..teams.store import TeamStore
from .app import new_app
from .records import showing_records
from .reports.team import projects_in_words
from .terminal import JsonOption, UrlOption, YesOption, complain, confirm, read_secret, say_result, warn

command = new_app("Replace your key, or retire one that was stolen.")

_NEXT_CODE = re.compile(r"\s+(?=invite_)")


@command.command()
def rotate(
    to: Annotated[
        Path | None,
        typer.Option("--to", metavar="FILE", help="The new key's file, made if missing. Default: key.json."),
    ] = None,
    invites: Annotated[
        list[str] | None,
        typer.Option(
            "--invite",
            metavar="CODE",
            help="For a team that you are no admin of. Repeatable. - reads codes from standard input, "
            "where other users can't see them.",
        ),
    ] = None,
    yes: YesOption = False,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Move to a new key, with your baselines and teams, and retire the old one."""
    settings = load_settings(url=url)
    old, to = require_key(settings), user_path(to).absolute() if to else None
    given = [read_secret(each, "invite code") for each in invites or ()]
    codes = [InviteCode.parse(code) for text in given for code in _NEXT_CODE.split(text.strip())]
    rotation.check_destination(settings, to)
    elsewhere = _announce(settings, old, url, "The new key can erase and unshare its sessions.")
    for team, shared in shares_to_move(settings, old).items():
        complain(f"The new key will share {projects_in_words(shared)} with {team}, as the old one does now.")
    _announce_waiting(settings)
    confirm("Replace it with a new key?", yes, "The key was not replaced.")
    with showing_records() as records:
        done = rotation.rotate(settings, old, to, codes, elsewhere)
    say_result(
        as_json,
        asdict(done) | {"file": str(done.file), "records": records},
        _saved_line(done.saved),
        *(f"The new key has the old one's place in the team {team}." for team in done.teams),
        f"Retired {done.retired}",
        f"Your key is {done.identity}, in {done.file}. Back it up, and copy it to your other machines.",
    )
    if done.saved is None:
        complain("If `nukez team list` lacks a team, have its admin remove the old key and invite you again.")
    if done.unset:
        warn(f"{done.unset} still names the retired key: unset it, wherever it is set")
    _fail_if_any(done.still_works_at)


@command.command()
def retire(
    now: Annotated[bool, typer.Option("--now", help="Don't deliver or save the locker first.")] = False,
    yes: YesOption = False,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """End your key for good, without moving to a new one yet. Its receipts stay valid."""
    settings = load_settings(url=url)
    key = require_key(settings)
    elsewhere = _announce(settings, key, url, "The key that `nukez key rotate` gives you can erase for it.")
    for team in TeamStore(settings.home).teams():
        if team.url == settings.url and team.admins == {key.identity}:
            warn(
                f"it is the only admin of {team.roster.name}, where nobody could then invite or "
                "remove: `nukez key rotate` keeps the team"
            )
    if not now:
        _announce_waiting(settings)
    confirm("Retire it?", yes, "The key was not retired.")
    heir = FormerKeys(settings.home).successor(key.identity) or rotation.next_key(settings, key).identity
    saved = None if now else retiring.save_locker(settings, key)
    with showing_records() as records:
        retiring.retire(settings, key, heir)
        left = retiring.retire_elsewhere(settings, key, heir, elsewhere, save=not now)
    facts = {"retired": key.identity, "saved": saved, "records": records, "still_works_at": left}
    lines = [f"Retired {key.identity}", "To go on recording, get a new key with `nukez key rotate`."]
    say_result(as_json, facts, *([] if now else [_saved_line(saved)]), *lines)
    _fail_if_any(left)


def _announce(settings: Settings, key: SigningHandler, url: str | None, heir: str) -> list[str]:
    """Returns the other services at which the key is to retire. With `--url`, it retires there alone."""
    elsewhere = [] if url else retiring.earlier_services(settings, key)
    places = " and ".join([settings.service_url(), *elsewhere])
    complain(f"This retires {key.identity} at {places}. It can then never read, write or erase there. {heir}")
    return elsewhere


def _announce_waiting(settings: Settings) -> None:
    if waiting := Outbox(settings).count("waiting", any_service=False):
        complain(f"It first sends what waits in the outbox: {count(waiting, 'snapshot')}.")


def _fail_if_any(still_works_at: dict[str, str]) -> None:
    for url, reason in still_works_at.items():
        complain(f"nukez: the old key still works at {url}: {reason}")
        complain(f"To end that, set NUKEZ_KEY_FILE to its file, and run: nukez key retire --url {url}")
    if still_works_at:
        raise typer.Exit(1)


def _saved_line(saved: int | None) -> str:
    if saved is None:
        return "The key had retired already. The receipts that were saved here before are kept."
    return f"Saved the locker's {count(saved, 'receipt')} here. `nukez export` writes them as files."
