"""The log's entries, with the signed texts and the tree hashes that are stored beside them."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from hashlib import sha256
from typing import Any, Literal, NamedTuple

from sqlalchemy import bindparam, func, select

from nukez_protocol import Submission, locker_id
from nukez_protocol.merkle import HASH_SIZE, Node, leaf_hash
from nukez_protocol.records import RECORD_PREFIX, Record
from nukez_protocol.submission import Oev, content_hash

from ..errors import StorageError
from .database import Connection
from .dialects import Lookup, Statement, insert_rows
from .schema import entries, erasures


class Entry(NamedTuple):
    """A whole row, in the order of the table's columns."""

    log_index: int
    logged_at: float
    timestamp: float
    total_tool_calls: int
    receipt: bytes
    locker: bytes
    entry: bytes
    hashes: bytes
    project_id: str
    session: bytes
    signer_identity: str
    signature: str
    signed_text: str

    @property
    def is_record(self) -> bool:
        return self.signed_text.startswith(RECORD_PREFIX)

    @property
    def is_blank(self) -> bool:
        return not self.signed_text

    @property
    def oev(self) -> Oev:
        """What the row claims. Nothing here checks it."""
        return Oev(content_hash(self.signed_text), self.signer_identity, self.signature)


class Stored(NamedTuple):
    """Where an entry is, and if it is blank, whether its signer erased it or the operator removed it."""

    log_index: int
    gone: Literal["erased", "removed"] | None


# The columns that only a snapshot fills, and then all that erasing it empties.
_NO_SNAPSHOT: dict[str, Any] = {
    "timestamp": 0.0,
    "total_tool_calls": 0,
    "locker": b"",
    "project_id": "",
    "session": b"",
}
BLANK: dict[str, Any] = {**_NO_SNAPSHOT, "logged_at": 0.0, "signature": "", "signed_text": ""}

_BY_RECEIPT = Statement(select(entries).where(entries.c.receipt == bindparam("receipt")))
_INDEXES = Lookup(entries.c.receipt, select(entries.c.receipt, entries.c.log_index).where)
_ERASURES = Lookup(erasures.c.log_index, select(erasures).where)
_HASHES = Lookup(entries.c.log_index, select(entries.c.log_index, entries.c.entry, entries.c.hashes).where)


def stored_id(identifier: str) -> bytes:
    """A receipt's or a locker's id as the tables hold it, in half the space."""
    return bytes.fromhex(identifier.partition("_")[2])


@lru_cache(maxsize=4096)
def locker_key(identity: str) -> bytes:
    """A signer's locker, as the tables hold it."""
    return stored_id(locker_id(identity))


def session_key(session_id: str) -> bytes:
    """Stands for the id, which can be long, in the row and in its index."""
    return sha256(session_id.encode()).digest()[:16]


def new_entry(submission: Submission, index: int, hashes: Sequence[bytes], logged_at: float) -> Entry:
    """`hashes` is what `Tree.append` gave. The leaf's own is not stored, since the entry gives it."""
    snapshot, oev = submission.snapshot, submission.oev
    return Entry(
        index,
        logged_at,
        float(snapshot["timestamp"]),
        snapshot["total_tool_calls"],
        stored_id(oev.receipt_id),
        locker_key(oev.signer_identity),
        oev.entry,
        b"".join(hashes[1:]),
        snapshot["project_id"],
        session_key(snapshot["session_id"]),
        oev.signer_identity,
        oev.signature,
        submission.signed_text,
    )


def new_record_entry(record: Record, index: int, hashes: Sequence[bytes], logged_at: float) -> Entry:
    oev = record.oev
    return Entry(
        log_index=index,
        logged_at=logged_at,
        receipt=stored_id(oev.receipt_id),
        entry=oev.entry,
        hashes=b"".join(hashes[1:]),
        signer_identity=oev.signer_identity,
        signature=oev.signature,
        signed_text=record.signed_text,
        **_NO_SNAPSHOT,
    )


async def insert_entries(connection: Connection, rows: Sequence[Entry]) -> None:
    await insert_rows(connection, entries, rows)


async def find_entry(connection: Connection, receipt_id: str) -> Entry | None:
    rows = await _BY_RECEIPT(connection, receipt=stored_id(receipt_id))
    return Entry(*rows[0]) if rows else None


async def find_stored(connection: Connection, receipts: Sequence[bytes]) -> dict[bytes, Stored]:
    """Those of these stored receipt ids that are already in the log."""
    indexes = {row[0]: row[1] for row in await _INDEXES(connection, receipts)}
    gone: dict[int, Literal["erased", "removed"]] = {
        index: "removed" if record_index is None else "erased"
        for index, record_index in await _ERASURES(connection, list(indexes.values()))
    }
    return {receipt: Stored(index, gone.get(index)) for receipt, index in indexes.items()}


async def read_entries(connection: Connection, start: int | None, limit: int) -> list[Entry]:
    """Whole rows in the log's order, from `start` or from the very first."""
    query = select(entries).order_by(entries.c.log_index).limit(limit)
    if start is not None:
        query = query.where(entries.c.log_index >= start)
    return [Entry(*row) for row in await connection.execute(query)]


async def read_leaves(connection: Connection, start: int, end: int) -> list[bytes]:
    """The 32-byte entries from `start` up to `end`."""
    index = entries.c.log_index
    query = select(entries.c.entry).where(index >= start, index < end).order_by(index)
    leaves: list[bytes] = list(await connection.scalars(query))
    if len(leaves) != end - start:
        raise StorageError(f"entries between {start} and {end} are missing: run `nukez-agent audit`")
    return leaves


async def read_last_index(connection: Connection) -> int | None:
    last: int | None = await connection.scalar(select(func.max(entries.c.log_index)))
    return last


async def read_logged_at(connection: Connection, index: int) -> float | None:
    """When this entry was logged. A blank one has lost its time, so the next that has one stands in."""
    query = select(entries.c.logged_at).where(entries.c.log_index >= index, entries.c.logged_at > 0)
    logged_at: float | None = await connection.scalar(query.order_by(entries.c.log_index).limit(1))
    return logged_at


async def read_hashes(connection: Connection, nodes: Iterable[Node]) -> dict[Node, bytes]:
    """The hashes of complete subtrees, in one query. Each is stored with its last leaf."""
    last_leaf = {(level, n): ((n + 1) << level) - 1 for level, n in set(nodes)}
    rows = await _HASHES(connection, sorted(set(last_leaf.values())))
    by_level = {index: leaf_hash(entry) + upper for index, entry, upper in rows}
    hashes = {}
    for node, index in last_leaf.items():
        at = node[0] * HASH_SIZE
        hashes[node] = by_level.get(index, b"")[at : at + HASH_SIZE]
        if len(hashes[node]) != HASH_SIZE:
            raise StorageError(f"entry {index} is missing or damaged: run `nukez-agent audit`")
    return hashes
