"""Verdicts on sessions that were read from a service. Any client may have signed them, with none."""

from collections.abc import Callable
from functools import cache

from nukez_analysis.session import Session
from nukez_analysis.states import Verdict

from ..drift.sessions import SessionCounts
from ..sessions.catalog import TeamSessions
from .baseline import Baseline

Judge = Callable[[Session], Verdict]
"""Gives a verdict on a session that was signed without one."""


def judge_by(history: Callable[[str, str], list[Session]]) -> Judge:
    """Judge a session against its owner's others. `history` gives them, for an owner and a project."""
    baseline = cache(lambda owner, project: Baseline(map(SessionCounts.of, history(owner, project))))
    return lambda session: baseline(session.owner, session.project).assess(session.snapshot).to_field()


def team_judge(team: TeamSessions) -> Judge:
    of_member = cache(lambda member: team.sessions(members=[member]))
    return judge_by(lambda member, project: [each for each in of_member(member) if each.project == project])
