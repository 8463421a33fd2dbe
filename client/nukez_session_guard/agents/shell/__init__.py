"""What a shell command does to files.

`bash` and `powershell` find a script's simple commands, and `programs` knows what each one does.
"""

import re
from collections.abc import Callable
from functools import lru_cache

from ...measure.events import Action, Change, ToolCall
from ...measure.paths import canonical
from .bash import bash_commands
from .command import LONGEST_WORD, Budget, TooComplex
from .powershell import powershell_commands
from .programs import Effect, effects_of

__all__ = ["classify"]

_STRENGTH = {Action.OTHER: 0, Action.READ: 1, Action.SEARCH: 2, Action.BUILD: 3, Action.TEST: 4}
_CHANGE = 5
# The programs left out here run their commands elsewhere, or take these words as their own arguments.
_WRAPPED = re.compile(
    r"\s*(?:cd \S+ *&& *)?"
    r"(?!(?:git|gh|glab|docker|podman|kubectl|oc|ssh|adb|aws|gcloud|az|fly|echo|which|ls)\b)"
    r"[\w./-]+ (?:[^\n;&|]*[ '\"])?(?:cat|head|tail|sed|grep|rg|find|pytest|apply_patch) "
)


def classify(
    script: str, cwd: str, is_scratch: Callable[[str], bool], *, powershell: bool = False
) -> ToolCall:
    """The call that running `script` in `cwd` amounts to: its strongest part, and the files of every part."""
    action, strongest = Action.OTHER, 0
    seen: list[str] = []
    seen_after: list[str] = []
    changes: list[Change] = []
    changed: set[str] = set()
    for effect in (_cached_effects if len(script) <= LONGEST_WORD else _effects)(script, powershell):
        if effect.path is not None:
            path = canonical(
                effect.path[:LONGEST_WORD], canonical(effect.folder, cwd) if effect.folder else cwd
            )
            if effect.action is Action.READ:
                (seen_after if path in changed else seen).append(path)
            elif is_scratch(path):
                continue
            else:
                changed.add(path)
                changes.append(Change(path, whole=effect.action is Action.WRITE, created=effect.created))
        if (strength := _STRENGTH.get(effect.action, _CHANGE)) > strongest:
            action, strongest = effect.action, strength
    if action is Action.OTHER:
        return ToolCall(action, wrapped=_WRAPPED.match(script, 0, 300) is not None)
    return ToolCall(action, seen=tuple(seen), changes=tuple(changes), seen_after=tuple(seen_after))


def _effects(script: str, powershell: bool) -> list[Effect]:
    try:
        return effects_of((powershell_commands if powershell else bash_commands)(script, Budget()))
    except (TooComplex, RecursionError):
        return []


_cached_effects = lru_cache(maxsize=2048)(_effects)  # agents run the same few checks again and again
