"""`nukez watch`."""

import json as jsonlib
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Annotated

import typer
from rich.console import Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from nukez_analysis.session import Session
from nukez_analysis.states import alert_messages
from nukez_protocol.rates import BLIND_EDIT_RATE, READS_PER_CHANGE, RESEARCH_PER_CHANGE

from ..agents.discovery import places
from ..errors import TranscriptError
from ..history.projects import check_name
from ..home.settings import load_settings
from ..recording.watching import Watcher
from .options import OnlyOption, PathsArgument, RenameOption
from .reports.scan import STATE_STYLES
from .terminal import UrlOption, complain, console, plain

_POLL_SECONDS = 1.0

Show = Callable[[Watcher], None]

_RATES = {"read:edit": READS_PER_CHANGE, "research": RESEARCH_PER_CHANGE, "blind": BLIND_EDIT_RATE}


def command(
    paths: PathsArgument = None,
    only: OnlyOption = None,
    project: RenameOption = None,
    attest: Annotated[
        bool | None,
        typer.Option(
            help="Sign the sessions and send them. Default: send what you agreed to in `nukez init`."
        ),
    ] = None,
    once: Annotated[bool, typer.Option("--once", help="Show what is running now, and stop.")] = False,
    url: UrlOption = None,
    json: Annotated[bool, typer.Option("--json", help="Print a line of JSON at each change.")] = False,
) -> None:
    """Follow running sessions in a live table, with no hooks. Ctrl-C stops it."""
    settings = replace(load_settings(url=url), needs_agreement=not attest)
    for path in paths or ():
        if not path.exists():
            raise TranscriptError(f"{path} does not exist: name a transcript, or a folder of them")
    watcher = Watcher(
        settings, paths or None, project, attest is not False, [check_name(name) for name in only or ()]
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    watched = paths or [place for place in places() if place.exists()]
    complain(f"Watching {', '.join(map(str, watched)) or 'for the first session of any agent'}")
    watcher.catch_up()
    with _display(json, once) as show:
        with suppress(KeyboardInterrupt):
            while not once:
                watcher.poll(time.time())
                show(watcher)
                time.sleep(_POLL_SECONDS)
        watcher.close(time.time(), ended=not once)
        show(watcher)


@contextmanager
def _display(json: bool, once: bool) -> Iterator[Show]:
    screen = console()
    if screen.is_terminal and not json and not once:
        with Live(console=screen, auto_refresh=False) as live:
            yield lambda watcher: live.update(_view(watcher), refresh=True)
        return
    shown = None

    def show_changes(watcher: Watcher) -> None:
        nonlocal shown
        state = {"sessions": [each.to_dict() for each in watcher.sessions], "warnings": watcher.warnings}
        if state != shown and json:
            print(jsonlib.dumps(state), flush=True)
        elif state != shown:
            screen.print(_view(watcher))
        shown = state

    yield show_changes


def _view(watcher: Watcher) -> Group:
    table = Table(box=None, pad_edge=False, padding=(0, 0, 0, 1))
    table.add_column("project", max_width=17, no_wrap=True, overflow="crop")
    table.add_column("session")
    for name in ("calls", *_RATES, "int", "idle"):
        table.add_column(name, justify="right")
    table.add_column("state")
    newest_first = watcher.sessions[::-1]
    for each in newest_first:
        table.add_row(*_row(each))
    alerts = [
        f"{each.project}: {message}"
        for each in newest_first
        for message in alert_messages(each.snapshot.drift or {})
    ]
    return Group(
        table if newest_first else Text("No session has run in the last half hour.", "dim"),
        *(Text(plain(line), "red") for line in dict.fromkeys(alerts)),
        *(Text(plain(f"warning: {line}"), "yellow") for line in watcher.warnings),
    )


def _row(session: Session) -> list[str | Text]:
    snapshot, state = session.snapshot, (session.snapshot.drift or {})["state"]
    idle = max(0, int(time.time() - snapshot.timestamp))
    return [
        plain(snapshot.project_id),
        plain(snapshot.session_id[:8]),
        f"{snapshot.total_tool_calls:,}",
        *(rate.format(rate.of(snapshot)) for rate in _RATES.values()),
        str(snapshot.total_interrupts),
        f"{idle}s" if idle < 60 else f"{idle // 60}m" if idle < 3600 else ">1h",
        Text(state, STATE_STYLES[state]),
    ]
