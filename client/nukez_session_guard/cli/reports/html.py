"""The offline report, which `scan --html` and `open` write."""

import time
from collections.abc import Sequence
from typing import Any

from nukez_analysis.session import Session
from nukez_charts.names import Names
from nukez_charts.page_data import page_data
from nukez_charts.report import render_page

from ...drift.report import DriftReport
from ...home.settings import Settings
from ...verdicts import load_baseline


def html_report(
    settings: Settings, judged: Sequence[Session], anonymize: bool = False
) -> tuple[str, list[str]]:
    """The page, and for its owner's eyes the lines that say what each of its numbers stands for."""
    names = Names(anonymize)
    page = render_page(page_data(_with_standings(settings, judged), time.time(), names))
    return page, [f"{number} is {name}" for number, name in names.key().items()]


def _with_standings(settings: Settings, judged: Sequence[Session]) -> list[Session]:
    """Each agent's newest session also bears the verdict that `nukez status` gives, which a reset changes."""
    sessions = {(each.project, each.id): each for each in judged}
    for project in {project for project, _ in sessions}:
        baseline = load_baseline(settings, None, project)
        for agent in baseline.agents:
            for newest in baseline.sessions_of(agent)[-1:]:
                if session := sessions.get(key := (project, newest.session_id)):
                    standing = {
                        "project": _with_own_changes(baseline.standing_field(agent), baseline.current(agent))
                    }
                    sessions[key] = session.with_verdict((session.snapshot.drift or {}) | standing)
    return list(sessions.values())


def _with_own_changes(verdict: dict[str, Any], report: DriftReport) -> dict[str, Any]:
    """The report is made here, so it can name the files and commits that a signed verdict can't."""
    return verdict | {
        level: [each.to_field() | {"changes": each.changes} for each in found]
        for level, found in (("alerts", report.alerts), ("notices", report.notices))
    }
