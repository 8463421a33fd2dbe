"""`nukez run -- COMMAND`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from ..agents.claude_code.discovery import projects_folder
from ..baseline.survey import chosen_project
from ..history import History
from ..home.settings import Settings, load_settings
from ..hooks.follower import Follower
from ..hooks.run import Run
from ..locker.delivery import Delivery
from ..recording.recorder import Recorder
from ..signing.keys import find_key
from .terminal import JsonOption, UrlOption, complain, say_json

_NOT_ATTESTED = 3
_NOT_EXECUTABLE, _NOT_FOUND = 126, 127


def command(
    words: Annotated[list[str], typer.Argument(metavar="-- COMMAND", help="The agent and its arguments.")],
    url: UrlOption = None,
    project: Annotated[str | None, typer.Option(metavar="NAME", help="The project of its sessions.")] = None,
    deadline: Annotated[
        float,
        typer.Option(min=0, max=86400, metavar="SECONDS", help="How long to try delivering afterwards."),
    ] = 20,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit 3 if the command succeeds but is not attested.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Run an agent, as in CI, and attest what it did. Exits as the command does."""
    settings = load_settings(url=url)
    settings = replace(settings, project=chosen_project(settings, project))
    settings.service_url()
    run = _prepare(settings)
    try:
        status = run.execute(words)
    except OSError as error:
        _note(f"can't run {words[0]}: {error.strerror}")
        raise typer.Exit(_NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_EXECUTABLE) from None
    followers, delivery = run.finish(deadline)
    sessions = [_describe(follower, run) for follower in followers]
    _report(followers, delivery)
    if as_json:
        say_json({"exit_status": status, "sessions": sessions, "waiting": delivery.waiting})
    attested = bool(sessions) and all(session["delivered"] for session in sessions)
    raise typer.Exit(status or (_NOT_ATTESTED if strict and not attested else 0))


def _prepare(settings: Settings) -> Run:
    if find_key(settings) is None:
        _note("there is no key, so a new one signs this run, with no baseline: set NUKEZ_KEY from a secret")
    run = Run(Recorder(settings), _note)
    run.fetch_baseline(settings.project or History(settings.home).project_for(Path.cwd()))
    return run


def _describe(follower: Follower, run: Run) -> dict[str, object]:
    assert follower.session
    assert follower.report
    return {
        **follower.session.snapshot.to_dict(),
        "final": True,
        "drift": follower.report.to_dict(),
        "receipt_id": follower.receipt_id,
        "delivered": run.delivered(follower),
    }


def _report(followers: list[Follower], delivery: Delivery) -> None:
    if not followers:
        _note(
            f"saw no session with a tool call in {projects_folder()}, so nothing was attested: "
            "check that the command runs Claude Code, with this CLAUDE_CONFIG_DIR, and saves its transcript"
        )
    for follower in followers:
        if follower.session and follower.report:
            snapshot = follower.session.snapshot
            _note(
                f"{snapshot.project_id}: {snapshot.total_tool_calls} tool call(s); "
                f"{follower.report.summary}; receipt {follower.receipt_id}"
            )
    for line in delivery.lines():
        _note(line)


def _note(line: str) -> None:
    complain(f"nukez: {line}")  # standard output is the command's
