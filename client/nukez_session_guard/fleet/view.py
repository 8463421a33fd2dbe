"""The fleet as this machine last saw it. It uses no network."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from nukez_protocol.furthest import progress

from ..baseline import Baseline, load_baseline
from ..baseline.choices import BaselineStore
from ..drift import FLEET_WINDOW_SECONDS, FleetHealth, FleetMember, SessionCounts, assess_fleet
from ..drift.pooling import followed
from ..drift.sessions import as_number
from ..home.settings import Settings
from ..locker.streams import Streams
from ..signing.keys import find_key
from .store import FleetStore

YOU = "you"
DEFAULT_THRESHOLD = 0.5

_STATES = ("learning", "steady", "drifting")

Snapshot = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class FleetSession:
    counts: SessionCounts
    member: FleetMember
    state: str
    alerts: tuple[str, ...]

    @property
    def inherited(self) -> bool:
        """Its project drifts, but it shows no sign of that itself, so the fleet doesn't count it."""
        return self.state == "drifting" and not self.member.drifting

    def to_dict(self) -> dict[str, Any]:
        session = self.counts
        return {
            "project_id": session.project_id,
            "session_id": session.session_id,
            "tool_calls": session.tool_calls,
            "model": session.model,
            "last_reported": session.ended_at,
            "state": self.state,
            "inherited": self.inherited,
            "alerts": list(self.alerts),
        }


@dataclass(frozen=True, slots=True)
class Reporter:
    """One signer, with those of their sessions that count now."""

    name: str
    signer: str
    last_reported: float | None
    sessions: tuple[FleetSession, ...]

    def by_project(self) -> dict[str, list[FleetSession]]:
        projects: dict[str, list[FleetSession]] = {}
        for session in sorted(self.sessions, key=lambda session: session.counts.project_id):
            projects.setdefault(session.counts.project_id, []).append(session)
        return projects


def latest_alerts(sessions: list[FleetSession]) -> tuple[str, ...]:
    """A project's sessions share their alerts, and the last to start has the most evidence."""
    return next((session.alerts for session in reversed(sessions) if session.alerts), ())


@dataclass(frozen=True, slots=True)
class Fleet:
    health: FleetHealth
    reporters: tuple[Reporter, ...]


def load_fleet(settings: Settings, now: float, threshold: float = DEFAULT_THRESHOLD) -> Fleet:
    store, key = FleetStore(settings.home), find_key(settings)
    reporters = [_you(settings, store, key.identity, now)] if key else []
    reporters += [
        _teammate(store, teammate.name, teammate.signer, now)
        for teammate in store.teammates()
        if not key or teammate.signer != key.identity
    ]
    members = [session.member for reporter in reporters for session in reporter.sessions]
    return Fleet(assess_fleet(members, threshold), tuple(reporters))


def _you(settings: Settings, store: FleetStore, signer: str, now: float) -> Reporter:
    """Your locker, and what you signed here that may not have reached it."""
    since, signed = now - FLEET_WINDOW_SECONDS, Streams(settings)
    recent = [each.snapshot for each in signed.furthest(signer, since=since)]
    here = recent or [each.snapshot for each in signed.furthest(signer, newest=1)]
    times = [store.last_reported(signer), *(snapshot["timestamp"] for snapshot in here)]
    choice = cache(BaselineStore(settings.home).choice)
    # A reset accepts a change, and so withdraws the verdicts signed before it.
    snapshots = [
        snapshot
        for snapshot in (*store.snapshots(signer, since=since), *recent)
        if snapshot["timestamp"]
        >= (choice(snapshot["project_id"], SessionCounts.from_snapshot(snapshot).agent).reset_at or 0.0)
    ]
    baseline = cache(lambda project: load_baseline(settings, signer, project))
    last = max((time for time in times if time is not None), default=None)
    return Reporter(YOU, signer, last, tuple(_judge(snapshots, baseline, now)))


def _teammate(store: FleetStore, name: str, signer: str, now: float) -> Reporter:
    @cache
    def baseline(project: str) -> Baseline:
        return Baseline(map(SessionCounts.from_snapshot, store.snapshots(signer, project=project)))

    snapshots = store.snapshots(signer, since=now - FLEET_WINDOW_SECONDS)
    return Reporter(name, signer, store.last_reported(signer), tuple(_judge(snapshots, baseline, now)))


def _judge(
    snapshots: Iterable[Snapshot], baseline: Callable[[str], Baseline], now: float
) -> Iterator[FleetSession]:
    """Each session has the verdict that its signer signed, or else that of the signer's own history."""
    for snapshot, session in _together(snapshots, now):
        drift = snapshot.get("drift")
        if not (isinstance(drift, dict) and drift.get("state") in _STATES):
            drift = baseline(session.project_id).assess_counts(session).to_field()
        member = FleetMember.from_snapshot({**snapshot, "drift": drift})
        yield FleetSession(session, member, drift["state"], _messages(drift.get("alerts")))


def _together(snapshots: Iterable[Snapshot], now: float) -> list[tuple[Snapshot, SessionCounts]]:
    """One signer's sessions that count as running together, each at its furthest, in order of start."""
    furthest = {
        _identity(each): each
        for each in sorted(snapshots, key=progress)
        if each["timestamp"] <= now + FLEET_WINDOW_SECONDS  # or a wrong clock would keep it here for years
    }
    pairs = [(snapshot, SessionCounts.from_snapshot(snapshot)) for snapshot in furthest.values()]
    pairs.sort(key=lambda pair: pair[1].order)
    left = followed(session for _, session in pairs)
    return [
        (snapshot, session) for snapshot, session in pairs if not (session in left and _is_over(snapshot))
    ]


def _identity(snapshot: Snapshot) -> tuple[str, str | float]:
    """A session that was moved to another project is signed under both names, and is still one session."""
    started_at = as_number(snapshot.get("started_at"))
    return snapshot["session_id"], snapshot["project_id"] if started_at is None else started_at


def _is_over(snapshot: Snapshot) -> bool:
    # A session between two checkpoints is silent too, so only one that says it's over can be followed.
    return snapshot.get("final") is True or snapshot.get("backfilled") is True


def _messages(alerts: object) -> tuple[str, ...]:
    """Any client may have signed these, so they may hold anything."""
    fields = (alert for alert in alerts if isinstance(alert, dict)) if isinstance(alerts, list) else ()
    return tuple(alert["message"][:200] for alert in fields if isinstance(alert.get("message"), str))[:5]
