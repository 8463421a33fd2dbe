"""Flatten a Bash script into its simple commands, following `cd`, variables, pipes and redirections."""

import posixpath
import re
import threading
from contextlib import suppress
from dataclasses import dataclass

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_BASH = Language(tree_sitter_bash.language())
_LONGEST_SCRIPT = 1 << 18  # anything longer is the body of a here-document, and the tree costs memory
_MOST_VALUES = 64
_LONGEST_WORD = 4096
_SPECIAL = re.compile(rb"""["'$`\\<>(=]""")
_ESCAPE = re.compile(r"""\\([ "'$`&;()*?\[\]])""")  # other backslashes are kept, for Windows paths
_ROOTED = re.compile(r"[/~$]|[A-Za-z]:")
_OUTPUT = {">": False, ">|": False, "&>": False, ">>": True, "&>>": True}  # does it append?
_NO_COMMANDS = frozenset({"comment", "function_definition", "heredoc_body", "word", "raw_string"})


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.parser = Parser(_BASH)


_THREAD = _PerThread()


@dataclass(slots=True)
class Command:
    words: list[str]
    folder: str = ""  # where earlier `cd` commands led, from the script's own folder
    fed: bool = False  # its input is a pipe or a here-document
    inputs: tuple[str, ...] = ()
    outputs: tuple[tuple[str, bool], ...] = ()  # (path, appended to)


def commands(script: str) -> list[Command]:
    """The commands in the order that they run. What can't be parsed is passed over."""
    walk = _Walk()
    tree = _THREAD.parser.parse(script[:_LONGEST_SCRIPT].encode(errors="replace"))
    with suppress(RecursionError):
        walk.visit(tree.root_node, fed=False)
    return walk.found


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


class _Walk:
    def __init__(self) -> None:
        self.found: list[Command] = []
        self._folder = self._last_folder = ""
        self._variables: dict[str, list[str]] = {"HOME": ["~"], "PWD": ["."]}

    def visit(self, node: Node, fed: bool) -> None:
        kind = node.type
        if kind == "command":
            self._command(node, fed)
        elif kind == "pipeline":
            for part in node.named_children:
                self.visit(part, fed)
                fed = True
        elif kind == "redirected_statement":
            self._redirected(node, fed)
        elif kind == "variable_assignment":
            self._assign(node.child_by_field_name("name"), node.children_by_field_name("value"))
        elif kind == "for_statement":
            self._assign(node.child_by_field_name("variable"), node.children_by_field_name("value"))
            self.visit(node.named_children[-1], fed)
        elif kind not in _NO_COMMANDS:
            folder = self._folder
            for child in node.named_children:
                self.visit(child, fed)
            if kind in ("subshell", "command_substitution"):
                self._folder = folder

    def _command(self, node: Node, fed: bool) -> None:
        text = node.text or b""
        command = Command([], self._folder, fed)
        if not _SPECIAL.search(text):
            command.words = text.decode(errors="replace").split()
        else:
            for child in node.named_children:
                kind = child.type
                if kind.endswith("_redirect"):
                    self._redirect(child, command)
                elif kind != "variable_assignment":
                    command.words += self._expand(child)
        if command.words and command.words[0] in ("cd", "pushd", "popd"):
            self._move(*command.words)
        self.found.append(command)

    def _move(self, program: str, *arguments: str) -> None:
        target = arguments[-1] if arguments else "~"
        if program == "popd" or target == "-":
            self._folder, self._last_folder = self._last_folder, self._folder
        else:
            self._last_folder = self._folder
            self._folder = target if _ROOTED.match(target) else posixpath.join(self._folder, target)

    def _redirected(self, node: Node, fed: bool) -> None:
        # The grammar hangs the `> f` of `a && b > f` on the whole list, but it belongs to `b`.
        before, parts = len(self.found), node.named_children
        if not parts[0].type.endswith("_redirect"):
            self.visit(parts.pop(0), fed)
        if len(self.found) == before:
            self.found.append(Command([], self._folder))
        command = self.found[-1]
        for part in parts:
            self._redirect(part, command)

    def _redirect(self, node: Node, command: Command) -> None:
        if node.type == "file_redirect":
            self._file_redirect(node, command)
            return
        command.fed = True
        # The rest of the line that opens a here-document is inside its node.
        for child in node.named_children:
            if child.type == "file_redirect":
                self._file_redirect(child, command)
            elif child.type == "word" and node.type == "heredoc_redirect":
                command.words += self._expand(child)
            else:
                self.visit(child, fed=child.type == "pipeline" and child.children[0].type in ("|", "|&"))

    def _file_redirect(self, node: Node, command: Command) -> None:
        if (node.text or b"").startswith(b"2"):  # where errors go is never the point of a command
            return
        parts = node.children
        if parts[0].type == "file_descriptor" and parts.pop(0).text not in (b"0", b"1"):
            return
        if len(parts) < 2:
            return
        operator, targets = parts[0].type, self._expand(parts[1])
        if operator == "<":
            command.inputs += tuple(targets)
        elif operator in _OUTPUT and parts[1].type != "process_substitution":
            command.outputs += tuple((target, _OUTPUT[operator]) for target in targets)
        for later in parts[2:]:
            command.words += self._expand(later)

    def _assign(self, name: Node | None, values: list[Node]) -> None:
        if name is not None:
            words = [word[:_LONGEST_WORD] for value in values for word in self._expand(value)]
            self._variables[_text(name)] = words[:_MOST_VALUES] or [""]

    def _expand(self, node: Node) -> list[str]:
        """A word's values: several if it holds a loop's variable. An unknown value keeps its `$`."""
        kind, text = node.type, _text(node)
        if kind == "raw_string":
            return [text[1:-1]]
        if kind in ("word", "number", "string_content"):
            return [_ESCAPE.sub(r"\1", text) if "\\" in text else text]
        if kind in ("simple_expansion", "expansion"):
            return self._variables.get(text.strip("${}"), [text])
        if kind == "string" and "$" not in text and "`" not in text:
            return [text[1:-1]]
        if kind in ("command_name", "string", "concatenation"):
            words = [""]
            for part in node.named_children:
                endings = self._expand(part)
                words = [(word + ending)[:_LONGEST_WORD] for word in words for ending in endings]
                del words[_MOST_VALUES:]
            return words
        self.visit(node, fed=False)
        return ["$TMPDIR/made" if "mktemp" in text else "$(…)"]
