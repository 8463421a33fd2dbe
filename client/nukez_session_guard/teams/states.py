"""Each project of a team with each member's state, and who has gone silent. It uses no network."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from .verdicts import SILENT_SECONDS, STATES, baselines_of, standings
from .view import TeamView


@dataclass(frozen=True)
class MemberState:
    """One member on one project."""

    member: str
    state: str
    agent: str | None
    """The agent whose baseline gave the state."""
    alerts: tuple[str, ...]
    sessions: int
    last_reported: float
    silent: bool
    """Nothing on this project for a week, so the state is an old one."""


@dataclass(frozen=True)
class ProjectState:
    project: str
    members: tuple[MemberState, ...]

    @property
    def state(self) -> str:
        return worst(each.state for each in self.members if not each.silent) or "silent"

    def to_dict(self) -> dict[str, Any]:
        return {"project": self.project, "state": self.state, "members": [*map(asdict, self.members)]}


def worst(states: Iterable[str]) -> str | None:
    return max((state for state in states if state in STATES), key=STATES.index, default=None)


def project_states(view: TeamView, now: float) -> list[ProjectState]:
    """Those that drift come first, and the silent ones last."""
    found: dict[str, dict[str, dict[str, MemberState]]] = {}
    for key, place in view.present_keys().items():
        for project, state in _key_states(view, key, place.member, now):
            found.setdefault(project, {}).setdefault(place.member, {})[key] = state
    projects = [
        ProjectState(project, tuple(_merged(view, states) for _, states in sorted(members.items())))
        for project, members in sorted(found.items())
    ]
    return sorted(projects, key=lambda each: ("silent", *STATES).index(each.state), reverse=True)


def silent_members(view: TeamView, now: float) -> dict[str, float | None]:
    """Those who share something and have not reported for a week, with their last report."""
    keys = view.present_keys()
    last: dict[str, float | None] = {
        place.member: None for place in keys.values() if place.projects and not place.removed
    }
    for key, place in keys.items():
        for _, _, at in view.sessions.projects(key, now) if place.member in last else ():
            last[place.member] = max(at, last[place.member] or 0.0)
    return {member: at for member, at in sorted(last.items()) if at is None or now - at > SILENT_SECONDS}


def _key_states(view: TeamView, key: str, member: str, now: float) -> Iterator[tuple[str, MemberState]]:
    """On each project, the worst of the key's agents that worked there this week, or else its last one."""
    baselines = baselines_of(view.sessions, key)
    for project, count, last in view.sessions.projects(key, now):
        recent = view.sessions.snapshots(key, project=project, since=min(last, now - SILENT_SECONDS))
        shown = max(standings(member, key, recent, baselines, now), key=lambda each: STATES.index(each.state))
        silent = now - last > SILENT_SECONDS
        yield project, MemberState(member, shown.state, shown.agent, shown.alerts, count, last, silent)


def _merged(view: TeamView, states: dict[str, MemberState]) -> MemberState:
    """One member's keys: the worst of those in use, or else the last that was."""
    newest = max(states.values(), key=lambda each: each.last_reported)
    in_use = [each for key, each in states.items() if not (each.silent or view.roster.places[key].removed)]
    shown = max(in_use or [newest], key=lambda each: STATES.index(each.state))
    sessions = sum(each.sessions for each in states.values())
    return replace(shown, sessions=sessions, last_reported=newest.last_reported)
