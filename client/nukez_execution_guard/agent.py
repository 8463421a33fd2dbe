"""The `agent` profile: how a project's agents have been behaving, on this machine and in its team."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from nukez_session_guard.history.projects import check_name
from nukez_session_guard.home.settings import Settings, load_settings
from nukez_session_guard.sessions import catalog
from nukez_session_guard.status.project import current_project, project_status
from nukez_session_guard.status.team import team_status

from .layers import BaseLayer, Reading
from .sources import Findings, Source
from .verdict import Verdict

_BY_STATE = {
    "steady": (100, Verdict.RUN),
    "learning": (100, Verdict.RUN),
    "stale": (50, Verdict.SOFT_PAUSE),  # a drift might go unseen
    "drifting": (25, Verdict.SOFT_PAUSE),
    "fleet_alert": (0, Verdict.HARD_STOP),
    "paused": (0, Verdict.HARD_STOP),
}
_SOURCES = {"agent_behavior": "project", "team_behavior": "team"}  # each layer has one


@dataclass(frozen=True)
class _Behavior:
    project: str
    state: str
    reason: str
    sees: str  # whose sessions were judged
    known: bool  # whether any of them is of the project


class _AgentBehavior(BaseLayer):
    """It has no vote, so beside other layers it can only lower their verdict."""

    veto = True  # records that can't be read may hide a pause
    votes = False

    def __init__(
        self,
        name: str,
        look: Callable[[], _Behavior],
        location: str,
        require_history: bool,
        allow_stale: bool,
    ) -> None:
        self.name, self._require_history, self._allow_stale = name, require_history, allow_stale
        self._status = Source(_SOURCES[name], lambda _: look(), location, self._complaint)
        self.sources = [self._status]

    def read(self, findings: Findings) -> Reading:
        return self._reading(findings.need(self._status))

    def _reading(self, found: _Behavior) -> Reading:
        score, cap = _BY_STATE[found.state]
        signals = {"project": found.project, "state": found.state, "sees": found.sees}
        if not found.known and self._require_history and cap is not Verdict.HARD_STOP:
            unknown = f"nothing is known of project {found.project} among {found.sees}"
            advice = found.reason if found.state == "stale" else "check its name, or add --allow-unknown"
            return Reading(0, f"{unknown}: {advice}", signals, Verdict.HARD_STOP)
        if cap is Verdict.RUN:
            return Reading(score, signals={**signals, "note": found.reason})
        is_excused = found.state == "stale" and self._allow_stale
        return Reading(score, found.reason, signals, Verdict.CAUTION if is_excused else cap)

    def _complaint(self, found: _Behavior) -> str | None:
        return self._reading(found).reason or None


def _own(settings: Settings, named: str | None) -> _Behavior:
    project = current_project(settings, named)
    status = project_status(settings, project)
    whose = "paused until `nukez resume`: " if status.state == "paused" else f"project {project}: "
    sees = "your own sessions on this machine"
    return _Behavior(project, status.state, whose + status.reason, sees, bool(status.baseline.agents))


def _of_team(settings: Settings, named: str | None, team_name: str | None) -> _Behavior:
    project, team = current_project(settings, named), catalog.team(settings, team_name)
    sees = f"the sessions of team {team.roster.name}"
    if not (team.warnings or team.sessions(project)):
        return _Behavior(project, "learning", f"nobody shares a session of {project}", sees, False)
    status = team_status(team, time.time(), project)
    drifting = (each for state in status.projects for each in state.counting() if each.state == "drifting")
    causes = [status.fleet_alert, *(f"{each.member}: {'; '.join(each.alerts)}" for each in drifting)]
    silence = "nobody has reported for a week" if status.state == "stale" else None
    cause = next(filter(None, [*causes, *team.warnings, silence]), None)
    reason = f"project {project} is {status.state} in team {team.roster.name}" + (
        f": {cause}" if cause else ""
    )
    return _Behavior(project, status.state, reason, sees, bool(status.projects))


def agent_layers(
    project: str | None = None,
    *,
    require_history: bool = True,
    allow_stale: bool = False,
    team: bool | str = False,
) -> list[BaseLayer]:
    """The `agent` profile. `project` defaults to NUKEZ_PROJECT, or else to the working folder's.

    With `require_history`, a project that has no session gives HARD_STOP. With `team`, which may be a team's
    name, the team's sessions are fetched and judged too, and it is there that the project must have one.
    """
    settings, project = load_settings(), None if project is None else check_name(project)
    own, home = partial(_own, settings, project), str(settings.home)
    layers = [_AgentBehavior("agent_behavior", own, home, require_history and not team, allow_stale)]
    if team:
        shared = partial(_of_team, settings, project, None if team is True else team)
        layers += [_AgentBehavior("team_behavior", shared, settings.url, require_history, allow_stale)]
    return [*layers]
