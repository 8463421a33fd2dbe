"""The `agent` profile: how a project's agents have been behaving, from this machine's records alone."""

from dataclasses import dataclass

from nukez_session_guard.history.projects import check_name
from nukez_session_guard.home.settings import load_settings
from nukez_session_guard.status.project import current_project, project_status

from .layers import BaseLayer, Evidence, Reading
from .sources import Source
from .verdict import Verdict

_BY_STATE = {
    "steady": (100, Verdict.RUN),
    "learning": (100, Verdict.RUN),
    "stale": (50, Verdict.CAUTION),
    "drifting": (25, Verdict.SOFT_PAUSE),
    "fleet_alert": (0, Verdict.HARD_STOP),
    "paused": (0, Verdict.HARD_STOP),
}


@dataclass(frozen=True)
class _Behavior:
    project: str
    state: str
    reason: str
    known: bool  # whether this machine has any session of the project


class _AgentBehavior(BaseLayer):
    """It has no vote, so beside other layers it can only lower their verdict."""

    name = "agent_behavior"
    veto = True  # records that can't be read may hide a pause
    votes = False

    def __init__(self, project: str | None, require_history: bool) -> None:
        self._settings, self._project, self._require_history = load_settings(), project, require_history
        self._status = Source("project", self._look, str(self._settings.home), self._complaint)
        self.sources = [self._status]

    def _look(self, timeout: float) -> _Behavior:
        project = current_project(self._settings, self._project)
        status = project_status(self._settings, project)
        # A mistyped name is a project with no history, so say which one was judged. A pause is of them all.
        whose = "paused until `nukez resume`: " if status.state == "paused" else f"project {project}: "
        return _Behavior(project, status.state, whose + status.reason, bool(status.baseline.agents))

    def read(self, evidence: Evidence) -> Reading:
        found = evidence.answers[self._status].value
        if found is None:
            return Reading(0, evidence.answers.failures(self._status))
        return self._reading(found)

    def _reading(self, found: _Behavior) -> Reading:
        score, cap = _BY_STATE[found.state]
        signals = {"project": found.project, "state": found.state}
        if not found.known:
            unknown = f"nothing is known of project {found.project}: this machine has no session of it"
            if self._require_history and cap is not Verdict.HARD_STOP:
                return Reading(0, unknown, signals, Verdict.HARD_STOP)
            signals["warning"] = f"{unknown}, so its agents were not judged (--require-history refuses then)"
        if cap is Verdict.RUN:
            return Reading(score, signals={**signals, "note": found.reason})
        return Reading(score, found.reason, signals, cap)

    def _complaint(self, found: _Behavior) -> str | None:
        return self._reading(found).reason or None


def agent_layers(project: str | None = None, *, require_history: bool = False) -> list[BaseLayer]:
    """The `agent` profile. `project` defaults to NUKEZ_PROJECT, or else to the working folder's.

    With `require_history`, a project that has no session on this machine gives HARD_STOP.
    """
    return [_AgentBehavior(None if project is None else check_name(project), require_history)]
