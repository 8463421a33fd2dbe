import shlex
import signal
import sys
import time
from contextlib import suppress
from dataclasses import asdict
from typing import Annotated, Any

import typer

from .terminal import JsonOption, complain, console, say, say_json


def command(
    keep: Annotated[
        bool, typer.Option("--keep", help="Keep the service running, and print its dashboard's link.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Watch a simulated fleet degrade and be caught, against a real service in a scratch folder."""
    from ..demo.simulation import Simulation
    from ..demo.stage import stage
    from ..home.installation import require_service
    from .reports.demo import Story, links

    require_service("the demo")
    for name in ("SIGTERM", "SIGHUP"):  # or the service would outlive us
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    out = console()
    out.quiet = as_json
    story = Story(out)
    story.begin()
    with stage() as settings:
        simulation = Simulation(settings, time.time())
        outcome = story.tell(simulation)
        places = links(simulation, outcome.receipt_id) if keep else {}
        if as_json:
            say_json({"simulated": True, **asdict(outcome), **places})
        else:
            _say_what_next(places)
        if not outcome.as_told:
            complain("nukez: the demo did not go as it should: please report its output")
            raise typer.Exit(1)
        with suppress(KeyboardInterrupt):
            while keep:
                time.sleep(3600)


def _say_what_next(places: dict[str, Any]) -> None:
    say("")
    if not places:
        say("See it in your browser:    nukez demo --keep")
        say("Look at your own sessions: nukez scan")
        say("Watch them from now on:    nukez init")
        say("Try a change on your code: nukez trial --help")
        return
    say(f"Dashboard  {places['dashboard']}")
    say(f"Receipt    {places['receipt']}")
    for words in ("explain --project checkout", "fleet"):
        say(f"Try        NUKEZ_HOME={shlex.quote(places['home'])} nukez {words}")
    say("The service is running. Ctrl-C stops it, and deletes the scratch folder.")
