"""Receipts, consistency proofs and tiles, made from stored hashes in a few queries each."""

from collections.abc import Sequence

from msgspec.structs import astuple

from nukez_protocol import Receipt, locker_id
from nukez_protocol.merkle import (
    Hashes,
    consistency_nodes,
    inclusion_nodes,
    prove_consistency,
    prove_inclusion,
)
from nukez_protocol.receipt import RECEIPT_VERSION, Anchor, AnyReceipt, LogProof, ProvenAnchor, RecordReceipt
from nukez_protocol.records import RECORD_PREFIX
from nukez_protocol.submission import Oev
from nukez_protocol.tiles import Tile, pack_entries

from ..storage.anchors import covering_anchors
from ..storage.database import Connection
from ..storage.entries import Entry, read_hashes, read_leaves
from ..storage.head import Head


def make_receipt(
    text: str, oev: Oev, index: int, head: Head, hashes: Hashes, anchors: Sequence[ProvenAnchor] = ()
) -> AnyReceipt:
    kind = RecordReceipt if text.startswith(RECORD_PREFIX) else Receipt
    proof = LogProof(index, head.checkpoint, prove_inclusion(index, head.size, hashes))
    status = "anchored" if anchors else "logged"
    return kind(
        RECEIPT_VERSION,
        oev.receipt_id,
        locker_id(oev.signer_identity),
        status,
        text,
        oev,
        proof,
        list(anchors),
    )


async def read_receipts(connection: Connection, head: Head, entries: Sequence[Entry]) -> list[AnyReceipt]:
    """Receipts under `head`, which was read after the entries and so covers them."""
    anchors = await covering_anchors(connection, head.origin, [entry.log_index for entry in entries])
    anchors = [anchor for anchor in anchors if anchor.tree_size <= head.size]  # one may be newer than `head`
    chosen = [_choose(anchors, entry.log_index) for entry in entries]

    sizes = {anchor.tree_size for choice in chosen for anchor in choice}
    nodes = [node for size in sizes for node in consistency_nodes(size, head.size)]
    for entry, choice in zip(entries, chosen, strict=True):
        for size in {head.size, *(anchor.tree_size for anchor in choice)}:
            nodes += inclusion_nodes(entry.log_index, size)
    hashes = await read_hashes(connection, nodes)
    consistency = {size: prove_consistency(size, head.size, hashes) for size in sizes}

    def prove(anchor: Anchor, index: int) -> ProvenAnchor:
        inclusion = prove_inclusion(index, anchor.tree_size, hashes)
        return ProvenAnchor(*astuple(anchor), inclusion, consistency[anchor.tree_size])  # type: ignore[call-arg]

    receipts = []
    for entry, choice in zip(entries, chosen, strict=True):
        proven = [prove(anchor, entry.log_index) for anchor in choice]
        receipts.append(make_receipt(entry.signed_text, entry.oev, entry.log_index, head, hashes, proven))
    return receipts


async def read_consistency(connection: Connection, old_size: int, size: int) -> list[bytes]:
    if old_size == 0:  # every tree extends the empty one
        return []
    return prove_consistency(old_size, size, await read_hashes(connection, consistency_nodes(old_size, size)))


async def read_tile(connection: Connection, tile: Tile) -> bytes:
    if tile.level is None:
        return pack_entries(await read_leaves(connection, tile.start, tile.start + tile.width))
    nodes = tile.nodes()
    hashes = await read_hashes(connection, nodes)
    return b"".join(hashes[node] for node in nodes)


def _choose(anchors: Sequence[Anchor], index: int) -> list[Anchor]:
    """For each chain, the earliest that covers the entry (the best time), then the newest (nodes prune)."""
    by_chain: dict[str, list[Anchor]] = {}
    for anchor in anchors:
        if anchor.tree_size > index:
            by_chain.setdefault(anchor.chain, [])[1:] = [anchor]
    return [anchor for pair in by_chain.values() for anchor in pair]
