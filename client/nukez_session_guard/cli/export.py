from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from nukez_analysis.words import count

from ..errors import VerificationError
from ..home.files import user_path
from ..home.settings import Settings, load_settings
from ..locker.export import KEYS_FILE, Export, export_locker
from ..signing.handler import require_key
from .terminal import JsonOption, UrlOption, complain, read_secret, say_result


def command(
    folder: Annotated[Path, typer.Argument(metavar="[FOLDER]", help="Where to write.")] = Path("receipts"),
    project: Annotated[str | None, typer.Option(metavar="NAME", help="Only this project.")] = None,
    token: Annotated[
        str | None,
        typer.Option(
            "--token", metavar="TOKEN", help="Export the locker that a read token opens. - reads it."
        ),
    ] = None,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Save a whole locker as receipts that verify with the service gone."""
    settings = load_settings(url=url)
    try:
        token = read_secret(token, "token").strip() if token else _own_token(settings)
        export = export_locker(settings, token, user_path(folder), project=project, progress=_show_progress)
    except VerificationError as error:
        complain(f"nukez: the export is incomplete: {error}")
        raise typer.Exit(1) from None
    line = f"Exported {count(export.receipts, 'receipt')} to {folder}, and the keys to {folder / KEYS_FILE}."
    if not export.receipts:
        line = (
            f"The locker holds nothing{f' of project {project}' if project else ''}, so nothing was exported."
        )
    say_result(as_json, {"folder": str(folder), **asdict(export)}, line)
    _warn(export)
    raise typer.Exit(1 if export.withheld else 0)


def _own_token(settings: Settings) -> str:
    key = require_key(settings, "there is no key here, and so no locker: set NUKEZ_KEY_FILE, or give --token")
    return key.read_token(settings.url, 6 * 3600)


def _show_progress(count: int) -> None:
    if count % 1000 == 0:
        complain(f"{count} exported")


def _warn(export: Export) -> None:
    if export.unanchored:
        complain(f"{export.unanchored} have no anchor yet: export again later to get one.")
    if export.from_other_logs:
        complain(f"{export.from_other_logs} are saved copies from another log: see `nukez flush --all`.")
    for receipt_id in export.withheld:
        complain(f"The service withheld {receipt_id}, which it gave before. The saved copy was exported.")
    for session in export.gaps:
        complain(f"A snapshot of session {session} is missing: it was never delivered, or it was withheld.")
