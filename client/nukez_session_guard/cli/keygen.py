from pathlib import Path
from typing import Annotated

import typer

from nukez_protocol import locker_id

from ..errors import InputError
from ..home.files import user_path
from ..home.settings import load_settings
from ..signing.keys import Keypair, key_path, load_key
from .terminal import JsonOption, say_result


def command(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Where to write it. Default: the configured key.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Make a signing key, or show the one that is there. A key is never replaced."""
    settings = load_settings()
    path = user_path(file).absolute() if file else key_path(settings)
    from_secret = bool(settings.key and not file)
    created = not from_secret and _create(path)
    if file and not created:
        raise InputError(f"{path} already exists, and a key is never replaced: choose another name")
    key = Keypair.from_file(path) if file else load_key(settings)
    locker = locker_id(key.identity)
    line = "The key is in NUKEZ_KEY." if from_secret else f"The key in {path} is kept."
    if created:
        line = f"Made {path}. Back it up: only this key opens its locker, which holds all that it sends."
    where = None if from_secret else str(path)
    facts = {"identity": key.identity, "locker_id": locker, "file": where, "created": created}
    say_result(as_json, facts, line, f"Identity  {key.identity}", f"Locker    {locker}")


def _create(path: Path) -> bool:
    if path.exists():
        return False
    try:
        Keypair.generate().save(path)
    except FileExistsError:  # another process was faster
        return False
    return True
