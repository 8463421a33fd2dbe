"""Stream a JSON-lines file as batches of entries, from where the last read stopped, in bounded memory."""

import json
import os
import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct, field

from .decoding import UNREADABLE, Entry, Format
from .files import PACKED, open_regular, read_document

_BATCH_BYTES = 1 << 19
_LONGEST_LINE = 40 << 20
_MOST_VALUES = 500_000  # in one line. Each takes far more memory than its text
_STRING_OR_COMMA = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|(,)', re.DOTALL)
_MARK_BYTES = 256
_LINES_NAMED = 5
_OPENING_LINES = 1000
_PADDING = re.compile("[\ufeff\0\\s]*")  # a crash can leave a run of NUL


class RewrittenError(Exception):
    """What was read before has changed, so the session must be read again from its start."""


class Cursor(Struct):
    """How far a file has been read, and which of its lines could not be."""

    offset: int = 0
    mark: int = 0  # a checksum of the bytes before `offset`, which shows when the file was rewritten
    unfinished: bool = False  # the file ends in the middle of an entry
    error: str | None = None
    damaged: int = 0
    damaged_lines: list[int] = field(default_factory=list)  # only the first few
    too_large: bool = False  # some of them were skipped only for their size
    packed_size: int = 0  # of a compressed file that was read to its end


class Cursors(Struct):
    """How far each of a session's files has been read. Plain data, so that it can be stored."""

    by_path: dict[bytes, Cursor] = field(default_factory=dict)

    def of(self, path: Path) -> Cursor:
        return self.by_path.setdefault(os.fsencode(path), Cursor())

    def follow(self, path: Path, form: Format[Entry]) -> Iterator[list[Entry]]:
        """The entries that were added to a file. A half-written last line is left for next time."""
        cursor = self.of(path)
        cursor.error = None
        try:
            packed_size = path.stat().st_size if path.suffix == PACKED else 0
            if packed_size and packed_size == cursor.packed_size:
                return
            with open_regular(path) as file:
                if _mark(file, cursor.offset) != cursor.mark:
                    raise RewrittenError
                yield from _read_batches(file, cursor, form)
            cursor.packed_size = packed_size
        except OSError as error:
            cursor.error = error.strerror

    def reread(self, path: Path, form: Format[Entry]) -> Entry | None:
        """A file that is one JSON document, if it has changed since the last read."""
        cursor = self.of(path)
        try:
            with open_regular(path) as file:
                status = os.fstat(file.fileno())
                if (cursor.offset, cursor.mark) == (status.st_size, status.st_mtime_ns):
                    return None
                document = form.decode(read_document(file))
        except OSError as error:
            cursor.error = error.strerror
        except UNREADABLE:
            cursor.error = "it is damaged or cut short"
        else:
            cursor.offset, cursor.mark, cursor.error = status.st_size, status.st_mtime_ns, None
            return document
        return None

    def warnings(self, path: Path) -> Iterator[str]:
        """What could not be read of a file."""
        cursor = self.of(path)
        lines = ", ".join(map(str, cursor.damaged_lines))
        if more := cursor.damaged - len(cursor.damaged_lines):
            lines += f" and {more} more"
        limits = f"over {_LONGEST_LINE >> 20} MB or {_MOST_VALUES:,} values"
        fault = f"damaged or too large ({limits})" if cursor.too_large else "damaged"
        if cursor.damaged == 1:
            yield f"{path}: line {lines} is {fault}, and was skipped"
        elif cursor.damaged:
            yield f"{path}: lines {lines} are {fault}, and were skipped"
        if cursor.error:
            yield f"can't read {path}: {cursor.error}"


def opening_entries(file: BinaryIO, form: Format[Entry], lines: int = _OPENING_LINES) -> Iterator[Entry]:
    """The entries near the start of a file, one line at a time. Blank lines don't count."""
    read = iter(partial(file.readline, _LONGEST_LINE), b"")
    for line in islice((line for line in read if line.removeprefix(BOM_UTF8).strip()), lines):
        yield from () if _has_too_many_values(line) else _decode(line, form)[0]


def _read_batches(file: BinaryIO, cursor: Cursor, form: Format[Entry]) -> Iterator[list[Entry]]:
    file.seek(cursor.offset)
    cursor.unfinished = False
    while not cursor.unfinished and (data := _whole_lines(file)):
        entries = None
        if not _has_too_many_values(data):
            with suppress(*UNREADABLE):
                entries = form.decoder.decode_lines(data)
                cursor.offset += len(data)
        yield _line_by_line(data, file, cursor, form) if entries is None else entries
    cursor.mark = _mark(file, cursor.offset)


def _whole_lines(file: BinaryIO) -> bytes:
    """About a batch of bytes, which end with a line unless the file ends first or the line is too long."""
    data = file.read(_BATCH_BYTES)
    return data if data.endswith(b"\n") else data + file.readline(_LONGEST_LINE)


def _has_too_many_values(data: bytes) -> bool:
    start = data.rfind(b"\n", 0, _BATCH_BYTES) + 1  # only the last line of a batch can be that long
    if len(data) - start < 2 * _MOST_VALUES or data.count(b",", start) < _MOST_VALUES:
        return False
    commas = (match for match in _STRING_OR_COMMA.finditer(data, start) if match.lastindex)
    return next(islice(commas, _MOST_VALUES, None), None) is not None


def _line_by_line(data: bytes, file: BinaryIO, cursor: Cursor, form: Format[Entry]) -> list[Entry]:
    entries: list[Entry] = []
    for line in data.splitlines(keepends=True):
        too_long = len(line) >= _LONGEST_LINE
        too_large = too_long or _has_too_many_values(line)
        found, whole = ([], False) if too_large else _decode(line, form)
        length, ended = len(line), line.endswith((b"\n", b"\r"))
        while too_long and not ended and (rest := file.readline(_BATCH_BYTES)):
            length, ended = length + len(rest), rest.endswith(b"\n")
        if not whole and not ended:
            cursor.unfinished = True
            break
        if not whole:
            cursor.damaged += 1
            cursor.too_large |= too_large
            if len(cursor.damaged_lines) < _LINES_NAMED:
                cursor.damaged_lines.append(_line_number(file, cursor.offset))
        entries += found
        cursor.offset += length
    file.seek(cursor.offset)
    return entries


def _decode(line: bytes, form: Format[Entry]) -> tuple[list[Entry], bool]:
    """The entries that can be saved from a line, and whether that is all of it."""
    try:
        return form.decoder.decode_lines(line), True
    except UNREADABLE:
        text = line.decode(errors="replace")
    entries, whole, position = [], True, 0
    while 0 <= position < len(text):
        if (padding := _PADDING.match(text, position)) and padding.end() > position:
            position = padding.end()
            continue
        try:
            value, position = json.JSONDecoder(strict=False).raw_decode(text, position)
            entries.append(form.conform(value))
        except UNREADABLE:
            # A writer that died leaves half an entry, and the next one is appended to it.
            whole, position = False, text.find(form.start, position + 1) if form.start else -1
    return entries, whole


def _line_number(file: BinaryIO, offset: int) -> int:
    """Counting lines all along would slow every read, and few files are damaged."""
    file.seek(0)
    sizes = (min(_BATCH_BYTES, offset - start) for start in range(0, offset, _BATCH_BYTES))
    return 1 + sum(file.read(size).count(b"\n") for size in sizes)


def _mark(file: BinaryIO, offset: int) -> int:
    if not (size := min(offset, _MARK_BYTES)):
        return 0
    file.seek(0)
    first = file.read(size)
    file.seek(offset - size)
    return zlib.crc32(first + file.read(size))
