"""Most scripts are only words, quotes, lists and pipes. Splitting one costs a fraction of parsing it."""

import re

from .command import LONGEST_WORD, Budget, Command, Folder

_QUOTED = r"""'[^']*+'|"(?:[^"$`\\]++|\\[^$`\n])*+\""""
_WORD = rf"""(?:[^\s"'$`\\<>(){{}}#&|;]++|{_QUOTED})++"""
_ERRORS_ASIDE = r"2>(?:&1|/dev/null)"
_COMMAND = rf"(?!\w+=){_WORD}(?: ++(?:{_ERRORS_ASIDE}(?![^ ;&|\n])|{_WORD}))*+"
_PART = re.compile(rf" *+({_COMMAND}) *+(&&|\|\||[|;\n]|\Z)")
_WORDS = re.compile(rf"{_ERRORS_ASIDE}|({_WORD})")
_QUOTES = re.compile(_QUOTED)
_KEYWORDS = frozenset({"if", "for", "while", "until", "case", "select", "!", "[", "[["})


def plain_commands(script: str, budget: Budget) -> list[Command] | None:
    """The commands, as `bash` would find them, or None if the script is not that plain."""
    if len(script) > LONGEST_WORD:
        return None
    commands: list[Command] = []
    folder, position, piped = Folder(), 0, False
    while position < len(script):
        if not (part := _PART.match(script, position)) or (words := _words(part[1]))[0] in _KEYWORDS:
            return None
        command = Command(words, budget, folder.current, piped, sources=commands[-1:] if piped else [])
        commands.append(command)
        folder.follow(words)
        position, piped = part.end(), part[2] == "|"
    return commands


def _words(command: str) -> list[str]:
    if "'" not in command and '"' not in command and ">" not in command:
        return command.split()
    words = filter(None, _WORDS.findall(command))
    return [_QUOTES.sub(_inside, word) if "'" in word or '"' in word else word for word in words]


def _inside(quoted: re.Match[str]) -> str:
    return quoted[0][1:-1]
