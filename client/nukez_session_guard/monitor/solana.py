"""Reading a signer's history on Solana, from nodes that prune, lag, and end a list early.

A list that ends proves nothing, so whatever lies between its end and our last place is kept as a gap.
Every round asks for each gap again, until a node lists it.
"""

import random
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from nukez_analysis.words import count
from nukez_chain import ChainError, Transaction
from nukez_chain.errors import Lagging, NoHistory, Refused, Unreadable
from nukez_chain.solana_reader import Listed, SolanaReader, Status
from nukez_protocol import Checkpoint
from nukez_protocol.receipt import Anchor

from ..service.client import ServiceClient
from ..verification.anchors import chain_name
from .accounts import Account
from .position import ChainPosition, Gap, Mark, Position
from .store import LogStore

# The newest anchors of a round are always fetched, to see that the signer signed them. An older memo that
# agrees with the log can't be a fork, whoever signed it, so it is taken from the list without a call.
ALWAYS_FETCHED = 10
_RETRIES = 10  # of each kind in a round, since strangers can add to the transactions that we can't read


class SolanaAccount(Account):
    _reader: SolanaReader

    def __init__(
        self,
        store: LogStore,
        reader: SolanaReader,
        signer: str,
        progress: Callable[[str], None],
        is_in_log: Callable[[Checkpoint], bool],
    ) -> None:
        super().__init__(store, reader, signer, progress)
        self._is_in_log = is_in_log
        self._position = store.position(self._name) or Position(ChainPosition("", 0, 0))
        self._height = 0
        self._oldest: int | None = None
        self._fetched_anchors = 0
        self._left_out: Anchor | None = None

    def steps(self, client: ServiceClient) -> list[Callable[[], None]]:
        return [self._read_history, partial(self._read_service_list, client), self._check_nothing_left_out]

    def notes(self) -> list[str]:
        position, notes = self._position, []
        where = f"{self._signer} on {chain_name(self._reader.chain)}"
        places = [*(gap.place for gap in position.gaps), position.place]
        if pruned := [f"{each.height} to {each.pruned_to}" for each in places if each.pruned_to is not None]:
            earlier = f" (and {len(pruned) - 3} earlier stretches)" if len(pruned) > 3 else ""
            notes.append(
                f"Not seen: any anchor of {where} in slots {', '.join(pruned[-3:])}{earlier}, which the node "
                "had pruned. To read them, name a node with full history in --rpc."
            )
        if position.unreadable:
            notes.append(
                f"Not seen: {count(len(position.unreadable), 'transaction')} in the history of "
                f"{where} that this release can't parse or the node has lost, "
                f"such as {next(iter(position.unreadable))}."
            )
        return notes

    def _read_history(self) -> None:
        self._height, self._oldest = self._reader.height(), self._reader.oldest_block()
        try:
            self._retry()
            doubts = self._read_new_and_gaps()
        finally:
            self._store.set_position(self._name, self._position)
        if withheld := self._position.withheld:
            doubts.append(
                ChainError(f"the node lists {next(iter(withheld))}, but doesn't give that transaction")
            )
        if doubts:
            raise doubts[0]

    def _read_new_and_gaps(self) -> list[ChainError]:
        position, place = self._position, self._position.place
        if not place.id and self._oldest:
            place.pruned_to = self._oldest
        doubts: list[ChainError | None] = []
        top = Gap(place)
        newest, closed = self._walk(top)
        if not newest:  # Behind a load balancer, the next answer may come from a better node.
            newest, closed = self._walk(top)

        reached = newest.slot if newest else self._height
        if reached < place.slot:
            doubts.append(
                Lagging(f"it shows nothing after slot {reached}, and we have seen slot {place.slot}")
            )
        elif newest:
            position.place = ChainPosition(newest.id, newest.slot, self._height)
            position.gaps += [] if closed else [top]
        elif not self._was_empty(top):
            doubts.append(self._doubt(top))

        for gap in list(position.gaps):
            beyond_reach = gap.below and gap.below.slot < (self._oldest or 0)
            if (not beyond_reach and self._walk(gap)[1]) or self._was_empty(gap):
                position.gaps.remove(gap)
            else:
                doubts.append(self._doubt(gap))
        return [doubt for doubt in doubts if doubt]

    def _walk(self, gap: Gap) -> tuple[Mark | None, bool]:
        """Read a gap from its top, narrowing it. Returns the first transaction, and whether it closed."""
        place, first = gap.place, None
        before = gap.below.id if gap.below else None
        with suppress(NoHistory):
            for listed in self._reader.listing(self._signer, before=before, short=bool(place.id)):
                mark = Mark(listed.signature, listed.slot)
                first = first or mark
                if mark.id == place.id:
                    return first, True
                if not self._store.has_read(self._name, mark.id):
                    self._read_listed(listed)
                elif mark.slot < place.slot:
                    break  # The list has passed our place without showing it.
                if mark.slot >= place.slot:
                    gap.below = mark
        return first, False

    def _was_empty(self, gap: Gap) -> bool:
        """Whether the node pruned our place, but nothing that came after the round in which we set it."""
        return bool(gap.place.id) and gap.place.slot < (self._oldest or 0) <= gap.place.height

    def _doubt(self, gap: Gap) -> ChainError | None:
        """Why a gap that stays open keeps this round from passing. Pruning does so only once."""
        place = gap.place
        if not place.id:  # No list can show that it has reached the start of the chain.
            place.pruned_to = None if self._oldest == 0 else place.pruned_to
            return None
        if place.pruned_to is not None:
            return None
        if self._reader.transaction(place.id):
            return ChainError("the node ended its list of the signer's transactions early: try again later")
        place.pruned_to = gap.below.slot if gap.below else self._oldest or self._height
        return ChainError(
            f"the node has pruned slots {place.height} to {place.pruned_to} since the last round: "
            "the next round goes on from what is left"
        )

    def _read_listed(self, listed: Listed) -> None:
        memo = listed.only_memo
        head = self._head(memo or "")
        if listed.err is not None or (memo is not None and head is None):
            self._count(listed.slot)  # It anchors nothing of this log, whoever signed it.
        elif memo and head and self._fetched_anchors >= ALWAYS_FETCHED and self._is_in_log(head):
            # It counts as the signer's only if the service lists it too.
            signers, time = (self._signer,), listed.plausible_time
            kept = Transaction(listed.signature, True, True, signers, (memo,), listed.slot, time)
            self._store.mark_read(self._name, kept.id, None, 0, False, kept)
            self._count(listed.slot)
        else:
            self._fetch(listed.signature, listed)

    def _fetch(self, transaction_id: str, status: Status) -> None:
        """One transaction that can't be had is set aside, so that it doesn't hold up the rest."""
        position = self._position
        try:
            transaction = self._reader.fetch(transaction_id, status)
        except Unreadable:
            position.unreadable[transaction_id] = status.slot
        except (NoHistory, Refused):
            if transaction_id not in position.unreadable:
                position.withheld[transaction_id] = status.slot
            return
        else:
            self._fetched_anchors += self._take(transaction, listed=False)
            position.unreadable.pop(transaction_id, None)
        position.withheld.pop(transaction_id, None)

    def _retry(self) -> None:
        position = self._position
        for transaction_id, slot in list(position.withheld.items()):
            if slot < (self._oldest or 0):  # It was pruned meanwhile, so waiting won't help.
                position.unreadable[transaction_id] = position.withheld.pop(transaction_id)
        for pending in (position.withheld, position.unreadable):
            for transaction_id in random.sample(list(pending), min(len(pending), _RETRIES)):
                # Only finalized transactions that succeeded are ever fetched.
                self._fetch(transaction_id, Status(None, pending[transaction_id], "finalized"))

    def _find(self, anchor: Anchor) -> Transaction | None:
        if kept := self._store.kept(self._name, anchor.transaction):
            return kept
        was_listed = self._store.has_read(self._name, anchor.transaction)
        transaction = self._reader.transaction(anchor.transaction)
        if transaction and transaction.block <= self._height and not was_listed:
            self._left_out = anchor
        return transaction

    def _is_pruned(self, anchor: Anchor) -> bool:
        return anchor.block < (self._height if self._oldest is None else self._oldest)

    def _check_nothing_left_out(self) -> None:
        """A list that lacks an anchor which the node has may lack a hidden one too."""
        if self._left_out:
            raise ChainError(
                f"the node has the anchor {self._left_out.transaction}, but left it out of its list of the "
                "signer's transactions: try again later"
            )
