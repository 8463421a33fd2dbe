"""Listing and opening agents' files. Anything may lie among them, and none of it may hang a reader."""

import errno
import io
import os
import re
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, TypeVar

CLOCK_TICK_SECONDS = 2  # some file systems round the time of a change down by this much
PACKED = ".zst"
JOURNAL = "-wal"  # SQLite writes to this file beside a database, and leaves the database unchanged

_LARGEST_DOCUMENT_MB = 256
_LONGEST_ID = 200
_TAIL_BYTES = 1 << 15
_TIMESTAMP = re.compile(r'"timestamp": ?"([^"]+)"')

Listing = TypeVar("Listing")


def open_regular(path: Path) -> BinaryIO:
    """Open a file to read it. A pipe or a device raises OSError, where `open` could wait for ever."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise OSError(errno.EINVAL, "it is not a regular file", str(path))
    if path.suffix != PACKED:
        return path.open("rb")
    from .packed import Unpacked

    return io.BufferedReader(Unpacked(path))


def read_document(file: BinaryIO) -> bytes:
    """A file that is one JSON document, and so can't be read in parts. Raises OSError for too large a one."""
    if os.fstat(file.fileno()).st_size > _LARGEST_DOCUMENT_MB << 20:
        raise OSError(errno.EFBIG, f"it is one JSON document of over {_LARGEST_DOCUMENT_MB} MB")
    return file.read()


def is_superseded(file: str) -> bool:
    """For a moment, a file and its compressed form both exist. The plain one is right."""
    return file.endswith(PACKED) and os.path.exists(file.removesuffix(PACKED))


def journal_of(database: str | Path) -> str:
    """It lies beside the database itself, and not beside a link to it."""
    return os.path.realpath(database) + JOURNAL


def walk(top: Path, on_error: Callable[[OSError], None] = lambda _: None) -> Iterator[os.DirEntry[str]]:
    """Everything under `top` that is no folder. Links to folders are followed, but never in a circle."""
    folders, followed = [str(top)], {os.path.realpath(top)}
    while folders:
        try:
            with os.scandir(folders.pop()) as listing:
                entries = list(listing)
        except OSError as error:
            on_error(error)
            continue
        for entry in entries:
            if not (os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()):
                yield entry
            elif not entry.is_symlink():
                folders.append(entry.path)
            elif not _within(real := os.path.realpath(entry), followed):
                followed.add(real)
                folders.append(entry.path)


def cached_by_folder(list_folder: Callable[[Path], Listing]) -> Callable[[Path], Listing]:
    """Remember what a function found in a folder, until a file is added to it or removed."""
    remembered = lru_cache(maxsize=1024)(lambda folder, changed: list_folder(folder))

    def listing(folder: Path) -> Listing:
        with suppress(OSError):
            changed = folder.stat().st_mtime
            # Within one tick of the clock, the folder could change again and keep its time.
            if abs(time.time() - changed) > CLOCK_TICK_SECONDS:
                return remembered(folder, changed)
        return list_folder(folder)

    return listing


def first_line(opening: bytes) -> bytes:
    return opening[:end] if (end := opening.find(b"\n")) >= 0 else opening


def tail_of(file: BinaryIO) -> str:
    """A file's last few lines."""
    file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
    return file.read(_TAIL_BYTES).decode(errors="replace")


def last_timestamp(tail: str) -> str:
    return max(_TIMESTAMP.findall(tail), default="")


def printable_id(text: str) -> str:
    """A session's id, as a snapshot may hold it."""
    text = text[:_LONGEST_ID]
    return text if text.isprintable() else "".join(each if each.isprintable() else "?" for each in text)


def unreadable(path: object, error: OSError) -> str:
    return f"can't read {path}: {error.strerror}"


def _within(folder: str, others: set[str]) -> bool:
    return any(Path(folder).is_relative_to(other) for other in others)
