"""Which rollouts make one session, which Codex calls a thread.

A thread goes on in a new file each time that a turn is taken back, and each of its subagents has a file too.
Any of these may be under another day than the first, archived, or compressed.
"""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from nukez_analysis.json_values import member

from ...errors import TranscriptError
from ..families import Families, Header
from ..files import PACKED, last_timestamp, open_regular, tail_of
from ..lines import opening_entries
from .entries import LINES

_DAY = 86400
_LONGEST_SESSION_DAYS = 400
_DEEPEST = 32  # forks of forks
_LATER_FILES_ID = re.compile(r"_([0-9a-f-]{36})\.jsonl")


class Threads:
    def __init__(self) -> None:
        self._families = Families(_header, lambda file, header: _folders_of_id(file, header.parent or ""))
        self.header = self._families.header
        # A thread may be taken up again on any day, and to look under every day would slow each read.
        self._later_folders: dict[Path, set[Path]] = {}

    def source_of(self, file: Path) -> Path:
        """The first file of the session that this one is a part of."""
        main = self._families.session_of(file)
        if not main.exists() or not (header := self.header(main)).base:
            return main
        first = next(iter(self._files(header.id, {main.parent, *_folders_of_id(main, header.id)})), main)
        self._later_folders.setdefault(first, set()).add(main.parent)
        return first

    def further_files(self, first: Path) -> list[Path]:
        """The thread's later files in their order, and then its subagents'."""
        header, later = self.header(first), list[Path]()
        folders = {*_folders_while_it_ran(first, header), *self._later_folders.get(first, ())}
        while found := [each for each in self._files(header.id, folders) if each not in later]:
            later += found
            for file in (each for each in found if each != first):
                folders.update(_folders_while_it_ran(file, self.header(file)))
        later = [each for each in later if self.header(each).start > header.start and self.header(each).base]
        return sorted(later, key=self._start) + self._families.subagents_of(first, folders)

    def inherited(self, file: Path) -> list[tuple[Path, int]]:
        """The files that a fork goes on from, oldest first, each with the line at which it was left."""
        found: list[tuple[Path, int]] = []
        end = 1 << 62
        with suppress(OSError, TranscriptError):
            for _ in range(_DEEPEST):
                if not (header := self.header(file)).base:
                    break
                base, end = header.base[0], min(end, header.base[1])
                if not (named := self._files(base, {file.parent, *_folders_of_id(file, base)})):
                    break
                file = self.source_of(named[0]) if self.header(named[0]).parent is None else named[0]
                thread = [
                    each for each in self.further_files(file) if self.header(each).id == self.header(file).id
                ]
                earlier = [(each, end) for each in (file, *thread) if self._start(each) < header.start]
                if not (earlier := [each for each in earlier if each not in found]):
                    break
                found[:0] = earlier
        return found

    def _files(self, name: str, folders: set[Path]) -> list[Path]:
        return sorted(self._families.files_named(name, folders), key=self._start)

    def _start(self, file: Path) -> float:
        return self.header(file).start


def _header(file: Path) -> Header:
    with open_regular(file) as opened:
        line = next(opening_entries(opened, LINES, 1), None)
    if not (line and line.type == "session_meta" and (meta := line.payload) and meta.id):
        raise TranscriptError(f"{file} does not begin with a whole session_meta line of Codex's")
    parent = None
    if isinstance(meta.source, dict) and "subagent" in meta.source:
        spawner = member(meta.source, "subagent", "thread_spawn", "parent_thread_id")
        parent = str(meta.parent_thread_id or spawner or "")
    base, own_id = meta.history_base, _LATER_FILES_ID.search(file.name)
    return Header(
        meta.id,
        line.timestamp.timestamp() if line.timestamp else math.inf,
        parent,
        # A thread whose very first turn was taken back goes on from nothing.
        (base.thread_id, base.end_ordinal_exclusive) if base else (meta.id, 0) if own_id else None,
        own_id[1] if own_id else None,
    )


def _folders_of_id(file: Path, name: str) -> list[Path]:
    try:
        began = int(name.replace("-", "")[:12], 16) / 1000  # an id begins with its time
    except ValueError:
        began = 0
    return _folders(file, began, began)


def _folders_while_it_ran(file: Path, header: Header) -> list[Path]:
    last = file.stat().st_mtime
    if file.suffix != PACKED:
        with suppress(ValueError), open_regular(file) as opened:
            last = datetime.fromisoformat(last_timestamp(tail_of(opened))).timestamp()
    return [file.parent, *_folders(file, header.start, max(header.start, last))]


def _folders(file: Path, first: float, last: float) -> list[Path]:
    """Each rollout is filed under the local day on which it began, until the user archives it."""
    if file.parent.name == "archived_sessions":
        store = file.parent.with_name("sessions")
    elif re.search(r"/\d{4}/\d\d/\d\d$", file.parent.as_posix()):
        store = file.parents[3]
    else:
        return []
    archive = store.parent / "archived_sessions"
    if not _DAY < first <= last < 2**37:
        return [archive]
    days = range(-1, min(int(last - first) // _DAY, _LONGEST_SESSION_DAYS) + 3)
    return [archive, *(store / f"{datetime.fromtimestamp(first + day * _DAY, UTC):%Y/%m/%d}" for day in days)]
