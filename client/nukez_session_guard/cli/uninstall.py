"""`nukez uninstall`."""

from contextlib import suppress
from pathlib import Path

import typer

from ..errors import NukezError
from ..home.folder import home_folder
from ..home.settings import Settings, load_settings
from ..hooks.install import uninstall_everywhere
from ..hooks.launch import stop_worker
from ..locker.consent import Consent
from ..signing.keys import key_path
from .hooks import name_remaining_plugins
from .terminal import JsonOption, YesOption, complain, confirm, say, say_json


def command(yes: YesOption = False, as_json: JsonOption = False) -> None:
    """Remove our hooks from every agent and project, and stop sending. Your key and receipts stay."""
    home = Path(home_folder())
    confirm("Remove the hooks of nukez from every agent and project?", yes, "Nothing was removed.")
    edits = uninstall_everywhere(home)
    stopped = stop_worker(home)
    with suppress(NukezError):  # With damaged settings, no hook sends anything either.
        Consent(load_settings()).withdraw(everywhere=True)  # A plugin, or a copy of a hook, may remain.
    removed = [str(edit.place.path) for edit in edits if edit.changed]
    errors = [edit.error for edit in edits if edit.error]
    key, receipts = (
        str(path) if path.exists() else None for path in (_key_file(home), home / "attestations.db")
    )
    if as_json:
        facts = {"removed": removed, "errors": errors, "worker_stopped": stopped}
        say_json(facts | {"home": str(home), "key": key, "receipts": receipts})
    else:
        for path in removed:
            say(f"Removed the hooks from {path}")
        if not edits:
            say("No hooks were installed.")
        if stopped:
            say("Stopped the worker. `nukez flush` finishes what it had begun.")
        if key:
            say(f"Your key is kept in {key}. Without it, nobody can open your locker.")
        if receipts:
            say(f"Your receipts are kept in {receipts}. `nukez export` writes them as files.")
        if home.exists():
            say(f"To forget everything, delete {home}")
    name_remaining_plugins()
    complain(*(f"nukez: {error}" for error in errors))
    raise typer.Exit(2 if errors else 0)


def _key_file(home: Path) -> Path:
    try:
        return key_path(load_settings())
    except NukezError:  # damaged settings must not keep anyone from leaving
        return key_path(Settings(home))
