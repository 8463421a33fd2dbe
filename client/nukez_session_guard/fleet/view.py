"""The fleet as this machine last saw it. It uses no network."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import groupby
from typing import Any

from nukez_analysis.session import Session, across_projects
from nukez_analysis.states import alert_messages, signed_verdict

from ..drift.pooling import FLEET_WINDOW_SECONDS, FleetHealth, FleetMember, assess_fleet, followed
from ..drift.sessions import SessionCounts
from ..history.exclusions import Exclusions
from ..home.settings import Settings
from ..locker.streams import Streams
from ..sessions import catalog
from ..sessions.catalog import YOU, TeamSessions
from ..verdicts import load_baseline
from ..verdicts.choices import BaselineStore
from ..verdicts.others import Judge, judge_by, team_judge
from .store import FleetStore, Teammate

DEFAULT_THRESHOLD = 0.5


@dataclass(frozen=True, slots=True)
class Vote:
    """What one session says to the fleet."""

    session: Session
    member: FleetMember
    state: str
    alerts: tuple[str, ...]

    @property
    def inherited(self) -> bool:
        """Its project drifts, but it shows no sign of that itself, so the fleet doesn't count it."""
        return self.state == "drifting" and not self.member.drifting

    def to_dict(self) -> dict[str, Any]:
        snapshot = self.session.snapshot
        return {
            "project_id": snapshot.project_id,
            "session_id": snapshot.session_id,
            "tool_calls": snapshot.total_tool_calls,
            "model": snapshot.agent.get("model") or None,
            "last_reported": snapshot.timestamp,
            "state": self.state,
            "inherited": self.inherited,
            "alerts": list(self.alerts),
        }


def by_project(votes: list[Vote]) -> dict[str, list[Vote]]:
    ordered = sorted(votes, key=lambda vote: vote.session.project)
    return {project: [*own] for project, own in groupby(ordered, lambda vote: vote.session.project)}


def latest_alerts(votes: list[Vote]) -> tuple[str, ...]:
    """A project's sessions share their alerts, and the last to start has the most evidence."""
    return next((vote.alerts for vote in reversed(votes) if vote.alerts), ())


@dataclass(frozen=True, slots=True)
class Reporter:
    """One signer, and where their sessions come from."""

    name: str
    signer: str
    last_reported: float | None
    sessions: Callable[[float], list[Session]]
    """Those that reported since a time."""
    judge: Judge


@dataclass(frozen=True, slots=True)
class Fleet:
    votes: dict[Reporter, list[Vote]]  # of the sessions that count now
    threshold: float
    health: FleetHealth


def load_fleet(settings: Settings, now: float) -> Fleet:
    return judge_fleet(own_reporters(settings), now)


def judge_fleet(reporters: Iterable[Reporter], now: float, threshold: float = DEFAULT_THRESHOLD) -> Fleet:
    votes = {reporter: [*_votes(reporter, now)] for reporter in reporters}
    members = [vote.member for own in votes.values() for vote in own]
    return Fleet(votes, threshold, assess_fleet(members, threshold))


def own_reporters(settings: Settings) -> list[Reporter]:
    """You, and those whose tokens you hold."""
    store, identity = FleetStore(settings.home), catalog.own_identity(settings)
    others = [_teammate(settings, store, each) for each in store.teammates() if each.signer != identity]
    return [_you(settings, store, identity), *others] if identity else others


def team_reporters(team: TeamSessions) -> list[Reporter]:
    """The keys that are in the team now. A member's newest key also speaks for those that it replaced."""
    places, judge = team.roster.places, team_judge(team)
    newest = {place.member: key for key, place in places.items() if not place.removed}
    speaks_for: dict[str, list[str]] = {}
    for key, place in sorted(places.items(), key=lambda pair: pair[1].member):
        if place.projects and place.member in newest:
            speaks_for.setdefault(newest[place.member] if place.removed else key, []).append(key)

    def sessions(key: str, since: float) -> list[Session]:
        own = team.sessions(since=since, members=[places[key].member])
        return [each for each in own if each.signer in speaks_for[key]]

    return [
        Reporter(
            places[key].member,
            key,
            _latest(map(team.saved.last_reported, keys)),
            partial(sessions, key),
            judge,
        )
        for key, keys in speaks_for.items()
    ]


def without_excluded(settings: Settings, reporters: Iterable[Reporter]) -> list[Reporter]:
    """The same reporters, in which an excluded project has no sessions."""
    is_excluded = Exclusions(settings.home).remembering()

    def others(reporter: Reporter, since: float) -> list[Session]:
        return [each for each in reporter.sessions(since) if not is_excluded(each.project)]

    return [replace(reporter, sessions=partial(others, reporter)) for reporter in reporters]


def _you(settings: Settings, store: FleetStore, signer: str) -> Reporter:
    """Your locker, and what you signed here that may not have reached it."""
    choice = cache(BaselineStore(settings.home).choice)
    baseline = cache(partial(load_baseline, settings, signer))

    def sessions(since: float) -> list[Session]:
        # A reset accepts a change, and so withdraws the verdicts signed before it.
        return [
            each
            for each in catalog.reported(settings, signer, since)
            if each.snapshot.timestamp >= (choice(each.project, each.agent).reset_at or 0.0)
        ]

    here = (each.snapshot["timestamp"] for each in Streams(settings).furthest(signer, newest=1))
    last = _latest([store.sessions.last_reported(signer), *here])
    return Reporter(
        YOU, signer, last, sessions, lambda each: baseline(each.project).assess(each.snapshot).to_field()
    )


def _teammate(settings: Settings, store: FleetStore, teammate: Teammate) -> Reporter:
    sessions = partial(catalog.teammate, settings, teammate.name, teammate.signer)
    last = store.sessions.last_reported(teammate.signer)
    judge = judge_by(lambda _, project: sessions(project, 0.0))
    return Reporter(teammate.name, teammate.signer, last, partial(sessions, None), judge)


def _latest(times: Iterable[float | None]) -> float | None:
    return max((time for time in times if time is not None), default=None)


def _votes(reporter: Reporter, now: float) -> Iterator[Vote]:
    """Those of one signer's sessions that count as running together, in order of start."""
    recent = across_projects(reporter.sessions(now - FLEET_WINDOW_SECONDS))
    # A session with a wrong clock would otherwise stay in the fleet for years.
    recent = [each for each in recent if each.snapshot.timestamp <= now + FLEET_WINDOW_SECONDS]
    left = followed(map(SessionCounts.of, recent))
    for session in recent:
        snapshot, counts = session.snapshot, SessionCounts.of(session)
        # A session between checkpoints is silent too, so only one that says it has stopped is left out.
        if counts not in left or not (snapshot.final or snapshot.idle or snapshot.backfilled):
            verdict = signed_verdict(session) or reporter.judge(session)
            member = FleetMember.from_verdict(counts, verdict)
            yield Vote(session, member, verdict["state"], alert_messages(verdict))
