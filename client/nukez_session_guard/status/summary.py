"""What `nukez status` says to readers off this machine.

It has no excluded project. Nor has it a receipt id, which is the permission to read a receipt, or the name of
a file or a commit.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..fleet.view import judge_fleet, own_reporters, without_excluded
from ..fleet.watch import Look
from ..history import History
from ..history.exclusions import Exclusions
from ..home.settings import Settings
from ..sessions.catalog import YOU, TeamSessions
from .project import State, fetch_receipts, known_projects, period_as_data, project_status, recent_sessions
from .team import team_status


@dataclass(frozen=True, slots=True)
class Alert:
    message: str
    agent: str | None
    member: str | None = None


@dataclass(frozen=True, slots=True)
class ProjectSummary:
    name: str
    state: State  # as `nukez status --project NAME` gives it
    alerts: Sequence[Alert]
    last_session_at: float | None
    cost: Mapping[str, Any]
    rates: Mapping[str, float | None]


@dataclass(frozen=True, slots=True)
class Summary:
    name: str  # of the project, or of the team
    state: State
    projects: Sequence[ProjectSummary]
    fleet_alert: str | None
    problems: Sequence[str]  # they may name anything, so they are for standard error alone
    silent_members: Sequence[str] = ()


def project_summary(settings: Settings, project: str, now: float, *, offline: bool) -> Summary:
    History(settings.home).refresh()  # a new session's folder may exclude the project
    Exclusions(settings.home).refuse([project])
    outage = None if offline else fetch_receipts(settings, project)
    return _own_summary(settings, project, now, _fleet_alert(settings, now), [outage] if outage else [])


def team_summary(settings: Settings, team: TeamSessions, now: float, project: str | None = None) -> Summary:
    exclusions = Exclusions(settings.home)
    exclusions.refuse([project] if project else [])
    status = team_status(replace(team, omits=exclusions.remembering()), now, project)
    projects = []
    for each in status.projects:
        alerts = [
            Alert(message, standing.agent, standing.member)
            for standing in each.standings
            if not each.is_silent(standing)
            for message in standing.alerts
        ]
        state, period = replace(status, projects=[each]).state, period_as_data(status.period_of(each))
        projects.append(ProjectSummary(each.project, state, alerts, each.last_reported, **period))
    return Summary(
        team.roster.name, status.state, projects, status.fleet_alert, team.warnings, [*status.silent]
    )


def watched_projects(settings: Settings, seen: Look) -> Sequence[ProjectSummary]:
    """Every project of the team that is watched or, with no team, every one of our own."""
    if seen.team:
        return team_summary(settings, seen.team, seen.at).projects
    History(settings.home).refresh()
    ours = (vote for each, votes in seen.fleet.votes.items() if each.name == YOU for vote in votes)
    names = {*known_projects(settings), *(vote.session.project for vote in ours)}
    projects: list[ProjectSummary] = []
    fleet_alert, problems = _fleet_alert(settings, seen.at), list(seen.troubles(YOU))
    for name in sorted(names - Exclusions(settings.home).among(names)):
        # A service that has failed once would keep us waiting for every other project too.
        if not problems and (outage := fetch_receipts(settings, name)):
            problems.append(outage)
        projects += _own_summary(settings, name, seen.at, fleet_alert, problems).projects
    return projects


def _own_summary(
    settings: Settings, project: str, now: float, fleet_alert: str | None, problems: Iterable[str]
) -> Summary:
    """An outage makes it stale, since these readers won't see the warning that a terminal gets."""
    status = project_status(settings, project, now)
    status = replace(status, fleet_alert=fleet_alert, stale=(*status.stale, *problems))
    verdicts = status.baseline.verdicts()
    alerts = [Alert(alert.message, agent) for agent, report in verdicts.items() for alert in report.alerts]
    period = period_as_data(recent_sessions(settings, project, status.baseline))
    own = ProjectSummary(project, status.state, alerts, status.baseline.last_active(), **period)
    return Summary(project, status.state, [own], fleet_alert, status.stale)


def _fleet_alert(settings: Settings, now: float) -> str | None:
    return judge_fleet(without_excluded(settings, own_reporters(settings)), now).health.fleet_alert
