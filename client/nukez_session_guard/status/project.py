"""A project's state in one word. Only `fetch_receipts` uses the network."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from nukez_analysis.costs import RECENT_DAYS, cost_as_data, recent
from nukez_analysis.dates import is_ahead
from nukez_analysis.session import Session
from nukez_analysis.words import count
from nukez_protocol.rates import RATES

from ..drift.report import DriftReport
from ..fleet.view import load_fleet
from ..history import History, LocalSession
from ..history.projects import check_name
from ..home.dates import ago
from ..home.pause import pause_reason
from ..home.settings import Settings
from ..locker.consent import Consent
from ..locker.fetching import has_service
from ..locker.outbox import Outbox
from ..locker.streams import Streams
from ..sessions import catalog
from ..signing.keys import find_key
from ..verdicts import Baseline, load_baseline, refresh_baseline
from ..verdicts.describing import describe
from .hooks import hook_health

State = Literal["steady", "learning", "stale", "drifting", "fleet_alert", "paused"]

# They rise with the need for attention. 1 is a crash, and 2 a usage error.
EXIT_STATUS: dict[State, int] = {
    "steady": 0,
    "learning": 3,
    "stale": 4,
    "drifting": 5,
    "fleet_alert": 6,
    "paused": 7,
}

REFRESH_SECONDS = 5.0
_WHOLE_REFRESH_SECONDS = 120.0
_OUTBOX_SECONDS = 3600.0
_SESSIONS_CHECKED = 50  # for a format that we can't read


@dataclass(frozen=True, slots=True)
class Status:
    project: str
    baseline: Baseline
    agent: str | None  # the one whose verdict is the project's
    drift: DriftReport
    stale: tuple[str, ...]  # why monitoring can't be relied on, each with its fix
    fleet_alert: str | None
    paused: str | None
    hooked: bool

    @property
    def state(self) -> State:
        """The worst that holds."""
        return self._worst()[0]

    @property
    def reason(self) -> str:
        return self._worst()[1]

    def _worst(self) -> tuple[State, str]:
        if self.paused:
            return "paused", self.paused
        if self.fleet_alert:
            return "fleet_alert", self.fleet_alert
        if self.stale and not self.drift.any_alert:
            return "stale", self.stale[0]
        return self.drift.state, self.drift.summary

    def to_dict(self) -> dict[str, Any]:
        return {
            "project": self.project,
            "state": self.state,
            "reason": self.reason,
            "drift": self.drift.to_dict(),
            "baseline": describe(self.baseline, self.agent),
            "agent": self.agent,
            **self.baseline.counts,
            "agents": {agent: self._agent_to_dict(agent) for agent in self.baseline.agents},
            "last_session_at": self.baseline.last_active(),
            "stale": list(self.stale),
            "fleet_alert": self.fleet_alert,
            "paused": self.paused,
            "hooks_installed": self.hooked,
        }

    def _agent_to_dict(self, agent: str) -> dict[str, Any]:
        report = self.baseline.current(agent)
        return {
            "state": report.state,
            "silent": agent in self.baseline.silent_agents(),
            "drift": report.to_dict(),
            "baseline": describe(self.baseline, agent),
            "last_session_at": self.baseline.last_active(agent),
        }


def current_project(settings: Settings, named: str | None = None) -> str:
    """The project that was named, else NUKEZ_PROJECT, else the working folder's."""
    name = settings.project if named is None else named
    return History(settings.home).project_for(Path.cwd()) if name is None else check_name(name)


def known_projects(settings: Settings) -> list[str]:
    signed = Streams(settings).projects(catalog.own_identity(settings))
    return sorted({*signed, *History(settings.home).projects()})


def fetch_receipts(settings: Settings, project: str, *, whole: bool = False) -> str | None:
    """Bring a project's receipts up to date if there is a key, and so a locker. Returns any outage."""
    key, seconds = find_key(settings), _WHOLE_REFRESH_SECONDS if whole else REFRESH_SECONDS
    outage = refresh_baseline(settings, key, project, timeout=seconds, whole=whole).outage if key else None
    return outage if outage and has_service(settings) else None


def project_baseline(settings: Settings, project: str, *, whole: bool = False) -> Baseline:
    """With whatever the agents have written since the last read, so that it is current even with no hooks."""
    History(settings.home).refresh()
    return load_baseline(settings, None, project, whole=whole)


def recent_sessions(settings: Settings, project: str, baseline: Baseline) -> list[Session]:
    """The period whose cost is shown."""
    newest = max((each.started_at for each in baseline.sessions[-1:]), default=0.0)
    found = catalog.own(settings, project, since=max(0.0, newest - RECENT_DAYS * 86400))
    return recent([each for each in found if each.snapshot.start <= newest])


def period_as_data(sessions: Sequence[Session]) -> dict[str, Any]:
    return {
        "cost": cost_as_data(sessions),
        "rates": {name: rate.pooled(sessions) for name, rate in RATES.items()},
    }


def project_status(settings: Settings, project: str, now: float | None = None) -> Status:
    now = time.time() if now is None else now
    baseline = project_baseline(settings, project)
    agent = baseline.deciding_agent()
    local = History(settings.home).recent(project, limit=_SESSIONS_CHECKED, idle=True)
    hooks = hook_health(settings.home, now)
    stale = [*baseline.problems, *hooks.faults, *_unreadable(local, now)]
    stale += [*_undelivered(settings, now), *_refused(settings, project, baseline)]
    return Status(
        project=project,
        baseline=baseline,
        agent=agent,
        drift=baseline.current(agent),
        stale=tuple(dict.fromkeys(stale)),
        fleet_alert=load_fleet(settings, now).health.fleet_alert,
        paused=pause_reason(settings.home),
        hooked=hooks.hooked,
    )


def _unreadable(sessions: list[LocalSession], now: float) -> Iterator[str]:
    """A session that we read only in part matters until a later one of that agent's has been read whole."""
    last_by_agent = {
        each.agent: each
        for each in sorted(sessions, key=lambda each: each.snapshot.timestamp)
        if (each.active or each.partly_read) and not is_ahead(each.snapshot.timestamp, now)
    }
    for last in last_by_agent.values():
        if last.partly_read:
            yield from last.warnings


def _refused(settings: Settings, project: str, baseline: Baseline) -> Iterator[str]:
    """What the service refused matters until it has taken a later session."""
    reasons = {each.session: each.reason for each in Outbox(settings).refused() if each.project == project}
    for session in reversed(baseline.sessions):
        if session.receipt_id:
            return
        if reason := reasons.get(session.session_id):
            yield f"a snapshot was refused ({reason}): once that is put right, run `nukez flush --all`"
            return


def _undelivered(settings: Settings, now: float) -> Iterator[str]:
    outbox = Outbox(settings)
    since = outbox.waiting_since()
    if since is not None and now - since > _OUTBOX_SECONDS and has_service(settings):
        waiting, trouble, remedy = outbox.count("waiting"), outbox.trouble(), "run `nukez flush`"
        if not Consent(settings).given:
            remedy += ", or agree with `nukez init` that hooks may send"
        yield (
            f"{count(waiting, 'snapshot')} waiting in the outbox, the oldest signed {ago(since, now)}: "
            + (trouble.error if trouble else remedy)
        )
