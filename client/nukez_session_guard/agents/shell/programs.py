"""What one simple command does, judged by its program and arguments."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import pairwise

from ...measure.events import Action
from .runners import BUILD_AND_TEST_PROGRAMS, build_or_test, in_container, names, unwrap
from .syntax import Command, commands


@dataclass(slots=True)
class Effect:
    action: Action
    path: str | None = None  # the file that was read or changed, where the command names one
    created: bool | None = None


_SEARCH = (Effect(Action.SEARCH),)
_UNKNOWN_NAME = re.compile(r"[$*?{]")
_CAPTURED_OUTPUT = (".log", ".out", ".tmp", ".pid")
_IN_PLACE = re.compile(r"-[nprsuzEla0-9]*[iI]|--in-place")
_PERL_IN_PLACE = re.compile(r"-[nplaw0-9]*i")
_BACKUP_SUFFIX = re.compile(r"\.(?:bak|orig|backup|tmp)")  # BSD sed takes it as a word of its own
_RECURSIVE = re.compile(r"-[a-zA-Z]*[rR]|--recursive|--files$")
_FILE_AT_REVISION = re.compile(r"[^\s%:]*:[^\s%]+")
_GREP_VALUED = names("-A -B -C -m -e -f -g -t -T --glob --type --include --exclude --max-count")


def effects_of(command: Command) -> Sequence[Effect]:
    effects = _run(command.words, command) if command.words else ()
    if not command.outputs:
        return effects
    # What was read went to the file, not to the agent.
    kept = [Effect(Action.READ) if effect.action is Action.READ else effect for effect in effects]
    return kept + [_output(path, append) for path, append in command.outputs]


def _run(words: list[str], command: Command) -> Sequence[Effect]:
    name = _program(words[0])
    if judge := _PROGRAMS.get(name):
        return judge(words[1:], command)
    if inner := unwrap(name, words):
        if name == "xargs":  # its input becomes the names of files
            effects = _run(inner, replace(command, fed=False))
            return effects or ((Effect(Action.READ),) if inner[0] in ("cat", "head", "tail") else ())
        return _run(inner, command)
    if name in BUILD_AND_TEST_PROGRAMS and (action := build_or_test(name, words[1:])):
        return (Effect(action),)
    return ()


@lru_cache(maxsize=1024)
def _program(word: str) -> str:
    name = word.replace("\\", "/").rpartition("/")[2].lower()
    return re.sub(r"\.(exe|cmd|bat)$|(?<=^python)[\d.]+|(?<=.)@.*", "", name)


def _operands(arguments: list[str], valued: Collection[str] = ()) -> list[str]:
    """The arguments that are neither options nor the values of the `valued` ones."""
    found, skip = [], False
    for argument in arguments:
        if not skip and argument and argument[0] != "-":
            found.append(argument)
        skip = not skip and argument in valued
    return found


def _output(path: str, append: bool) -> Effect:
    # Output that goes to a log, or to a folder that only the environment names, is not the work itself.
    if path.endswith(_CAPTURED_OUTPUT) or path.startswith("$"):
        return Effect(Action.OTHER)
    return _edit(path) if append else Effect(Action.WRITE, path)


def _edit(path: str) -> Effect:
    # Only a file that is known by name can be known to be unread.
    return Effect(Action.EDIT, path, created=None if _UNKNOWN_NAME.search(path) else False)


def _reads(paths: list[str], command: Command) -> list[Effect]:
    return [Effect(Action.READ, path) for path in (*paths, *command.inputs) if not path.startswith("/dev/")]


def _viewer(arguments: list[str], command: Command, valued: Collection[str] = ()) -> Sequence[Effect]:
    paths = _operands(arguments, valued)
    return _reads(paths, command) if paths or command.inputs else ()


def _scripted(arguments: list[str], command: Command, valued: Collection[str]) -> Sequence[Effect]:
    """sed, awk and their like take a script and then files, unless an option gave the script."""
    files = [word for word in _operands(arguments, valued) if not _BACKUP_SUFFIX.fullmatch(word)]
    if not any(argument in ("-e", "-f") or argument.startswith("--expression") for argument in arguments):
        files = files[1:]
    if any(_IN_PLACE.match(argument) for argument in arguments):
        files = [file for file in files if file != "inplace"]
        return [_edit(file) for file in files] or [Effect(Action.EDIT)]
    return _reads(files, command)


def _perl(arguments: list[str], command: Command) -> Sequence[Effect]:
    if not any(_PERL_IN_PLACE.match(argument) for argument in arguments):
        return ()
    return [_edit(file) for file in _operands(arguments)[1:]] or [Effect(Action.EDIT)]


def _jq(arguments: list[str], command: Command) -> Sequence[Effect]:
    return () if command.fed or "-n" in arguments else _reads(_operands(arguments)[1:][-1:], command)


def _yq(arguments: list[str], command: Command) -> Sequence[Effect]:
    if "-i" in arguments or "--inplace" in arguments:
        return [_edit(file) for file in _operands(arguments)[1:][-1:]]
    return _jq(arguments, command)


def _grep(arguments: list[str], command: Command) -> Sequence[Effect]:
    if not command.fed:
        return _SEARCH
    # At the end of a pipe it is only a filter, unless it was given files of its own.
    has_files = len(_operands(arguments, _GREP_VALUED)) > (0 if {"-e", "-f"} & {*arguments} else 1)
    return _SEARCH if has_files or any(_RECURSIVE.match(argument) for argument in arguments) else ()


def _find(arguments: list[str], command: Command) -> Sequence[Effect]:
    if "-delete" in arguments:
        return ()
    inner = arguments[arguments.index("-exec") + 1 :] if "-exec" in arguments else []
    inner = [word for word in inner if word not in (";", "+")]
    return [*_SEARCH, *_run(inner, command)] if inner else _SEARCH


def _git(arguments: list[str], command: Command) -> Sequence[Effect]:
    verb = _operands(arguments[:6], ("-C", "-c"))[:1]
    if verb in (["grep"], ["ls-files"]):
        return _SEARCH
    if verb == ["show"]:  # `git show main:a.py` prints a file, though not the one in the working tree
        return [Effect(Action.READ) for word in _operands(arguments) if _FILE_AT_REVISION.fullmatch(word)]
    return _patch(arguments, command) if verb == ["apply"] else ()


def _patch(arguments: list[str], command: Command) -> Sequence[Effect]:
    return () if {"--check", "--stat", "--dry-run"}.intersection(arguments) else (Effect(Action.EDIT),)


def _tee(arguments: list[str], command: Command) -> Sequence[Effect]:
    append = "-a" in arguments or "--append" in arguments
    return [_output(path, append) for path in _operands(arguments)]


def _set_content(arguments: list[str], command: Command, append: bool) -> Sequence[Effect]:
    paths = _operands(arguments, ("-Value", "-Encoding"))[:1]
    return [_output(path, append or "-Append" in arguments) for path in paths]


def _shell(arguments: list[str], command: Command) -> Sequence[Effect]:
    for option, script in pairwise(arguments[:5]):
        if re.fullmatch(r"-[a-z]*c", option):
            return [effect for inner in commands(script) for effect in effects_of(inner)]
    return ()


def _docker(arguments: list[str], command: Command) -> Sequence[Effect]:
    if inner := in_container(arguments):  # a container's files are not the project's
        return [effect for effect in _run(inner, command) if effect.action in (Action.BUILD, Action.TEST)]
    return (Effect(Action.BUILD),) if "build" in arguments[:4] else ()


_Judge = Callable[[list[str], Command], Sequence[Effect]]
_GROUPS: dict[str, _Judge] = {
    "cat tac nl less more bat batcat": partial(_viewer, valued=("-r", "--line-range", "-l")),
    "head tail": partial(_viewer, valued=("-n", "-c", "--lines", "--bytes")),
    "sed gsed": partial(_scripted, valued=("-e", "-f")),
    "awk gawk": partial(_scripted, valued=("-f", "-F", "-v", "-i")),
    "perl": _perl,
    "jq": _jq,
    "yq": _yq,
    "docker docker-compose podman": _docker,
    "grep egrep fgrep ggrep ugrep rg ag ack findstr select-string": _grep,
    "find bfs fd fdfind ast-grep": _find,
    "git": _git,
    "patch apply_patch": _patch,
    "tee": _tee,
    "bash sh zsh": _shell,
    "get-content": partial(_viewer, valued=("-TotalCount", "-Head", "-Tail", "-Encoding")),
    "set-content out-file": partial(_set_content, append=False),
    "add-content": partial(_set_content, append=True),
}
_PROGRAMS = {name: judge for group, judge in _GROUPS.items() for name in names(group)}
