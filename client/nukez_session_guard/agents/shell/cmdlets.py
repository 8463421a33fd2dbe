"""PowerShell's cmdlets for files, each rewritten as the Bash command that does the same."""

from .command import Command
from .runners import names

_ALIASES_OF = {
    "get-content": "gc cat type",
    "set-content": "sc",
    "add-content": "ac",
    "out-file": "",
    "tee-object": "tee",
    "new-item": "ni",
    "select-string": "sls",
    "get-childitem": "gci ls dir",
}
CMDLETS = frozenset(_ALIASES_OF)
ALIASES = {alias: cmdlet for cmdlet, aliases in _ALIASES_OF.items() for alias in aliases.split()}

# Any start of a parameter's name will do for the whole, so the more usual of two alike comes first.
_VALUED = (
    *("path", "literalpath", "filepath", "pspath", "lp", "pattern", "value", "variable", "encoding"),
    *("totalcount", "tail", "head", "first", "last", "filter", "include", "exclude", "depth", "delimiter"),
    *("context", "itemtype", "type", "inputobject", "width", "erroraction", "ea", "warningaction"),
)
_SWITCHES = ("recurse", "raw", "append", "force", "file", "directory", "wait")
_PATH_PARAMETERS = names("path literalpath filepath pspath lp")

COMMA = ","  # the word that stands between the items of a list


def as_bash(cmdlet: str, arguments: list[str], command: Command) -> list[str]:
    """The words of the Bash counterpart, or none if this use of the cmdlet touches no file."""
    named, positional = _parameters(arguments)
    if cmdlet == "select-string" and "pattern" not in named:
        positional = positional[1:]
    paths = [path for name in _PATH_PARAMETERS & named.keys() for path in named[name]]
    values = positional if paths else positional[1:]
    paths = paths or (positional[0] if positional else [])
    # Piped from a listing, a cmdlet gets files rather than lines, as it would from xargs.
    listed = any(source.words[:1] == ["get-childitem"] for source in command.sources)
    if cmdlet == "get-content":
        return ["xargs", "cat"] if listed and not paths else ["cat", *paths]
    if cmdlet == "select-string":
        return ["grep", "-r"] if listed else ["grep", "pattern", *paths]
    if cmdlet == "get-childitem":
        return ["find"] if {"recurse", "depth"} & named.keys() else []
    if cmdlet == "new-item" and not ("value" in named or values or command.fed):
        return []  # as `touch` or `mkdir`
    return ["tee", *["-a"] * (cmdlet == "add-content" or "append" in named), *paths]


def _parameters(arguments: list[str]) -> tuple[dict[str, list[str]], list[list[str]]]:
    """The values of each named parameter, and those of each positional one."""
    named: dict[str, list[str]] = {}
    positional: list[list[str]] = []
    values: list[str] = []
    wants_value = False
    for word in arguments:
        if word == COMMA:
            wants_value = True
        elif wants_value:
            values.append(word)
            wants_value = False
        elif word[:1] == "-" and word[1:2].isalpha():
            given, _, value = word[1:].partition(":")
            name = _full_name(given.lower())
            values = named[name] = [value] if value else []
            wants_value = name in _VALUED and not value
        else:
            positional.append(values := [word])
    return named, positional


def _full_name(given: str) -> str:
    if given in _SWITCHES or given in _VALUED:
        return given
    return next((name for name in (*_SWITCHES, *_VALUED) if name.startswith(given)), given)
