import time
from collections.abc import Iterator

import typer
from rich.text import Text

from ..home.dates import ago, minute
from ..home.settings import Settings, load_settings
from ..status.project import EXIT_STATUS, Status, project_status
from .reports.verdict import (
    OfflineOption,
    ProjectOption,
    baseline_lines,
    command_for,
    fresh_project,
    headline,
    labelled,
    nothing_recorded,
    show,
)
from .terminal import JsonOption, UrlOption, say_json


def command(
    project: ProjectOption = None,
    offline: OfflineOption = False,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say whether a project's agents behave as they used to.

    Exit status: 0 steady, 3 learning, 4 stale, 5 drifting, 6 fleet_alert, 7 paused.
    """
    settings = load_settings(url=url)
    status = project_status(settings, fresh_project(settings, project, offline))
    if as_json:
        say_json(status.to_dict())
    else:
        show(headline(status.project, status.state), *_findings(status), *_grounds(settings, status))
        if status.drift.any_alert:
            explain, reset = command_for("explain", project), command_for("baseline reset", project)
            show(labelled("Next", f"{explain} shows the sessions. If the change was intended: {reset}"))
    raise typer.Exit(EXIT_STATUS[status.state])


def _findings(status: Status) -> Iterator[Text]:
    if status.paused:
        yield labelled("Paused", f"{status.paused} (`nukez resume` ends it)", "red")
    if status.fleet_alert:
        yield labelled("Fleet", f"{status.fleet_alert} See `nukez fleet`.", "red")
    for alert in status.drift.alerts:
        yield labelled("Alert", alert.detail, "red")
    for reason in status.stale:
        yield labelled("Stale", reason, "yellow")


def _grounds(settings: Settings, status: Status) -> Iterator[Text]:
    last = status.baseline.last_active
    if last is None:
        yield labelled("Sessions", nothing_recorded(settings, status.project))
        return
    if not status.drift.any_alert:
        yield labelled("Drift", status.drift.summary)
    yield from baseline_lines(status.baseline, status.drift)
    yield labelled("Newest", f"a session active {ago(last, time.time())} ({minute(last)})")
    if not status.hooked:
        yield labelled("Hooks", "not installed, so Claude Code gives no warning as it works: `nukez init`")
