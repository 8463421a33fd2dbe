"""Step 7: what the chains say of a receipt's anchors."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from nukez_chain import ChainError, ChainReader, Transaction
from nukez_chain.errors import Lagging
from nukez_chain.networks import NETWORKS
from nukez_protocol import LogKey, anchor_text
from nukez_protocol.checkpoint import read_checkpoint
from nukez_protocol.receipt import Anchor, AnyReceipt

from ..errors import VerificationError
from .nodes import Nodes
from .proofs import anchor_root
from .trusted_keys import TrustedKeys

_MOST_FAILURES = 3  # in a row. A file may hold thousands of anchors, and each would wait for a dead node


@dataclass(frozen=True)
class ConfirmedAnchor:
    """An anchor that passed. Its time is the node's, whatever the receipt says."""

    anchor: Anchor
    block_time: int | None
    local: bool
    """The node that confirmed it is on this machine."""

    @property
    def independent(self) -> bool:
        """Whether its time is on a public chain's word, and not on that of whoever runs a local one."""
        return self.anchor.chain in NETWORKS and not self.local


class Chains:
    """Asks nodes about anchors. Each is asked about once, however many receipts hold it."""

    def __init__(self, trusted: TrustedKeys, rpc: Sequence[str]) -> None:
        self._trusted = trusted
        self._rpc = rpc
        self._nodes: dict[LogKey | None, Nodes] = {}
        self._outcomes: dict[object, ConfirmedAnchor | str] = {}
        self._failures: dict[str, list[ChainError]] = defaultdict(list)
        self._expected: dict[str, list[str]] = defaultdict(list)

    def expect(self, anchors: Iterable[Anchor]) -> None:
        """Name the anchors that will be asked about, which spares requests."""
        for anchor in anchors:
            self._expected[anchor.chain].append(anchor.transaction)

    def confirm_anchors(
        self, receipt: AnyReceipt, key: LogKey | None
    ) -> tuple[list[ConfirmedAnchor], list[str]]:
        """The anchors that pass, and why each other was not checked. Raises if a chain contradicts one."""
        origin = key.origin if key else read_checkpoint(receipt.log.checkpoint).origin
        outcomes = []
        for anchor in receipt.anchors:
            claim = (key, origin, *(getattr(anchor, field) for field in Anchor.__struct_fields__))
            if claim not in self._outcomes:
                self._outcomes[claim] = self.ask(anchor, origin, key)
            outcomes.append(self._outcomes[claim])
        doubts = dict.fromkeys(each for each in outcomes if isinstance(each, str))
        return [each for each in outcomes if not isinstance(each, str)], list(doubts)

    def ask(self, anchor: Anchor, origin: str, key: LogKey | None) -> ConfirmedAnchor | str:
        """One anchor that passed, or why it was not checked."""
        if key not in self._nodes:
            self._nodes[key] = Nodes(self._rpc, self._trusted.signer_pins(key))
        nodes, doubt = self._nodes[key], self._trusted.distrust(key, anchor)
        try:  # even for a signer that is not trusted, since a contradiction counts whoever signed
            transaction = confirm(anchor, origin, self._fetch(nodes, anchor))
        except ChainError as error:
            doubt = doubt or str(error)
        if doubt:
            return f"{chain_name(anchor.chain)}: {doubt}"
        return ConfirmedAnchor(anchor, transaction.block_time, anchor.chain in nodes.local)

    def _fetch(self, nodes: Nodes, anchor: Anchor) -> Transaction | None:
        failures = self._failures[anchor.chain]
        if len(failures) >= _MOST_FAILURES:
            raise ChainError(str(failures[-1]))
        try:
            reader = nodes.reader(anchor.chain)
            reader.expect(self._expected.pop(anchor.chain, ()))
            found = reader.transaction(anchor.transaction)
        except ChainError as error:
            if type(error) is ChainError:  # its subclasses are answers, about that one transaction
                failures.append(error)
            raise
        failures.clear()
        if not found:
            check_caught_up(reader, anchor)
        return found

    def close(self) -> None:
        """Hang up, and forget the answers. It can be used again."""
        self._failures.clear()
        self._expected.clear()
        self._outcomes.clear()
        while self._nodes:
            self._nodes.popitem()[1].close()


def check_caught_up(reader: ChainReader, anchor: Anchor) -> None:
    """Raise `Lagging` if the node has not finalized the anchor's block yet."""
    if (height := reader.height()) < anchor.block:
        raise Lagging(f"it is at block {height}, and the anchor is said to be in block {anchor.block}")


def confirm(anchor: Anchor, origin: str, transaction: Transaction | None) -> Transaction:
    """Raise `VerificationError` if the transaction contradicts the anchor, `ChainError` if it can't tell."""
    if transaction is None:
        raise ChainError("the node doesn't know the transaction: it may be pruned, so try another with --rpc")
    text = anchor_text(origin, anchor.tree_size, anchor_root(anchor))
    if contradiction := transaction.contradiction(anchor, text):
        where = f"transaction {anchor.transaction} on {chain_name(anchor.chain)}"
        raise VerificationError("anchor", f"{where} {contradiction}")
    if not transaction.finalized:
        raise ChainError("the transaction is not finalized yet")
    return transaction


def chain_name(chain: str) -> str:
    return NETWORKS[chain].name if chain in NETWORKS else chain[:64]
