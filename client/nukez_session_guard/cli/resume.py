from pathlib import Path

from ..home.folder import home_folder
from ..home.pause import resume
from .terminal import JsonOption, say, say_json


def command(as_json: JsonOption = False) -> None:
    """End a pause."""
    was_paused = resume(Path(home_folder()))
    if as_json:
        say_json({"was_paused": was_paused})
    elif was_paused:
        say("Resumed. An agent that was halted goes on when you next prompt it.")
    else:
        say("Agents were not paused.")
