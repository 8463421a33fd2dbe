"""Reading all that an anchor signer has put on a chain, whether or not the service admits to it."""

from collections.abc import Callable

from nukez_chain import ChainError, ChainReader, Transaction
from nukez_protocol.anchor import parse_anchor_text

from ..service.client import ServiceClient
from ..verification.anchors import confirm
from .store import Claim, LogStore

_ENOUGH_UNKNOWN = 10  # a node that has pruned this many has pruned the older ones too


class Account:
    """One signer on one chain. Its anchors for the store's log become claims.

    Each method raises `ChainError` if it could not see everything, and then starts over the next time.
    """

    def __init__(
        self, store: LogStore, reader: ChainReader, signer: str, progress: Callable[[str], None]
    ) -> None:
        self._store = store
        self._reader = reader
        self._signer = signer
        self._progress = progress
        self._name = f"{reader.chain} {signer}"
        self._fetched = 0

    def anchors(self) -> int:
        return self._store.anchors(self._name)

    def read_listed(self, client: ServiceClient) -> None:
        """Check the service's list against the chain. Raises `VerificationError` at a contradiction."""
        listing = f"service {self._name}"
        place, newest, unknown = self._store.place(listing), None, 0
        for anchor in client.anchors():
            if (anchor.chain, anchor.signer) != (self._reader.chain, self._signer):
                continue
            if anchor.transaction == place or unknown == _ENOUGH_UNKNOWN:
                break
            newest = newest or anchor.transaction
            if self._store.has_read(self._name, anchor.transaction, listed=True):
                continue
            transaction = self._reader.transaction(anchor.transaction)
            if transaction and transaction.finalized:
                self._take(confirm(anchor, self._store.key.origin, transaction), listed=True)
            else:
                unknown += 1
        if unknown:
            raise ChainError(
                "the node doesn't have every anchor that the service lists: try another with --rpc"
            )
        if newest:
            self._store.set_place(listing, newest)

    def read_chain(self) -> None:
        """Find what the service's list leaves out."""
        count = self._reader.transaction_count(self._signer)
        if count is None:
            self._read_history()
        else:
            self._account_for_nonces(count)

    def _read_history(self) -> None:
        listing = f"chain {self._name}"
        place, newest = self._store.place(listing), None
        for transaction_id in self._reader.history(self._signer, until=place):
            newest = newest or transaction_id
            self._fetch(transaction_id)
        if place and self._reader.transaction(place) is None:
            raise ChainError(
                "the node's history no longer reaches back to the last round: try another with --rpc"
            )
        if newest:
            self._store.set_place(listing, newest)

    def _account_for_nonces(self, count: int) -> None:
        # The list usually accounts for them all, which spares a search that needs the node's old state.
        history = self._reader.history(self._signer)
        while missing := count - self._store.nonces_below(self._name, count):
            try:
                self._fetch(next(history))
            except (ChainError, StopIteration) as error:
                raise ChainError(
                    f"{missing} of the signer's {count} transactions are neither in the service's list "
                    f"nor found by the node, and may be hidden anchors ({error})"
                ) from None

    def _fetch(self, transaction_id: str) -> None:
        if self._store.has_read(self._name, transaction_id):
            return
        transaction = self._reader.transaction(transaction_id)
        if not transaction or not transaction.finalized:
            raise ChainError(f"the node lists the transaction {transaction_id}, but doesn't give it")
        self._take(transaction, listed=False)

    def _take(self, transaction: Transaction, *, listed: bool) -> None:
        # Anyone can name the signer's address in a memo. Only its own signature makes one its word.
        ours, anchors = self._signer in transaction.signers, 0
        for number, text in enumerate(transaction.texts if ours and transaction.successful else ()):
            head = parse_anchor_text(text)
            if head and head.origin == self._store.key.origin:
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
        self._store.mark_read(
            self._name, transaction.id, transaction.nonce if ours else None, anchors, listed
        )
        self._fetched += 1
        if self._fetched % 500 == 0:
            self._progress(f"{self._fetched} transactions of {self._signer} read")
