"""`nukez erase`."""

import shlex
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from itertools import groupby
from operator import attrgetter
from typing import Annotated, Any

import typer

from nukez_analysis.dates import day
from nukez_analysis.words import count

from ..errors import InputError
from ..history.exclusions import Exclusions
from ..history.projects import check_name
from ..home.dates import parse_time
from ..home.settings import load_settings, saved_withdrawals
from ..ownership.erasing import Erasure, erase_copies
from ..ownership.finding import Finder, Selection, SessionToErase
from ..signing.handler import require_key
from .records import showing_records
from .sending_verdicts import send_verdicts
from .terminal import JsonOption, UrlOption, YesOption, complain, confirm, say, say_json


def command(
    project: Annotated[str | None, typer.Option("--project", metavar="NAME", help="Its sessions.")] = None,
    before: Annotated[
        str | None, typer.Option("--before", metavar="DATE", help="Sessions that ended before then, in UTC.")
    ] = None,
    session: Annotated[str | None, typer.Option("--session", metavar="ID", help="One session.")] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Every session of your key, and of those that it replaced.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")] = False,
    yes: YesOption = False,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Erase your sessions for good, wherever they were sent. It asks first, and exits 1 if any stay."""
    wanted = Selection(
        None if project is None else check_name(project),
        None if session is None else check_name(session, "a session's id"),
        None if before is None else parse_time(before, "--before"),
    )
    if everything != (wanted == Selection()):
        raise InputError("give either --all, or any of --project, --before and --session")
    settings = load_settings(url=url)
    key = require_key(settings)
    finder = Finder(settings, key, wanted)
    copies = finder.find()
    projects, done = _by_project(copies.sessions.values()), Erasure()
    services = dict.fromkeys(each.settings.url for each in copies.lockers if each.listed or each.unlisted)
    show = complain if as_json else say
    places = " and ".join(services) or "this machine"
    show(f"These would go from {places}:" if projects else "No session of your key matches.")
    for each in projects:
        span = " to ".join(dict.fromkeys(day(each[end]) for end in ("first", "last")))
        held = f"{count(each['sessions'], 'session')}, {count(each['snapshots'], 'snapshot')}"
        show(f"  {each['project']}: {held}, {span}")
    for left in copies.remainders:
        matching = count(left.sessions or 0, "matching session")
        staying = f"{matching} will stay" if left.sessions else "Matching sessions may stay"
        complain(f"{staying}: {left.reason}")
    with showing_records() as records:
        if projects and not dry_run:
            confirm("Erase them for good?", yes, "Nothing was erased.")
            done = erase_copies(settings, key, finder, copies, _show_progress)
            show(f"Erased {count(done.erased, 'snapshot')}. Those sessions are never sent again.")
            show("The service's backups, and copies that you or others have saved, are not erased.")
            # Whoever has withdrawn their agreement means --yes for the erasure alone.
            agreed = yes and settings.url not in saved_withdrawals(settings.home)
            for each in projects:
                send_verdicts(settings, key, each["project"], agreed, figures=False)
            if wanted == Selection(project=wanted.project) and wanted.project:
                _advise_excluding(Exclusions(settings.home), wanted.project)
    if as_json:
        of_former_keys: Counter[str] = Counter()
        for left in copies.remainders:
            of_former_keys += {left.key: left.sessions or 0} if left.key != key.identity else Counter()
        stay = {"stay": [asdict(each) for each in copies.remainders], "of_former_keys": of_former_keys}
        say_json({"projects": projects, "dry_run": dry_run, **stay, **asdict(done), "records": records})
    if done.unconfirmed:
        complain(
            f"nukez: the service neither lists nor erases {count(done.unconfirmed, 'snapshot')} that it gave "
            "receipts for: ask its operator what became of them"
        )
    if done.unconfirmed or (copies.remainders and not dry_run):
        raise typer.Exit(1)


def _by_project(sessions: Iterable[SessionToErase]) -> list[dict[str, Any]]:
    rows, name = [], attrgetter("project")
    for project, group in groupby(sorted(sessions, key=name), name):
        own = list(group)
        times = [each.last_timestamp for each in own]
        counts = {"project": project, "sessions": len(own), "snapshots": sum(each.snapshots for each in own)}
        rows.append(counts | {"first": min(times), "last": max(times)})
    return rows


def _advise_excluding(exclusions: Exclusions, project: str) -> None:
    if not exclusions.covers(project):
        complain(f"Its new sessions are still sent. To stop that: nukez exclude {shlex.quote(project)}")


def _show_progress(erased: int) -> None:
    if erased % 2048 == 0:
        complain(f"{erased} erased")
