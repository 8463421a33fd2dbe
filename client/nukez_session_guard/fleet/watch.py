"""One look at the fleet: read the sessions, judge them, and sound each alarm once an episode."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from nukez_analysis.session import Session
from nukez_analysis.states import SILENT_SECONDS, Standing, project_states

from ..home.settings import Settings
from ..locker.fetching import FetchResult
from ..sessions.catalog import TeamSessions
from .alarms import Alarm, Alert, Command, sound
from .store import FleetStore
from .team import refresh_fleet
from .view import (
    DEFAULT_THRESHOLD,
    Fleet,
    by_project,
    judge_fleet,
    latest_alerts,
    own_reporters,
    team_reporters,
    without_excluded,
)

_LINES_IN_ALERT = 10


@dataclass(frozen=True)
class Look:
    fleet: Fleet
    refreshes: dict[str, FetchResult]
    at: float
    team: TeamSessions | None = None

    def troubles(self, name: str) -> tuple[str, ...]:
        """Why a signer's sessions may be missing or out of date."""
        return self.refreshes.get(name, FetchResult()).warnings

    @property
    def team_troubles(self) -> tuple[str, ...]:
        return self.team.warnings if self.team else ()

    @property
    def complete(self) -> bool:
        return not (self.team_troubles or any(map(self.troubles, self.refreshes)))

    @cached_property
    def drifting_projects(self) -> dict[str, list[Standing]]:
        """The projects whose state is drifting, each with the members' agents that make it so."""
        sessions: list[Session] = []
        for reporter in self.fleet.votes:
            if recent := reporter.sessions(self.at - SILENT_SECONDS):
                # An agent's newest session may have ended before an older one that was resumed this week.
                first = min(each.snapshot.start for each in recent)
                sessions += reporter.sessions(first) if first < self.at - SILENT_SECONDS else recent
        judges = {reporter.name: reporter.judge for reporter in self.fleet.votes}
        return {
            project.project: [each for each in project.counting() if each.state == "drifting"]
            for project in project_states(sessions, self.at, lambda newest: judges[newest.owner](newest))
            if project.team_state == "drifting"
        }

    def to_dict(self) -> dict[str, Any]:
        signers = [
            {
                "name": reporter.name,
                "signer_identity": reporter.signer,
                "last_reported": reporter.last_reported,
                "problems": list(self.troubles(reporter.name)),
                "sessions": [vote.to_dict() for vote in votes],
            }
            for reporter, votes in self.fleet.votes.items()
        ]
        team = {"team": self.team.to_dict()} if self.team else {}
        projects = {"drifting_projects": sorted(self.drifting_projects)}
        return {**self.fleet.health.to_dict(), **projects, **team, "signers": signers}


def look(settings: Settings, now: float, threshold: float = DEFAULT_THRESHOLD) -> Look:
    refreshes = refresh_fleet(settings, now)
    return Look(judge_fleet(own_reporters(settings), now, threshold), refreshes, now)


def look_at_team(team: TeamSessions, now: float, threshold: float = DEFAULT_THRESHOLD) -> Look:
    return Look(judge_fleet(team_reporters(team), now, threshold), {}, now, team)


def sound_alarms(settings: Settings, whole: Look, alarms: Iterable[Alarm]) -> list[str]:
    """Sound those that this episode has not set off yet, in any process. Returns what failed."""
    store, failures = FleetStore(settings.home), []
    for alarm in alarms:
        seen = _as_told_to(alarm, settings, whole)
        key, health = _episode_key(alarm, seen), seen.fleet.health
        if health.fleet_alert and store.claim(key, seen.at):
            alert = Alert(health.fleet_alert, _fleet_lines(seen.fleet), seen.to_dict())
            failures += sound(alarm, alert, partial(store.release, key))
        elif health.calm and not health.fleet_alert:
            store.release(key)
        else:
            store.prolong(key, seen.at)
    return failures


def sound_project_alarms(settings: Settings, whole: Look, alarms: Sequence[Alarm]) -> list[str]:
    """The same for each project that drifts. Its episode lasts until it drifts for nobody."""
    store, failures = FleetStore(settings.home), []
    for alarm in alarms:
        seen = _as_told_to(alarm, settings, whole)
        key, projects = _episode_key(alarm, seen), seen.drifting_projects
        store.end_episodes(key, but=projects, now=seen.at)
        for project, drifting in projects.items():
            if store.begin_episode(key, project, seen.at):
                alert = _project_alert(seen, project, drifting)
                failures += sound(alarm, alert, partial(store.forget_episode, key, project))
    return failures


def _as_told_to(alarm: Alarm, settings: Settings, whole: Look) -> Look:
    """Only a command stays on this machine. For any other alarm, an excluded project has no sessions."""
    if isinstance(alarm, Command):
        return whole
    reporters = without_excluded(settings, whole.fleet.votes)
    return replace(whole, fleet=judge_fleet(reporters, whole.at, whole.fleet.threshold))


def _episode_key(alarm: Alarm, seen: Look) -> str:
    """The key includes the team, so two teams with one webhook don't clear each other's alert."""
    return f"{alarm.key} {seen.team.roster.team_id}" if seen.team else alarm.key


def _project_alert(seen: Look, project: str, drifting: list[Standing]) -> Alert:
    lines = [
        f"{each.member}{f' with {each.agent[:40]}' if each.agent else ''}: {_reasons(each.alerts)}"
        for each in drifting
    ]
    details = {"project": project, "drifting": [_standing_to_dict(project, each) for each in drifting]}
    return Alert(
        f"PROJECT DRIFT: {project} is drifting.",
        shortened(lines),
        {**seen.to_dict(), "project_alert": details},
    )


def _standing_to_dict(project: str, standing: Standing) -> dict[str, Any]:
    return {
        "name": standing.member,
        "signer": standing.newest and standing.newest.signer,
        "project": project,
        "agent": standing.agent,
        "state": standing.state,
        "alerts": standing.alerts,
        "reported_at": standing.last_reported,
    }


def _fleet_lines(fleet: Fleet) -> tuple[str, ...]:
    """Who is drifting where, one line for each signer and project."""
    lines = [
        f"{reporter.name}, {project}: {_reasons(latest_alerts(sessions))}"
        for reporter, votes in fleet.votes.items()
        for project, sessions in by_project(votes).items()
        if any(session.member.drifting for session in sessions)
    ]
    return shortened(lines)


def _reasons(alerts: Sequence[str]) -> str:
    return "; ".join(alerts) or "drifting"


def shortened(lines: list[str]) -> tuple[str, ...]:
    # A teammate wrote some of each line, so it may hold line breaks and lone surrogates.
    shown = [" ".join(line.encode(errors="replace").decode().split()) for line in lines[:_LINES_IN_ALERT]]
    more = len(lines) - len(shown)
    return (*shown, f"and {more} more") if more else tuple(shown)
