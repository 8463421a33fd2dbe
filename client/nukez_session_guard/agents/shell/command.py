"""A simple command, as both shells' readers give it, and the limits on what they read."""

import posixpath
import re
from dataclasses import dataclass

from msgspec import Struct, field

# All are far above what agents write. They keep one odd command from costing seconds or gigabytes.
LONGEST_SCRIPT = 1 << 18  # characters, without the bodies of here-documents
MOST_WORDS = 20_000  # once variables are filled in. A word counts again for each wrapper around it
MOST_VALUES = 64  # of one variable; a loop's further rounds are not followed
LONGEST_WORD = 4096

_ROOTED = re.compile(r"[/~$\\]|[A-Za-z]:")


class TooComplex(Exception):
    """The script is beyond a limit, so its call gets no class."""


@dataclass(slots=True)
class Budget:
    """How many more words a script, and all the scripts that it runs, may hold."""

    words: int = MOST_WORDS

    def spend(self, words: int) -> None:
        self.words -= words
        if self.words < 0:
            raise TooComplex


class Command(Struct, eq=False):
    words: list[str]
    budget: Budget
    folder: str = ""  # where earlier `cd` commands led, from the script's own folder
    fed: bool = False  # its input is a pipe or a here-document
    inputs: tuple[str, ...] = ()
    outputs: tuple[tuple[str, bool], ...] = ()  # (path, appended to)
    # Earlier commands whose output reaches this one, through a pipe, a variable or a substitution.
    sources: list["Command"] = field(default_factory=list)

    def take_output_of(self, sources: list["Command"]) -> None:
        self.budget.spend(len(sources))
        self.sources += sources


class Folder(Struct):
    """The working folder, relative to the one in which the script began."""

    current: str = ""
    previous: str = ""

    def follow(self, words: list[str]) -> None:
        """Move, if this command of Bash's does."""
        if words and words[0] in ("cd", "pushd", "popd"):
            self.move("-" if words[0] == "popd" else words[-1] if words[1:] else "~")

    def move(self, target: str) -> None:
        """As `cd` does, for which `-` is the way back."""
        if target == "-":
            target = self.previous
        elif not _ROOTED.match(target):
            target = posixpath.join(self.current, target)
        self.previous, self.current = self.current, target[:LONGEST_WORD]
