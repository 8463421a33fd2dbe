"""From a session's snapshot to a signed checkpoint: its verdict is added, and it goes into the outbox."""

import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from nukez_analysis.session import Session
from nukez_analysis.snapshot import BehavioralSnapshot
from nukez_analysis.words import count
from nukez_protocol import Signer

from ..drift.report import DriftReport
from ..drift.thresholds import DriftThresholds
from ..history import History, LocalSession
from ..history.exclusions import Exclusions
from ..home.settings import Settings
from ..locker.consent import Consent
from ..locker.delivery import Delivery, deliver
from ..locker.erasures import Erasures
from ..locker.fetching import FetchResult, attempt
from ..locker.former_keys import FormerKeys
from ..locker.outbox import Outbox
from ..locker.streams import Queued, Streams
from ..signing.handler import SigningHandler
from ..signing.keys import load_key
from ..verdicts import Baseline, load_baseline, refresh_baseline
from ..verdicts.survey import judge, known_transcripts, signed_names
from .restating import restatements

_SESSIONS_PER_TRANSACTION = 200  # a backfill lets running sessions in between
_OVER_AFTER_SECONDS = 3600
_DELIVERY_SECONDS = 60.0
_LEARNING_SECONDS = 10.0


class Recorder:
    """Judges and signs for one key. Only `refresh` uses the network. Threads may share it.

    Without `signer`, the configured key is loaded, or made, when it is first needed. `local` gives a
    project's sessions in place of those in this machine's history.
    """

    def __init__(
        self,
        settings: Settings,
        signer: Signer | None = None,
        thresholds: DriftThresholds | None = None,
        *,
        local: Callable[[str], Iterable[LocalSession]] | None = None,
    ) -> None:
        self.settings = settings
        self.streams = Streams(settings)
        self.outbox = Outbox(settings)
        self.exclusions = Exclusions(settings.home)
        self._given = None if signer is None else SigningHandler(signer)
        self._configured: SigningHandler | None = None
        self._thresholds, self._local = thresholds, local
        self._baselines: dict[str, Baseline] = {}
        self._loaded_at: dict[str, float | None] = {}
        self._loading = threading.Lock()

    @property
    def signer(self) -> SigningHandler:
        """A session that outlasts `nukez key rotate` goes on under the new key."""
        if self._given:
            return self._given
        if not self._configured or FormerKeys(self.settings.home).successor(self._configured.identity):
            self._configured = SigningHandler(load_key(self.settings))
        return self._configured

    def assess(
        self, snapshot: BehavioralSnapshot, *, reload: bool = False, now: float | None = None
    ) -> DriftReport:
        """With `reload`, the baseline is read from disk again, where other sessions add to it.

        Sessions that give the same `now`, as those in one round of a loop do, share one such reading.
        """
        project = snapshot.project_id
        is_fresh = now is not None and self._loaded_at.get(project) == now
        if (reload and not is_fresh) or project not in self._baselines:
            self._load(project)
            self._loaded_at[project] = now
        return self._baselines[project].assess(snapshot)

    def refresh(self, project: str, seconds: float) -> FetchResult:
        """Fetch and verify the baseline. A service that is down or lies raises nothing."""
        outcome = refresh_baseline(self.settings, self.signer, project, timeout=seconds)
        self._load(project)
        return outcome

    def checkpoint(self, snapshot: BehavioralSnapshot, report: DriftReport | None) -> Queued:
        """Sign and queue a snapshot, unless its session has not moved on."""
        baseline = self._baselines.get(snapshot.project_id) or Baseline()
        verdict = baseline.field_for(report) if report else None
        queued = self.streams.queue(replace(snapshot, drift=verdict).to_dict(), self.signer)
        # A session that ran beside a newer one has changed the past on which that one's verdict rests.
        if queued.created and (snapshot.final or snapshot.idle) and not self._thresholds:
            session = Session(snapshot)
            if any(each.order > session.order for each in baseline.sessions_of(session.agent)[-1:]):
                self._restate(snapshot.project_id)
        return queued

    def backfill(
        self, sessions: Iterable[LocalSession], now: float, past: Sequence[LocalSession] = ()
    ) -> int:
        """Sign past sessions, each with the verdict of its own past. Returns how many had moved on."""
        erased = self.outbox.erased_sessions()  # a new name for their project must not bring them back
        wanted = (replace(each, named=True) for each in sessions if each.id not in erased)
        sessions, snapshots = sorted(wanted, key=lambda each: each.snapshot.start), []
        History(self.settings.home).keep_names(sessions)  # or a hook would sign them again under another
        self.exclusions.note_folders((each.project, each.cwd) for each in sessions)
        for judged in judge(self.settings, sessions, known_transcripts(self.settings, [*past, *sessions])):
            over = now - judged.snapshot.timestamp > _OVER_AFTER_SECONDS
            snapshots.append(replace(judged.snapshot, backfilled=True, final=over).to_dict())
        ends = {name: self._signed_until(name) for name in {each.project for each in sessions}}
        queued: list[Queued] = []
        for at in range(0, len(snapshots), _SESSIONS_PER_TRANSACTION):
            queued += self.streams.queue_many(snapshots[at : at + _SESSIONS_PER_TRANSACTION], self.signer)
        signed = [each.snapshot for each, outcome in zip(sessions, queued, strict=True) if outcome.created]
        # The verdicts on later sessions may have been reached without these.
        overtaken = {each.project_id for each in signed if each.timestamp < ends[each.project_id]}
        return len(signed) + sum(
            self._restate(name, new_past=name in overtaken) for name in {each.project_id for each in signed}
        )

    def _restate(self, project: str, *, new_past: bool = False) -> int:
        snapshots = restatements(self.settings, self.signer.identity, project, new_past=new_past)
        return sum(self.streams.queue(each, self.signer).created for each in snapshots)

    def _signed_until(self, project: str) -> float:
        newest = self.streams.furthest(self.signer.identity, project, newest=1)
        return max((float(each.snapshot["timestamp"]) for each in newest), default=0.0)

    def _load(self, project: str) -> None:
        with self._loading:  # or a load that began before a fetch could replace the one after it
            self._baselines[project] = load_baseline(
                self.settings,
                self._given.identity if self._given else None,
                project,
                thresholds=self._thresholds,
                local=self._local(project) if self._local else None,
            )


@dataclass(frozen=True)
class Backfill:
    signed: int
    moved: int  # sessions that had been signed, but only under other names
    delivery: Delivery

    def lines(self) -> list[str]:
        sessions = count(self.moved, "session")
        moved = f"{sessions} had been signed under another project, which keeps those snapshots."
        return [
            f"Signed {count(self.signed, 'new snapshot')}.",
            *[moved] * bool(self.moved),
            *self.delivery.lines(),
        ]


def backfill(settings: Settings, sessions: Sequence[LocalSession], past: Sequence[LocalSession]) -> Backfill:
    """Attest sessions, and deliver for a minute at most. A second run adds nothing."""
    before = signed_names(settings, sessions)
    moved = sum(each.project not in before[each.id] for each in sessions if each.id in before)
    recorder = Recorder(settings)

    if sessions and not Consent(settings).missing:  # An erased session would take a number in its series.
        attempt(settings, _LEARNING_SECONDS, lambda client: Erasures(settings).learn(client, recorder.signer))
    signed = recorder.backfill(sessions, time.time(), past)
    return Backfill(signed, moved, deliver(settings, _DELIVERY_SECONDS))
