"""Pair sessions with their subagents, where each has a file of its own that names its parent."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from ..errors import TranscriptError
from .files import PACKED, cached_by_folder, is_superseded

_SUFFIXES = (".jsonl", ".json", f".jsonl{PACKED}")
_DEEPEST = 32  # subagents of subagents. Files that name each other as parents end here


class Header(Struct, frozen=True):
    """What the start of a file says about its session."""

    id: str
    start: float
    parent: str | None = None  # set for a subagent, even if only to ""
    base: tuple[str, int] | None = None  # the file that it goes on from, and how many lines of that
    file_id: str | None = None  # where a session has several files


class Families:
    def __init__(
        self,
        read_header: Callable[[Path], Header],
        parents_folders: Callable[[Path, Header], Iterable[Path]] = lambda file, header: (),
    ) -> None:
        """`read_header` raises TranscriptError for a file of another kind.

        `parents_folders` gives the folders besides its own where a file's parent may be.
        """
        self._read_header = lru_cache(maxsize=1 << 15)(lambda file, inode: read_header(file))
        self._parents_folders = parents_folders
        self._index = cached_by_folder(self._list)

    def header(self, file: Path) -> Header:
        return self._read_header(file, file.stat().st_ino)

    def session_of(self, file: Path) -> Path:
        """The file of the main thread. If that is gone, the path names a file that does not exist."""
        for _ in range(_DEEPEST):
            if (parent := (header := self.header(file)).parent) is None:
                return file
            folders = (file.parent, *self._parents_folders(file, header))
            if not (found := [each for each in self.files_named(parent, folders) if each != file]):
                break
            file = found[-1]
        return file.with_name(f"parent of {file.name}")

    def files_named(self, name: str, folders: Iterable[Path]) -> list[Path]:
        """Those with this id, of their session or their own."""
        return sorted(file for folder in folders for file in self._index(folder)[0].get(name, ()))

    def subagents_of(self, file: Path, folders: Iterable[Path] = ()) -> list[Path]:
        """The files of a session's subagents, and of theirs. They lie beside it, or in `folders`."""
        header = self.header(file)
        indexes = [self._index(folder)[1] for folder in {file.parent, *folders}]
        found: dict[Path, None] = {}
        parents = [header.id]
        while parents:
            parent = parents.pop()
            for child in sorted(each for index in indexes for each in index.get(parent, ())):
                if child not in found and child != file:
                    found[child] = None
                    with suppress(OSError, TranscriptError):
                        parents.append(self.header(child).id)
        return list(found)

    def _list(self, folder: Path) -> tuple[dict[str, list[Path]], dict[str, list[Path]]]:
        """A folder's files by their session's id, and by their parent's."""
        by_id: dict[str, list[Path]] = {}
        by_parent: dict[str, list[Path]] = {}
        with suppress(OSError):
            for name in sorted(name for name in os.listdir(folder) if name.endswith(_SUFFIXES)):
                if is_superseded(f"{folder}/{name}"):
                    continue
                with suppress(OSError, TranscriptError):
                    header = self.header(file := folder / name)
                    for each in filter(None, (header.id, header.file_id)):
                        by_id.setdefault(each, []).append(file)
                    if header.parent:
                        by_parent.setdefault(header.parent, []).append(file)
        return by_id, by_parent
