"""A project's baseline, from the catalog's sessions and the user's choices."""

from collections.abc import Iterable

from nukez_protocol import Signer
from nukez_protocol.signatures import normal_identity

from ..drift.sessions import SessionCounts
from ..drift.thresholds import DriftThresholds
from ..history import LocalSession
from ..home.settings import Settings
from ..locker.fetching import FetchResult
from ..locker.outbox import Outbox
from ..locker.streams import Streams
from ..sessions import catalog
from .baseline import Baseline
from .bookmarks import Bookmarks
from .choices import EVERY_AGENT, BaselineStore, signed_choices
from .onsets import Onsets

_SESSIONS_ASKED_FOR_CHOICES = 10  # every later verdict repeats a choice, so the newest few are enough


def load_baseline(
    settings: Settings,
    identity: str | None,
    project: str,
    *,
    thresholds: DriftThresholds | None = None,
    local: Iterable[LocalSession] | None = None,
    whole: bool = False,
) -> Baseline:
    """The baseline of `identity`, or of the configured key if there is one. It uses no network.

    `local` stands in for this machine's history. Only recent sessions are read, after a bookmark that stands
    for the rest. `whole` reads them all.
    """
    transcripts, signer = None if local is None else [*local], identity or catalog.own_identity(settings)

    def gather(since: float | None) -> list[SessionCounts]:
        # Fixed thresholds weigh nothing across sessions, so they have no need of the unattested ones.
        found = catalog.attested(settings, signer, project, since) if thresholds else []
        found = found or catalog.own(
            settings, project, identity=identity, since=since, transcripts=transcripts
        )
        return [*map(SessionCounts.of, found)]

    store = BaselineStore(settings.home)
    choices = store.choices(project)
    if EVERY_AGENT not in choices:
        newest = Streams(settings).furthest(signer, project, newest=_SESSIONS_ASKED_FOR_CHOICES)
        choices = signed_choices(each.snapshot for each in newest) | choices
    problems = store.problems(settings.url, signer, project)
    bookmarks = Bookmarks(
        settings.home,
        (signer, project, thresholds),
        choices,
        lambda time: catalog.census(settings, signer, project, time, transcripts),
    )
    complete = Onsets(settings.home, project).complete
    bookmark = None if whole else bookmarks.load()
    if bookmark and (later := bookmark.sessions_after(gather(bookmark.since))) is not None:
        baseline = Baseline(later, choices, thresholds, problems, bookmark.pasts, complete)
    else:
        baseline = Baseline(gather(None), choices, thresholds, problems, complete=complete)
    bookmarks.advance(baseline)
    return baseline


def refresh_baseline(
    settings: Settings, signer: Signer, project: str, *, timeout: float = 5.0, whole: bool = False
) -> FetchResult:
    """Bring a project's receipts up to date, and remember what the service was caught at."""
    from ..sessions.sync import sync_project  # It loads the HTTP client.

    if not Outbox(settings).may_name(project):  # it stays on this machine, and so does its baseline
        return FetchResult()
    result = sync_project(settings, signer, project, timeout, whole)
    if not result.outage:  # going silent doesn't clear a service of what it was caught at
        identity = normal_identity(signer.identity)
        BaselineStore(settings.home).set_problems(settings.url, identity, project, result.misbehavior)
    return result
