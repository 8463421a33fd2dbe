"""Reading all that an anchor signer has put on a chain, whether or not the service admits to it."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

from nukez_chain import ChainError, ChainReader, Transaction
from nukez_chain.errors import NoHistory, Refused
from nukez_protocol import Checkpoint
from nukez_protocol.anchor import parse_anchor_text
from nukez_protocol.receipt import Anchor

from ..service.client import ServiceClient
from ..verification.anchors import check_caught_up, confirm
from .store import Claim, LogStore

PROGRESS_SECONDS = 5.0

_ENOUGH_UNKNOWN = 10  # A node that has pruned this many anchors has pruned the older ones too.


class Account(ABC):
    """One signer on one chain. Its anchors for the store's log become claims."""

    def __init__(
        self, store: LogStore, reader: ChainReader, signer: str, progress: Callable[[str], None]
    ) -> None:
        self._store = store
        self._reader = reader
        self._signer = signer
        self._progress = progress
        self._name = f"{reader.chain} {signer}"
        self._read = 0
        self._reported_at = time.monotonic()

    @abstractmethod
    def steps(self, client: ServiceClient) -> list[Callable[[], None]]:
        """What to do in a round, in order. Run every step, even if an earlier one raises.

        A step raises `ChainError` if it could not see everything, and `VerificationError` if the chain
        contradicts the service.
        """

    def anchors(self) -> int:
        return self._store.anchors(self._name)

    def notes(self) -> list[str]:
        """What this node will never be able to show."""
        return []

    def _read_service_list(self, client: ServiceClient) -> None:
        """Check the anchors that the service lists against the chain."""
        listing = f"service {self._name}"
        place, newest = self._store.place(listing), None
        unknown: list[Anchor] = []
        for anchor in client.anchors():
            if (anchor.chain, anchor.signer) != (self._reader.chain, self._signer):
                continue
            if anchor.transaction == place or len(unknown) == _ENOUGH_UNKNOWN:
                break
            newest = newest or anchor.transaction
            if self._store.has_read(self._name, anchor.transaction, listed=True):
                continue
            transaction = self._find(anchor)
            if transaction and transaction.finalized:
                self._take(confirm(anchor, self._store.key.origin, transaction), listed=True)
            else:
                unknown.append(anchor)
        if expected := [anchor for anchor in unknown if not self._is_pruned(anchor)]:
            check_caught_up(self._reader, expected[-1])
            raise ChainError(
                "the node doesn't have every anchor that the service lists: try another with --rpc"
            )
        if newest:
            self._store.set_place(listing, newest)
        if unknown:
            raise ChainError(
                f"the node has pruned the anchors that the service lists up to slot {unknown[0].block}: "
                "the next round goes on from what is left"
            )

    def _find(self, anchor: Anchor) -> Transaction | None:
        return self._reader.transaction(anchor.transaction)

    def _is_pruned(self, anchor: Anchor) -> bool:
        """Whether to give up on a listed anchor that the node doesn't have."""
        return False

    def _head(self, text: str) -> Checkpoint | None:
        """What a text commits to, if it is an anchor of this log."""
        head = parse_anchor_text(text)
        return head if head and head.origin == self._store.key.origin else None

    def _take(self, transaction: Transaction, *, listed: bool) -> int:
        """Make a claim of each anchor in it, and return their number."""
        # Anyone can name the signer's address in a memo. Only its own signature makes one its word.
        ours, anchors = self._signer in transaction.signers, 0
        for number, text in enumerate(transaction.texts if ours and transaction.successful else ()):
            if head := self._head(text):
                source = {
                    "chain": self._reader.chain,
                    "signer": self._signer,
                    "transaction": transaction.id,
                    "block": transaction.block,
                    "text": text,
                }
                self._store.add_claim(Claim(f"{self._name} {transaction.id} {number}", head, source))
                anchors += 1
        # After the claims, so that a crash between the two loses none.
        nonce = transaction.nonce if ours else None
        kept = transaction if anchors and not listed else None
        self._store.mark_read(self._name, transaction.id, nonce, anchors, listed, kept)
        self._count(transaction.block)
        return anchors

    def _count(self, block: int) -> None:
        self._read += 1
        if time.monotonic() - self._reported_at >= PROGRESS_SECONDS:
            self._progress(f"{self._read} transactions of {self._signer} checked, now at block {block}")
            self._reported_at = time.monotonic()


class NonceAccount(Account):
    """On a chain that can't list an address's transactions, but numbers them: Monad."""

    def steps(self, client: ServiceClient) -> list[Callable[[], None]]:
        # The list usually accounts for every nonce, which spares a search that needs the node's old state.
        return [partial(self._read_service_list, client), self._account_for_nonces]

    def _account_for_nonces(self) -> None:
        count = self._reader.transaction_count(self._signer) or 0
        history = self._reader.history(self._signer)
        while missing := count - self._store.nonces_below(self._name, count):
            try:
                self._fetch(next(history))
            except (NoHistory, Refused, StopIteration) as error:
                raise ChainError(
                    f"{missing} of the signer's {count} transactions are neither in the service's list "
                    f"nor found by the node, and may be hidden anchors ({error})"
                ) from None

    def _fetch(self, transaction_id: str) -> None:
        if self._store.has_read(self._name, transaction_id):
            return
        transaction = self._reader.transaction(transaction_id)
        if not transaction or not transaction.finalized:
            raise NoHistory(f"the node doesn't give the transaction {transaction_id}")
        self._take(transaction, listed=False)
