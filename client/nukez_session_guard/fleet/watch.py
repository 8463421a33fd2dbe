"""One look at the fleet: read the lockers, judge, and sound each alarm once an episode."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ..baseline import Refresh
from ..errors import AlarmError
from ..history.exclusions import Exclusions
from ..home.settings import Settings
from .alarms import Alarm, Alert
from .store import FleetStore
from .team import refresh_fleet
from .view import DEFAULT_THRESHOLD, Fleet, latest_alerts, load_fleet

_LINES_IN_ALERT = 10


@dataclass(frozen=True, slots=True)
class Look:
    fleet: Fleet
    refreshes: dict[str, Refresh]
    at: float

    def troubles(self, name: str) -> tuple[str, ...]:
        """Why a signer's sessions may be missing or out of date."""
        return self.refreshes.get(name, Refresh()).troubles

    @property
    def complete(self) -> bool:
        return not any(map(self.troubles, self.refreshes))

    def to_dict(self) -> dict[str, Any]:
        signers = [
            {
                "name": reporter.name,
                "signer_identity": reporter.signer,
                "last_reported": reporter.last_reported,
                "problems": list(self.troubles(reporter.name)),
                "sessions": [session.to_dict() for session in reporter.sessions],
            }
            for reporter in self.fleet.reporters
        ]
        return {**self.fleet.health.to_dict(), "signers": signers}


def look(settings: Settings, now: float, threshold: float = DEFAULT_THRESHOLD) -> Look:
    refreshes = refresh_fleet(settings, now)
    return Look(load_fleet(settings, now, threshold), refreshes, now)


def sound_alarms(settings: Settings, seen: Look, alarms: Iterable[Alarm]) -> list[str]:
    """Sound those that this episode has not set off yet, in any process. Returns what failed."""
    store, health, failures = FleetStore(settings.home), seen.fleet.health, []
    for alarm in alarms:
        if health.fleet_alert and store.claim(alarm.key, seen.at):
            try:
                alarm.sound(Alert(health.fleet_alert, tuple(_lines(settings, seen.fleet)), seen.to_dict()))
            except AlarmError as error:
                failures.append(f"{error}; it will be tried again" if error.retry else str(error))
                if error.retry:
                    store.release(alarm.key)
        elif health.calm and not health.fleet_alert:
            store.release(alarm.key)
        else:
            store.prolong(alarm.key, seen.at)
    return failures


def _lines(settings: Settings, fleet: Fleet) -> Iterator[str]:
    """Who is drifting where, one line for each signer and project. An excluded project is not named."""
    lines = [
        f"{reporter.name}, {project}: {'; '.join(latest_alerts(sessions)) or 'drifting'}"
        for reporter in fleet.reporters
        for project, sessions in reporter.by_project().items()
        if any(session.member.drifting for session in sessions)
        and not Exclusions(settings.home).covers(project)
    ]
    for line in lines[:_LINES_IN_ALERT]:
        yield " ".join(line.encode(errors="replace").decode().split())  # a teammate wrote some of it
    if len(lines) > _LINES_IN_ALERT:
        yield f"and {len(lines) - _LINES_IN_ALERT} more"
