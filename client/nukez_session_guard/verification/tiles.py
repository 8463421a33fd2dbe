"""A log's hashes, read from its tiles. A handful of tiles proves a thousand neighbouring entries."""

from nukez_protocol import LogKey
from nukez_protocol.merkle import HASH_SIZE, Node, node_hash, split_hashes
from nukez_protocol.tiles import TILE_HEIGHT, TILE_WIDTH, Tile

from ..errors import ServiceError
from ..service.client import ServiceClient


class TileHashes(dict[Node, bytes]):
    """The nodes of the tree of `size` entries, fetched when first read. Proofs made of them need checking."""

    def __init__(self, client: ServiceClient, key: LogKey, size: int) -> None:
        self._client = client
        self._key = key
        self._size = size

    def __missing__(self, node: Node) -> bytes:
        level, n = node
        if level % TILE_HEIGHT:
            self[node] = node_hash(self[level - 1, 2 * n], self[level - 1, 2 * n + 1])
            return self[node]
        index = n // TILE_WIDTH
        tile = Tile(level // TILE_HEIGHT, index, min(TILE_WIDTH, (self._size >> level) - index * TILE_WIDTH))
        data = self._client.tile(self._key, tile)
        if len(data) != tile.width * HASH_SIZE:
            raise ServiceError(f"{self._client.url} sent {len(data)} bytes for {tile.path}")
        self.update(zip(tile.nodes(), split_hashes(data), strict=True))
        return self[node]
