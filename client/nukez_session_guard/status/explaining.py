"""The sessions behind a verdict, for `nukez explain`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from nukez_analysis.causes import FIELDS, LOOKED_BACK_SECONDS, AgentChange
from nukez_analysis.json_values import as_number
from nukez_analysis.session import Session, baseline_name
from nukez_analysis.states import ProjectState, Standing, project_states

from ..drift.report import METRIC_RATES, WORST_SESSIONS, DriftAlert, Explanation, Movement
from ..drift.sessions import SessionCounts
from ..drift.window import BASELINE_SESSIONS
from ..errors import InputError
from ..home.settings import Settings
from ..sessions import catalog
from ..sessions.catalog import TeamSessions
from ..verdicts import Baseline
from ..verdicts.advising import Advice, advise
from ..verdicts.others import team_judge
from .team import not_shared

_LATEST_SESSIONS = 10


@dataclass(frozen=True)
class Account:
    """One agent's verdict, with the sessions that it judges and those that it holds them against."""

    project: str
    agent: str | None
    state: str
    counts: dict[str, int]  # of the whole project's sessions
    alerts: Sequence[Explanation]
    notices: Sequence[Explanation]
    before: Sequence[SessionCounts]
    after: Sequence[SessionCounts]
    record: Sequence[Session]  # that person's sessions of the time, in every project
    member: str | None = None

    def advice(self, finding: DriftAlert) -> Advice:
        return advise(finding, self.project, self.agent, self.record, ["--team"] if self.member else [])

    def in_full(self, sessions: Sequence[SessionCounts]) -> list[Session]:
        ids = {each.session_id for each in sessions}
        return [each for each in self.record if each.project == self.project and each.id in ids]


def explain_own(
    settings: Settings, project: str, baseline: Baseline, agent: str | None, chosen: SessionCounts | None
) -> Account:
    """The verdict on the chosen session, or else the agent's present one."""
    report = baseline.assess_counts(chosen) if chosen else baseline.current(agent)
    found, alerts = baseline.explain(chosen, agent), len(report.alerts)
    after = found[0].since if found else [chosen] if chosen else _latest(baseline.sessions_of(agent))
    judged = {each.session_id for each in after}
    compared = found[0].alert.against if found else report.baseline
    before = [each for each in compared if each.session_id not in judged]
    starts = [each.started_at for each in (*before, *after)]
    starts += [each.alert.since - LOOKED_BACK_SECONDS for each in found]
    record = catalog.own(settings, None if found else project, since=max(0.0, min(starts, default=0.0)))
    return Account(
        project, agent, report.state, baseline.counts, found[:alerts], found[alerts:], before, after, record
    )


def explain_team(
    team: TeamSessions, project: str, member: str | None, agent: str | None, now: float
) -> Account:
    """The verdict that gives a team's project its state, as its member signed it, beside their sessions."""
    sessions = team.sessions(project)
    if not (states := project_states(sessions, now, team_judge(team))):
        raise InputError(team.warnings[0] if team.warnings else not_shared(team, project))
    standing = _chosen(states[0], member, agent)
    reset_at = as_number(standing.verdict.get("reset_at")) or 0.0
    own = [
        SessionCounts.of(each)
        for each in sessions
        if (each.member, baseline_name(each.agent)) == (standing.member, baseline_name(standing.agent))
        and reset_at <= each.snapshot.start <= standing.last_reported
    ]
    alerts, notices = (_signed_findings(standing.verdict.get(kind), own) for kind in ("alerts", "notices"))
    if found := [*alerts, *notices]:
        before, after = [*found[0].alert.against], [*found[0].since]
    else:
        after = [*_latest(own)]
        before = own[: len(own) - len(after)][-BASELINE_SESSIONS:]
    state = standing.state if member or agent else states[0].team_state
    record = team.sessions(members=[standing.member])
    return Account(
        project,
        standing.agent,
        state,
        {"sessions": states[0].sessions},
        alerts,
        notices,
        before,
        after,
        record,
        standing.member,
    )


def _latest(sessions: Sequence[SessionCounts]) -> Sequence[SessionCounts]:
    """At most the later half, so that some are left to compare them with."""
    return sessions[-min(_LATEST_SESSIONS, max(1, len(sessions) // 2)) :]


def _chosen(project: ProjectState, member: str | None, agent: str | None) -> Standing:
    fitting = tuple(
        each
        for each in project.standings
        if member in (None, each.member) and (not agent or baseline_name(agent) == baseline_name(each.agent))
    )
    if deciding := ProjectState(project.project, fitting, project.now).deciding():
        return deciding
    known = ", ".join(f"{each.member} with {baseline_name(each.agent)}" for each in project.standings)
    raise InputError(f"no session of {project.project} fits that member and agent: there are {known}")


class _SignedChange(msgspec.Struct):
    field: str
    before: str
    after: str


class _SignedFinding(msgspec.Struct):
    """What `DriftAlert.to_field` gives."""

    metric: str
    before: float
    after: float
    since: float
    sessions: int
    changes: tuple[_SignedChange, ...] = ()
    signals: tuple[Movement, ...] = ()
    onset_known: bool = True


def _signed_findings(fields: object, sessions: Sequence[SessionCounts]) -> list[Explanation]:
    """Anyone may sign anything, so those that can't be read, or have no sessions to show, are left out."""
    found = []
    for field in fields if isinstance(fields, list) else ():
        with suppress(msgspec.ValidationError):
            signed = msgspec.convert(field, _SignedFinding)
            before = tuple(each for each in sessions if each.started_at < signed.since)[-BASELINE_SESSIONS:]
            since = tuple(each for each in sessions if each.started_at >= signed.since)
            movements = (Movement(signed.metric, signed.before, signed.after), *signed.signals)
            if (
                before
                and since
                and all(m.metric in METRIC_RATES and min(m.before, m.after) >= 0 for m in movements)
            ):
                changes = tuple(
                    AgentChange(each.field, each.before, each.after)
                    for each in signed.changes
                    if each.field in FIELDS
                )
                stated: dict[str, Any] = msgspec.structs.asdict(signed) | {"changes": changes}
                alert = DriftAlert(onset_session_id=since[0].session_id, against=before, **stated)
                values = alert.values_in(since)
                worst = sorted(values, key=values.__getitem__, reverse=alert.rate.bad == "higher")
                found.append(Explanation(alert, since, tuple(worst[:WORST_SESSIONS])))
    return found
