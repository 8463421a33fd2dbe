"""What a reader of any chain can do. It trusts the node for what is on the chain, and nobody else."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from nukez_protocol.receipt import Anchor

    from .rpc import Node


@dataclass(frozen=True)
class Transaction:
    """A transaction in a block."""

    id: str
    finalized: bool
    successful: bool
    signers: tuple[str, ...]
    """The payer comes first. An address that a transaction merely names is not among them."""
    texts: tuple[str, ...]
    """Its memos on Solana. On Monad, its calldata if it sends nothing from the signer to the signer."""
    block: int
    block_time: int | None
    nonce: int | None = None
    """Monad only."""

    def contradiction(self, anchor: "Anchor", text: str) -> str | None:
        """What this shows to be false of an anchor that names it, and that should have put `text` in it."""
        if text not in self.texts:
            return "doesn't hold this anchor's text"
        if anchor.signer not in self.signers:
            return f"was not signed by {anchor.signer[:64]}"
        if not self.finalized:  # its block and its outcome may still change
            return None
        if not self.successful:
            return "failed, so it anchors nothing"
        if anchor.block != self.block:
            return f"is in block {self.block}, not {anchor.block}"
        if None not in (anchor.block_time, self.block_time) and anchor.block_time != self.block_time:
            return f"has the time {self.block_time}, not {anchor.block_time}"
        return None


@dataclass(frozen=True)
class Funds:
    """What a payer has, in the chain's smallest unit."""

    balance: int
    anchor_cost: int
    reserve: int
    """What has to stay in the account."""
    coin: str
    decimals: int

    @property
    def anchors_left(self) -> int:
        return max(0, self.balance - self.reserve) // max(1, self.anchor_cost)

    @property
    def coins(self) -> float:
        return float(self.balance / 10**self.decimals)


class ChainReader(ABC):
    """One node of one chain. Every method raises `ChainError` when the node gives no usable answer."""

    def __init__(self, node: "Node", chain: str) -> None:
        self._node = node
        self.chain = chain
        """The chain's CAIP-2 name."""
        self._expected: dict[str, None] = {}

    def expect(self, transaction_ids: Iterable[str]) -> None:
        """Name transactions that will be asked for, in order, so that a reader can ask about many at once."""
        self._expected |= dict.fromkeys(transaction_ids)

    @abstractmethod
    def transaction(self, transaction_id: str) -> Transaction | None:
        """None means that this node can't show it, which proves nothing: nodes prune."""

    @abstractmethod
    def history(self, signer: str, *, until: str | None = None) -> Iterator[str]:
        """The ids of an address's finalized transactions, newest first, down to but without `until`.

        On Solana, strangers can put theirs in this list: fetch each one and look at its signers.
        Raises `NoHistory` where the node's records end early.
        """

    def transaction_count(self, signer: str) -> int | None:
        """How many finalized transactions the signer has sent, on a chain that counts them."""
        return None

    @abstractmethod
    def funds(self, signer: str) -> Funds:
        """The signer's balance, and how far it goes."""

    @abstractmethod
    def height(self) -> int:
        """The newest finalized slot or block."""

    def close(self) -> None:
        self._node.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
