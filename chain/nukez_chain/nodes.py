"""Finding out which chain a node serves."""

from typing import TYPE_CHECKING, Annotated

import msgspec

from .errors import ChainError, Refused
from .monad_reader import MonadReader, Quantity
from .networks import node_url, solana_chain
from .reader import ChainReader
from .rpc import Node

if TYPE_CHECKING:
    from .solana_reader import SolanaReader

_GenesisHash = Annotated[str, msgspec.Meta(pattern=r"\A[1-9A-HJ-NP-Za-km-z]{32,44}\Z")]


def open_reader(url: str, *, timeout: float = 10.0, patience: float = 20.0) -> ChainReader:
    """A reader for the node at `url`, whichever kind of chain it serves.

    A request may take `timeout` seconds, and waits up to `patience` more if the node is rate limiting us.
    """
    node = Node(node_url(url), timeout=timeout, patience=patience)
    try:
        try:
            return solana_reader(node)
        except Refused as first:
            try:
                return monad_reader(node)
            except Refused as second:
                raise ChainError(f"this is no working Solana or Monad node: {first}; {second}") from None
    except BaseException:
        node.close()
        raise


def solana_reader(node: Node) -> "SolanaReader":
    chain = solana_chain(node.call(_GenesisHash, "getGenesisHash"))
    from .solana_reader import SolanaReader  # Loads solders.

    return SolanaReader(node, chain)


def monad_reader(node: Node) -> MonadReader:
    return MonadReader(node, f"eip155:{int(node.call(Quantity, 'eth_chainId'), 16)}")
