"""Replacing the key with a new one.

The new key waits in a file until the last step makes it the configured one. Every earlier step can be
repeated, so a run that is cut short is finished by the next, with the same new key.
"""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nukez_protocol.invites import InviteCode
from nukez_protocol.records import Join, Share, sign_record

from ..errors import InputError, ServiceError
from ..home.files import write_file
from ..home.settings import Settings, save_settings
from ..locker.delivery import deliver
from ..locker.former_keys import FormerKeys
from ..locker.records import SignedRecords
from ..locker.streams import Streams
from ..service.patient import PATIENCE_SECONDS, open_service
from ..signing.handler import SigningHandler
from ..signing.keys import Keypair, key_path, load_key
from ..teams.moving import move_places, regain_places
from .retiring import retire, save_locker

_NO_TEAM = "team_" + "0" * 32


@dataclass(frozen=True)
class Rotation:
    retired: str
    identity: str
    file: Path
    saved: int | None
    """How many receipts were saved. None if the old key had retired already, and could read nothing."""
    teams: list[str]
    unset: str | None
    """The environment variable that still names the old key."""


def check_destination(settings: Settings, to: Path | None) -> None:
    if to is None and (settings.key or settings.key_file):
        source = "NUKEZ_KEY" if settings.key else settings.key_file
        raise InputError(f"your key is in {source}, which is never replaced: name a new file with --to FILE")
    if to and to.resolve() == key_path(settings).resolve():
        raise InputError(f"{to} holds your present key: give --to a new file")


def rotate(settings: Settings, old: SigningHandler, to: Path | None, codes: Sequence[InviteCode]) -> Rotation:
    """`to` is the new key's file, made if it is missing. Without it, the new key replaces key.json."""
    saved = save_locker(settings, old)
    waiting_file = to or settings.home / "next-key.json"
    if not to and waiting_file.exists() and Keypair.from_file(waiting_file).identity == old.identity:
        waiting_file.unlink()  # left by a run that had done all else
    _refuse_own_invite(settings, old, codes)
    new = _new_key(settings, old, waiting_file)
    try:
        # A closed service may admit the new key only as one of an allowed team, so it joins first.
        # A join that is refused leaves the old key where it was.
        teams = (regain_places if saved is None else move_places)(settings, old, new, codes)
        _prove_may_write(settings, new)
    except ServiceError as error:
        if error.code != "signer_not_allowed":
            raise
        raise InputError(f"the old key is not retired, since {error}. Then run this again") from None
    retire(settings, old)
    FormerKeys(settings.home).add(old.identity, new.identity)
    Streams(settings).sign_undelivered_anew(old.identity, new)
    if to:
        save_settings(settings.home, key_file=str(to))
    else:
        # The old key is kept, since it may still have a locker at another service.
        write_file(settings.home / "former-keys" / f"{old.identity}.json", key_path(settings).read_bytes())
        write_file(key_path(settings), waiting_file.read_bytes())
        waiting_file.unlink()
    deliver(settings, PATIENCE_SECONDS)
    unset = next((name for name in ("NUKEZ_KEY", "NUKEZ_KEY_FILE") if os.environ.get(name, "").strip()), None)
    return Rotation(old.identity, new.identity, to or key_path(settings), saved, teams, unset)


def _refuse_own_invite(settings: Settings, key: SigningHandler, codes: Sequence[InviteCode]) -> None:
    """Whoever repeats a rotation that had switched keys should hear that, and not that the code is spent."""
    invites = {code.key.identity for code in codes}
    for record in SignedRecords(settings).all():
        if isinstance(record.act, Join) and record.act.invite in invites and record.signer == key.identity:
            raise InputError(
                f"your present key, {key.identity}, joined with this invite, so nothing is left to finish: "
                "to replace that key too, ask for a new invite"
            )


def _new_key(settings: Settings, old: SigningHandler, path: Path) -> SigningHandler:
    with contextlib.suppress(FileExistsError):  # an earlier run made it, or the user did
        Keypair.generate().save(path)
    new = SigningHandler(load_key(replace(settings, key=None, key_file=path)))
    if new.identity in (old.identity, *FormerKeys(settings.home).of(old.identity)):
        raise InputError(f"{path} holds your present key or a former one: the new key needs a new file")
    return new


def _prove_may_write(settings: Settings, key: SigningHandler) -> None:
    """Send a record for a team that can't exist. It is refused as such only if the key may write."""
    with open_service(settings) as client:
        try:
            client.submit_record(sign_record(Share(client.url, _NO_TEAM, "0" * 64, ()), key))
        except ServiceError as error:
            if error.code != "not_a_member":
                raise
