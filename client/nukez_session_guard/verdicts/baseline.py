"""A project's baselines, one for each agent."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from nukez_analysis.dates import is_ahead
from nukez_analysis.session import UNNAMED, Session, baseline_name
from nukez_analysis.snapshot import BehavioralSnapshot
from nukez_analysis.states import ProjectState, Standing, last_active

from ..drift.report import DriftAlert, DriftReport, Explanation
from ..drift.sessions import SessionCounts
from ..drift.thresholds import DriftThresholds
from .choices import Choice, choice_of, choices_field
from .tracks import Past, Track


class Baseline:
    """One signer's sessions on one project, each at its furthest. Threads may share it.

    `pasts` stand for each agent's older sessions, so `sessions` may be only the recent ones.
    `complete` adds to each finding what the sessions' counts don't tell of its onset.
    """

    def __init__(
        self,
        sessions: Iterable[SessionCounts] = (),
        choices: Mapping[str, Choice] | None = None,
        thresholds: DriftThresholds | None = None,
        problems: tuple[str, ...] = (),
        pasts: Mapping[str, Past] | None = None,
        complete: Callable[[DriftAlert], DriftAlert] = lambda finding: finding,
    ) -> None:
        self._now = time.time()
        # One dated in the future would stay the newest for years, and its verdict would hide later ones.
        timely = (session for session in sessions if not is_ahead(session.started_at, self._now))
        self.sessions = tuple(sorted(timely, key=lambda session: session.order))
        self.problems, self._complete = problems, complete
        self._choices, self._thresholds = choices or {}, thresholds
        self._lock = threading.Lock()
        pasts = pasts or {}
        grouped: dict[str, list[SessionCounts]] = {name: [] for name in pasts}
        for session in self.sessions:
            grouped.setdefault(baseline_name(session.agent), []).append(session)
        self._tracks = {
            name: Track(own, self.choice(name), thresholds, pasts.get(name)) for name, own in grouped.items()
        }

    @property
    def agents(self) -> list[str]:
        """The agents that have a session here."""
        return sorted(
            name if any(session.agent for session in track.known) else UNNAMED
            for name, track in self._tracks.items()
        )

    @property
    def counts(self) -> dict[str, int]:
        """How many sessions the project has, with those that `pasts` stand for, and how many are erased."""
        erased = sum(track.erased for track in self._tracks.values())
        return {"sessions": sum(track.count for track in self._tracks.values()) - erased, "erased": erased}

    def project_state(self) -> ProjectState:
        """Each agent's present verdict, under the one rule for a project's state."""
        standings = (
            Standing(
                "",
                agent,
                self.current(agent).to_field(),
                self.last_active(agent) or 0.0,
                self._track(agent).count - self._track(agent).erased,
            )
            for agent in self.agents
        )
        return ProjectState("", tuple(standings), self._now)

    def deciding_agent(self) -> str | None:
        """The one whose verdict is the project's."""
        return deciding.agent if (deciding := self.project_state().deciding()) else None

    def silent_agents(self) -> set[str | None]:
        """Those that don't count towards the project's state, since others have worked on without them."""
        state = self.project_state()
        return {each.agent for each in state.standings} - {each.agent for each in state.counting()}

    def verdicts(self) -> dict[str, DriftReport]:
        """The present verdict of each agent that counts."""
        silent = self.silent_agents()
        return {agent: self.current(agent) for agent in self.agents if agent not in silent}

    def standing_field(self, agent: str) -> dict[str, Any]:
        """An agent's present verdict, as it is signed in `drift.project`."""
        return self.plain_field(self.current(agent)) | {"reset_at": self.choice(agent).reset_at}

    def plain_field(self, report: DriftReport) -> dict[str, Any]:
        """A verdict as it is signed, with the pins and resets that it rests on."""
        return report.to_field() | choices_field(self._choices)

    def field_for(self, report: DriftReport) -> dict[str, Any]:
        """The `drift` field for a running session with this verdict.

        The session that completes a baseline is itself still learning. It also carries the state that it
        leads to, so that those who see only signed verdicts find the same state as its owner.
        """
        field = self.plain_field(report)
        if report.state == "learning" and report.session:
            after = Baseline([*report.baseline, report.session], self._choices, self._thresholds)
            if (standing := after.standing_field(baseline_name(report.session.agent)))["state"] != "learning":
                field["project"] = standing
        return field

    def agent_of(self, session: SessionCounts) -> str:
        name = baseline_name(session.agent)
        return name if name in self.agents else UNNAMED

    def sessions_of(self, agent: str | None) -> Sequence[SessionCounts]:
        return self._track(agent).sessions

    def known_of(self, agent: str) -> Sequence[SessionCounts]:
        """As `sessions_of`, with the newest of those that `pasts` stand for."""
        return self._track(agent).known

    def choice(self, agent: str | None) -> Choice:
        return choice_of(self._choices, agent)

    def last_active(self, agent: str | None = None) -> float | None:
        """When this agent last worked here, or any agent."""
        tracks = [self._track(agent)] if agent else self._tracks.values()
        known = [session for track in tracks for session in track.known]
        sessions = [each for each in known if not each.erased] or known
        return max(
            (last_active(each.started_at, each.ended_at, self._now) for each in sessions), default=None
        )

    def assess(self, snapshot: BehavioralSnapshot) -> DriftReport:
        """Judge a session against those of its agent that started before it."""
        return self.assess_counts(SessionCounts.of(Session(snapshot)))

    def assess_counts(self, session: SessionCounts) -> DriftReport:
        with self._lock:
            return self._completed(self._track(session.agent).before(session).assess(session))

    def current(self, agent: str | None = None) -> DriftReport:
        """An agent's state after its newest session. By default, that of the deciding agent."""
        track = self._track(agent or self.deciding_agent())
        with self._lock:
            return self._completed(track.before(None).current())

    def explain(self, session: SessionCounts | None = None, agent: str | None = None) -> list[Explanation]:
        """The sessions behind each alert and notice on one session, or else of `current(agent)`."""
        track = self._track(session.agent if session else agent or self.deciding_agent())
        with self._lock:
            found = track.before(session).explain(session)
            return [replace(each, alert=self._complete(each.alert)) for each in found]

    def pasts_before(self, session: SessionCounts) -> dict[str, Past]:
        """What can stand for all the sessions before this one."""
        with self._lock:
            pasts = {name: track.past_before(session.order) for name, track in self._tracks.items()}
        return {name: past for name, past in pasts.items() if past}

    def _completed(self, report: DriftReport) -> DriftReport:
        if not (report.alerts or report.notices):
            return report
        alerts, notices = (tuple(map(self._complete, found)) for found in (report.alerts, report.notices))
        return replace(report, alerts=alerts, notices=notices)

    def _track(self, agent: str | None) -> Track:
        return self._tracks.get(baseline_name(agent)) or Track((), self.choice(agent), self._thresholds)
