"""Reads a service's listing of sessions, verifies it, saves it, and reports what the service withholds.

A listing withholds a session if it leaves out, or shows short of, a snapshot that the service gave a receipt
for and that was not erased. Trouble with the service never raises here.
"""

import time
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import takewhile

from nukez_analysis.words import count
from nukez_protocol import LogKey, Signer, locker_id
from nukez_protocol.limits import MAX_PAGE_SIZE
from nukez_protocol.records import Erase
from nukez_protocol.roster import LoggedRecord

from ..drift.pooling import FLEET_WINDOW_SECONDS
from ..errors import VerificationError
from ..home.settings import Settings
from ..locker.erasures import Erasures
from ..locker.fetching import FetchResult, attempt
from ..locker.reading import read_locker, verified_receipts
from ..locker.receipts import Receipts
from ..locker.records import read_records
from ..locker.streams import Streams
from ..service.client import ServiceClient
from ..signing.handler import SigningHandler
from ..teams.rosters import PATIENCE_SECONDS, read_roster, team_token
from ..teams.store import Team, TeamStore, at_service
from ..verification.proofs import Attested
from ..verification.trust import Pins
from .shared import Logged, SharedSessions

RECENT_SESSIONS = 300  # enough for a baseline of 100 sessions that changed a file, and what has come since

_POLL_PAGE_SIZE = 50
# The first read of a locker, or of a team, takes every session in it.
_LOCKER_SECONDS = 60.0
_TEAM_SECONDS = 1800.0

Listing = Callable[[int], Iterator[Attested]]
"""Given a page size: each session's furthest snapshot, verified, with the last one logged first."""
Erased = Collection[tuple[str, str]]
"""Each snapshot's signer and entry."""


def sync_project(
    settings: Settings, signer: Signer, project: str, seconds: float, whole: bool
) -> FetchResult:
    """Save the receipts of our own sessions in a project: of those logged last, or with `whole` of all."""
    key, limit = SigningHandler(signer), None if whole else RECENT_SESSIONS
    return attempt(settings, seconds, lambda client: _read_own(client, settings, key, project, limit))


def sync_locker(settings: Settings, signer: str, token: str, now: float) -> FetchResult:
    """Save what is new in the locker that a read token opens."""

    def read(client: ServiceClient) -> tuple[str, ...]:
        sessions, since = SharedSessions(settings.home), now - FLEET_WINDOW_SECONDS
        return _read_shared(
            client.url,
            sessions,
            sessions.held(Pins(settings).current_key(client), signer, since),
            lambda page_size: read_locker(client, settings, token, latest=True, page_size=page_size),
            lambda: read_records(client, settings, locker_id(signer), token),
            whole=False,
        )

    return attempt(settings, _LOCKER_SECONDS, read)


def sync_team(settings: Settings, team: Team, key: Signer) -> FetchResult:
    """Save the team's roster, and what is new among the sessions that its members share."""
    remote = at_service(settings, team.url)
    return attempt(
        remote, _TEAM_SECONDS, lambda client: _read_team(client, remote, team.id, key), PATIENCE_SECONDS
    )


def _read_own(
    client: ServiceClient, settings: Settings, key: SigningHandler, project: str, limit: int | None
) -> tuple[str, ...]:
    receipts, token = Receipts(settings), key.read_token(client.url)
    # Read before the listing: a receipt saved meanwhile may rightly be missing from it.
    signed = Streams(settings).furthest(
        key.identity, project, newest=limit, log_key=Pins(settings).current_key(client), former=False
    )
    known = {each.oev.receipt_id for each in signed}

    def read() -> list[Attested]:
        listed: dict[str, Attested] = {}
        try:
            for each in read_locker(
                client, settings, token, project=project, latest=True, page_size=limit or MAX_PAGE_SIZE
            ):
                listed.setdefault(each.snapshot["session_id"], each)
                if len(listed) == limit:
                    break
        finally:  # if time runs out on a long history, its newest pages are the ones that matter
            receipts.save([each for each in listed.values() if each.receipt.receipt_id not in known])
        return list(listed.values())

    listed = read()
    # The list is newest first, so where we cut it short, it says nothing of what was logged earlier.
    reached = min(each.receipt.log.index for each in listed) if len(listed) == limit else 0
    unlisted = filter(None, map(receipts.get, known - {each.receipt.receipt_id for each in listed}))
    held = [Logged.of(each) for each in unlisted if each.receipt.log.index >= reached]
    if not (missing := _missing(held, listed, read)):
        return ()
    # Another machine with this key may have erased them.
    erased = {(key.identity, entry) for entry in Erasures(settings).learn_entries(client, token)}
    return _withholding(client.url, missing, erased)


def _read_team(client: ServiceClient, settings: Settings, team_id: str, key: Signer) -> tuple[str, ...]:
    team = read_roster(client, settings, team_id, key)
    while True:
        failure = None
        try:
            if not (misbehavior := _read_team_sessions(client, settings, team, key)):
                return ()
        except VerificationError as error:
            failure = error
        # An honest listing disagrees with our roster if a member joined, left or shared while we read.
        earlier, team = team, read_roster(client, settings, team_id, key)
        if team == earlier:
            if failure:
                raise failure
            return misbehavior


def _read_team_sessions(
    client: ServiceClient, settings: Settings, team: Team, key: Signer
) -> tuple[str, ...]:
    store, token = TeamStore(settings.home), team_token(key, client.url, team.id)

    def listing(page_size: int) -> Iterator[Attested]:
        pages = client.receipt_pages(team.id, token, latest=True, page_size=page_size)
        for each in verified_receipts(client, settings, pages):
            signer = each.receipt.oev.signer_identity
            if not team.roster.covers(signer, each.snapshot["project_id"], each.receipt.log.index):
                raise VerificationError(
                    "roster",
                    f"{client.url} listed a snapshot of {signer} that no record shares with the team",
                )
            yield each

    # What a member newly shares may lie anywhere in the log, so then the whole listing is read.
    whole, sessions = not store.has_read_all(team), SharedSessions(settings.home, team.id)
    if whole:  # Another process may have saved some under an older roster.
        sessions.keep_covered(team.roster)
    misbehavior = _read_shared(
        client.url,
        sessions,
        sessions.held(
            LogKey.parse(team.log_key), None, None if whole else time.time() - FLEET_WINDOW_SECONDS
        ),
        listing,
        lambda: read_records(client, settings, team.id, token, "erasures"),
        whole=whole,
    )
    if whole and not misbehavior:
        store.note_read_all(team)
    return misbehavior


def _read_shared(
    url: str,
    sessions: SharedSessions,
    held: list[Logged],
    listing: Listing,
    records: Callable[[], Iterable[LoggedRecord]],
    *,
    whole: bool,
) -> tuple[str, ...]:
    """Read a listing down to the oldest snapshot that is `held`, or with `whole` to its end."""
    oldest = 0 if whole else min((each.log_index for each in held), default=0)

    def read() -> list[Attested]:
        receipts = listing(_POLL_PAGE_SIZE if oldest else MAX_PAGE_SIZE)
        listed = list(takewhile(lambda each: each.receipt.log.index >= oldest, receipts))
        sessions.save(listed)
        return listed

    missing = _missing(held, read(), read)
    # Read last, so that they hold every erasure which the listing has already felt.
    erased = {
        (each.record.owner, entry)
        for each in records()
        if isinstance(each.record.act, Erase)
        for entry in each.record.act.entries
    }
    sessions.drop(erased)
    return _withholding(url, missing, erased)


def _missing(
    held: list[Logged], listed: list[Attested], read_again: Callable[[], list[Attested]]
) -> list[Logged]:
    """Those that two listings in a row fall short of. A session that moves on between pages is on neither."""

    def behind(held: list[Logged], listed: list[Attested]) -> list[Logged]:
        shown = {each.key: each for each in sorted(map(Logged.of, listed))}
        return [each for each in held if each.key not in shown or shown[each.key] < each]

    missing = behind(held, listed)
    return missing and behind(missing, read_again())


def _withholding(url: str, missing: list[Logged], erased: Erased) -> tuple[str, ...]:
    withheld = sorted(
        (each.project, each.session) for each in missing if (each.signer, each.entry) not in erased
    )
    if not withheld:
        return ()
    project, session = withheld[0]
    return (
        f"{url} withholds {count(len(withheld), 'snapshot')} that it gave receipts for, "
        f"such as the furthest of session {session} in {project}",
    )
