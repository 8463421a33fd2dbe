"""A team's state: each project with each member's state, and who has gone silent."""

from dataclasses import dataclass
from typing import Any

from ..errors import InputError
from ..fleet.view import judge_fleet, team_sources
from ..teams.states import ProjectState, project_states, silent_members, worst
from ..teams.view import TeamView
from .project import State


@dataclass(frozen=True)
class TeamStatus:
    view: TeamView
    projects: list[ProjectState]
    silent: dict[str, float | None]
    fleet_alert: str | None

    @property
    def state(self) -> State:
        """The worst that holds."""
        of_projects = worst(project.state for project in self.projects)
        if self.fleet_alert:
            return "fleet_alert"
        if of_projects == "drifting":
            return "drifting"
        if self.view.troubles or (self.projects and of_projects is None):
            return "stale"
        return "steady" if of_projects == "steady" else "learning"

    def to_dict(self) -> dict[str, Any]:
        return {
            "team": self.view.to_dict(),
            "state": self.state,
            "fleet_alert": self.fleet_alert,
            "projects": [project.to_dict() for project in self.projects],
            "silent": [{"member": member, "last_reported": at} for member, at in self.silent.items()],
        }


def team_status(view: TeamView, now: float, project: str | None = None) -> TeamStatus:
    projects = project_states(view, now)
    chosen = [each for each in projects if project in (None, each.project)]
    if project is not None and not chosen and not view.troubles:
        names = ", ".join(each.project for each in projects) or "none yet"
        raise InputError(f"nobody shares a session of {project} with {view.roster.name}: it has {names}")
    return TeamStatus(
        view, chosen, silent_members(view, now), judge_fleet(team_sources(view), now).health.fleet_alert
    )
