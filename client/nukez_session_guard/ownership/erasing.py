"""Erasing whole sessions, here and at each service that has them.

This machine notes them first, so that nothing more of them is sent. It still knows which service has a
copy until that service has erased it, so after a run that is cut short, the next one finds what is left.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

from msgspec import UNSET

from nukez_protocol.documents import Inherited
from nukez_protocol.marks import MarkSeal
from nukez_protocol.records import Erase, sign_record

from ..errors import ServiceError, ignoring
from ..home.settings import Settings
from ..locker.erasures import Erasures
from ..service.client import ServiceClient
from ..service.patient import open_service
from ..sessions.shared import SharedSessions
from ..signing.handler import SigningHandler
from .finding import Copies, Finder, Locker, Selection
from .service import send_patiently

_ENTRIES_IN_A_RECORD = 128  # leaves room in the signed text for their marks, and for the longest line


@dataclass
class Erasure:
    erased: int = 0
    unconfirmed: int = 0
    """Snapshots that a service does not list, and would not log an `erase` record for."""


def erase_copies(
    settings: Settings,
    key: SigningHandler,
    finder: Finder,
    copies: Copies,
    progress: Callable[[int], None] = lambda _: None,
) -> Erasure:
    """Erase what the finder found, and have no machine with this key send those sessions again."""
    erasures, done = Erasures(settings), Erasure()
    erasures.forget(key.identity, copies.sessions, copies.session_ids)
    for locker in copies.lockers:
        with open_service(locker.settings) as client:
            _erase_from(client, locker, finder, copies.sessions, done, progress)
    # What no record above has told of: sessions that were never sent, or only to another service.
    here = [each for each in copies.lockers if each.settings.url == settings.url and each.signer is key]
    if here:
        # A service that takes nothing of this key's has nothing to be told.
        with open_service(settings) as client, ignoring("signer_not_allowed"):
            erasures.tell(client, key, but={each.mark for locker in here for each in locker.listed})
    return done


def erase_again(settings: Settings, key: SigningHandler) -> int:
    """Erase whatever the service has of erased sessions, as it does after a restore from a backup."""
    erased = 0
    if marks := Erasures(settings).marks():
        lockers = Finder(settings, key, Selection(), elsewhere=False).find().lockers
        with open_service(settings) as client:
            for locker in lockers:
                for batch in _batches(each for each in locker.listed if each.mark in marks):
                    erased += _send(client, locker, batch)
    return erased


def _erase_from(
    client: ServiceClient,
    locker: Locker,
    finder: Finder,
    marks: Collection[bytes],
    done: Erasure,
    progress: Callable[[int], None],
) -> None:
    for batch in _batches(locker.listed):
        done.erased += _send(client, locker, batch)
        progress(done.erased)
    for batch in _batches(locker.unlisted):
        try:
            done.erased += _send(client, locker, batch)
        except ServiceError as error:
            if error.code != "invalid_record":
                raise
            done.unconfirmed += len(batch)
    # A session that is still running may have delivered more since it was listed.
    late = finder.listing(client, locker, after=locker.newest_index)
    for batch in _batches(each for each in late if each.mark in marks):
        done.erased += _send(client, locker, batch)
    Erasures(locker.settings).note_gone([each.receipt_id for each in locker.held if each.mark in marks])


def _send(client: ServiceClient, locker: Locker, batch: list[Inherited]) -> int:
    sealed = MarkSeal(locker.signer).seal({each.mark for each in batch})
    act = Erase(client.url, tuple(each.entry for each in batch), sealed, locker.line or UNSET)
    send_patiently(client, locker.settings, sign_record(act, locker.signer), [each.index for each in batch])
    SharedSessions(locker.settings.home).drop({(locker.owner, each.entry) for each in batch})
    return len(batch)


def _batches(snapshots: Iterable[Inherited]) -> Iterator[list[Inherited]]:
    """A record is of one project. The oldest go first, so a session's furthest changes only at the end."""
    by_project = defaultdict(list)
    for each in sorted(snapshots, key=lambda each: each.index):
        by_project[each.project_id].append(each)
    for of_project in by_project.values():
        for at in range(0, len(of_project), _ENTRIES_IN_A_RECORD):
            yield of_project[at : at + _ENTRIES_IN_A_RECORD]
