"""Listing and opening agents' files. Anything may lie among them, and none of it may hang a reader."""

import errno
import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

_LONGEST_ID = 200


def open_regular(path: Path) -> BinaryIO:
    """Open a file to read it. A pipe or a device raises OSError, where `open` could wait for ever."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise OSError(errno.EINVAL, "it is not a regular file", str(path))
    return path.open("rb")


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


def printable_id(text: str) -> str:
    """A session's id, as a snapshot may hold it."""
    return "".join(each if each.isprintable() else "?" for each in text[:_LONGEST_ID])


def unreadable(path: object, error: OSError) -> str:
    return f"can't read {path}: {error.strerror}"


def _within(folder: str, others: set[str]) -> bool:
    return any(Path(folder).is_relative_to(other) for other in others)
