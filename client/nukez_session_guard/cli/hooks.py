"""`nukez hooks install|uninstall|status`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from ..home.dates import minute
from ..home.folder import home_folder
from ..hooks import install as installer
from ..hooks.health import HookHealth, Installation, hook_health, worker_pid
from ..hooks.install import Edit, Scope
from .app import new_app
from .terminal import JsonOption, complain, say, say_json

ScopeOption = Annotated[
    Scope,
    typer.Option(
        "--scope",
        metavar="SCOPE",
        help="user: all your projects. project: this folder, shared. local: this folder, yours.",
    ),
]

command = new_app("Have Claude Code record every session.")


@command.command()
def install(
    scope: ScopeOption = Scope.USER,
    stop_guard: Annotated[
        bool | None,
        typer.Option(help="Send the agent back to work when its last message holds a stop phrase."),
    ] = None,
    nudge: Annotated[bool | None, typer.Option(help="Tell the model of drift, as well as you.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Add the hooks to Claude Code's settings. Options that you leave out stay as they were."""
    home = Path(home_folder())
    edit = installer.install(home, scope, stop_guard=stop_guard, nudge=nudge)
    if as_json:
        say_json(_edit_dict(edit))
    else:
        say(describe_install(edit))
    for fault in hook_health(home, time.time()).faults:
        complain(f"warning: {fault}")


@command.command()
def uninstall(scope: ScopeOption = Scope.USER, as_json: JsonOption = False) -> None:
    """Take our hooks, and no others, out of Claude Code's settings."""
    home = Path(home_folder())
    edit = installer.uninstall(home, scope)
    if as_json:
        say_json(_edit_dict(edit))
    else:
        say(f"Removed the hooks from {edit.path}{_backup(edit)}" if edit.changed else f"None in {edit.path}")
    for other in hook_health(home, time.time()).installations:
        complain(f"Still in {other.path}: `nukez hooks uninstall --scope {other.scope}` removes those.")


@command.command()
def status(
    scope: Annotated[
        Scope | None, typer.Option("--scope", metavar="SCOPE", help="List only this scope's hooks.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show where the hooks are, when one last fired, and what went wrong."""
    home = Path(home_folder())
    health = hook_health(home, time.time())
    installations = [each for each in health.installations if scope in (None, each.scope)]
    if as_json:
        say_json(_status_dict(health, installations, worker_pid(home)))
    else:
        _print_status(health, installations, worker_pid(home))


def describe_install(edit: Edit) -> str:
    if edit.changed:
        return f"Installed the hooks in {edit.path}{_backup(edit)}"
    return f"The hooks are already in {edit.path}"


def _backup(edit: Edit) -> str:
    return f" (backup: {edit.backup})" if edit.backup else ""


def _edit_dict(edit: Edit) -> dict[str, object]:
    return {"path": str(edit.path), "changed": edit.changed, "backup": edit.backup and str(edit.backup)}


def _status_dict(health: HookHealth, installations: list[Installation], pid: int | None) -> dict[str, object]:
    return {
        "installed": [
            {
                "scope": each.scope,
                "path": str(each.path),
                "stop_guard": each.command.stop_guard,
                "nudge": each.command.nudge,
            }
            for each in installations
        ],
        "last_fired": health.last_fired,
        "worker_pid": pid,
        "faults": health.faults,
        "delivery_error": health.delivery_error,
        "last_error": health.last_error and {"message": health.last_error, "time": health.last_error_at},
    }


def _print_status(health: HookHealth, installations: list[Installation], pid: int | None) -> None:
    for each in installations:
        options = ", stop guard" * each.command.stop_guard + ", nudge" * each.command.nudge
        say(f"Installed:   {each.path} ({each.scope}{options})")
    if not installations:
        say("Installed:   no. Run `nukez hooks install`")
    say(f"Last fired:  {minute(health.last_fired) if health.last_fired else 'never'}")
    say(f"Worker:      {f'running (process {pid})' if pid else 'idle; the next hook starts it'}")
    for fault in health.faults:
        say(f"Fault:       {fault}")
    if health.delivery_error:
        say(f"Delivery:    {health.delivery_error}")
    if health.last_error_at and health.last_error not in (*health.faults, health.delivery_error):
        say(f"Last error:  {minute(health.last_error_at)}: {health.last_error}")
