"""Whether the hooks work. Hooks fail in silence, so this is where it shows. It uses no network."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..agents.claude_code.discovery import projects_folder
from ..errors import InputError, StateError
from ..home.dates import minute
from ..home.settings import load_settings
from ..locker.outbox import Outbox
from .command import HookCommand
from .install import Scope
from .launch import WORKER_MODULE
from .mailbox import Mailbox
from .settings_file import EVENTS, SettingsFile

DELIVERY = "delivery"

_WORKER_DELAY_SECONDS = 120
_SILENCE_SECONDS = 30 * 60  # a long tool call or answer grows a transcript with no hook
_PROBLEM_SECONDS = 24 * 3600  # then it is about a session that is long over


@dataclass(frozen=True)
class Installation:
    scope: Scope
    path: Path
    command: HookCommand


@dataclass(frozen=True)
class HookHealth:
    installations: tuple[Installation, ...]
    last_fired: float | None
    faults: tuple[str, ...]  # why sessions go unrecorded now, each with its fix
    delivery_error: str | None  # no fault: the outbox keeps what was signed
    last_error: str | None  # perhaps long over
    last_error_at: float | None


def hook_health(home: Path, now: float) -> HookHealth:
    mailbox = Mailbox(home)
    installations, faults = _survey(mailbox)
    if installations:
        faults += _switched_off()
        faults += _unwritable(mailbox)
        faults += _silence(mailbox, installations)
    faults += _backlog(mailbox, now)
    faults += _problems(mailbox, now)
    return HookHealth(
        installations=tuple(installations),
        last_fired=mailbox.modified("fired"),
        faults=tuple(dict.fromkeys(faults)),
        delivery_error=_delivery_error(mailbox),
        last_error=mailbox.read("last-error").get("message"),
        last_error_at=mailbox.modified("last-error"),
    )


def worker_pid(home: Path) -> int | None:
    """The running worker. Trying its lock instead could make a hook believe that one was running."""
    import psutil

    with suppress(psutil.Error, KeyError, ValueError):
        process = psutil.Process(int(Mailbox(home).read("worker")["pid"]))
        if WORKER_MODULE in process.cmdline():
            return process.pid
    return None


def transcripts_here() -> Path:
    """Where Claude Code keeps the sessions that are started in the working folder."""
    return projects_folder().absolute() / re.sub(r"[^A-Za-z0-9]", "-", str(Path.cwd()))


def _survey(mailbox: Mailbox) -> tuple[list[Installation], list[str]]:
    """Look at the settings that apply in this folder."""
    expected = {mailbox.read("installed", name).get("path") for name in mailbox.names("installed")}
    installations, faults = [], []
    for path, scope in {scope.path: scope for scope in reversed(Scope)}.items():
        fix = f"run `nukez hooks install --scope {scope}`"
        try:
            commands = SettingsFile(path).commands()
        except InputError as error:
            faults += [str(error)] if str(path) in expected else []
            continue
        if not commands:
            faults += [f"the hooks are gone from {path}: {fix}"] if str(path) in expected else []
            continue
        command = commands.get("Stop") or next(iter(commands.values()))
        installations.append(Installation(scope, path, command))
        if missing := [event for event in EVENTS if event not in commands]:
            faults.append(f"{path} lacks the hook for {', '.join(missing)}: {fix}")
        if not command.runnable:
            fix = "put it on PATH" if command.portable else fix
            faults.append(f"the hooks in {path} run {command.program[0]}, which is missing: {fix}")
    return installations[::-1], faults


def _switched_off() -> Iterator[str]:
    for scope in reversed(Scope):  # the narrowest file that speaks of it decides
        with suppress(InputError):
            if (disabled := SettingsFile(scope.path).disables_hooks) is not None:
                if disabled:
                    yield f"disableAllHooks is set in {scope.path}: remove it"
                return


def _unwritable(mailbox: Mailbox) -> Iterator[str]:
    folder = Path(mailbox.path("queue"))
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        yield f"hooks can't write in {nearest}: make it a folder that you can write, or set NUKEZ_HOME"


def _silence(mailbox: Mailbox, installations: list[Installation]) -> Iterator[str]:
    """Claude Code has worked where our hooks apply, and none has fired."""
    everywhere = any(installation.scope is Scope.USER for installation in installations)
    folders = "*" if everywhere else transcripts_here().name
    marks = [mailbox.modified("fired")]
    marks += [mailbox.modified("installed", name) for name in mailbox.names("installed")]
    since = max(filter(None, marks), default=None) or min(_modified(each.path) for each in installations)
    worked = max(map(_modified, projects_folder().glob(f"{folders}/*.jsonl")), default=0.0)
    if worked > since + _SILENCE_SECONDS:
        yield (
            f"Claude Code worked at {minute(worked)}, but no hook has fired since {minute(since)}: "
            "restart it, check its /hooks menu, and run `nukez scan --attest`"
        )


def _backlog(mailbox: Mailbox, now: float) -> Iterator[str]:
    # A note may be fresh because it was just replaced, so a worker that died counts at once.
    notes = [mailbox.modified("queue", name) or now for name in mailbox.names("queue")]
    if not notes:
        return
    log = Path(mailbox.path("worker.log"))
    said = log.read_text("utf-8", "replace").strip() if log.is_file() else ""
    if said and not worker_pid(Path(mailbox.home)):
        yield f"the worker crashed ({said.splitlines()[-1]}): see {log}, and reinstall nukez-agent"
    elif now - min(notes) > _WORKER_DELAY_SECONDS:
        yield f"no worker has taken what a hook left at {minute(min(notes))}: run `nukez flush`"


def _problems(mailbox: Mailbox, now: float) -> Iterator[str]:
    for topic in mailbox.names("problems"):
        if topic != DELIVERY and now - (mailbox.modified("problems", topic) or 0) < _PROBLEM_SECONDS:
            yield mailbox.read("problems", topic).get("message", f"the worker reported a {topic} problem")


def _delivery_error(mailbox: Mailbox) -> str | None:
    message, outbox = (
        mailbox.read("problems", DELIVERY).get("message"),
        Outbox(load_settings(home=Path(mailbox.home))),
    )
    with suppress(StateError):
        if message and not (outbox.count("waiting") or outbox.count("set_aside")):
            return None  # something else has delivered since
    return message


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0.0
