"""Real chain nodes on loopback, and a payer that writes to them."""

import asyncio
import re
import secrets
import ssl
import subprocess
import time
from base64 import b64encode
from contextlib import contextmanager
from dataclasses import dataclass

import httpx
import pytest
import solders.transaction
from solders.hash import Hash
from solders.instruction import Instruction
from solders.keypair import Keypair
from solders.pubkey import Pubkey
from solders.system_program import transfer

from nukez_chain import Transaction
from nukez_chain.embedded import EmbeddedChain
from nukez_chain.monad_writer import MonadWriter
from nukez_chain.solana_reader import MEMO_PROGRAM
from nukez_chain.solana_writer import SolanaWriter
from nukez_chain.writer import Fate
from support.programs import ROOT, missing, need
from support.waiting import wait_for

NODE_TOOLS = ROOT / "tests/node"
_NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Loading them costs more than a call.


@dataclass
class Node:
    url: str


class Clock:
    """A monotonic clock that a test can move forward."""

    def __init__(self):
        self.ahead = 0

    def __call__(self):
        return time.monotonic() + self.ahead


def rpc(url, method, *params):
    """The whole JSON-RPC answer."""
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return httpx.post(url, json=request, timeout=60, verify=_NO_CERTIFICATES, trust_env=False).json()


def fund(url, address):
    """Give an address coins on a test node of either kind."""
    if address.startswith("0x"):
        assert "error" not in rpc(url, "anvil_setBalance", address, hex(10**20))
        return
    assert "error" not in rpc(url, "requestAirdrop", address, 10**9)
    wait_for(lambda: rpc(url, "getBalance", address, {"commitment": "confirmed"})["result"]["value"])


class Payer:
    """A funded key that anchors any text, as an honest service, a forking one or a stranger would."""

    def __init__(self, url, secret=None):
        self.url = url
        self.secret = secret or secrets.token_bytes(32)
        is_solana = "result" in rpc(url, "getGenesisHash")
        self._writer = SolanaWriter if is_solana else MonadWriter
        self.signer = self.use(_signer)
        fund(url, self.signer)

    def use(self, work):
        """The result of `await work(writer)`, given a connected writer."""

        async def run():
            async with self._writer(self.url, self.secret, timeout=60) as writer:
                await writer.connect()
                return await work(writer)

        return asyncio.run(run())

    def anchor(self, text):
        """The finalized `nukez_chain.Transaction`."""

        async def work(writer):
            async with asyncio.timeout(120):
                fate = Fate.LOST
                while not isinstance(fate, Transaction):
                    if fate is Fate.LOST:
                        signed = await writer.sign(text)
                        await writer.send(signed)
                    await asyncio.sleep(0.1)
                    fate = await writer.fate(signed)
                return fate

        return self.use(work)

    def name_in_memo(self, address, text):
        """Put a memo in another Solana address's history, by sending it a lamport."""
        key = Keypair.from_seed(self.secret)
        gift = transfer(
            {"from_pubkey": key.pubkey(), "to_pubkey": Pubkey.from_string(address), "lamports": 1}
        )
        blockhash = Hash.from_string(rpc(self.url, "getLatestBlockhash")["result"]["value"]["blockhash"])
        instructions = [gift, Instruction(MEMO_PROGRAM, text.encode(), [])]
        signed = solders.transaction.Transaction.new_signed_with_payer(
            instructions, key.pubkey(), [key], blockhash
        )
        return rpc(self.url, "sendTransaction", b64encode(bytes(signed)).decode(), {"encoding": "base64"})[
            "result"
        ]


async def _signer(writer):
    return writer.signer


def _npm_tool(package):
    folder = NODE_TOOLS / "node_modules" / package
    return folder if folder.is_dir() else missing(f"{package} (run `npm ci` in tests/node)")


@contextmanager
def _process(command, folder, address_pattern):
    output = folder / "output"
    with output.open("w") as file:
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=file, stderr=file, cwd=folder)
    with process:
        try:
            wait_for(lambda: re.search(address_pattern, output.read_text()) or process.poll() is not None)
            assert process.poll() is None, output.read_text()
            yield Node(f"http://{re.search(address_pattern, output.read_text())[1]}")
        finally:
            process.kill()


@pytest.fixture
def embedded_chain(tmp_path_factory):
    """`embedded_chain.clock.ahead += seconds` makes that much time pass on it."""
    clock = Clock()
    with EmbeddedChain(tmp_path_factory.mktemp("chain"), 0, clock=clock) as chain:
        chain.clock = clock
        yield chain


@pytest.fixture(scope="module")
def surfpool(tmp_path_factory):
    need("node")
    _npm_tool("@solana/surfpool-linux-x64-gnu")
    command = ["node", NODE_TOOLS / "surfpool.js"]
    with _process(command, tmp_path_factory.mktemp("surfpool"), r"http://(127\.0\.0\.1:\d+)\n") as node:
        yield node


@pytest.fixture(scope="module")
def anvil(tmp_path_factory):
    """With Monad testnet's chain id and least base fee."""
    program = _npm_tool("@foundry-rs/anvil-linux-amd64") / "bin/anvil"
    folder = tmp_path_factory.mktemp("anvil")
    options = f"--port 0 --chain-id 10143 --slots-in-an-epoch 1 --block-time 0.2 --base-fee {100 * 10**9}"
    command = [program, *options.split(), "--cache-path", folder]
    with _process(command, folder, r"Listening on (127\.0\.0\.1:\d+)\n") as node:
        yield node


@pytest.fixture(params=["embedded_chain", "surfpool", "anvil"])
def any_node(request):
    return request.getfixturevalue(request.param)
