"""Rebuilding a log from its entry tiles, onto what is already held."""

from collections.abc import Callable

from nukez_protocol import Checkpoint, ProtocolError, check_consistency
from nukez_protocol.merkle import Tree
from nukez_protocol.tiles import TILE_WIDTH, Tile, unpack_entries

from ..errors import ServiceError
from ..service.client import ServiceClient
from .store import Bundle, LogStore

STRETCH = 16 * TILE_WIDTH  # entries checked and stored at a time, which is all that an interruption loses


class Mismatch(Exception):
    """The entries served are not both the ones held and the ones signed for."""


def rebuild(
    client: ServiceClient,
    store: LogStore,
    head: Checkpoint,
    note: str,
    progress: Callable[[str], None],
) -> None:
    """Hold every entry that the checkpoint `note` covers. Nothing is stored until it matches `head`."""
    while (held := store.held()[0]) < head.size:
        end = min(head.size, (held // STRETCH + 1) * STRETCH)
        start = held - held % TILE_WIDTH
        tree, bundles = store.tree(start), []
        while tree.size < end:
            bundle = _fetch(client, store, tree, end)
            if tree.size < held:
                _check_overlap(store.bundle(bundle.number), bundle)
            for entry in bundle.entries:
                tree.append(entry)
            tree.compact()
            bundles.append(bundle)
        proof = client.consistency(end, head.size) if end < head.size else []
        try:
            check_consistency(end, head.size, tree.root(), head.root, proof)
        except ProtocolError:
            raise Mismatch(f"the entries served don't give the root signed for {head.size} entries") from None
        store.extend(held, end, bundles, note)
        if end < head.size and end % (16 * STRETCH) == 0:
            progress(f"{end} of {head.size} entries rebuilt")


def _fetch(client: ServiceClient, store: LogStore, tree: Tree, end: int) -> Bundle:
    tile = Tile(None, tree.size // TILE_WIDTH, min(TILE_WIDTH, end - tree.size))
    try:
        entries = unpack_entries(client.tile(store.key, tile))
    except ProtocolError:
        entries = []
    if len(entries) != tile.width:
        raise ServiceError(f"what {client.url} sent for {tile.path} is not {tile.width} entries")
    return Bundle(tile.index, tree.frontier(), entries)


def _check_overlap(held: Bundle, served: Bundle) -> None:
    for offset, (old, new) in enumerate(zip(held.entries, served.entries, strict=False)):
        if old != new:
            raise Mismatch(f"entry {held.number * TILE_WIDTH + offset} is not the one that was served before")
