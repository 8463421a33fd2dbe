"""Replacing the key with a new one.

The new key waits in a file until the last step makes it the configured one. Every earlier step can be
repeated, so a run that is cut short is finished by the next, with the same new key.
"""

import contextlib
import os
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from nukez_protocol.heirs import sign_will
from nukez_protocol.invites import InviteCode
from nukez_protocol.limits import MAX_WILLS
from nukez_protocol.records import Inherit, Join, sign_record

from ..errors import InputError, ServiceError
from ..home.database import locked
from ..home.files import write_file
from ..home.settings import Settings, load_settings, save_settings
from ..locker.delivery import deliver
from ..locker.erasures import Erasures
from ..locker.former_keys import FormerKeys
from ..locker.records import SignedRecords
from ..locker.streams import Streams
from ..service.patient import PATIENCE_SECONDS, open_service
from ..signing.handler import SigningHandler
from ..signing.keys import Keypair, find_key, key_path, read_key
from ..teams.moving import move_places, regain_places
from .heirs import former_key_file, line_behind
from .retiring import retire, retire_elsewhere, save_locker
from .service import send_patiently

_NEXT_KEY = "next-key.json"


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
    still_works_at: dict[str, str]
    """Other services at which the old key could not be retired, and why."""


def check_destination(settings: Settings, to: Path | None) -> None:
    if to is None and (settings.key or settings.key_file):
        source = "NUKEZ_KEY" if settings.key else settings.key_file
        raise InputError(f"your key is in {source}, which is never replaced: name a new file with --to FILE")
    if to and to.resolve() == key_path(settings).resolve():
        raise InputError(f"{to} holds your present key: give --to a new file")


def rotate(
    settings: Settings,
    old: SigningHandler,
    to: Path | None,
    codes: Sequence[InviteCode],
    elsewhere: Sequence[str],
) -> Rotation:
    """`to` is the new key's file, made if it is missing. Without it, the new key replaces key.json."""
    with _alone(settings, old):
        saved = save_locker(settings, old)
        _refuse_own_invite(settings, old, codes)
        waiting_file = settings.home / _NEXT_KEY
        if to and not to.exists() and waiting_file.exists():  # `key retire` has named that key as the heir
            write_file(to, waiting_file.read_bytes(), replace=False)
            waiting_file.unlink()
        new = next_key(settings, old, to)
        try:
            # A closed service may admit the new key only as one of an allowed team, so it joins first.
            # A join that is refused leaves the old key where it was.
            teams = (regain_places if saved is None else move_places)(settings, old, new, codes)
            _inherit(settings, old, new)
        except ServiceError as error:
            if error.code != "signer_not_allowed":
                raise
            raise InputError(f"the old key is not retired, since {error}. Then run this again") from None
        retire(settings, old, heir=new.identity)
        left = retire_elsewhere(settings, old, new.identity, elsewhere)
        FormerKeys(settings.home).add(old.identity, new.identity)
        Streams(settings).sign_undelivered_anew(old.identity, new)
        if to:
            save_settings(settings.home, key_file=str(to))
        else:
            _switch_files(settings, old.identity, waiting_file)
    deliver(settings, PATIENCE_SECONDS, signer=new)
    unset = next((name for name in ("NUKEZ_KEY", "NUKEZ_KEY_FILE") if os.environ.get(name, "").strip()), None)
    return Rotation(old.identity, new.identity, to or key_path(settings), saved, teams, unset, left)


@contextlib.contextmanager
def _alone(settings: Settings, old: SigningHandler) -> Iterator[None]:
    """Keep other rotations out. One may have finished while this one waited at its question."""
    with contextlib.ExitStack() as stack:
        try:
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            stack.enter_context(locked(settings.home / ".rotation.lock", seconds=0))
        except sqlite3.OperationalError:
            raise InputError("another `nukez key rotate` is under way: let it finish") from None
        present = find_key(load_settings(home=settings.home))
        if not present or present.identity != old.identity:
            raise InputError(
                f"your key is no longer {old.identity}: it was replaced meanwhile, so nothing was done"
            )
        yield


def _refuse_own_invite(settings: Settings, key: SigningHandler, codes: Sequence[InviteCode]) -> None:
    """Whoever repeats a rotation that had switched keys should hear that, and not that the code is spent."""
    invites = {code.key.identity for code in codes}
    for record in SignedRecords(settings).all():
        if isinstance(record.act, Join) and record.act.invite in invites and record.signer == key.identity:
            raise InputError(
                f"your present key, {key.identity}, joined with this invite, so nothing is left to finish: "
                "to replace that key too, ask for a new invite"
            )


def next_key(settings: Settings, old: SigningHandler, to: Path | None = None) -> SigningHandler:
    """The key that is to follow `old`. It is made if its file is missing."""
    path = to or settings.home / _NEXT_KEY
    if not to and path.exists() and Keypair.from_file(path).identity == old.identity:
        path.unlink()  # left by a run of 0.2.0 that had done all else
    with contextlib.suppress(FileExistsError):  # an earlier run made it, or the user did
        Keypair.generate().save(path)
    new = SigningHandler(read_key(path))
    if new.identity in (old.identity, *FormerKeys(settings.home).of(old.identity)):
        raise InputError(f"{path} holds your present key or a former one: the new key needs a new file")
    return new


def _inherit(settings: Settings, old: SigningHandler, new: SigningHandler) -> None:
    """Tell the new key's other machines of the old key and its erasures. It also shows that it may write."""
    line = (*line_behind(settings, old.identity), sign_will(old, new.identity))[-MAX_WILLS:]
    with open_service(settings) as client:
        send_patiently(client, settings, sign_record(Inherit(client.url, line), new))
        Erasures(settings).tell(client, new)


def _switch_files(settings: Settings, old: str, waiting_file: Path) -> None:
    """The old key is kept, since it may still have a locker at another service."""
    present, kept = key_path(settings), former_key_file(settings, old)
    with contextlib.suppress(FileExistsError):  # an earlier run copied it
        write_file(kept, present.read_bytes(), replace=False)
    if read_key(kept).identity != old:
        raise InputError(f"{kept} holds another key than its name says: move it away, and run this again")
    waiting_file.replace(present)  # If key.json is a link, the file that it leads to stays as it is.
