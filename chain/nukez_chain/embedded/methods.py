"""The part of Solana's JSON-RPC that anchoring and verifying need."""

import base64
import json
import sqlite3
import threading
from collections.abc import Callable
from typing import Annotated, Any, Literal

import msgspec
from solders.pubkey import Pubkey
from solders.transaction import SanitizeError, VersionedTransaction

from ..solana_reader import PAGE, memos
from .bank import BLOCKHASH_SLOTS, Bank, Rejected
from .ledger import Record

MAX_TRANSACTION_BYTES = 1232
MAX_AIRDROP_LAMPORTS = 10**12

_Number = Annotated[int, msgspec.Meta(ge=0, le=2**53)]


class _Options(msgspec.Struct, rename="camel"):
    """The options of every method. Clients send null for those that they leave out."""

    commitment: Literal["processed", "confirmed", "finalized"] | None = None
    encoding: str | None = None
    skip_preflight: bool | None = None
    before: str | None = None
    until: str | None = None
    limit: Annotated[int, msgspec.Meta(ge=1, le=PAGE)] | None = None


class _Request(msgspec.Struct):
    method: str
    id: int | str | None = None
    params: list[Any] | None = None


class _Failure(Exception):
    def __init__(self, code: int, message: str, **data: object) -> None:
        self.error = {"code": code, "message": message} | ({"data": data} if data else {})


class Methods:
    def __init__(self, bank: Bank) -> None:
        self._bank = bank
        self._lock = threading.Lock()
        # Each method, with the types of the parameters that come before its options.
        self._table: dict[str, tuple[Callable[..., object], tuple[object, ...]]] = {
            "getBalance": (self._balance, (str,)),
            "getBlockHeight": (self._slot, ()),
            "getBlockTime": (self._block_time, (_Number,)),
            "getFirstAvailableBlock": (lambda _: 0, ()),
            "getGenesisHash": (lambda _: str(bank.ledger.genesis), ()),
            "getHealth": (lambda _: "ok", ()),
            "getLatestBlockhash": (self._blockhash, ()),
            "getMinimumBalanceForRentExemption": (
                self._rent,
                (Annotated[int, msgspec.Meta(ge=0, le=10 << 20)],),
            ),
            "getSignatureStatuses": (self._statuses, (Annotated[list[str], msgspec.Meta(max_length=256)],)),
            "getSignaturesForAddress": (self._signatures, (str,)),
            "getSlot": (self._slot, ()),
            "getTransaction": (self._transaction, (str,)),
            "requestAirdrop": (
                self._airdrop,
                (str, Annotated[int, msgspec.Meta(ge=1, le=MAX_AIRDROP_LAMPORTS)]),
            ),
            "sendTransaction": (self._send, (str,)),
            "simulateTransaction": (self._simulate, (str,)),
        }

    def answer(self, body: bytes) -> bytes:
        request = None
        outcome: dict[str, object]
        try:
            request = _parse(body)
            outcome = {"result": self._call(request.method, request.params or [])}
        except _Failure as failure:
            outcome = {"error": failure.error}
        return msgspec.json.encode({"jsonrpc": "2.0", **outcome, "id": request and request.id})

    def close(self) -> None:
        with self._lock:
            self._bank.ledger.close()

    def _call(self, name: str, params: list[Any]) -> object:
        if name not in self._table:
            raise _Failure(-32601, "Method not found")
        method, types = self._table[name]
        try:
            given = zip(params[: len(types)], types, strict=True)
            arguments = [msgspec.convert(value, kind) for value, kind in given]
            options = msgspec.convert([*params, None][len(types)] or {}, _Options)
            with self._lock:
                return method(*arguments, options)
        except (ValueError, msgspec.ValidationError, SanitizeError) as error:
            raise _Failure(-32602, f"Invalid params: {error}") from None
        except Rejected as rejected:
            message = f"Transaction simulation failed: {rejected.err}"
            raise _Failure(-32002, message, err=rejected.err, logs=rejected.logs) from None
        except sqlite3.Error as error:
            raise _Failure(-32603, f"The ledger can't be used: {error}") from None

    def _slot(self, options: _Options) -> int:
        return self._bank.slot(options.commitment or "finalized")

    def _in_context(self, value: object, options: _Options) -> object:
        return {"context": {"slot": self._slot(options)}, "value": value}

    def _balance(self, address: str, options: _Options) -> object:
        return self._in_context(self._bank.balance(Pubkey.from_string(address)), options)

    def _rent(self, size: int, _: _Options) -> int:
        return self._bank.rent_exempt_minimum(size)

    def _block_time(self, slot: int, _: _Options) -> int:
        if slot > self._bank.slot():
            raise _Failure(-32004, f"Block not available for slot {slot}")
        return self._bank.block_time(slot)

    def _blockhash(self, options: _Options) -> object:
        slot = self._slot(options)
        value = {"blockhash": str(self._bank.blockhash(slot)), "lastValidBlockHeight": slot + BLOCKHASH_SLOTS}
        return self._in_context(value, options)

    def _status(self, record: Record) -> dict[str, object]:
        finalized = record.slot <= self._bank.slot("finalized")
        meta = json.loads(record.meta)
        return {
            "slot": record.slot,
            "err": meta["err"],
            "status": meta["status"],
            "confirmations": None if finalized else self._bank.slot() - record.slot,
            "confirmationStatus": "finalized" if finalized else "confirmed",
        }

    def _statuses(self, signatures: list[str], options: _Options) -> object:
        records = map(self._bank.ledger.find, signatures)
        return self._in_context([record and self._status(record) for record in records], options)

    def _signatures(self, address: str, options: _Options) -> object:
        limit = options.limit or PAGE
        records = self._bank.ledger.mentions(
            address, self._slot(options), options.before, options.until, limit
        )
        return [self._listed(record) for record in records]

    def _listed(self, record: Record) -> object:
        texts = memos(VersionedTransaction.from_bytes(record.raw))
        status = self._status(record)
        return {
            "signature": record.signature,
            "blockTime": record.block_time,
            "memo": "; ".join(f"[{len(text.encode())}] {text}" for text in texts) or None,
        } | {name: status[name] for name in ("slot", "err", "confirmationStatus")}

    def _transaction(self, signature: str, options: _Options) -> object:
        _require_base64(options)
        record = self._bank.ledger.find(signature)
        if record is None or record.slot > self._slot(options):
            return None
        return {
            "slot": record.slot,
            "blockTime": record.block_time,
            "transaction": [record.raw, "base64"],
            "meta": json.loads(record.meta),
        }

    def _airdrop(self, address: str, lamports: int, _: _Options) -> str:
        return self._bank.airdrop(Pubkey.from_string(address), lamports)

    def _simulate(self, encoded: str, options: _Options) -> object:
        return self._in_context(self._bank.simulate(_decode(encoded, options)), options)

    def _send(self, encoded: str, options: _Options) -> str:
        transaction = _decode(encoded, options)
        if not all(transaction.verify_with_results()):
            raise _Failure(-32003, "Transaction signature verification failure")
        try:
            return self._bank.process(transaction, preflight=not options.skip_preflight)
        except Rejected:
            if not options.skip_preflight:
                raise
            return str(transaction.signatures[0])  # Without preflight, a validator drops it in silence.


def _parse(body: bytes) -> _Request:
    try:
        return msgspec.json.decode(body, type=_Request)
    except msgspec.ValidationError as error:
        raise _Failure(-32600, f"Invalid request: {error}") from None
    except (ValueError, RecursionError, msgspec.DecodeError):
        raise _Failure(-32700, "Parse error") from None


def _decode(encoded: str, options: _Options) -> VersionedTransaction:
    _require_base64(options)
    raw = base64.b64decode(encoded, validate=True)
    if len(raw) > MAX_TRANSACTION_BYTES:
        raise ValueError(f"the transaction has {len(raw)} bytes, and the limit is {MAX_TRANSACTION_BYTES}")
    transaction = VersionedTransaction.from_bytes(raw)
    transaction.sanitize()
    if getattr(transaction.message, "address_table_lookups", None):
        raise ValueError("the embedded chain has no address lookup tables")
    return transaction


def _require_base64(options: _Options) -> None:
    if options.encoding != "base64":
        raise ValueError('the embedded chain needs {"encoding": "base64"}')
