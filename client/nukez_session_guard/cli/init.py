"""`nukez init`."""

import os
import time
from collections.abc import Callable
from typing import Any

import typer

from ..agents.hooks.protocol import Scope
from ..baseline.survey import chosen_project, name_sessions
from ..history import History
from ..home.settings import Settings, load_settings
from ..hooks.install import chosen_agents, install
from ..hooks.selftest import try_hook
from ..locker.delivery import deliver
from ..recording.recorder import Recorder
from ..setup.first_run import meet_service, remember
from ..signing.keys import find_key, key_path
from ..status.hooks import hook_health
from ..verification.trust import Pins
from .hooks import AgentOption, ScopeOption, describe_install, raise_errors
from .scan import reading_progress
from .terminal import JsonOption, UrlOption, complain, say, say_json

_DELIVERY_SECONDS = 120.0
_WARNINGS_SHOWN = 5

Tell = Callable[[str, str], None]
Facts = dict[str, Any]


def command(
    url: UrlOption = None,
    scope: ScopeOption = Scope.USER,
    agents: AgentOption = None,
    as_json: JsonOption = False,
) -> None:
    """Set up: make a key, save the settings, attest past sessions, and install and test the hooks."""

    def tell(step: str, line: str) -> None:
        (complain if as_json else say)(f"{step:<10}{line}")

    settings = load_settings(url=url)
    settings.service_url()
    Pins(settings)  # refuses a bad log key before it is saved
    chosen_project(settings, None)
    agents = chosen_agents(agents or ())
    new_key = find_key(settings) is None
    recorder = Recorder(settings)
    source = "NUKEZ_KEY" if settings.key else key_path(settings)
    tell("Key", f"{recorder.signer.identity} ({'new, in' if new_key else 'from'} {source})")
    facts: Facts = {"identity": recorder.signer.identity, "url": settings.url}

    error = meet_service(settings, recorder.signer)
    remember(settings, url_given=url is not None)
    tell("Service", f"none for now: {error}" if error else settings.url)
    if error:
        tell("", "Drift is judged from local history. `nukez init --url URL` attests it all later.")
    facts["service_error"] = error and str(error)
    _warn_of_variables(settings)

    facts |= _backfill(recorder, tell, send=error is None or error.status is not None)
    facts |= _hooks(settings, scope, agents, tell)
    if as_json:
        say_json(facts)
    if facts["faults"]:
        raise typer.Exit(1)
    tell("Next", "Use your agents as usual. `nukez status` says how they are doing.")


def _warn_of_variables(settings: Settings) -> None:
    if settings.key:
        complain("warning: NUKEZ_KEY is never saved, so hooks may sign with another key: use NUKEZ_KEY_FILE")
    if settings.project:
        complain(
            f"warning: NUKEZ_PROJECT is saved, so every session not yet signed is in {settings.project!r}"
        )
    if os.environ.get("NUKEZ_URL", "").strip().rstrip("/") not in ("", settings.url):
        complain("warning: NUKEZ_URL is set in this shell, and wins over the saved URL: unset it")


def _backfill(recorder: Recorder, tell: Tell, *, send: bool) -> Facts:
    history = History(recorder.settings.home)
    with reading_progress() as progress:
        warnings = history.update_all(None, progress).warnings
    for warning in warnings[:_WARNINGS_SHOWN]:
        complain(f"warning: {warning}")
    if len(warnings) > _WARNINGS_SHOWN:
        complain(f"warning: and {len(warnings) - _WARNINGS_SHOWN} more, which `nukez scan` lists")
    # Also those whose transcripts their agent has deleted since.
    sessions = name_sessions(recorder.settings, history.sessions())
    signed = recorder.backfill(sessions, time.time())
    projects = {each.snapshot.project_id for each in sessions}
    found = f"{len(sessions)} session(s) in {len(projects)} project(s), {signed} newly signed"
    tell("History", found if sessions else "no sessions of any agent yet")
    if send:
        for line in deliver(recorder.settings, _DELIVERY_SECONDS).lines():
            tell("", line)
    return {"sessions": len(sessions), "signed": signed, "waiting": recorder.outbox.count("waiting")}


def _hooks(settings: Settings, scope: Scope, agents: list[str], tell: Tell) -> Facts:
    edits = install(settings.home, scope, agents)
    for line in describe_install(edits):
        tell("Hooks", line)
    raise_errors(edits)
    failure = edits[0].command and try_hook(edits[0].command)  # they all run the same program
    faults = [*filter(None, [failure]), *hook_health(settings.home, time.time()).faults]
    for line in [f"failed: {fault}" for fault in faults] or ["passed: the hook ran, and so did its worker"]:
        tell("Test", line)
    files = [str(edit.place.path) for edit in edits]
    return {"hooks": files[0], "hook_files": files, "faults": faults}
