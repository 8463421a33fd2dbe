"""Erasing whole sessions from a service.

Each step can be repeated, and the service is asked before anything is marked here. So a run that is cut
short loses nothing, and the next one finds what is left.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from nukez_protocol.limits import MAX_ERASED_ENTRIES
from nukez_protocol.records import Erase, sign_record

from ..errors import ServiceError
from ..home.settings import Settings
from ..locker.erasures import learn_erasures, mark_entries, mark_sessions
from ..locker.former_keys import FormerKeys
from ..locker.reading import read_locker
from ..locker.receipts import Receipts
from ..locker.streams import Streams
from ..service.client import ServiceClient
from ..service.patient import open_service
from ..signing.handler import SigningHandler
from ..verification.proofs import Attested
from ..verification.trust import Pins
from .service import send_patiently

SessionKey = tuple[str, str]  # the project and the session's id


@dataclass(frozen=True)
class Selection:
    """A session must meet every condition that is given. `before` is compared with its last snapshot."""

    project: str | None = None
    session: str | None = None
    before: float | None = None

    def holds(self, session_id: str, last_timestamp: float) -> bool:
        """For a session of the project."""
        return self.session in (None, session_id) and (self.before is None or last_timestamp < self.before)


@dataclass
class Session:
    last_timestamp: float = 0.0
    listed: dict[str, int] = field(default_factory=dict)
    """The hex entries that the service lists, each with its index in the log."""
    unlisted: dict[str, int] = field(default_factory=dict)
    """Those that it gave receipts for, and now neither lists nor accounts for."""
    sample: Attested | None = None


@dataclass(frozen=True)
class Erasure:
    erased: int
    unconfirmed: int
    """Snapshots that the service does not list, and would not log an `erase` record for."""


def find_sessions(settings: Settings, key: SigningHandler, wanted: Selection) -> dict[SessionKey, Session]:
    """The sessions that would go: those in the locker, and those that are signed here and not sent."""
    with open_service(settings) as client:
        return _find(client, settings, key, wanted)


def out_of_reach(settings: Settings, key: SigningHandler, wanted: Selection) -> dict[str, int]:
    """How many such sessions each former key sent. A retired key can erase nothing."""
    counts = Counter(
        former
        for former in FormerKeys(settings.home).of(key.identity)
        for each in Streams(settings).furthest(former, wanted.project, attested=True, former=False)
        if wanted.holds(each.snapshot["session_id"], each.snapshot["timestamp"])
    )
    return dict(counts)


def erase_sessions(
    settings: Settings,
    key: SigningHandler,
    wanted: Selection,
    sessions: dict[SessionKey, Session],
    progress: Callable[[int], None] | None = None,
) -> Erasure:
    """Erase what `find_sessions` found, and never sign those sessions again."""
    # One snapshot of each is kept here, so that a session from another machine has something to mark.
    Receipts(settings).save(each.sample for each in sessions.values() if each.sample)
    erased = unconfirmed = 0
    with open_service(settings) as client:

        def erase(entries: list[str]) -> None:
            nonlocal erased
            send_patiently(client, settings, sign_record(Erase(client.url, tuple(entries)), key))
            erased += len(entries)
            if progress:
                progress(erased)

        for entries in _batches((project, each.listed) for (project, _), each in sessions.items()):
            erase(entries)
        for entries in _batches((project, each.unlisted) for (project, _), each in sessions.items()):
            try:
                erase(entries)
            except ServiceError as error:
                if error.code != "invalid_record":
                    raise
                unconfirmed += len(entries)
        mark_sessions(settings, key.identity, sessions)
        # A session that is still running may have delivered more since it was listed.
        late = _find(client, settings, key, Selection(wanted.project, wanted.session))
        for entries in _batches((name[0], late[name].listed) for name in late.keys() & sessions.keys()):
            erase(entries)
            mark_entries(settings, key.identity, set(entries))
    return Erasure(erased, unconfirmed)


def _find(
    client: ServiceClient, settings: Settings, key: SigningHandler, wanted: Selection
) -> dict[SessionKey, Session]:
    token = key.read_token(client.url, 86400)
    learn_erasures(client, settings, token)
    sessions: dict[SessionKey, Session] = defaultdict(Session)
    # Read before the listing: a receipt saved meanwhile may rightly be missing from it.
    held = Receipts(settings).entries(key.identity, Pins(settings).current_key(client), wanted.project)
    for signed in Streams(settings).furthest(key.identity, wanted.project, former=False):
        snapshot = signed.snapshot
        sessions[snapshot["project_id"], snapshot["session_id"]].last_timestamp = snapshot["timestamp"]
    for attested in read_locker(client, settings, token, project=wanted.project):
        session = sessions[attested.snapshot["project_id"], attested.snapshot["session_id"]]
        session.last_timestamp = max(session.last_timestamp, attested.snapshot["timestamp"])
        session.listed[attested.receipt.oev.entry.hex()] = attested.receipt.log.index
        session.sample = session.sample or attested
    for project, session_id, entry, index in held:
        if entry not in (session := sessions[project, session_id]).listed:
            session.unlisted[entry] = index
    return {
        name: session
        for name, session in sorted(sessions.items())
        if wanted.holds(name[1], session.last_timestamp)
    }


def _batches(entries: Iterable[tuple[str, dict[str, int]]]) -> list[list[str]]:
    """From each session's project and entries, the entries of each record. A record is of one project.

    The oldest go first, because the service looks for entries from the locker's start.
    """
    by_project: dict[str, dict[str, int]] = defaultdict(dict)
    for project, of_session in entries:
        by_project[project] |= of_session
    return [
        of_project[at : at + MAX_ERASED_ENTRIES]
        for of_project in (sorted(indexes, key=indexes.__getitem__) for indexes in by_project.values())
        for at in range(0, len(of_project), MAX_ERASED_ENTRIES)
    ]
