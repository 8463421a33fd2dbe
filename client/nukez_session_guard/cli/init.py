"""`nukez init`."""

import os
import time
from collections.abc import Callable
from typing import Annotated, Any

import typer

from nukez_analysis.words import count

from ..agents.hooks.protocol import Scope
from ..history import History
from ..history.projects import check_name
from ..home.settings import DEFAULT_URL, Settings, load_settings
from ..hooks.install import chosen_agents, install
from ..hooks.selftest import try_hook
from ..locker.consent import Consent
from ..locker.delivery import Delivery, deliver
from ..locker.fetching import has_service
from ..recording.recorder import Recorder
from ..setup.first_run import meet_service, remember
from ..setup.plan import Plan, make_plan, scratch_copy, sign_sample
from ..signing.keys import find_key, key_path
from ..status.hooks import hook_health
from ..verdicts.survey import chosen_project
from ..verification.trust import Pins
from .hooks import AgentOption, ScopeOption, describe_install, raise_errors
from .scan import reading_progress
from .terminal import JsonOption, UrlOption, YesOption, complain, confirm, say, say_json, warn

_DELIVERY_SECONDS = 120.0
_WARNINGS_SHOWN = 5

Tell = Callable[[str, str], None]
Facts = dict[str, Any]


def command(
    url: UrlOption = None,
    scope: ScopeOption = Scope.USER,
    projects: Annotated[
        list[str] | None,
        typer.Option("--project", metavar="NAME", help="Send only this project. Repeatable."),
    ] = None,
    agents: AgentOption = None,
    yes: YesOption = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be sent, with a sample, and change nothing.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Set up: make a key, save the settings, sign and send past sessions, and install and test the hooks."""

    def tell(step: str, line: str) -> None:
        (complain if as_json else say)(f"{step:<10}{line}")

    settings = load_settings(url=url)
    settings.service_url()
    Pins(settings)  # refuses a bad log key before it is saved
    chosen_project(settings, None)
    agents = chosen_agents(agents or ())
    new_key = find_key(settings) is None
    only = [check_name(project) for project in projects or ()]
    if dry_run:
        _dry_run(settings, scope, only, tell, as_json)
        return
    plan = _show_plan(settings, scope, only, tell)
    _warn_of_variables(settings)
    confirm("Go ahead?", yes, "Nothing was signed, sent or installed.")

    recorder = Recorder(settings)
    source = "NUKEZ_KEY" if settings.key else key_path(settings)
    tell("Key", f"{recorder.signer.identity} ({'new, in' if new_key else 'from'} {source})")
    facts = {"identity": recorder.signer.identity, **_plan_facts(settings, plan)}

    error = meet_service(settings, recorder.signer, plan.scope)
    remember(settings)
    if error and error.status is None and not has_service(settings):
        Consent(settings).withdraw()  # Whatever listens at the default address later may be a stranger's.
        tell("Service", "none for now, so nothing is sent")
    else:
        tell("Service", f"none for now: {error}" if error else settings.url)
    if error:
        tell("", "Drift is judged from local history. `nukez init --url URL` sends it all later.")
    facts["service_error"] = error and str(error)

    facts |= _backfill(recorder, plan, tell, send=error is None or error.status is not None)
    facts |= _hooks(settings, scope, agents, tell)
    if as_json:
        say_json(facts)
    if facts["all_refused"]:
        tell("Failed", f"{settings.url} took nothing. Once that is put right, run `nukez init` again.")
    if facts["faults"] or facts["all_refused"]:
        raise typer.Exit(1)
    tell("Next", "Use your agents as usual. `nukez status` says how they are doing.")


def _show_plan(settings: Settings, scope: Scope, only: list[str], tell: Tell) -> Plan:
    """Read what is new in the transcripts, and say what would be sent where."""
    with reading_progress() as progress:
        warnings = History(settings.home).update_all(None, progress, parallel=True).warnings
    warn(*warnings[:_WARNINGS_SHOWN])
    if len(warnings) > _WARNINGS_SHOWN:
        warn(f"and {len(warnings) - _WARNINGS_SHOWN} more, which `nukez scan` lists")
    plan = make_plan(settings, here_only=scope is not Scope.USER, only=only)
    earlier = Consent(settings).scope or set()
    later = "any project" if plan.scope is None else " or ".join(sorted(plan.scope | earlier))
    tell(
        "Sends",
        f"to {settings.url}: {count(sum(plan.sent.values()), 'past session')}, and each new one in {later}",
    )
    for project, sessions in plan.sent.items():
        tell("", f"{sessions:>6}  {project}")
    for project, sessions in plan.excluded.items():
        tell("", f"{sessions:>6}  {project} is excluded, and stays on this machine")
    if settings.url == DEFAULT_URL:
        tell("", "That address is this machine. Warnings of drift need no service there.")
    tell("", "The service gets project names, session ids, times, models and counts. It gets no path,")
    tell("", "command, prompt or code. `nukez exclude PROJECT` keeps a project on this machine.")
    return plan


def _plan_facts(settings: Settings, plan: Plan) -> Facts:
    return {
        "url": settings.url,
        "sessions": len(plan.sessions),
        "projects": plan.sent,
        "excluded": plan.excluded,
    }


def _dry_run(settings: Settings, scope: Scope, only: list[str], tell: Tell, as_json: bool) -> None:
    with scratch_copy(settings) as scratch:
        plan = _show_plan(scratch, scope, only, tell)
        sample = sign_sample(scratch, plan)
    if as_json:
        say_json({"dry_run": True, **_plan_facts(settings, plan), "sample": sample})
        return
    tell("Sample", "the newest session's snapshot:" if plan.sessions else "a made-up snapshot:")
    say_json(sample)
    say("This was a dry run: nothing was changed or sent.")


def _warn_of_variables(settings: Settings) -> None:
    if settings.key:
        warn("NUKEZ_KEY is never saved, so hooks may sign with another key: use NUKEZ_KEY_FILE")
    if settings.project:
        warn(f"NUKEZ_PROJECT will be saved, and puts every unsigned session in {settings.project!r}")
    if os.environ.get("NUKEZ_URL", "").strip().rstrip("/") not in ("", settings.url):
        warn("NUKEZ_URL is set in this shell, and wins over the saved URL: unset it")


def _backfill(recorder: Recorder, plan: Plan, tell: Tell, *, send: bool) -> Facts:
    signed = recorder.backfill(plan.sessions, time.time())
    projects = {each.project for each in plan.sessions}
    found = (
        f"{count(len(plan.sessions), 'session')} in {count(len(projects), 'project')}, {signed} newly signed"
    )
    tell("History", found if plan.sessions else "no sessions to sign yet")
    delivery = deliver(recorder.settings, _DELIVERY_SECONDS) if send else Delivery()
    for line in delivery.lines():
        tell("", line)
    return {
        "signed": signed,
        "delivered": delivery.delivered,
        "refused": len(delivery.refused),
        "all_refused": delivery.all_refused,
        "waiting": recorder.outbox.count("waiting"),
    }


def _hooks(settings: Settings, scope: Scope, agents: list[str], tell: Tell) -> Facts:
    edits = install(settings.home, scope, agents)
    for line in describe_install(edits, agents):
        tell("Hooks", line)
    raise_errors(edits)
    failure = edits[0].command and try_hook(edits[0].command)  # they all run the same program
    faults = [*filter(None, [failure]), *hook_health(settings.home, time.time()).faults]
    for line in [f"failed: {fault}" for fault in faults] or ["passed: the hook ran, and so did its worker"]:
        tell("Test", line)
    files = [str(edit.place.path) for edit in edits]
    return {"hooks": files[0], "hook_files": files, "faults": faults}
