"""A team's state: each project with each member's state, and who has gone silent."""

from dataclasses import dataclass
from typing import Any

from nukez_analysis.costs import recent
from nukez_analysis.dates import is_ahead
from nukez_analysis.session import Session
from nukez_analysis.states import SILENT_SECONDS, ProjectState, Standing, project_states, worst
from nukez_protocol.roster import Roster

from ..errors import InputError
from ..fleet.view import judge_fleet, team_reporters
from ..sessions.catalog import TeamSessions
from ..verdicts.others import team_judge
from .project import State, period_as_data


@dataclass(frozen=True)
class TeamStatus:
    team: TeamSessions
    projects: list[ProjectState]
    silent: dict[str, float | None]  # the members who share something, with their last report
    fleet_alert: str | None
    period: list[Session]  # the recent sessions of those projects, whose cost is shown

    def period_of(self, project: ProjectState) -> list[Session]:
        return [each for each in self.period if each.project == project.project]

    @property
    def state(self) -> State:
        """The worst that holds."""
        of_projects = worst(project.team_state for project in self.projects)
        if self.fleet_alert:
            return "fleet_alert"
        if of_projects == "drifting":
            return "drifting"
        if self.team.warnings or (self.projects and of_projects is None):
            return "stale"
        return "steady" if of_projects == "steady" else "learning"

    def to_dict(self) -> dict[str, Any]:
        return {
            "team": self.team.to_dict(),
            "state": self.state,
            "fleet_alert": self.fleet_alert,
            **period_as_data(self.period),
            "projects": [
                _project_to_dict(each) | period_as_data(self.period_of(each)) for each in self.projects
            ],
            "silent": [{"member": member, "last_reported": at} for member, at in self.silent.items()],
        }


def team_status(team: TeamSessions, now: float, project: str | None = None) -> TeamStatus:
    sessions = team.sessions()
    projects = project_states(sessions, now, team_judge(team))
    chosen = [each for each in projects if project in (None, each.project)]
    if project is not None and not chosen and not team.warnings:
        raise InputError(not_shared(team, project))
    fleet = judge_fleet(team_reporters(team), now)
    timely = [
        each
        for each in sessions
        if project in (None, each.project) and not is_ahead(each.snapshot.start, now)
    ]
    silent = _silent_members(team.roster, projects, now)
    return TeamStatus(team, chosen, silent, fleet.health.fleet_alert, recent(timely))


def not_shared(team: TeamSessions, project: str) -> str:
    names = ", ".join(sorted({each.project for each in team.sessions()})) or "none yet"
    return f"nobody shares a session of {project} with {team.roster.name}: it has {names}"


def _silent_members(roster: Roster, projects: list[ProjectState], now: float) -> dict[str, float | None]:
    last = {place.member: 0.0 for place in roster.places.values() if place.projects and not place.removed}
    for standing in (each for project in projects for each in project.standings if each.member in last):
        last[standing.member] = max(last[standing.member], standing.last_reported)
    return {member: at or None for member, at in sorted(last.items()) if now - at > SILENT_SECONDS}


def _project_to_dict(project: ProjectState) -> dict[str, Any]:
    def describe(standing: Standing) -> dict[str, Any]:
        return {
            "state": standing.state,
            "signed": standing.signed,
            "agent": standing.agent,
            "alerts": standing.alerts,
            "sessions": standing.sessions,
            "last_reported": standing.last_reported,
            "silent": project.is_silent(standing),
        }

    members = [
        {"member": member}
        | describe(deciding)
        | {
            "sessions": own.sessions,
            "last_reported": own.last_reported,
            "agents": [*map(describe, own.standings)],
        }
        for member, own in project.by_member().items()
        if (deciding := own.deciding())
    ]
    return {
        "project": project.project,
        "state": project.team_state,
        "sessions": project.sessions,
        "members": members,
    }
