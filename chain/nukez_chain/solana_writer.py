"""Anchoring on Solana, as a memo, through solana-py."""

import asyncio
import json
import math
import struct
from base64 import b64encode
from typing import Annotated, Any

import msgspec
from solana.rpc.async_api import AsyncClient
from solana.rpc.commitment import Confirmed, Finalized
from solana.rpc.core import _ClientCore
from solana.rpc.models import TxOpts
from solders.compute_budget import ID as COMPUTE_BUDGET_PROGRAM
from solders.compute_budget import set_compute_unit_limit, set_compute_unit_price
from solders.errors import SerdeJSONError
from solders.hash import Hash
from solders.instruction import Instruction
from solders.keypair import Keypair
from solders.rpc.requests import Body
from solders.transaction import Transaction as LegacyTransaction

from .errors import ChainError, Refused
from .networks import SOLANA_MAINNET
from .nodes import solana_reader
from .reader import Transaction
from .rpc import Node
from .solana_reader import MEMO_PROGRAM, SolanaReader
from .writer import ChainWriter, Fate, Signed

# Enough for either build of the Memo program. We ask for this only when a node won't simulate.
MOST_COMPUTE_UNITS = 200_000
MOST_LOADED_BYTES = 64 << 20  # Solana's default
MARGIN = 1.1
PAGE_BYTES = 32 << 10  # Loaded accounts are priced in pages of this size.
URGENT_LAMPORTS = 10_000
AIRDROP_LAMPORTS = 10**9
# A blockhash lasts 150 blocks. One that seems to last this long is from before the cluster was reset.
IMPOSSIBLE_LIFETIME = 1_000

_Count = Annotated[int, msgspec.Meta(ge=0, le=2**32)]


class _Simulation(msgspec.Struct, rename="camel"):
    err: Any = None
    units_consumed: _Count | None = None
    loaded_accounts_data_size: _Count | None = None


class _Simulated(msgspec.Struct):
    value: _Simulation


class _Provider:
    """Carries solana-py's requests over our own transport.

    Its own provider has no bound on an answer and logs the URL. It also hands errors to solders, which
    panics at some and misreads those with a code that it doesn't know.
    """

    def __init__(self, node: Node) -> None:
        self._node = node

    async def make_request(self, body: Body, parser: Any) -> Any:
        request = json.loads(body.to_json())
        method = request["method"]
        result = await asyncio.to_thread(self._node.call, Any, method, *request.get("params") or ())
        try:
            return parser.from_json(json.dumps({"jsonrpc": "2.0", "id": 1, "result": result}))
        except SerdeJSONError:
            raise ChainError(f"the answer to {method} is not a Solana node's") from None


class _Client(AsyncClient):
    def __init__(self, node: Node) -> None:
        _ClientCore.__init__(self, Confirmed)
        self._provider = _Provider(node)  # type: ignore[assignment]


class SolanaWriter(ChainWriter):
    _reader: SolanaReader

    def __init__(self, url: str, seed: bytes, *, timeout: float = 10.0) -> None:
        """`seed` is the payer's 32-byte Ed25519 secret."""
        super().__init__(url, timeout)
        self._payer = Keypair.from_seed(seed)
        self.signer = str(self._payer.pubkey())
        self._client = _Client(self._node)

    async def connect(self) -> SolanaReader:
        self._reader = await asyncio.to_thread(solana_reader, self._node)
        return self._reader

    async def sign(self, text: str, *, urgent: bool = False) -> Signed:
        latest = (await self._client.get_latest_blockhash(Confirmed)).value
        signed = await asyncio.to_thread(self._fitted, text, urgent, latest.blockhash)
        return Signed(str(signed.signatures[0]), self.signer, bytes(signed), latest.last_valid_block_height)

    def _fitted(self, text: str, urgent: bool, blockhash: Hash) -> LegacyTransaction:
        """A memo that asks for what a simulation of it needs, since fees go by what is asked for."""

        def build(units: int, data_bytes: int | None) -> LegacyTransaction:
            instructions = [set_compute_unit_limit(units)]
            if data_bytes:
                instructions.append(_set_loaded_data_limit(data_bytes))
            if urgent:
                instructions.append(set_compute_unit_price(URGENT_LAMPORTS * 10**6 // units))
            instructions.append(Instruction(MEMO_PROGRAM, text.encode("ascii"), []))
            payer = self._payer
            return LegacyTransaction.new_signed_with_payer(instructions, payer.pubkey(), [payer], blockhash)

        # The trial has every instruction that the real one may have, because each costs units.
        needs = self._simulate(build(MOST_COMPUTE_UNITS, MOST_LOADED_BYTES))
        if needs.err is not None or not needs.units_consumed:
            return build(MOST_COMPUTE_UNITS, None)  # If it can't succeed, sending it will say why.
        pages = math.ceil((needs.loaded_accounts_data_size or 0) * MARGIN / PAGE_BYTES)
        units = min(math.ceil(needs.units_consumed * MARGIN), MOST_COMPUTE_UNITS)
        return build(units, min(pages * PAGE_BYTES, MOST_LOADED_BYTES))

    def _simulate(self, trial: LegacyTransaction) -> _Simulation:
        # The node gets no signature, or it could send the trial as well and have us pay for both.
        unsigned = b64encode(bytes(LegacyTransaction.new_unsigned(trial.message))).decode()
        options = {"encoding": "base64", "commitment": "confirmed", "replaceRecentBlockhash": True}
        try:
            simulated: _Simulated = self._node.call(_Simulated, "simulateTransaction", unsigned, options)
        except Refused:
            return _Simulation()
        return simulated.value

    async def send(self, signed: Signed) -> None:
        await self._client.send_raw_transaction(signed.raw, TxOpts(preflight_commitment=Confirmed))

    async def fate(self, signed: Signed) -> Transaction | Fate:
        # In this order. The other way round, it could land between the two questions.
        height = (await self._client.get_block_height(Finalized)).value
        return await asyncio.to_thread(self._fate, signed, height)

    def _fate(self, signed: Signed, height: int) -> Transaction | Fate:
        status = self._reader.status(signed.id)
        if status is None:
            return Fate.UNSEEN if height <= signed.validity < height + IMPOSSIBLE_LIFETIME else Fate.LOST
        if not status.finalized:
            return Fate.LANDED
        if transaction := self._reader.transaction(signed.id):
            return Fate.of(transaction)
        if self._reader.height() < status.slot:
            return Fate.LANDED  # Behind a load balancer, the next answer can come from a node that lags.
        raise ChainError("the node doesn't serve a finalized anchor: use one that keeps transaction history")

    async def request_airdrop(self) -> None:
        if self._reader.chain == SOLANA_MAINNET:
            await super().request_airdrop()
        await self._client.request_airdrop(self._payer.pubkey(), AIRDROP_LAMPORTS, Confirmed)


def _set_loaded_data_limit(size: int) -> Instruction:
    """The Compute Budget program's instruction number 4, SetLoadedAccountsDataSizeLimit."""
    return Instruction(COMPUTE_BUDGET_PROGRAM, struct.pack("<BI", 4, size), [])
