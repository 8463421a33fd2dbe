"""Every entry: its signature, the columns derived from it, and its place in the tree."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from nukez_analysis.words import count
from nukez_protocol import ProtocolError, Submission
from nukez_protocol.merkle import Tree, split_hashes
from nukez_protocol.records import Record, open_record
from nukez_protocol.snapshot import parse_signed_text
from nukez_protocol.submission import check_oev

from ..anchoring.rebuild import extend_frontier
from ..errors import AuditFailure
from ..storage.database import Database
from ..storage.entries import BLANK, Entry, new_entry, new_record_entry, read_entries
from ..storage.head import Head
from .records import RecordAudit

_PAGE = 2048
_PAGES_AHEAD = 2

Signed = Submission | Record | None  # None stands for a blank row
Verified = list[Signed | ProtocolError]


async def audit_entries(database: Database, head: Head, advance: Callable[[int], None]) -> None:
    """Signatures are checked in threads, a few pages ahead of the tree, which must grow in order."""
    tree, records = Tree(), RecordAudit(database)
    loop = asyncio.get_running_loop()
    ahead: deque[tuple[list[Entry], asyncio.Future[Verified]]] = deque()
    start: int | None = None  # a row with a negative index must be seen too
    unread = head.size
    with ThreadPoolExecutor(_PAGES_AHEAD) as threads:
        while unread or ahead:
            if unread:
                async with database.reading() as connection:
                    rows = await read_entries(connection, start, min(unread, _PAGE))
                unread = unread - len(rows) if rows else 0
                start = rows[-1].log_index + 1 if rows else start
                ahead.append((rows, loop.run_in_executor(threads, _verify_each, rows)))
            if len(ahead) > _PAGES_AHEAD or not unread:
                rows, verifying = ahead.popleft()
                if signed := _extend(tree, rows, await verifying):
                    await records.check_page(rows, signed)
                advance(len(rows))
    if tree.size < head.size:
        raise AuditFailure(f"entry {tree.size} is missing: the checkpoint covers {count(head.size, 'entry')}")
    if tree.root() != head.signed.root or tree.frontier() != head.frontier:
        raise AuditFailure("the stored entries don't give the head's signed root and its frontier")
    await records.finish(head.size)


def _verify_each(rows: Sequence[Entry]) -> Verified:
    verified: Verified = []
    for row in rows:
        try:
            verified.append(_verify(row))
        except ProtocolError as error:
            verified.append(error)
    return verified


def _verify(row: Entry) -> Signed:
    if row.is_blank:
        return None
    if row.is_record:
        return open_record(row.signed_text, row.oev)
    return Submission(
        row.signed_text, parse_signed_text(row.signed_text), check_oev(row.signed_text, row.oev)
    )


def _extend(tree: Tree, rows: Sequence[Entry], verified: Verified) -> list[Signed]:
    size, frontier = tree.size, tree.frontier()
    sound = []
    for row, signed in zip(rows, verified, strict=True):
        if row.log_index != tree.size:
            raise AuditFailure(f"entry {tree.size} is missing: the next row is entry {row.log_index}")
        if isinstance(signed, ProtocolError):
            raise AuditFailure(f"entry {row.log_index} is not as it was signed ({signed.code})")
        if row != (expected := _expected_row(tree, row, signed)):
            raise AuditFailure(_difference(row, expected))
        sound.append(signed)
    if rows and extend_frontier(size, frontier, [row.entry for row in rows]) != tree.frontier():
        raise AuditFailure(f"pymerkle builds another tree from entries {size} to {tree.size - 1}")
    tree.compact()
    return sound


def _expected_row(tree: Tree, row: Entry, signed: Signed) -> Entry:
    """Appends the row's entry to the tree, and returns the row as the sequencer would have left it."""
    if signed is None:
        return row._replace(hashes=b"".join(tree.append(row.entry)[1:]), **BLANK)
    if isinstance(signed, Record):
        return new_record_entry(signed, row.log_index, tree.append(signed.oev.entry), row.logged_at)
    return new_entry(signed, row.log_index, tree.append(signed.oev.entry), row.logged_at)


def _difference(row: Entry, expected: Entry) -> str:
    column = next(name for name in Entry._fields if getattr(row, name) != getattr(expected, name))
    if column != "hashes" or len(row.hashes) != len(expected.hashes):
        return f"entry {row.log_index} was changed or moved: its column {column} is wrong"
    pairs = zip(split_hashes(row.hashes), split_hashes(expected.hashes), strict=True)
    level = next(level for level, (stored, rebuilt) in enumerate(pairs, start=1) if stored != rebuilt)
    # A whole row that moved is sound by itself. It shows in the first subtree hash that spans it.
    first = row.log_index + 1 - (1 << level)
    return f"entries {first} to {row.log_index} were changed or moved: their stored hash is another"
