"""Retiring a key. Afterwards it can't read its locker, so that is saved first."""

from collections.abc import Iterable
from itertools import islice

from nukez_protocol.limits import MAX_PAGE_SIZE
from nukez_protocol.records import Retire, sign_record

from ..errors import InputError, ServiceError, VerificationError, ignoring
from ..home.settings import Settings
from ..locker.delivery import deliver
from ..locker.erasures import Erasures
from ..locker.reading import read_locker
from ..locker.receipts import Receipts
from ..locker.records import SignedRecords
from ..service.patient import PATIENCE_SECONDS, open_service
from ..signing.handler import SigningHandler
from ..teams.store import TeamStore, at_service
from .service import other_services, send_patiently


def save_locker(settings: Settings, key: SigningHandler) -> int | None:
    """Deliver what waits, then verify and save every receipt. Returns how many, or None for a retired key."""
    deliver(settings, PATIENCE_SECONDS)
    with open_service(settings) as client, ignoring("key_retired"):
        Erasures(settings).learn(client, key)
        receipts, count = read_locker(client, settings, key.read_token(client.url, 86400)), 0
        while page := list(islice(receipts, MAX_PAGE_SIZE)):
            Receipts(settings).save(page)
            count += len(page)
        return count
    return None


def retire(settings: Settings, key: SigningHandler, heir: str) -> None:
    """Doing so twice is no error. `heir` may then erase its sessions."""
    # The key may have retired by a record with other bytes, such as a thief's.
    with open_service(settings) as client, ignoring("key_retired"):
        send_patiently(client, settings, sign_record(Retire(client.url, heir), key))


def earlier_services(settings: Settings, key: SigningHandler) -> list[str]:
    """The other services to which this machine knows the key to have sent anything."""
    receipts, retired = Receipts(settings), SignedRecords(settings).retired_at(key.identity)
    return [
        url
        for url, log_keys in other_services(settings).items()
        if url not in retired and receipts.has_any_of(key.identity, log_keys)
    ]


def retire_elsewhere(
    settings: Settings, key: SigningHandler, heir: str, services: Iterable[str], *, save: bool = True
) -> dict[str, str]:
    """A stolen key opens its locker at every service. Returns each where it still works, and why."""
    left = {}
    for url in services:
        remote = at_service(settings, url)
        if any(team.url == url and team.has(key.identity) for team in TeamStore(settings.home).teams()):
            left[url] = "it has a place in a team there, which would be lost"
            continue
        try:
            if save:
                save_locker(remote, key)
            retire(remote, key, heir)
        except (ServiceError, VerificationError, InputError) as error:
            left[url] = str(error)
    return left
