"""What a writer to any chain can do.

The order is always: `sign`, store the result, then `send` and ask `fate` until it is no longer pending.
Sending the same signed bytes again is always safe.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import Enum
from typing import Self

from .errors import ChainError
from .reader import ChainReader, Transaction
from .rpc import Node


@dataclass(frozen=True)
class Signed:
    """A transaction that is ready to send."""

    id: str
    signer: str
    raw: bytes
    validity: int
    """What ends its chance to land: the last valid block height on Solana, the nonce on Monad."""


class Fate(Enum):
    """What became of a transaction that is not final and successful."""

    UNSEEN = "unseen"
    """It can still land: send it."""
    LANDED = "landed"
    """It is in a block that is not final yet: wait."""
    LOST = "lost"
    """It failed, or can never land: sign another."""

    @staticmethod
    def of(transaction: Transaction) -> "Transaction | Fate":
        if not transaction.finalized:
            return Fate.LANDED
        return transaction if transaction.successful else Fate.LOST


class ChainWriter(ABC):
    """One payer on one node. Call `connect` first, and again to notice a chain that was replaced."""

    signer: str

    def __init__(self, url: str, timeout: float) -> None:
        # No patience: the caller has a loop of its own, and waits out `retry_after` there.
        self._node = Node(url, timeout=timeout, patience=0)

    @abstractmethod
    async def connect(self) -> ChainReader:
        """Ask which chain the node serves. The reader is open for as long as this writer is."""

    @abstractmethod
    async def sign(self, text: str, *, urgent: bool = False) -> Signed:
        """`urgent` offers a higher fee, for use after a transaction was lost."""

    @abstractmethod
    async def send(self, signed: Signed) -> None:
        """Neither success nor an error says whether it will land. Only `fate` does."""

    @abstractmethod
    async def fate(self, signed: Signed) -> Transaction | Fate:
        """The transaction, once it is final and successful."""

    async def request_airdrop(self) -> None:
        """Ask a test network for coins. They may come later, or never."""
        raise ChainError("this chain has no airdrops")

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._node.close()
