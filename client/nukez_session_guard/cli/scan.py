"""`nukez scan`."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from nukez_analysis.costs import cost_as_data
from nukez_analysis.session import Session

from ..agents.discovery import places
from ..errors import InputError
from ..history import History, LocalSession, Scan
from ..history.projects import save_alias
from ..home.dates import parse_time
from ..home.settings import Settings, load_settings
from ..locker.consent import Consent
from ..sessions import catalog
from ..verdicts.comparing import changes_among
from ..verdicts.survey import chosen_project, judge, known_transcripts, name_sessions, survey
from .options import OnlyOption, PathsArgument, RenameOption
from .page_files import page_path, save_page
from .reports.scan import report
from .terminal import JsonOption, UrlOption, complain, console, say, say_json, warn

NOTHING_READ = 1


def command(
    paths: PathsArgument = None,
    only: OnlyOption = None,
    project: RenameOption = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="Only sessions begun since then (UTC), as in 2026-03-01."),
    ] = None,
    alias: Annotated[
        list[str] | None, typer.Option(metavar="OLD=NEW", help="From now on, count project OLD as NEW.")
    ] = None,
    details: Annotated[
        bool, typer.Option("--details", help="Add each project's rates by period, model and version.")
    ] = False,
    attest: Annotated[
        bool, typer.Option("--attest", help="Sign the sessions and send them to the service.")
    ] = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a report with charts.")
    ] = None,
    anonymize: Annotated[bool, typer.Option("--anonymize", help="Leave names out of that report.")] = False,
    url: UrlOption = None,
    json: JsonOption = False,
) -> None:
    """Say which projects drift, what changed, and what they cost. Needs no service and no key."""
    settings, earliest = load_settings(url=url), 0.0 if since is None else parse_time(since, "--since")
    if anonymize and html is None:
        raise InputError("--anonymize applies to the report: add --html FILE")
    html = html and page_path(html)
    chosen_project(settings, project)
    for pair in alias or ():
        if "=" not in pair:
            raise InputError(f"--alias {pair} lacks the new name: write --alias OLD=NEW")
        save_alias(settings.home, *pair.split("=", 1))

    scan = _read(settings, paths)
    named = name_sessions(
        settings, [each for each in scan.sessions if not only or each.project in only], project
    )
    transcripts = known_transcripts(settings, named, record=None if paths else scan.sessions)
    record = catalog.own(settings, transcripts=transcripts)
    found = _selected(record, named, only or [], whole=not paths)
    catalog.check_projects_known(only or [], {each.project for each in (*scan.sessions, *found)})
    shown = [each for each in found if each.snapshot.start >= earliest]
    warnings = [*scan.warnings, *_idle_warnings(scan, paths or [])]
    if found and not shown:
        warnings.append(f"no session began since {since}")
    if not (paths or found or scan.idle):
        looked = ", ".join(map(str, places()))
        warnings.append(f"there is no agent's history here: name a transcript or a folder. Tried {looked}")

    # A verdict on each session takes a replay of all of them, which the tables don't need.
    judged = judge(settings, shown, transcripts) if json or html else []
    if json:
        listed = [each.to_dict() for each in judged]
        say_json({"sessions": listed, "cost": cost_as_data(shown), "warnings": warnings})
    elif shown:
        projects, changes = survey(settings, shown, transcripts), changes_among(settings.home, shown)
        idle = 0 if only else len(scan.idle)
        _print_report(report(projects, changes, record, idle, only or [], details=details))
    warn(*warnings)
    if not found:
        raise typer.Exit(NOTHING_READ)
    tell = complain if json else say
    if html:
        _write_html(settings, html, judged, anonymize, tell)
    if attest:
        _attest(settings, [each for each in named if each.snapshot.start >= earliest], named, tell)


def _attest(
    settings: Settings, sessions: list[LocalSession], past: list[LocalSession], tell: Callable[..., None]
) -> None:
    from ..recording.recorder import backfill

    tell(*backfill(settings, sessions, past).lines())
    if private := Consent(settings).private({each.project for each in sessions}):
        tell(f"Not sent, as excluded or outside the scope of `nukez init`: {', '.join(sorted(private))}")


def _selected(
    record: list[Session], named: list[LocalSession], only: list[str], whole: bool
) -> list[Session]:
    """The `whole` record has the sessions that were signed without a transcript too."""
    ids, projects = {each.id for each in named}, {*only, *(each.project for each in named)}
    if whole:
        return [each for each in record if not only or each.project in projects]
    return [each for each in record if each.transcript and each.id in ids]


def _read(settings: Settings, paths: list[Path] | None) -> Scan:
    with reading_progress() as progress:
        return History(settings.home).update_all(paths or None, progress, parallel=True)


@contextmanager
def reading_progress() -> Iterator[Callable[[int, int], None]]:
    if not sys.stderr.isatty():

        def announce(done: int, total: int) -> None:
            if not done:
                complain(f"Reading {total / 1e6:,.1f} MB of transcripts")

        yield announce
        return
    from rich.progress import BarColumn, DownloadColumn, Progress

    columns = ("Reading", BarColumn(), DownloadColumn())
    # Refreshing by itself would take a thread, and reading forks this process.
    with Progress(*columns, console=console(stderr=True), transient=True, auto_refresh=False) as bar:
        task = bar.add_task("", total=None)

        def advance(done: int, total: int) -> None:
            if not done or done - bar.tasks[0].completed > total / 50:
                bar.update(task, completed=done, total=total, refresh=True)

        yield advance


def _idle_warnings(scan: Scan, named: list[Path]) -> list[str]:
    """Any folder holds a few sessions without calls. They matter when asked for, or when they are all."""
    asked = {Path(os.path.abspath(path)) for path in named}
    return [
        f"{path} has no tool call of its own, so there is nothing to measure"
        for path in scan.idle
        if path in asked or not scan.sessions
    ]


def _print_report(lines: Iterable[str]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    typer.echo("\n".join(lines), color=False if os.environ.get("NO_COLOR") else None)


def _write_html(
    settings: Settings, path: Path, judged: list[Session], anonymize: bool, tell: Callable[..., None]
) -> None:
    from .reports.html import html_report

    page, key = html_report(settings, judged, anonymize)
    save_page(path, page, tell)
    if key:
        tell("For your eyes only, since the report does not say so:", *(f"  {line}" for line in key))
