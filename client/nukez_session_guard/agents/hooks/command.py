"""The shell commands that go into an agent's settings, and how to know them again."""

import os
import re
import shlex
import shutil
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from .flags import AGENT, DEFAULT_HOME, NUDGE, STOP_GUARD, value_of
from .payloads import DEFAULT_AGENT

_MODULE = ["-m", "nukez_session_guard"]
# A teammate who has not installed us gets no error, and nothing named `nukez` can block their agent.
_PORTABLE = "command -v nukez >/dev/null 2>&1 && {} || true"
_PORTABLE_START, _PORTABLE_END = _PORTABLE.split("{}")
_PROGRAM = re.compile(r"(?:.*[/\\])?nukez(?:\.exe)?", re.IGNORECASE | re.DOTALL)
# The input is read either way, or the agent would find its pipe broken.
_IF_PAUSED = "if {}; then {}; else cat >/dev/null; fi"
_TESTS = r"""test -e (?:'[^']*'|"[^"]*"|[^'";])*"""  # a quoted path may hold anything, even "; then"
_IF_PAUSED_PATTERN = re.compile(_IF_PAUSED.format(_TESTS, "(.*)"), re.DOTALL)
_USUAL_PAUSE_FILES = (
    '"${XDG_DATA_HOME:-$HOME/.local/share}/nukez/paused"',
    '"$HOME/Library/Application Support/nukez/paused"',
    '"$LOCALAPPDATA/nukez/paused"',
)


@dataclass(frozen=True)
class HookCommand:
    program: tuple[str, ...] = ("nukez",)
    stop_guard: bool = False
    nudge: bool = False
    home: str | None = None  # NUKEZ_HOME, if it is not the usual one
    agent: str = DEFAULT_AGENT
    status_line: bool = False

    def __str__(self) -> str:
        return self._in_shell(self.words())

    def words(self) -> list[str]:
        flags = [AGENT + self.agent] * (self.agent != DEFAULT_AGENT)
        flags += [STOP_GUARD] * self.stop_guard + [NUDGE] * self.nudge
        return [*self.program, "hook", *flags, *self._home_flag()]

    def if_paused(self) -> str:
        """The command, behind a test that the shell makes in a fraction of the time that Python starts in."""
        files = [shlex.quote(f"{self.home}/paused")] if self.home else _USUAL_PAUSE_FILES
        tests = " || ".join(f"test -e {file}" for file in ('"$NUKEZ_HOME/paused"', *files))
        return _IF_PAUSED.format(tests, self)

    def for_status_line(self) -> str:
        return self._in_shell([*self.program, "statusline", *self._home_flag()])

    @property
    def portable(self) -> bool:
        return self.program == ("nukez",)

    @property
    def runnable(self) -> bool:
        return shutil.which(os.path.expandvars(os.path.expanduser(self.program[0]))) is not None

    def _home_flag(self) -> list[str]:
        return [DEFAULT_HOME + self.home] if self.home else []

    def _in_shell(self, words: list[str]) -> str:
        return _PORTABLE.format(shlex.join(words)) if self.portable else shlex.join(words)


def parse_command(text: object, verb: str = "hook") -> HookCommand | None:
    """None unless all of the command is ours: one that also does something else is the user's."""
    if not isinstance(text, str):
        return None
    if tested := _IF_PAUSED_PATTERN.fullmatch(text):
        text = tested[1]
    try:
        return parse_words(shlex.split(text.removeprefix(_PORTABLE_START).removesuffix(_PORTABLE_END)), verb)
    except ValueError:
        return None


def parse_words(words: list[str], verb: str = "hook") -> HookCommand | None:
    if verb not in words:
        return None
    at = words.index(verb)
    program, flags = words[:at], words[at + 1 :]
    ours = program[1:] in (_MODULE, ["-P", *_MODULE]) or (at == 1 and _PROGRAM.fullmatch(program[0]))
    known = all(flag in (STOP_GUARD, NUDGE) or flag.startswith((DEFAULT_HOME, AGENT)) for flag in flags)
    if not (ours and known):
        return None
    home, agent = value_of(DEFAULT_HOME, flags), value_of(AGENT, flags) or DEFAULT_AGENT
    return HookCommand(tuple(program), STOP_GUARD in flags, NUDGE in flags, home, agent)


def own_program() -> tuple[str, ...]:
    """This installation by its full path, since hooks may not get the shell's PATH."""
    for script in (sys.argv[0], shutil.which("nukez", path=sysconfig.get_path("scripts")) or ""):
        if _PROGRAM.fullmatch(script) and os.path.isfile(script) and os.access(script, os.X_OK):
            return (Path(script).absolute().as_posix(),)
    # -P keeps the project's own files from being imported in place of ours.
    return (Path(sys.executable).as_posix(), "-P", *_MODULE)
