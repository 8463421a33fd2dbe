"""What a shell command does to files. `syntax` finds its parts, and `programs` knows what each one does."""

from collections.abc import Callable
from functools import lru_cache

from ...measure.events import Action, Change, ToolCall
from ...measure.paths import canonical
from .programs import Effect, effects_of
from .syntax import commands

__all__ = ["classify"]

_STRENGTH = {Action.OTHER: 0, Action.READ: 1, Action.SEARCH: 2, Action.BUILD: 3, Action.TEST: 4}
_CHANGE = 5


def classify(script: str, cwd: str, is_scratch: Callable[[str], bool]) -> ToolCall:
    """The call that running `script` in `cwd` amounts to: its strongest part, and the files of every part."""
    call, strongest = ToolCall(Action.OTHER), 0
    for folder, effect in _effects(script):
        action = effect.action
        if effect.path is not None:
            path = canonical(effect.path, canonical(folder, cwd) if folder else cwd)
            if action is Action.READ:
                _add_seen(call, path)
            elif is_scratch(path):
                continue
            else:
                call.changes += (Change(path, whole=action is Action.WRITE, created=effect.created),)
        if (strength := _STRENGTH.get(action, _CHANGE)) > strongest:
            call.action, strongest = action, strength
    return call


def _add_seen(call: ToolCall, path: str) -> None:
    if any(change.path == path for change in call.changes):
        call.seen_after += (path,)
    else:
        call.seen += (path,)


@lru_cache(maxsize=512)  # agents run the same few checks again and again
def _effects(script: str) -> list[tuple[str, Effect]]:
    return [(command.folder, effect) for command in commands(script) for effect in effects_of(command)]
