import json
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from enum import StrEnum
from typing import Annotated

import typer

from nukez_analysis.dates import minute

from ..drift.pooling import check_alert_threshold
from ..errors import InputError, NukezError, ServiceError, StateError
from ..fleet import team
from ..fleet.alarms import Alarm, Command
from ..fleet.chat_formats import Format, format_of
from ..fleet.outages import Lookout
from ..fleet.store import FleetStore
from ..fleet.view import DEFAULT_THRESHOLD
from ..fleet.watch import Look, look, look_at_team, sound_alarms, sound_project_alarms
from ..fleet.webhooks import Webhook
from ..home.settings import load_settings
from ..sessions import catalog
from ..status.project import EXIT_STATUS
from .app import new_app
from .options import TeamNameOption, TeamOption
from .reports.fleet import gist, report
from .reports.verdict import show
from .terminal import JsonOption, UrlOption, complain, console, read_secret, say, say_json, say_result

command = new_app(
    "Show the last hour's sessions, yours and your teammates', and whether they drift together.\n\n"
    "Exit status: 0 no alert, 4 a locker couldn't be read or verified, or an alarm failed, 6 a fleet alert."
)


class Trigger(StrEnum):
    FLEET = "fleet"
    PROJECT = "project"


@command.callback(invoke_without_command=True, no_args_is_help=False)
def fleet(
    context: typer.Context,
    watch: Annotated[bool, typer.Option("--watch", help="Keep looking, until Ctrl-C.")] = False,
    interval: Annotated[float, typer.Option(metavar="SECONDS", help="The time between looks.")] = 10.0,
    threshold: Annotated[
        float, typer.Option(metavar="FRACTION", help="The share of sessions that makes an alert.")
    ] = DEFAULT_THRESHOLD,
    webhook: Annotated[
        str | None,
        typer.Option(metavar="URL", envvar="NUKEZ_WEBHOOK_URL", help="Post alerts and outages to this URL."),
    ] = None,
    webhook_format: Annotated[
        Format | None,
        typer.Option(envvar="NUKEZ_WEBHOOK_FORMAT", help="Default: what its URL shows, else slack."),
    ] = None,
    execute: Annotated[
        str | None,
        typer.Option("--exec", metavar="COMMAND", help="Run this on a fleet alert, such as 'nukez pause'."),
    ] = None,
    on_outage: Annotated[
        str | None,
        typer.Option(
            "--exec-on-outage",
            metavar="COMMAND",
            help="Run this when sessions can't be read, and on recovery.",
        ),
    ] = None,
    on: Annotated[
        Trigger, typer.Option(help="With project, --webhook and --exec also fire when one project drifts.")
    ] = Trigger.FLEET,
    metrics: Annotated[
        str | None,
        typer.Option(metavar="[HOST:]PORT", help="With --watch: serve Prometheus. Default host: 127.0.0.1."),
    ] = None,
    of_team: TeamOption = False,
    team_name: TeamNameOption = None,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    if context.invoked_subcommand:
        return
    check_alert_threshold(threshold)
    if not 0 < interval <= 3600:
        raise InputError(f"--interval must be above 0 and at most 3600 seconds, not {interval:g}")
    if metrics is not None and not watch:
        raise InputError("--metrics needs --watch. For one look: nukez status --format prometheus")
    settings = load_settings(url=url)
    store = FleetStore(settings.home)
    posts = [] if webhook is None else [Webhook(webhook, webhook_format or format_of(webhook), store)]
    # A command goes first, so that a slow webhook can't delay a pause.
    alarms: list[Alarm] = [*([] if execute is None else [Command(execute)]), *posts]
    if on is Trigger.PROJECT and not alarms:
        raise InputError("--on project has nothing to set off: add --webhook, NUKEZ_WEBHOOK_URL or --exec")
    watched = f"{settings.url} {team_name or of_team}"
    lookout = Lookout(store, [*([] if on_outage is None else [Command(on_outage)]), *posts], watched)

    def take_look() -> Look:
        try:
            if of_team or team_name:
                return look_at_team(catalog.team(settings, team_name), time.time(), threshold)
            return look(settings, time.time(), threshold)
        except NukezError:
            complain(*lookout.report(None, time.time()))
            raise

    def sound(seen: Look) -> list[str]:
        failures = sound_alarms(settings, seen, alarms)
        failures += sound_project_alarms(settings, seen, alarms) if on is Trigger.PROJECT else ()
        return list(dict.fromkeys([*failures, *lookout.report(seen, seen.at)]))

    if watch:
        with suppress(KeyboardInterrupt), ExitStack() as stack:
            publish = None
            if metrics is not None:
                from .serving import serving  # It loads prometheus-client.

                publish = stack.enter_context(serving(settings, metrics, interval))
            _watch(take_look, sound, publish or (lambda _: None), interval, as_json)
    else:
        _look_once(take_look(), sound, as_json)


def _look_once(seen: Look, sound: Callable[[Look], list[str]], as_json: bool) -> None:
    if as_json:
        say_json(seen.to_dict())
    else:
        show(*report(seen))
    failures = sound(seen)
    complain(*failures)
    if seen.fleet.health.fleet_alert:
        raise typer.Exit(EXIT_STATUS["fleet_alert"])
    raise typer.Exit(0 if seen.complete and not failures else EXIT_STATUS["stale"])


def _watch(
    take_look: Callable[[], Look],
    sound: Callable[[Look], list[str]],
    publish: Callable[[Look | None], None],
    interval: float,
    as_json: bool,
) -> None:
    shown: object = None
    complaints: list[str] = []
    while True:
        try:
            seen = take_look()
            failures = sound(seen)
            publish(seen)
        # A full disk or a busy file must not end the watch, nor an outage while we look for our team.
        except (StateError, ServiceError) as error:
            failures = [str(error)]
            publish(None)
        else:
            if (sys.stdout.isatty() and not as_json) or gist(seen) != shown:
                shown, complaints = gist(seen), []
                _print_look(seen, as_json)
        complain(*(failure for failure in failures if failure not in complaints))
        complaints = failures
        time.sleep(interval)


def _print_look(seen: Look, as_json: bool) -> None:
    if as_json:
        say(json.dumps({"time": seen.at, **seen.to_dict()}))
        return
    console().clear()  # does nothing in a file or a pipe
    say(minute(seen.at))
    show(*report(seen))


@command.command()
def add(
    name: Annotated[str, typer.Argument(help="What to call the teammate.")],
    token: Annotated[
        str, typer.Argument(help="From their `nukez share`. Default: pasted, or piped in.")
    ] = "-",
    as_json: JsonOption = False,
) -> None:
    """Add a teammate's sessions to the fleet, or renew their token."""
    text = read_secret(token, "token")
    teammate, refresh = team.add_teammate(load_settings(), name, text, time.time())
    facts = {"name": teammate.name, "signer_identity": teammate.signer, "url": teammate.url}
    say_result(as_json, facts, f"Added {teammate.name}, who signs as {teammate.signer} at {teammate.url}.")
    for trouble in refresh.warnings:
        complain(f"Their locker can't be read now: {trouble}")


@command.command()
def remove(name: str, as_json: JsonOption = False) -> None:
    """Forget a teammate, their token and their snapshots."""
    team.remove_teammate(load_settings(), name)
    say_result(as_json, {"removed": name}, f"Removed {name}.")
