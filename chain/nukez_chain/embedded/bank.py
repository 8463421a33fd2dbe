"""What a validator adds to the runtime: slots, finality, the expiry of blockhashes, and no duplicates."""

import hashlib
import json
import secrets
import time
from collections.abc import Callable, Sequence
from typing import Any

from solders.account import Account
from solders.hash import Hash
from solders.instruction import Instruction
from solders.keypair import Keypair
from solders.litesvm import LiteSVM
from solders.message import Message
from solders.pubkey import Pubkey
from solders.system_program import ID as SYSTEM_PROGRAM
from solders.system_program import transfer
from solders.transaction import VersionedTransaction
from solders.transaction_metadata import FailedTransactionMetadata
from solders.transaction_status import TransactionStatus

from ..solana_reader import MEMO_PROGRAM
from .ledger import Ledger, Record

SLOT_SECONDS = 0.1
FINALITY_SLOTS = 2
BLOCKHASH_SLOTS = 150
FAUCET_LAMPORTS = 10**18


class Rejected(Exception):
    """A transaction that did not land. `err` is in the form that Solana's RPC uses."""

    def __init__(self, err: object, logs: Sequence[str] = ()) -> None:
        super().__init__(err)
        self.err = err
        self.logs = logs


class Bank:
    """Every slot has a block. Slots are counted off a clock, so an idle chain does no work."""

    def __init__(self, ledger: Ledger, clock: Callable[[], float]) -> None:
        self.ledger = ledger
        self._clock = clock
        self._faucet = Keypair.from_seed(hashlib.sha256(b"faucet" + bytes(ledger.genesis)).digest())
        self._svm = self._load()
        # What was final stays final, even if the wall clock was set back while we were down.
        newest = ledger.newest()
        by_time = int((time.time() - ledger.genesis_time) / SLOT_SECONDS)
        self._first_slot = max(by_time, newest.slot if newest else 0) + FINALITY_SLOTS
        self._started = clock()

    def _load(self) -> LiteSVM:
        svm = LiteSVM().with_blockhash_check(False).with_transaction_history(0)
        svm.set_account(self._faucet.pubkey(), Account(FAUCET_LAMPORTS, b"", SYSTEM_PROGRAM))
        for address, account in self.ledger.accounts():
            svm.set_account(address, account)
        return svm

    def slot(self, commitment: str = "confirmed") -> int:
        slot = self._first_slot + int((self._clock() - self._started) / SLOT_SECONDS)
        return slot - FINALITY_SLOTS if commitment == "finalized" else slot

    def blockhash(self, slot: int) -> Hash:
        # The slot is spelled out in the hash, so that no list of recent hashes has to survive a restart.
        number = slot.to_bytes(8)
        return Hash(hashlib.sha256(bytes(self.ledger.genesis) + number).digest()[:24] + number)

    def block_time(self, slot: int) -> int:
        newest = self.ledger.newest(slot)
        if newest and newest.slot == slot:
            return newest.block_time
        return int(time.time() - (self.slot() - slot) * SLOT_SECONDS)

    def balance(self, address: Pubkey) -> int:
        return self._svm.get_balance(address) or 0

    def rent_exempt_minimum(self, size: int) -> int:
        return self._svm.minimum_balance_for_rent_exemption(size)

    def airdrop(self, address: Pubkey, lamports: int) -> str:
        faucet = self._faucet.pubkey()
        payment = transfer({"from_pubkey": faucet, "to_pubkey": address, "lamports": lamports})
        # Without this, two equal airdrops in one slot would be one transaction.
        unique = Instruction(MEMO_PROGRAM, f"airdrop {secrets.token_hex(8)}".encode(), [])
        message = Message.new_with_blockhash([payment, unique], faucet, self.blockhash(self.slot()))
        return self.process(VersionedTransaction(message, [self._faucet]), preflight=True)

    def simulate(self, transaction: VersionedTransaction) -> dict[str, Any]:
        """What a transaction would do, whatever its signatures and its blockhash."""
        try:
            trial = self._svm.with_sigverify(False).simulate_transaction(transaction)
        finally:
            self._svm.with_sigverify(True)
        return {
            "err": _err(trial) if isinstance(trial, FailedTransactionMetadata) else None,
            "logs": trial.meta().logs(),
            "unitsConsumed": trial.meta().compute_units_consumed(),
        }

    def process(self, transaction: VersionedTransaction, *, preflight: bool) -> str:
        """Run a transaction and return once it is on disk. Without preflight it can land and fail."""
        signature, slot = str(transaction.signatures[0]), self.slot()
        if self.ledger.find(signature):
            raise Rejected("AlreadyProcessed")
        if not self._is_recent(transaction.message.recent_blockhash, slot):
            raise Rejected("BlockhashNotFound")
        if preflight and isinstance(
            trial := self._svm.simulate_transaction(transaction), FailedTransactionMetadata
        ):
            raise Rejected(_err(trial), trial.meta().logs())
        keys = transaction.message.account_keys
        before = {key: self._svm.get_account(key) for key in keys}
        meta = self._execute(transaction)
        changed = {key: now for key in keys if (now := self._svm.get_account(key)) != before[key]}
        if not changed:
            raise Rejected(meta["err"])  # Not even the fee was paid.
        record = Record(signature, slot, self.block_time(slot), bytes(transaction), json.dumps(meta))
        try:
            self.ledger.append(record, set(keys), changed)
        except BaseException:
            self._svm = self._load()  # The runtime must not stay ahead of the disk.
            raise
        return signature

    def _is_recent(self, blockhash: Hash, slot: int) -> bool:
        made_in = int.from_bytes(bytes(blockhash)[24:])
        return slot - BLOCKHASH_SLOTS <= made_in <= slot and blockhash == self.blockhash(made_in)

    def _execute(self, transaction: VersionedTransaction) -> dict[str, Any]:
        keys = transaction.message.account_keys
        balances = [self.balance(key) for key in keys]
        result = self._svm.send_transaction(transaction)
        err, ran = (
            (_err(result), result.meta()) if isinstance(result, FailedTransactionMetadata) else (None, result)
        )
        return {
            "err": err,
            "status": {"Ok": None} if err is None else {"Err": err},
            "fee": ran.fee(),
            "preBalances": balances,
            "postBalances": [self.balance(key) for key in keys],
            "logMessages": ran.logs(),
            "computeUnitsConsumed": ran.compute_units_consumed(),
        }


def _err(failure: FailedTransactionMetadata) -> object:
    return json.loads(TransactionStatus(0, err=failure.err()).to_json())["err"]
