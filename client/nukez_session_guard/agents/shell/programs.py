"""What simple commands do, judged by their programs, their arguments and where their output goes."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache, partial
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from ...measure.events import Action
from ...measure.paths import canonical
from .bash import bash_commands
from .cmdlets import CMDLETS, as_bash
from .command import Command
from .powershell import powershell_commands
from .runners import BUILD_AND_TEST_PROGRAMS, build_or_test, in_container, names, unwrap


class Effect(Struct):
    action: Action
    path: str | None = None  # the file that was read or changed, where the command names one
    created: bool | None = None
    is_output: bool = False  # the file got what was printed, by a redirection or `tee`
    folder: str = ""  # what a relative path starts from


_SEARCH = (Effect(Action.SEARCH),)
_PRINTING = (Action.READ, Action.BUILD, Action.TEST)
_CHARACTERS_PER_WORD = 200  # parsing a script within a script counts against the budget too
UNKNOWN_NAME = re.compile(r"[$*?{]")
_CAPTURED_OUTPUT = (".log", ".out", ".tmp", ".pid")
_IN_PLACE = re.compile(r"-[nprsuzEla0-9]*[iI]|--in-place")
_PERL_IN_PLACE = re.compile(r"-[nplaw0-9]*i")
_BACKUP_SUFFIX = re.compile(r"\.(?:bak|orig|backup|tmp)")  # BSD sed takes it as a word of its own
_RECURSIVE = re.compile(r"-[a-zA-Z]*[rR]|--recursive|--files$")
_FILE_AT_REVISION = re.compile(r"[^\s%:]*:[^\s%]+")
_GREP_VALUED = names("-A -B -C -m -e -f -g -t -T --glob --type --include --exclude --max-count")


def effects_of(commands: list[Command]) -> list[Effect]:
    """What a script's commands do, in order."""
    found: list[Effect] = []
    inflows: dict[Command, list[Effect]] = {}  # the reads, builds and tests whose text reaches each command
    captures: set[str | None] = set()
    for command in commands:
        effects = _own_effects(command)
        if not effects and not command.sources:
            continue  # most commands
        inflow = [each for source in command.sources for each in inflows.get(source, ())]
        inflow += [each for each in effects if each.action in _PRINTING]
        command.budget.spend(len(inflow))
        inflows[command] = inflow
        for output in (each for each in effects if each.is_output):
            if any(each.action is not Action.READ for each in inflow):
                captures.add(output.path)
            else:
                _edit_if_written_back(output, inflow)
        if command.outputs:  # what was read went to the file, not to the agent
            effects = [Effect(Action.READ) if each.action is Action.READ else each for each in effects]
        found += effects
    # A file that holds the output of a test or a build is not the work itself.
    found = [each for each in found if not (each.is_output and each.path in captures)]
    for effect in found:
        effect.is_output = False  # settled here, so a script around this one need not judge it again
    return found


def _own_effects(command: Command) -> list[Effect]:
    effects = [*(_run(command.words, command) if command.words else ())]
    effects += [_output(path, append) for path, append in command.outputs]
    for effect in effects:
        if effect.path is not None and command.folder:
            effect.folder = canonical(effect.folder, command.folder) if effect.folder else command.folder
    return effects


def _edit_if_written_back(output: Effect, reads: list[Effect]) -> None:
    """Reading a file, changing the text and writing it back is an edit, and shows the agent nothing."""
    target = canonical(output.path or "", output.folder)
    for read in reads:
        if read.path is not None and canonical(read.path, read.folder) == target:
            output.action, output.created, read.path = Action.EDIT, _edit(target).created, None


def _run(words: list[str], command: Command) -> Sequence[Effect]:
    command.budget.spend(len(words))
    name = _program(words[0])
    if judge := _PROGRAMS.get(name):
        return judge(words[1:], command)
    if name in CMDLETS:
        counterpart = as_bash(name, words[1:], command)
        return _run(counterpart, command) if counterpart else ()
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
    return replace(_edit(path) if append else Effect(Action.WRITE, path), is_output=True)


def _edit(path: str) -> Effect:
    # Only a file that is known by name can be known to be unread.
    return Effect(Action.EDIT, path, created=None if UNKNOWN_NAME.search(path) else False)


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


def _shell(arguments: list[str], command: Command) -> Sequence[Effect]:
    for option, script in pairwise(arguments[:5]):
        if re.fullmatch(r"-[a-z]*c", option):
            command.budget.spend(len(script) // _CHARACTERS_PER_WORD)
            return effects_of(bash_commands(script, command.budget))
    return ()


def _powershell(arguments: list[str], command: Command) -> Sequence[Effect]:
    for position, option in enumerate(arguments[:8]):
        if option.lower() in ("-c", "-command"):
            script = " ".join(arguments[position + 1 :])
            command.budget.spend(len(script) // _CHARACTERS_PER_WORD)
            return effects_of(powershell_commands(script, command.budget))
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
    "grep egrep fgrep ggrep ugrep rg ag ack findstr": _grep,
    "find bfs fd fdfind ast-grep": _find,
    "git": _git,
    "patch apply_patch": _patch,
    "tee": _tee,
    "bash sh zsh": _shell,
    "pwsh powershell": _powershell,
}
_PROGRAMS = {name: judge for group, judge in _GROUPS.items() for name in names(group)}
