"""`nukez hooks install|uninstall|status`."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

from nukez_analysis.dates import minute

from ..agents.hooks.protocol import Scope
from ..agents.hooks.registry import all_hooks
from ..agents.registry import title_of
from ..errors import InputError
from ..home.folder import home_folder
from ..home.settings import load_settings
from ..hooks import install as installer
from ..hooks.install import Edit
from ..hooks.launch import worker_pid
from ..locker.consent import Consent
from ..status.hooks import HookHealth, Installation, hook_health, install_command
from .app import new_app
from .terminal import JsonOption, complain, say, say_json, warn

ScopeOption = Annotated[
    Scope,
    typer.Option(
        "--scope",
        metavar="SCOPE",
        help="user: all your projects. project: this folder, shared. local: this folder, yours.",
    ),
]
AgentOption = Annotated[
    list[str] | None,
    typer.Option(
        "--agent",
        metavar="NAME",
        help=f"Only this agent's hooks: {', '.join(all_hooks())}. May be repeated.",
    ),
]

command = new_app("Have your coding agents record every session.")


@command.command()
def install(
    scope: ScopeOption = Scope.USER,
    agents: AgentOption = None,
    stop_guard: Annotated[
        bool | None,
        typer.Option(help="Send the agent back to work when its last message holds a stop phrase."),
    ] = None,
    nudge: Annotated[bool | None, typer.Option(help="Tell the model of drift, as well as you.")] = None,
    status_line: Annotated[
        bool | None, typer.Option(help="Show the verdict in the agent's status line, unless you have one.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Add the hooks to each agent that is installed. Options that you leave out stay as they were."""
    home = Path(home_folder())
    options = {"stop_guard": stop_guard, "nudge": nudge, "status_line": status_line}
    edits = installer.install(home, scope, agents or (), **options)
    (complain if as_json else say)(*describe_install(edits, agents or ()))
    for edit in edits:
        if status_line and edit.place.hooks.has_status_line and edit.command and not edit.command.status_line:
            complain("You have a status line, which stays. It can pipe its input to `nukez statusline`.")
    raise_errors(edits)
    if not Consent(load_settings()).given:
        complain("The hooks send nothing until you agree to a service, with `nukez init`.")
    if as_json:
        say_json(_edits_dict(edits))
    warn(*hook_health(home, time.time()).faults)


@command.command()
def uninstall(
    scope: ScopeOption = Scope.USER, agents: AgentOption = None, as_json: JsonOption = False
) -> None:
    """Take our hooks, and no others, out of the agents' settings."""
    home = Path(home_folder())
    edits = installer.uninstall(home, scope, agents or ())
    removed = [f"Removed the hooks from {each.place.path}{_backup(each)}" for each in edits if each.changed]
    if not as_json:
        say(*removed)
    raise_errors(edits)
    if as_json:
        say_json(_edits_dict(edits))
    elif not removed:
        say(f"None in {', '.join(str(each.place.path) for each in edits) or 'that scope'}")
    for other in hook_health(home, time.time()).installations:
        if other.place.scope is not scope:
            complain(
                f"Still in {other.place.path}: {install_command(other.place, 'uninstall')} removes those."
            )
    name_remaining_plugins()


@command.command()
def status(
    scope: Annotated[
        Scope | None, typer.Option("--scope", metavar="SCOPE", help="List only this scope's hooks.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Exit 1 unless hooks are installed, and will run.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Show where the hooks are, when one last fired, and what went wrong."""
    home = Path(home_folder())
    health = hook_health(home, time.time())
    installations = [each for each in health.installations if scope in (None, each.place.scope)]
    faults = health.why_unwatched(scope)
    if as_json:
        say_json(_status_dict(health, installations, worker_pid(home)) | {"faults": faults})
    else:
        _print_status(health, installations, worker_pid(home))
    raise typer.Exit(1 if check and faults else 0)


def describe_install(edits: Sequence[Edit], agents: Sequence[str]) -> Iterator[str]:
    """What was done, and what the user has yet to do."""
    for edit in edits:
        place = edit.place
        if edit.error:
            continue
        if edit.changed:
            yield f"Installed the hooks in {place.path}{_backup(edit)}"
        else:
            yield f"The hooks are already in {place.path}"
        if awaits := place.hooks.awaited_approval(place.path):
            yield f"{title_of(place.agent)} runs no hook until you trust it: {awaits}."
    for agent in installer.chosen_agents(agents):
        if all(edit.place.agent != agent for edit in edits):
            yield f"{title_of(agent)} has no such scope, so it got no hooks: use `--scope project`."


def name_remaining_plugins() -> None:
    for agent, removal in installer.enabled_plugins().items():
        complain(f"{title_of(agent)} still has the plugin, which goes on recording: `{removal}` removes it.")


def raise_errors(edits: Sequence[Edit]) -> None:
    if errors := [edit.error for edit in edits if edit.error]:
        raise InputError("; ".join(errors))


def _backup(edit: Edit) -> str:
    return f" (backup: {edit.backup})" if edit.backup else ""


def _edits_dict(edits: Sequence[Edit]) -> dict[str, object]:
    """All the files, and at the top the first one, where programs written for a single agent look."""
    files = [
        {
            "agent": edit.place.agent,
            "path": str(edit.place.path),
            "changed": edit.changed,
            "backup": edit.backup and str(edit.backup),
        }
        for edit in edits
    ]
    return {**(files[0] if files else {}), "files": files}


def _status_dict(health: HookHealth, installations: list[Installation], pid: int | None) -> dict[str, object]:
    return {
        "installed": [
            {
                "agent": each.place.agent,
                "scope": each.place.scope,
                "path": str(each.place.path),
                "stop_guard": each.command.stop_guard,
                "nudge": each.command.nudge,
                "status_line": each.command.status_line,
                "trusted": each.awaits is None,
                "outdated": each.outdated,
            }
            for each in installations
        ],
        "plugins": health.plugins,
        "last_fired": health.last_fired,
        "worker_pid": pid,
        "delivery_error": health.delivery_error,
        "last_error": health.last_error and {"message": health.last_error, "time": health.last_error_at},
    }


def _print_status(health: HookHealth, installations: list[Installation], pid: int | None) -> None:
    for each in installations:
        place, options = each.place, each.command
        extras = ", stop guard" * options.stop_guard + ", nudge" * options.nudge
        extras += ", status line" * options.status_line
        say(f"Installed:   {place.path} ({title_of(place.agent)}, {place.scope}{extras})")
        if each.awaits:
            say(f"             Not trusted yet, so they don't run: {each.awaits}")
        if each.outdated:
            say(f"             Not as this release writes them: {install_command(place)} updates them")
    for agent in health.plugins:
        say(f"Installed:   as a plugin of {title_of(agent)}")
    if not (installations or health.plugins):
        say("Installed:   no. Run `nukez hooks install`")
    say(f"Last fired:  {minute(health.last_fired) if health.last_fired else 'never'}")
    say(f"Worker:      {f'running (process {pid})' if pid else 'idle; the next hook starts it'}")
    for fault in health.faults:
        say(f"Fault:       {fault}")
    if health.delivery_error:
        say(f"Delivery:    {health.delivery_error}")
    if health.last_error_at and health.last_error not in (*health.faults, health.delivery_error):
        say(f"Last error:  {minute(health.last_error_at)}: {health.last_error}")
