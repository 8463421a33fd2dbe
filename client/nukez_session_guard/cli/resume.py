from pathlib import Path

from ..home.folder import home_folder
from ..home.pause import resume
from .terminal import JsonOption, say_result


def command(as_json: JsonOption = False) -> None:
    """End a pause."""
    was_paused = resume(Path(home_folder()))
    resumed = "Resumed. An agent that was halted goes on when you next prompt it."
    say_result(as_json, {"was_paused": was_paused}, resumed if was_paused else "Agents were not paused.")
