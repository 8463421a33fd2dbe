import time
from collections.abc import Iterator
from typing import NoReturn

import typer
from rich.text import Text

from nukez_analysis.dates import day, minute
from nukez_analysis.words import count

from ..drift.report import METRIC_RATES, DriftReport
from ..drift.rules import ONLY_NOTICED
from ..home.dates import ago
from ..home.settings import Settings, load_settings
from ..locker.consent import Consent
from ..sessions import catalog
from ..status.project import (
    EXIT_STATUS,
    Status,
    current_project,
    period_as_data,
    project_status,
    recent_sessions,
)
from ..status.team import team_status
from ..verdicts.choices import BaselineStore
from ..verdicts.comparing import model_news
from ..verdicts.describing import choice_in_words, span_in_words
from .formats import StatusFormatOption, chosen_format, say_bytes, say_markdown
from .options import OfflineOption, ProjectOption, TeamNameOption, TeamOption
from .reports.team import status_lines
from .reports.verdict import (
    baseline_lines,
    command_for,
    fresh_project,
    headline,
    labelled,
    nothing_recorded,
    period_lines,
    show,
)
from .terminal import JsonOption, UrlOption, complain, say_json


def command(
    project: ProjectOption = None,
    of_team: TeamOption = False,
    team_name: TeamNameOption = None,
    offline: OfflineOption = False,
    url: UrlOption = None,
    as_json: JsonOption = False,
    format: StatusFormatOption = "text",
) -> None:
    """Say whether a project's agents behave as they used to.

    Exit status: 0 steady, 3 learning, 4 stale, 5 drifting, 6 fleet_alert, 7 paused.
    Stale means that sessions are not being recorded as they should.
    """
    settings = load_settings(url=url)
    format = chosen_format(format, as_json)
    team = catalog.team(settings, team_name, offline=offline) if of_team or team_name else None
    if format in ("markdown", "prometheus"):
        _show_summary(settings, team, project, offline, format)
    if team:
        _show_team(team, project, format == "json")
    status = project_status(settings, fresh_project(settings, project, offline))
    news = [*filter(None, (model_news(settings, status.project, agent) for agent in status.baseline.agents))]
    period = recent_sessions(settings, status.project, status.baseline)
    if format == "json":  # a program that asks must not use up the user's one telling
        say_json(
            status.to_dict() | period_as_data(period) | {"model_changes": [each.to_dict() for each in news]}
        )
    else:
        store = BaselineStore(settings.home)
        untold = (labelled("News", each.message) for each in news if store.mark_told(each.name))
        lines = (
            *_findings(status),
            *untold,
            *_basis(settings, status),
            *period_lines(period),
            *_next_steps(status, project),
        )
        show(headline(status.project, status.state), *lines)
    raise typer.Exit(EXIT_STATUS[status.state])


def _show_summary(
    settings: Settings, team: catalog.TeamSessions | None, project: str | None, offline: bool, format: str
) -> NoReturn:
    from ..status.summary import project_summary, team_summary  # It loads the HTTP client.
    from .reports.summary import summary_markdown

    now = time.time()
    if team:
        summary = team_summary(settings, team, now, project)
    else:
        summary = project_summary(settings, current_project(settings, project), now, offline=offline)
    for problem in summary.problems:
        complain(f"Stale: {problem}")
    if format == "markdown":
        say_markdown(summary_markdown(summary))
    else:
        from ..status.prometheus import Metrics, Reading

        say_bytes(Metrics(Reading(summary.projects, now)).to_bytes())
    raise typer.Exit(EXIT_STATUS[summary.state])


def _show_team(team: catalog.TeamSessions, project: str | None, as_json: bool) -> NoReturn:
    status = team_status(team, time.time(), project)
    if as_json:
        say_json(status.to_dict())
    else:
        show(*status_lines(status, time.time()))
    raise typer.Exit(EXIT_STATUS[status.state])


def _findings(status: Status) -> Iterator[Text]:
    if status.paused:
        yield labelled("Paused", f"{status.paused} (`nukez resume` ends it)", "red")
    if status.fleet_alert:
        yield labelled("Fleet", f"{status.fleet_alert} See `nukez fleet`.", "red")
    reports = _reports(status)
    for prefix, report in reports:
        for alert in report.alerts:
            yield labelled("Alert", prefix + alert.detail, "red")
            if alert.beside:
                rates = (f"{METRIC_RATES[each.metric].label} {each.values}" for each in alert.beside)
                yield labelled("", f"Beside it: {', '.join(rates)}")
    for reason in status.stale:
        yield labelled("Stale", reason, "yellow")
    for prefix, report in reports:
        for notice in report.notices:
            outlook = (
                "This is no alarm."
                if notice.metric in ONLY_NOTICED
                else "It becomes an alert only if it lasts."
            )
            yield labelled("Notice", f"{prefix}{notice.detail} {outlook}")


def _basis(settings: Settings, status: Status) -> Iterator[Text]:
    """What the verdict rests on."""
    baseline, last = status.baseline, status.baseline.last_active()
    if last is None:
        yield labelled("Sessions", nothing_recorded(settings, status.project))
        return
    if len(baseline.agents) > 1:
        for number, agent in enumerate(baseline.agents):
            report = baseline.current(agent)
            state: str = report.state
            if agent in baseline.silent_agents():
                state = f"silent since {day(baseline.last_active(agent) or 0.0)}, then {state}"
            words = f"{agent}: {state}; baseline of {span_in_words(report)}"
            choice = choice_in_words(baseline.choice(agent))
            yield labelled("" if number else "Agents", f"{words}; {choice}" if choice else words)
    else:
        if not (status.drift.alerts or status.drift.notices):
            yield labelled("Drift", status.drift.summary)
        yield from baseline_lines(baseline, status.agent, status.drift)
    yield labelled("Newest", f"a session active {ago(last, time.time())} ({minute(last)})")
    if erased := baseline.counts["erased"]:
        yield labelled("Erased", f"{count(erased, 'session')}, which this machine still learns from")
    if Consent(settings).private([status.project]):
        yield labelled(
            "Sent", "no: it is excluded, or outside the scope of `nukez init` or `nukez team join`"
        )
    if not status.hooked:
        yield labelled("Hooks", "not installed, so no agent gives a warning as it works: `nukez init`")


def _next_steps(status: Status, project: str | None) -> Iterator[Text]:
    explain = f"{command_for('explain', project)} shows the sessions, and what to try."
    if status.drift.any_alert:
        reset = command_for(
            "baseline reset", project, status.agent if len(status.baseline.agents) > 1 else None
        )
        yield labelled("Next", f"{explain} If the change was intended: {reset}")
    elif any(report.notices for _, report in _reports(status)):
        yield labelled("Next", explain)


def _reports(status: Status) -> list[tuple[str, DriftReport]]:
    """The verdict of each agent that counts, with the words that say whose it is where there are several."""
    several = len(status.baseline.agents) > 1
    return [(f"{agent}: " if several else "", report) for agent, report in status.baseline.verdicts().items()]
