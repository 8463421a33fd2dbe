"""Reading anchors from a Solana node."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec
from solders.pubkey import Pubkey
from solders.signature import Signature
from solders.transaction import VersionedTransaction

from .errors import ChainError, Lagging, NoHistory, Refused, Unreadable
from .reader import ChainReader, Funds, Transaction
from .rpc import Node

MEMO_PROGRAM = Pubkey.from_string("MemoSq4gqABAXKb96qnH8TysNcWxMyWCqXgDLGmfcHr")
SIGNATURE_FEE = 5_000
PAGE, SHORT_PAGE = 1_000, 25
STATUSES_PER_CALL = 256  # the most that a node takes
# The block was cleaned up, is missing or was skipped; the node keeps no history; or it doesn't know the
# transaction that a page was to start from.
NO_HISTORY_CODES = frozenset({-32001, -32004, -32007, -32009, -32011, -32020})
# The node is unhealthy, has no status for the block yet, or has not reached the slot.
LAGGING_CODES = frozenset({-32005, -32014, -32016})
NEWER_FORMAT_CODE = -32015
# The first Solana block is from 2020, so a node that reports an earlier time has the unit wrong.
EARLIEST_BLOCK_TIME = 1_500_000_000


class Status(msgspec.Struct, rename="camel"):
    err: Any
    slot: int
    confirmation_status: str | None = None

    @property
    def finalized(self) -> bool:
        return self.confirmation_status == "finalized"


class Listed(Status, kw_only=True):
    """A line in the list of an address's transactions. It doesn't say who signed the transaction."""

    signature: str
    memo: str | None = None
    block_time: int | None = None

    @property
    def only_memo(self) -> str | None:
        """The transaction's memo, if the line shows that it has exactly one, and shows it whole."""
        # A node writes each memo as "[its length in bytes] its text", and joins them with "; ".
        found = re.fullmatch(r"\[(\d{1,5})\] (.*)", self.memo or "", re.DOTALL)
        return found[2] if found and int(found[1]) == len(found[2].encode()) else None

    @property
    def plausible_time(self) -> int | None:
        return _plausible(self.block_time)


class _Statuses(msgspec.Struct):
    value: list[Status | None]


class _Fetched(msgspec.Struct, rename="camel"):
    slot: int
    transaction: tuple[bytes, str]
    block_time: int | None = None


class _Balance(msgspec.Struct):
    value: int


def memos(transaction: VersionedTransaction) -> tuple[str, ...]:
    # A program's address is always among the static keys, never in a lookup table.
    keys = dict(enumerate(transaction.message.account_keys))
    return tuple(
        instruction.data.decode(errors="replace")
        for instruction in transaction.message.instructions
        if keys.get(instruction.program_id_index) == MEMO_PROGRAM
    )


def _is_signature(text: str) -> bool:
    try:
        Signature.from_string(text)
    except ValueError:
        return False
    return True


class SolanaReader(ChainReader):
    def __init__(self, node: Node, chain: str) -> None:
        super().__init__(node, chain)
        self._read_ahead: dict[str, Status | None] = {}

    def transaction(self, transaction_id: str) -> Transaction | None:
        if not _is_signature(transaction_id):
            return None
        try:
            # The status comes first, because some nodes ignore the commitment in getTransaction.
            status = self.status(transaction_id)
            return self.fetch(transaction_id, status) if status else None
        except (NoHistory, Unreadable):
            return None

    def status(self, transaction_id: str) -> Status | None:
        """The statuses of expected transactions come along. Each is used once, since a status can change."""
        if transaction_id not in self._read_ahead:
            self._expected.pop(transaction_id, None)
            along = list(islice(self._expected, STATUSES_PER_CALL - 1))
            for each in along:
                del self._expected[each]
            try:
                self._read_statuses([transaction_id, *filter(_is_signature, along)])
            except ChainError as error:
                if not along or error.retry_after:
                    raise
                self._expected.clear()  # some providers take only a few at once
                self._read_statuses([transaction_id])
        return self._read_ahead.pop(transaction_id)

    def _read_statuses(self, asked: list[str]) -> None:
        search = {"searchTransactionHistory": True}
        statuses: _Statuses = self._past(_Statuses, "getSignatureStatuses", asked, search)
        if len(statuses.value) != len(asked):
            raise ChainError(f"the node gave {len(statuses.value)} statuses for {len(asked)} transactions")
        self._read_ahead |= zip(asked, statuses.value, strict=True)

    def fetch(self, transaction_id: str, status: Status) -> Transaction:
        """A transaction whose status is known. Raises `NoHistory` or `Unreadable`."""
        options = {
            "encoding": "base64",
            "maxSupportedTransactionVersion": 1,
            "commitment": "finalized" if status.finalized else "confirmed",
        }
        answer = self._past(Any, "getTransaction", transaction_id, options)
        if answer is None:
            raise NoHistory(f"the node doesn't give the transaction {transaction_id}")
        try:
            fetched = msgspec.convert(answer, _Fetched)
            signed = VersionedTransaction.from_bytes(fetched.transaction[0])
        except (ValueError, msgspec.ValidationError):
            raise Unreadable(f"the transaction {transaction_id} can't be parsed") from None
        if [str(first) for first in signed.signatures[:1]] != [transaction_id]:
            raise ChainError("the node sent another transaction than the one asked for")
        return Transaction(
            id=transaction_id,
            finalized=status.finalized,
            successful=status.err is None,
            signers=_signers(signed),
            texts=memos(signed),
            block=fetched.slot,
            block_time=_plausible(fetched.block_time) or self._block_time(fetched.slot),
        )

    def _block_time(self, slot: int) -> int | None:
        try:
            block_time: int | None = self._past(int | None, "getBlockTime", slot)
        except NoHistory:
            return None
        return block_time

    def history(self, signer: str, *, until: str | None = None) -> Iterator[str]:
        # `until` is ours to look for: a node that has pruned it may answer with an error or with nothing.
        for listed in self.listing(signer, short=until is not None):
            if listed.signature == until:
                return
            yield listed.signature
        if until:
            raise NoHistory(f"the node's list of transactions ends before {until}")

    def listing(self, address: str, *, before: str | None = None, short: bool = False) -> Iterator[Listed]:
        """An address's finalized transactions, newest first. `short` makes the first page a small one.

        The end of this list proves nothing. A node that doesn't know the transaction that a page is to
        start from sends an empty page, or, in newer versions, an error that raises `NoHistory`.
        """
        limit = min(SHORT_PAGE, PAGE) if short else PAGE
        while True:
            options = {"commitment": "finalized", "limit": limit} | ({"before": before} if before else {})
            page = self._past(list[Listed], "getSignaturesForAddress", address, options)
            if not page:
                return
            if page[-1].signature == before:
                raise ChainError("the node repeats one page of the signer's history")
            for listed in page:
                listed.confirmation_status = listed.confirmation_status or "finalized"  # as we asked
                yield listed
            before, limit = page[-1].signature, PAGE

    def oldest_block(self) -> int | None:
        """The first slot that the node has not pruned, if it will say."""
        with suppress(Refused):
            return int(self._node.call(int, "getFirstAvailableBlock"))
        return None

    def funds(self, signer: str) -> Funds:
        balance = self._node.call(_Balance, "getBalance", signer, {"commitment": "confirmed"}).value
        reserve = self._node.call(int, "getMinimumBalanceForRentExemption", 0)
        return Funds(balance, SIGNATURE_FEE, reserve, "SOL", 9)

    def height(self) -> int:
        return int(self._node.call(int, "getSlot", {"commitment": "finalized"}))

    def _past(self, result_type: Any, method: str, *params: object) -> Any:
        try:
            return self._node.call(result_type, method, *params)
        except Refused as error:
            if error.code in NO_HISTORY_CODES:
                raise NoHistory(str(error)) from None
            if error.code in LAGGING_CODES:
                raise Lagging(str(error)) from None
            if error.code == NEWER_FORMAT_CODE:
                raise Unreadable(str(error)) from None
            raise


def _plausible(block_time: int | None) -> int | None:
    return block_time if block_time and block_time > EARLIEST_BLOCK_TIME else None


def _signers(signed: VersionedTransaction) -> tuple[str, ...]:
    # Simulators list airdrops that nobody signed, so a bad signature is left out, and is no error.
    holds = zip(signed.message.account_keys, signed.verify_with_results(), strict=False)
    return tuple(str(key) for key, verified in holds if verified)
