import os
from pathlib import Path
from typing import Annotated

import typer

from ..home.folder import home_folder
from ..home.pause import pause, pause_reason
from .terminal import JsonOption, say_result


def command(
    reason: Annotated[
        list[str] | None,
        typer.Argument(help="Shown when an agent is halted. Default: the alert that ran this command."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Halt hooked agents at their next step, until `nukez resume`."""
    home = Path(home_folder())  # not the settings: a damaged settings file must not disable the stop switch
    pause(home, " ".join(reason or ()) or os.environ.get("NUKEZ_ALERT", ""))
    what_next = "Hooked agents on this machine halt at their next step. `nukez resume` lets them go on."
    say_result(as_json, {"paused": pause_reason(home)}, f"Paused: {pause_reason(home)}", what_next)
