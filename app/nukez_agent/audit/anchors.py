"""Every recorded anchor: against the tree, and against its chain where a node of it is configured."""

import asyncio
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice

from nukez_analysis.words import count
from nukez_chain import ChainError, ChainReader
from nukez_protocol import anchor_text
from nukez_protocol.anchor import parse_anchor_text
from nukez_protocol.merkle import span_nodes, tree_root
from nukez_protocol.receipt import Anchor

from ..anchoring.checks import MONAD_DEPTH
from ..anchoring.targets import MONAD
from ..errors import AuditFailure
from ..log.continuity import check_history
from ..storage.anchor_work import read_pending
from ..storage.anchors import has_anchor, list_anchors, list_chains
from ..storage.database import Database
from ..storage.entries import read_hashes
from ..storage.head import read_head

_PAGE = 200


async def audit_anchors(
    database: Database, origin: str, readers: Mapping[str, ChainReader], advance: Callable[[int], None]
) -> tuple[int, int]:
    """Returns how many anchors there are, and how many of them a node confirmed."""
    readers = dict(readers)
    confirmed: Counter[bool] = Counter()
    before = None
    while True:
        async with database.reading() as connection:
            page = await list_anchors(connection, origin, before=before, limit=_PAGE)
            size = (await read_head(connection)).size
            anchors = [anchor for _, anchor in page]
            if beyond := next((anchor for anchor in anchors if not 0 < anchor.tree_size <= size), None):
                raise AuditFailure(f"{_name(beyond)} is outside the log, which holds {count(size, 'entry')}")
            hashes = await read_hashes(connection, (n for a in anchors for n in span_nodes(0, a.tree_size)))
        for anchor in anchors:
            if tree_root(anchor.tree_size, hashes).hex() != anchor.root:
                raise AuditFailure(f"{_name(anchor)} has another root than the stored entries give")
            confirmed[await asyncio.to_thread(_confirm, anchor, origin, readers)] += 1
            advance(1)
        if len(page) < _PAGE:
            return confirmed.total(), confirmed[True]
        before = page[-1][0]


async def audit_history(database: Database, origin: str, reader: ChainReader) -> None:
    """The other way round: whatever our signers anchored on this chain, the database must know."""
    async with database.reading() as connection:
        signers = [info.signer for info in await list_chains(connection) if info.chain == reader.chain]
    with suppress(ChainError):  # as with one transaction, a node that can't say proves nothing
        for signer in signers:
            history = islice(reader.history(signer), MONAD_DEPTH if reader.chain.startswith(MONAD) else None)
            while transaction_id := await asyncio.to_thread(next, history, ""):
                if not await _is_known(database, reader.chain, transaction_id):
                    await _audit_unknown(database, origin, reader, signer, transaction_id)


async def _is_known(database: Database, chain: str, transaction_id: str) -> bool:
    # In this order, one that a worker is recording is seen as pending or as final.
    async with database.reading() as connection:
        pending = await read_pending(connection, chain)
        if pending and pending.signed.id == transaction_id:
            return True
        return await has_anchor(connection, chain, transaction_id)


async def _audit_unknown(
    database: Database, origin: str, reader: ChainReader, signer: str, transaction_id: str
) -> None:
    found = await asyncio.to_thread(reader.transaction, transaction_id)
    if found is None or signer not in found.signers:
        return
    for shown in filter(None, map(parse_anchor_text, found.texts)):
        async with database.reading() as connection:
            await check_history(connection, await read_head(connection), shown, f"anchored on {reader.chain}")
        if shown.origin == origin and shown.size and found.successful:
            size = count(shown.size, "entry")
            raise AuditFailure(f"the anchor of {size} on {reader.chain} is missing: it is {found.id}")


def _confirm(anchor: Anchor, origin: str, readers: dict[str, ChainReader]) -> bool:
    """False when no node can say: nodes prune, so an unknown transaction proves nothing."""
    try:
        found = readers[anchor.chain].transaction(anchor.transaction) if anchor.chain in readers else None
    except ChainError:
        del readers[anchor.chain]  # or every further anchor would wait for it too
        return False
    if found is None or not found.finalized:
        return False
    text = anchor_text(origin, anchor.tree_size, bytes.fromhex(anchor.root))
    if contradiction := found.contradiction(anchor, text):
        raise AuditFailure(f"{_name(anchor)} names a transaction that {contradiction}")
    return True


def _name(anchor: Anchor) -> str:
    return f"the anchor of {count(anchor.tree_size, 'entry')} on {anchor.chain}"
