"""Finding every copy of some sessions: at each service, under each key and each name that they have had."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from nukez_protocol.documents import Inherited
from nukez_protocol.heirs import Will
from nukez_protocol.limits import MAX_PAGE_SIZE
from nukez_protocol.marks import session_mark

from ..errors import InputError, ServiceError, VerificationError, ignoring
from ..history.projects import load_aliases, resolve_alias
from ..home.settings import Settings
from ..locker.erased import has_unique_id
from ..locker.erasures import Erasures
from ..locker.former_keys import FormerKeys
from ..locker.outbox import Outbox
from ..locker.reading import read_locker
from ..locker.receipts import LocalCopy, Receipts
from ..service.client import ServiceClient
from ..service.patient import open_service
from ..signing.handler import SigningHandler
from ..teams.store import at_service
from ..verification.trust import Pins
from .heirs import lines_by_key, load_former_key
from .service import other_services

_TOKEN_SECONDS = 86400
_LATE_PAGE_SIZE = 20


@dataclass(frozen=True)
class Selection:
    """A session must meet every condition that is given. `before` is compared with its last snapshot."""

    project: str | None = None
    session: str | None = None
    before: float | None = None


@dataclass
class Locker:
    """One key's snapshots at one service, and who can erase them: that key, or its heir with `line`."""

    settings: Settings
    owner: str
    signer: SigningHandler
    line: tuple[Will, ...] = ()
    listed: list[Inherited] = field(default_factory=list)
    unlisted: list[Inherited] = field(default_factory=list)
    """Those that the service gave receipts for, and now neither lists nor accounts for."""
    held: list[LocalCopy] = field(default_factory=list)
    """The snapshots that this machine knows it to have."""
    newest_index: int = -1
    """Of all that was listed, before any were left out for their time."""


@dataclass(frozen=True)
class Remainder:
    """Matching sessions that stay. `sessions` is None if this machine can't tell how many."""

    key: str
    sessions: int | None
    reason: str


@dataclass
class SessionToErase:
    project: str
    last_timestamp: float = 0.0
    snapshots: int = 0


@dataclass
class Copies:
    """`sessions` is keyed by mark, and `session_ids` holds the ids of those that this machine has."""

    sessions: dict[bytes, SessionToErase]
    session_ids: set[str]
    lockers: list[Locker]
    remainders: list[Remainder]


class Finder:
    """Without `elsewhere`, it asks only the configured service."""

    def __init__(
        self, settings: Settings, key: SigningHandler, wanted: Selection, *, elsewhere: bool = True
    ) -> None:
        self._settings, self._key, self._wanted, self._elsewhere = settings, key, wanted, elsewhere
        self._aliases = load_aliases(settings.home)
        self._names: list[str | None] = [wanted.project]
        if wanted.project:
            self._names += [
                old for old in self._aliases if resolve_alias(old, self._aliases) == wanted.project
            ]

    def find(self) -> Copies:
        """It raises if the configured service fails. Whatever else is out of reach is a remainder."""
        settings, key = self._settings, self._key
        with open_service(settings) as client, ignoring("key_retired"):
            Erasures(settings).learn(client, key)  # this tells a new machine of former keys, too
        keys = [key.identity, *reversed(FormerKeys(settings.home).of(key.identity))]
        lines = lines_by_key(settings, key.identity)
        # Read before the listings: a receipt saved meanwhile may rightly be missing from them.
        local = Receipts(settings).copies(keys, self._names, self._wanted.session)
        lockers, obstacles = [], []
        services = {settings.url: {str(log_key) for log_key in Pins(settings).log_keys(settings.url)}}
        for service, log_keys in (services | (other_services(settings) if self._elsewhere else {})).items():
            for owner in keys:
                if service == settings.url or Receipts(settings).has_any_of(owner, log_keys):
                    held = [each for each in local if each.signer == owner and each.log_key in log_keys]
                    found = self._read(at_service(settings, service), owner, lines.get(owner, ()), held)
                    if isinstance(found, Locker):
                        lockers.append(found)
                    else:
                        obstacles.append((owner, held, found))

        sessions = self._sessions(local, lockers)
        for locker in lockers:
            locker.listed = [each for each in locker.listed if each.mark in sessions]
            locker.unlisted = [each for each in locker.unlisted if each.mark in sessions]
        local = [each for each in local if each.mark in sessions]
        remainders = [*self._under_other_names(keys, local)]
        for owner, held, reason in obstacles:
            if count := len({each.mark for each in held} & sessions.keys()):
                remainders.append(Remainder(owner, count, reason))
            elif not (load_former_key(settings, owner) or Receipts(settings).has_any_of(owner)):
                remainders.append(Remainder(owner, None, reason))
        return Copies(sessions, {each.session for each in local}, lockers, remainders)

    def listing(self, client: ServiceClient, locker: Locker, after: int = -1) -> Iterator[Inherited]:
        """The locker's snapshots of the wanted project and session, as far as they are later in the log."""
        for name in self._names:
            yield from takewhile(
                lambda each: each.index > after, self._list(client, locker, name, after >= 0)
            )

    def _list(
        self, client: ServiceClient, locker: Locker, name: str | None, late: bool
    ) -> Iterator[Inherited]:
        token, session = locker.signer.read_token(client.url, _TOKEN_SECONDS), self._wanted.session
        if locker.line:
            asked = name if name and Outbox(locker.settings).may_name(name) else None
            for told in client.inherited(locker.signer.locker_id, token, locker.owner, asked, session):
                if name in (None, told.project_id):
                    yield told
            return
        size = _LATE_PAGE_SIZE if late else MAX_PAGE_SIZE
        for each in read_locker(
            client, locker.settings, token, project=name, session=session, page_size=size
        ):
            project, entry = each.snapshot["project_id"], each.receipt.oev.entry.hex()
            mark = session_mark(project, each.snapshot["session_id"])
            yield Inherited(entry, each.receipt.log.index, project, each.snapshot["timestamp"], mark)

    def _read(
        self, settings: Settings, owner: str, line: tuple[Will, ...], held: list[LocalCopy]
    ) -> Locker | str:
        """The locker, or why nothing in it can be erased from here."""
        own = self._key if owner == self._key.identity else load_former_key(settings, owner)
        ways = [Locker(settings, owner, self._key, line)] if line else []
        ways += [Locker(settings, owner, own)] if own else []
        try:
            with open_service(settings) as client:
                for locker in ways:
                    if self._fill(client, locker, held):
                        return locker
        except (ServiceError, VerificationError, InputError) as error:
            if settings.url == self._settings.url:
                raise
            return f"{settings.url} has them, and can't be used now: {error}"
        return (
            f"{owner} sent them to {settings.url}, and this key is not its heir there. If it has retired, "
            f"only the operator can erase its locker: nukez-agent erase --signer {owner}"
        )

    def _fill(self, client: ServiceClient, locker: Locker, held: list[LocalCopy]) -> bool:
        """False if the service doesn't let this signer erase from this locker."""
        erasures = Erasures(locker.settings)
        try:
            if (locker.settings.url, locker.signer) != (self._settings.url, self._key):
                erasures.learn(client, locker.signer)
            listed = {each.entry: each for each in self.listing(client, locker)}
        except ServiceError as error:
            if error.code not in ("key_retired", "wrong_locker"):
                raise
            return False
        current = str(Pins(locker.settings).current_key(client))
        for each in held:
            index = listed[each.entry].index if each.entry in listed else each.log_index
            # An heir's listing is only the service's word, so what we verified takes its place.
            known = Inherited(each.entry, index, each.project, each.timestamp, each.mark)
            if each.entry in listed:
                listed[each.entry] = known
            elif each.log_key == current and Receipts(locker.settings).is_held(each.receipt_id, current):
                locker.unlisted.append(known)
        locker.listed, locker.held = [*listed.values()], held
        locker.newest_index = max((each.index for each in locker.listed), default=-1)
        return True

    def _sessions(self, local: list[LocalCopy], lockers: list[Locker]) -> dict[bytes, SessionToErase]:
        remote = [each for locker in lockers for each in (*locker.listed, *locker.unlisted)]
        times = [(each.mark, each.project_id, each.timestamp) for each in remote]
        times += [(each.mark, each.project, each.timestamp) for each in local]
        sessions: dict[bytes, SessionToErase] = {}
        for mark, project, timestamp in times:
            session = sessions.setdefault(mark, SessionToErase(project))
            session.last_timestamp = max(session.last_timestamp, timestamp)
        for each in remote:
            sessions[each.mark].snapshots += 1
        before = self._wanted.before
        return {
            mark: each for mark, each in sessions.items() if before is None or each.last_timestamp < before
        }

    def _under_other_names(self, keys: Collection[str], chosen: list[LocalCopy]) -> Iterator[Remainder]:
        """The user may mean to keep these, as after sending sessions under a wrong name."""
        if not (project := self._wanted.project):
            return
        merged = resolve_alias(project, self._aliases)
        others = {
            (signer, name, session)
            for signer, name, session, backfilled in Receipts(self._settings).logged_under(
                {each.session for each in chosen}
            )
            if signer in keys
            and name not in self._names
            and (has_unique_id(session, backfilled) or resolve_alias(name, self._aliases) == merged)
        }
        for (signer, name), count in sorted(Counter(each[:2] for each in others).items()):
            yield Remainder(signer, count, f"they were also sent as the project {name}: erase that too")
