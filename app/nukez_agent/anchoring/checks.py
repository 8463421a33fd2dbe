"""What must hold before a root goes on a chain, where it can't be taken back."""

import asyncio
import logging
from collections import deque
from itertools import islice

from nukez_chain import ChainReader, Transaction
from nukez_chain.errors import NoHistory
from nukez_protocol import Checkpoint
from nukez_protocol.anchor import parse_anchor_text
from nukez_protocol.merkle import Tree, span_nodes
from nukez_protocol.receipt import Anchor

from ..errors import AuditFailure, LogConflict
from ..log.continuity import check_history, stop_writes
from ..storage.anchors import add_anchor, has_anchor, newest_anchor
from ..storage.database import Database
from ..storage.entries import read_hashes, read_leaves
from ..storage.head import read_head
from .rebuild import extend_frontier
from .targets import MONAD

logger = logging.getLogger(__name__)

REBUILD_STEP = 8192
# How many of the payer's newest transactions one check reads. Strangers can fill a Solana history, and
# with no limit they could put off every anchor. On Monad they can't, and each takes many requests to find.
SOLANA_DEPTH, MONAD_DEPTH = 1000, 3


def as_anchor(chain: str, signer: str, transaction: Transaction, checkpoint: Checkpoint) -> Anchor:
    root = checkpoint.root.hex()
    return Anchor(
        chain, signer, transaction.id, transaction.block, transaction.block_time, checkpoint.size, root
    )


async def check_root(database: Database, previous: Anchor | None, signed: Checkpoint) -> None:
    """Raise unless the previous anchor's subtrees and the entries since give the root that the log signed."""
    size = previous.tree_size if previous else 0
    nodes = span_nodes(0, size)
    async with database.reading() as connection:
        hashes = await read_hashes(connection, nodes)
    frontier = b"".join(hashes[node] for node in nodes)
    continues = previous is None or Tree(size, frontier).root().hex() == previous.root
    for start in range(size, signed.size, REBUILD_STEP):
        async with database.reading() as connection:
            entries = await read_leaves(connection, start, min(start + REBUILD_STEP, signed.size))
        frontier = await asyncio.to_thread(extend_frontier, start, frontier, entries)
    if not continues or Tree(signed.size, frontier).root() != signed.root:
        raise AuditFailure(
            "the stored entries don't give the root that the log signed: run `nukez-agent audit`"
        )


class ChainCheck:
    """Compares the log with what its payer has put on one chain."""

    def __init__(self, database: Database, chain: str, signer: str) -> None:
        self._database = database
        self._chain = chain
        self._signer = signer
        # Kept between tries, so that a node that limits our rate can't make us start over for ever.
        self._unread: deque[str] = deque()
        self._read_up_to: str | None = None
        self._has_looked = self._warned = False
        self._list_was_whole = True

    async def run(self, reader: ChainReader, origin: str) -> None:
        """On a conflict, stop every process's writes and raise `LogConflict`."""
        try:
            async with self._database.reading() as connection:
                recorded = await newest_anchor(connection, origin, self._chain)
            if recorded:
                await self._compare(Checkpoint(origin, recorded.tree_size, bytes.fromhex(recorded.root)))
            if not self._unread:
                self._unread.extendleft(await asyncio.to_thread(self._list, reader, recorded))
            while self._unread:
                await self._read(reader, self._unread[0], origin)
                read = self._unread.popleft()
                if self._list_was_whole:
                    self._read_up_to = read
        except LogConflict as conflict:
            await stop_writes(self._database, origin, conflict)
            raise

    def _list(self, reader: ChainReader, recorded: Anchor | None) -> list[str]:
        until = recorded.transaction if recorded and recorded.signer == self._signer else None
        if self._chain.startswith(MONAD):
            depth = MONAD_DEPTH
        else:
            # Our newer anchors don't move our place: what was not final or not listed may lie before them.
            if not self._has_looked:
                self._read_up_to, self._has_looked = until, True
            depth, until = SOLANA_DEPTH, self._read_up_to
        found: list[str] = []
        self._list_was_whole = True
        try:
            found.extend(islice(reader.history(self._signer, until=until), depth))
        except NoHistory as error:
            if not self._warned:
                logger.warning("%s can't show that the database is up to date: %s", self._chain, error)
            self._warned = True
            # A node that still has our place may list the rest next time. One that has pruned it never will.
            self._list_was_whole = not (until and found and reader.transaction(until))
        return found

    async def _read(self, reader: ChainReader, transaction_id: str, origin: str) -> None:
        async with self._database.reading() as connection:
            if await has_anchor(connection, self._chain, transaction_id):
                return
        transaction = await asyncio.to_thread(reader.transaction, transaction_id)
        if transaction is None or self._signer not in transaction.signers:
            return
        for shown in filter(None, map(parse_anchor_text, transaction.texts)):
            if shown.origin != origin:
                continue
            await self._compare(shown)
            if shown.size and transaction.finalized and transaction.successful:
                # It is true, and only our record of it is missing.
                async with self._database.writing() as connection:
                    await add_anchor(
                        connection, origin, as_anchor(self._chain, self._signer, transaction, shown)
                    )

    async def _compare(self, shown: Checkpoint) -> None:
        async with self._database.reading() as connection:
            await check_history(connection, await read_head(connection), shown, f"anchored on {self._chain}")
