"""All that the offline report and the dashboard draw. Their scripts decide nothing.

Fields are picked, never removed, so one that is added to snapshots later can't leak into a shared file.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import asdict

from nukez_analysis.comparison.selectors import models_among
from nukez_analysis.costs import Price, price_once, total_cost
from nukez_analysis.dates import day, is_ahead
from nukez_analysis.session import UNNAMED, Session, across_projects, baseline_name, present_members
from nukez_analysis.states import (
    STATES,
    ProjectState,
    Standing,
    last_active,
    project_states,
    signed_verdict,
)
from nukez_analysis.tokens import main_fallback
from nukez_protocol import rates
from nukez_protocol.limits import MAX_CLOCK_SKEW_SECONDS
from nukez_protocol.roster import Roster

from .cards import change_cards
from .findings import Whose, alerts, findings
from .names import Names

_COUNTS = sorted({field for rate in rates.RATES.values() for field in (*rate.numerator, *rate.denominator)})
_RUNNING_SECONDS = 3600


def page_data(
    sessions: Sequence[Session],
    now: float,
    names: Names,
    roster: Roster | None = None,
    since: float = -math.inf,
    before: float = math.inf,
) -> dict[str, Any]:
    """`sessions` come from `counted`, or for a team from `of_team`, and each bears its verdict.

    Only those that began from `since` up to `before` are charted, with the states as they then were.
    """
    in_period = across_projects(each for each in sessions if since <= each.snapshot.start < before)
    members = present_members(roster) if roster else set()
    present = [each for each in in_period if not roster or each.member in members]
    timely = [each for each in present if not is_ahead(each.snapshot.start, now)]
    page = _Page(now, names, roster is not None, models_among(sessions), price_once(sessions), timely)
    tracks = defaultdict(list)
    for each in timely:
        tracks[each.project, each.owner, baseline_name(each.agent)].append(each)
    projects = [
        page.project(
            state,
            [
                (each, tracks[state.project, each.member, baseline_name(each.agent)])
                for each in state.standings
            ],
        )
        for state in project_states(timely, min(now, before))
    ]
    flags = ["--team"] if roster else ["--project", projects[0]["id"]] if len(projects) == 1 else []
    return {
        "anonymized": names.anonymize,
        "team": roster and _team(roster, sessions, now),
        **page.totals(timely),
        "misdated": len(present) - len(timely),
        "projects": sorted(projects, key=_urgency),
        "running": page.running([each for each in sessions if not roster or each.member in members]),
        "changes": change_cards(in_period, names, flags, _days(since, before)),
    }


@dataclass(frozen=True)
class _Page:
    now: float
    names: Names
    of_team: bool
    models: dict[str, str]
    price: Price
    sessions: Sequence[Session]

    def project(self, state: ProjectState, tracks: list[tuple[Standing, list[Session]]]) -> dict[str, Any]:
        """A track is one member's agent, with a baseline of its own. The one that decides comes first."""
        deciding, counting = state.deciding(), {id(each) for each in state.counting()}
        tracks.sort(
            key=lambda pair: (pair[0] is not deciding, id(pair[0]) not in counting, -pair[0].last_reported)
        )
        several_agents = len({baseline_name(each.agent) for each in state.standings}) > 1
        drawn = [
            self._track(standing, own, several_agents)
            | {"silent": state.is_silent(standing) if self.of_team else id(standing) not in counting}
            for standing, own in tracks
        ]
        sessions = [each for _, own in tracks for each in own]
        word = state.team_state if self.of_team else state.state
        # The commands judge a session that was signed with no verdict, and may find that it drifts.
        unjudged = any(each["state"] is None and not each["silent"] for each in drawn)
        return {
            "id": self.names.shown("project", state.project),
            "state": None if unjudged and word != "drifting" else word,
            "noticed": drawn[0]["noticed"],
            **self.totals(sessions),
            "rates": _charted_rates(sessions, drawn[0]),
            "tracks": drawn,
        }

    def totals(self, sessions: Sequence[Session]) -> dict[str, Any]:
        erased = sum(each.erased for each in sessions)
        return {
            "count": len(sessions) - erased,
            "erased": erased,
            "start": min((each.snapshot.start for each in sessions), default=None),
            "end": max(map(self._end, sessions), default=None),
            **asdict(total_cost(sessions, self.price)),
        }

    def running(self, sessions: Sequence[Session]) -> list[dict[str, Any]]:
        """Those that drift come first, and then the newest."""
        rows = [
            self._row(each)
            | {"project": self.names.shown("project", each.project), "member": self.of_team and each.member}
            for each in reversed(sessions)
            if not each.snapshot.final
            and -_RUNNING_SECONDS < each.snapshot.timestamp - self.now < MAX_CLOCK_SKEW_SECONDS
        ]
        return sorted(rows, key=lambda row: row["state"] != "drifting")

    def _track(self, standing: Standing, sessions: list[Session], several_agents: bool) -> dict[str, Any]:
        has_findings = standing.verdict.get("alerts") or standing.verdict.get("notices")
        own = [each for each in self.sessions if each.owner == standing.member] if has_findings else []
        whose = Whose(sessions[-1].project, standing.agent or UNNAMED, own, ["--team"] * self.of_team)
        found = findings(standing.verdict, self.names, whose)
        member = standing.member if self.of_team else None
        agent = self.names.shown("agent", standing.agent) or "unnamed agent"
        return {
            "id": f"{agent} {member or ''}".strip(),
            "name": " · ".join(filter(None, (member, agent if several_agents else None))),
            "member": member,
            "state": standing.state if standing.signed else None,
            "noticed": bool(found["notices"]),
            **found,
            **self.totals(sessions),
            "rates": _charted_rates(sessions, found),
            "sessions": [*map(self._row, sessions)],
        }

    def _row(self, session: Session) -> dict[str, Any]:
        snapshot, shown, verdict = session.snapshot, self.names.shown, signed_verdict(session) or {}
        raised = verdict.get("alerts") and alerts(verdict, "alerts", self.names)
        return {
            "id": shown("session", session.id),
            "receipt": session.receipt_id if session.log_index is not None else None,
            "start": snapshot.start,
            "end": self._end(session),
            "model": shown("model", self.models.get(snapshot.agent.get("model", ""))),
            "fallback": (pair := main_fallback(snapshot)) and [shown("model", each) for each in pair],
            "version": shown("version", snapshot.agent.get("version")),
            "partly_read": bool(snapshot.partly_read),
            "state": verdict.get("state"),
            "noticed": bool(verdict.get("notices")),
            "alerted": [signal["name"] for alert in raised or () for signal in alert["signals"]],
            "cost_usd": self.price(session),
            "snapshot": {name: count for name in _COUNTS if (count := snapshot.get(name)) is not None},
        }

    def _end(self, session: Session) -> float:
        return last_active(session.snapshot.start, session.snapshot.timestamp, self.now)


def _charted_rates(sessions: Sequence[Session], found: dict[str, Any]) -> list[str]:
    """Research is charted without searches, unless the verdict knows only the form that has them."""
    plain, with_searches = rates.READS_PER_CHANGE.name, rates.RESEARCH_PER_CHANGE.name
    raised = {each["name"] for alert in (*found["alerts"], *found["notices"]) for each in alert["signals"]}
    only_other = any(with_searches in known and plain not in known for known in (raised, found["bands"]))
    optional = (rates.THINKING_LENGTH, rates.TOOL_ERROR_RATE)
    return [
        with_searches if only_other else plain,
        rates.BLIND_EDIT_RATE.name,
        *(rate.name for rate in optional if rate.pooled(sessions) is not None),
        rates.INTERRUPT_RATE.name,
    ]


def _days(since: float, before: float) -> str:
    first, last = (day(time) if math.isfinite(time) else "" for time in (since, before - 1))
    return f"date={first}..{last}" if first or last else ""


def _urgency(project: dict[str, Any]) -> tuple[int, bool, float, str]:
    """The day of the last work counts, and not its time, or running projects would keep swapping places."""
    rank = STATES.index(project["state"]) if project["state"] in STATES else -1
    return -rank, not project["noticed"], -(project["end"] // 86400), project["id"]


def _team(roster: Roster, sessions: Sequence[Session], now: float) -> dict[str, Any]:
    """Everyone who was ever in it, with when they last worked, so that one who has gone silent shows."""
    last: dict[str | None, float] = {}
    for each in sessions:
        if not is_ahead(end := last_active(each.snapshot.start, each.snapshot.timestamp, now), now):
            last[each.member] = max(end, last.get(each.member, 0.0))
    roles = dict.fromkeys((place.member for place in roster.places.values()), "removed")
    roles |= {place.member: place.role for place in roster.places.values() if not place.removed}
    members = [{"name": name, "role": role, "last_active": last.get(name)} for name, role in roles.items()]
    return {"name": roster.name, "members": members}
