"""From a session's snapshot to a signed checkpoint: its verdict is added, and it goes into the outbox."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from nukez_protocol import Signer

from ..baseline import Baseline, Refresh, load_baseline, refresh_baseline
from ..baseline.survey import judge, signed_names
from ..drift import DriftReport, DriftThresholds
from ..history import History, LocalSession
from ..home.settings import Settings
from ..locker.delivery import Delivery, deliver
from ..locker.outbox import Outbox
from ..locker.streams import Queued, Streams
from ..measure.snapshot import BehavioralSnapshot
from ..signing.handler import SigningHandler
from ..signing.keys import load_key

CHECKPOINT_INTERVAL = 50

_SESSIONS_PER_TRANSACTION = 200  # a backfill lets running sessions in between
_OVER_AFTER_SECONDS = 3600
_DELIVERY_SECONDS = 60.0


@dataclass(frozen=True, slots=True)
class Milestone:
    """How far a running session has come. It is signed whenever this changes."""

    intervals: int = 0
    episodes: frozenset[str] = frozenset()  # a new alert is signed at once, so that the fleet hears of it

    def after(self, snapshot: BehavioralSnapshot, report: DriftReport) -> "Milestone":
        return Milestone(snapshot.total_tool_calls // CHECKPOINT_INTERVAL, self.episodes | report.episodes)


class Recorder:
    """Signs for one key. Only `refresh` uses the network. Threads may share it."""

    def __init__(
        self, settings: Settings, signer: Signer | None = None, thresholds: DriftThresholds | None = None
    ) -> None:
        self.settings = settings
        self.signer = SigningHandler(load_key(settings) if signer is None else signer)
        self.streams = Streams(settings)
        self.outbox = Outbox(settings)
        self._thresholds = thresholds
        self._baselines: dict[str, Baseline] = {}

    def assess(self, snapshot: BehavioralSnapshot) -> DriftReport:
        project = snapshot.project_id
        # `setdefault`, since a fresher one may arrive while this one loads.
        baseline = self._baselines.get(project) or self._baselines.setdefault(project, self._load(project))
        return baseline.assess(snapshot)

    def reload(self, project: str) -> None:
        """Read the baseline from disk again, where other sessions add to it."""
        self._baselines[project] = self._load(project)

    def refresh(self, project: str, seconds: float) -> Refresh:
        """Fetch and verify the baseline. A service that is down or lies raises nothing."""
        outcome = refresh_baseline(self.settings, self.signer, project, timeout=seconds)
        self.reload(project)
        return outcome

    def checkpoint(self, snapshot: BehavioralSnapshot, report: DriftReport | None) -> Queued:
        """Sign and queue a snapshot, unless its session has not moved on."""
        return self.streams.queue(_with_verdict(snapshot, report), self.signer)

    def has_signed(self, snapshot: BehavioralSnapshot) -> bool:
        """Whether this session has a checkpoint in this project."""
        identity = self.signer.identity
        return bool(self.streams.furthest(identity, snapshot.project_id, session=snapshot.session_id))

    def backfill(
        self, sessions: Iterable[LocalSession], now: float, past: Sequence[LocalSession] = ()
    ) -> int:
        """Sign past sessions, each with the verdict of its own past. Returns how many had moved on."""
        sessions, snapshots = sorted(sessions, key=lambda each: each.snapshot.start), []
        History(self.settings.home).keep_names(sessions)  # or a hook would sign them again under another
        for judged in judge(self.settings, sessions, past):
            over = now - judged.session.snapshot.timestamp > _OVER_AFTER_SECONDS
            snapshot = replace(judged.session.snapshot, backfilled=True, final=over)
            snapshots.append(_with_verdict(snapshot, judged.report))
        signed = 0
        for at in range(0, len(snapshots), _SESSIONS_PER_TRANSACTION):
            batch = snapshots[at : at + _SESSIONS_PER_TRANSACTION]
            signed += sum(queued.created for queued in self.streams.queue_many(batch, self.signer))
        return signed

    def _load(self, project: str) -> Baseline:
        return load_baseline(self.settings, self.signer.identity, project, thresholds=self._thresholds)


def _with_verdict(snapshot: BehavioralSnapshot, report: DriftReport | None) -> dict[str, object]:
    return replace(snapshot, drift=report.to_field() if report else None).to_dict()


@dataclass(frozen=True)
class Backfill:
    signed: int
    moved: int  # sessions that had been signed, but only under other names
    delivery: Delivery

    def lines(self) -> list[str]:
        moved = f"{self.moved} session(s) had been signed under another project, which keeps those snapshots."
        return [f"Signed {self.signed} new snapshot(s).", *[moved] * bool(self.moved), *self.delivery.lines()]


def backfill(settings: Settings, sessions: Sequence[LocalSession], past: Sequence[LocalSession]) -> Backfill:
    """Attest sessions, and deliver for a minute at most. A second run adds nothing."""
    before, snapshots = signed_names(settings), [each.snapshot for each in sessions]
    moved = sum(
        each.project_id not in before[each.session_id] for each in snapshots if each.session_id in before
    )
    signed = Recorder(settings).backfill(sessions, time.time(), past)
    return Backfill(signed, moved, deliver(settings, _DELIVERY_SECONDS))


def troubles(delivery: Delivery) -> list[str]:
    """What went wrong, in words that stay the same from one try to the next."""
    lines = [
        f"the service refused a snapshot, which is set aside: {each.reason}" for each in delivery.refused
    ]
    if delivery.error:
        lines.append(f"snapshots wait in the outbox for `nukez flush`: {delivery.error}")
    return list(dict.fromkeys(lines))
