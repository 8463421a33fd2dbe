import time
from collections.abc import Iterator
from typing import Annotated

import typer
from rich.text import Text

from ..drift.report import METRIC_RATES
from ..errors import InputError
from ..home.dates import parse_time
from ..home.settings import Settings, load_settings
from ..signing.keys import find_key
from ..status.project import EXIT_STATUS, project_baseline
from ..verdicts import Baseline
from ..verdicts.choices import BaselineStore, Choice
from ..verdicts.describing import describe, session_to_dict
from ..verdicts.pinning import period_to_pin
from .app import new_app
from .options import AgentOption, OfflineOption, ProjectOption
from .reports import verdict as verdict_report
from .reports.verdict import (
    baseline_lines,
    chosen_agent,
    fresh_project,
    headline,
    labelled,
    nothing_recorded,
    subject,
)
from .sending_verdicts import send_verdicts
from .terminal import JsonOption, UrlOption, YesOption, say_json

command = new_app("Show what a project is compared with, pin a good period, or accept a change.")


@command.command()
def show(
    project: ProjectOption = None,
    agent: AgentOption = None,
    offline: OfflineOption = False,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the sessions that verdicts compare with. Exit status 4 if the service was caught cheating."""
    settings = load_settings(url=url)
    baseline = _print(settings, fresh_project(settings, project, offline), agent, as_json)
    raise typer.Exit(EXIT_STATUS["stale"] if baseline.problems else 0)


@command.command()
def pin(
    start: Annotated[
        str | None, typer.Option("--from", metavar="DATE", help="In UTC. Default: the baseline's first day.")
    ] = None,
    end: Annotated[
        str | None, typer.Option("--to", metavar="DATE", help="Included. Default: the baseline's last day.")
    ] = None,
    project: ProjectOption = None,
    agent: AgentOption = None,
    offline: OfflineOption = False,
    yes: YesOption = False,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compare every later session with a period that you know was good."""
    first = None if start is None else parse_time(start, "--from")
    last = None if end is None else parse_time(end, "--to", end_of_day=True)
    settings = load_settings(url=url)
    name = fresh_project(settings, project, offline, whole=True)
    period = period_to_pin(_recorded(settings, name, agent), agent, first, last, time.time())
    _choose(settings, name, Choice(pinned=period), agent, offline, yes)
    _print(settings, name, agent, as_json)


@command.command()
def reset(
    since: Annotated[
        str | None, typer.Option(metavar="DATE", help="When the change was made, in UTC. Default: now.")
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Learn from all sessions again, which undoes a pin or a reset.")
    ] = False,
    project: ProjectOption = None,
    agent: AgentOption = None,
    offline: OfflineOption = False,
    yes: YesOption = False,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Accept a change that you intended: drop any pin, and learn afresh. Nothing is deleted."""
    now = time.time()
    start = now if since is None else parse_time(since, "--since")
    if everything and since is not None:
        raise InputError("--all and --since contradict each other: give one")
    if start > now:
        raise InputError(f"--since {since} is in the future, and nothing would be judged until then")
    settings = load_settings(url=url)
    name = fresh_project(settings, project, offline)
    _recorded(settings, name, agent)
    _choose(settings, name, Choice() if everything else Choice(reset_at=start), agent, offline, yes)
    _print(settings, name, agent, as_json)


def _choose(
    settings: Settings, project: str, choice: Choice, agent: str | None, offline: bool, yes: bool
) -> None:
    BaselineStore(settings.home).choose(project, choice, agent)
    if key := find_key(settings):
        send_verdicts(settings, key, project, yes, offline=offline)


def _recorded(settings: Settings, project: str, agent: str | None) -> Baseline:
    baseline = project_baseline(settings, project, whole=True)
    if not baseline.sessions:
        raise InputError(nothing_recorded(settings, project))
    chosen_agent(baseline, agent)  # refuses a name that the project doesn't know
    return baseline


def _print(settings: Settings, project: str, named: str | None, as_json: bool) -> Baseline:
    baseline = project_baseline(settings, project)
    agent = chosen_agent(baseline, named)
    report = baseline.current(agent)
    if as_json:
        detail = {
            "metrics": report.to_field()["baseline"],
            "members": [session_to_dict(session) for session in report.baseline],
        }
        say_json(
            {"project": project, "agent": agent, "state": report.state, **describe(baseline, agent), **detail}
        )
    else:
        lines = _lines(settings, project, baseline, agent)
        verdict_report.show(headline(subject(project, baseline, agent), report.state), *lines)
    return baseline


def _lines(settings: Settings, project: str, baseline: Baseline, agent: str | None) -> Iterator[Text]:
    for problem in baseline.problems:
        yield labelled("Problem", problem, "red")
    if not baseline.sessions:
        yield labelled("Sessions", nothing_recorded(settings, project))
        return
    report = baseline.current(agent)
    yield from baseline_lines(baseline, agent, report)
    if report.baseline_receipt_id:
        yield labelled("Receipt", f"{report.baseline_receipt_id}, the newest")
    for number, (metric, band) in enumerate(report.bands.items()):
        rate = METRIC_RATES[metric]
        center, low, high = map(rate.format, (band.center, band.low, band.high))
        words = f"{rate.label:<17}{center:>6}   one session: {low} to {high} {rate.unit}"
        yield labelled("" if number else "Usual", words.rstrip())
    if others := [each for each in baseline.agents if each != agent]:
        yield labelled("Others", f"{', '.join(others)}: give --agent to see one")
