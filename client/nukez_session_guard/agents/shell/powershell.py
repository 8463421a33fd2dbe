"""Flatten a PowerShell script into its simple commands, following `cd`, variables, pipes and redirections.

tree-sitter's PowerShell grammar fails on over half of the commands that agents really write, such as any
with a `--flag=value`. Telling commands from one another needs only the tokens.
"""

import re

from msgspec import Struct, field

from .cmdlets import ALIASES, CMDLETS, COMMA
from .command import LONGEST_SCRIPT, LONGEST_WORD, MOST_VALUES, Budget, Command, Folder, TooComplex

# A string or a comment that is never closed runs to the end, so that no text is scanned twice.
_TOKEN = re.compile(
    r"""(?P<skip>[ \t\r]+|`\r?\n|<\#.*?(?:\#>|\Z)|\#[^\n]*|[\d*]>&\d)
    |(?P<here>@(?P<quote>['"])\r?\n.*?(?:\n(?P=quote)@|\Z))
    |'(?P<literal>(?:[^']|'')*+)'?
    |"(?P<string>(?:[^"`]|`.|"")*+)"?
    |(?P<end>[;\n]|&&|\|\|)
    |(?P<pipe>\|\s*)
    |(?P<redirect>[\d*]?>>?)
    |(?P<open>[$@]?\(|@?\{)
    |(?P<close>[)}])
    |(?P<assign>\$[\w:]+)[ \t]*\+?=
    |(?P<word>,|(?:`.|\$\{\w+\}|[^\s;|&(){}'",>])+)""",
    re.VERBOSE | re.DOTALL,
)
_VARIABLE = re.compile(r"\$\{?((?:env:)?\w+)\}?", re.IGNORECASE)
_FILE_METHOD = re.compile(r"\[(?:system\.)?io\.file\]::(read|write|append)all(?:text|lines|bytes)")
_CMDLET_OF_METHOD = {"read": "get-content", "write": "set-content", "append": "add-content"}
_MOVES = frozenset({"cd", "chdir", "sl", "set-location", "pushd", "push-location"})
_RETURNS = frozenset({"popd", "pop-location"})
_UNKNOWN = "$(…)"


def powershell_commands(script: str, budget: Budget) -> list[Command]:
    """The commands in the order that they run."""
    if len(script) > LONGEST_SCRIPT:
        raise TooComplex
    reader = _Reader(script, budget)
    while not reader.finished:  # a bracket too many ends no script
        reader.block(fed=False)
    return reader.found


class _Value(Struct):
    """What a variable or a bracketed expression holds, and the commands whose output went into it."""

    words: list[str] = field(default_factory=lambda: [_UNKNOWN])
    sources: list[Command] = field(default_factory=list)


class _Reader:
    def __init__(self, script: str, budget: Budget) -> None:
        self.found: list[Command] = []
        self.finished = False
        self._tokens = _TOKEN.finditer(script)
        self._budget = budget
        self._folder = Folder()
        known = {"home": "~", "env:userprofile": "~", "pwd": ".", "env:temp": "$TEMP", "env:tmp": "$TEMP"}
        self._variables = {name: _Value([value]) for name, value in known.items()}

    def block(self, fed: bool) -> _Value:
        """Read statements up to the bracket that closes them."""
        value, ending = _Value(), "end"
        while ending == "end":
            last, ending = self._statement(fed)
            value = _Value(last.words, value.sources + last.sources)
        return value

    def _statement(self, fed: bool) -> tuple[_Value, str]:
        before: list[Command] = []
        variable, ending = "", "pipe"
        while ending == "pipe":
            command = Command([], self._budget, self._folder.current, fed or bool(before))
            command.take_output_of(before)
            assigned, is_expression, ending = self._fill(command)
            words = self._finish(command, is_expression)
            variable, before = variable or assigned, [command]
        value = _Value(words[:MOST_VALUES], before)
        if variable:
            self._variables[variable] = value
        return value, ending

    def _fill(self, command: Command) -> tuple[str, bool, str]:
        """Read one command. Returns the variable assigned, whether it begins with a value, and its end."""
        assigned, redirect, is_expression = "", "", False
        for token in self._tokens:
            self._budget.spend(1)
            kind = token.lastgroup or ""
            if kind in ("end", "pipe", "close"):
                return assigned, is_expression, kind
            if kind == "assign":
                assigned = token[kind][1:].lower()
            elif kind == "redirect":
                redirect = token[kind]
            elif kind != "skip":
                words = self._words(kind, token[kind], command)
                if not redirect:
                    # After `&`, a string or a variable names a program.
                    called = token.string[max(token.start() - 2, 0) : token.start()].strip() == "&"
                    is_value = (kind != "word" or token[kind][0] == "$") and not called
                    is_expression |= is_value and not command.words
                    command.words += words
                elif redirect[0] in ">1*":  # where errors go is never the point of a command
                    command.outputs += tuple((word, redirect.endswith(">>")) for word in words[::2])
                redirect = ""
        self.finished = True
        return assigned, is_expression, "close"

    def _words(self, kind: str, text: str, command: Command) -> list[str]:
        if kind == "open":
            value = self._loop_header() if command.words == ["foreach"] and text == "(" else self.block(False)
            if command.words and (method := _FILE_METHOD.fullmatch(command.words[-1].lower())):
                command.words.pop()
                value = self._call_method(_CMDLET_OF_METHOD[method[1]], value)
            command.take_output_of(value.sources)
            return value.words
        if kind == "here":
            return [_UNKNOWN]
        if kind == "literal":
            return [text]
        words = [text[:LONGEST_WORD]]
        for match in _VARIABLE.finditer(words[0]):
            if held := self._variables.get(match[1].lower()):
                command.take_output_of(held.sources)
                items = [item for item in held.words if item != COMMA] or [_UNKNOWN]
                self._budget.spend(len(words) * len(items))
                words = [word.replace(match[0], item, 1)[:LONGEST_WORD] for word in words for item in items]
        return [each for word in words for each in (COMMA, word)][1:]

    def _call_method(self, cmdlet: str, arguments: _Value) -> _Value:
        """.NET's methods for whole files do what a cmdlet does, and take the path first."""
        command = Command([cmdlet, *arguments.words[:1]], self._budget, self._folder.current)
        command.take_output_of(arguments.sources)
        self.found.append(command)
        return _Value(sources=[command])

    def _loop_header(self) -> _Value:
        """`$file in 'a', 'b'` gives the variable all of its values at once."""
        value = self.block(fed=False)
        if value.words[1:2] == ["in"]:
            self._variables[value.words[0][1:].lower()] = _Value(value.words[2:] or [_UNKNOWN], value.sources)
        return value

    def _finish(self, command: Command, is_expression: bool) -> list[str]:
        """Keep the command under its cmdlet's full name. Returns its value, as far as that is known."""
        self.found.append(command)
        if is_expression or not command.words:
            words, command.words = command.words, []
            return words or [_UNKNOWN]
        name, *arguments = command.words
        name = ALIASES.get(name.lower(), name.lower())
        if name in CMDLETS:
            command.words[0] = name
        elif name in _MOVES or name in _RETURNS:
            self._folder.move("-" if name in _RETURNS else (arguments or ["~"])[-1])
        elif name == "join-path":
            return ["/".join(word for word in arguments if not word.startswith("-"))[:LONGEST_WORD]]
        return [_UNKNOWN]
