import base64
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, suppress

import httpx
import pytest
from solders.hash import Hash
from solders.instruction import Instruction
from solders.keypair import Keypair
from solders.transaction import Transaction

from nukez_chain import ChainError
from nukez_chain.embedded import EmbeddedChain
from nukez_chain.nodes import open_reader
from nukez_chain.solana_reader import MEMO_PROGRAM
from support.chains import Payer, fund, rpc
from support.waiting import wait_for

HOST = """
import pathlib, sys, nukez_chain.embedded
with nukez_chain.embedded.EmbeddedChain(pathlib.Path(sys.argv[1]), 0) as chain:
    print(chain.url, flush=True)
    sys.stdin.read()
"""


def memo(url, key, data, blockhash=None):
    blockhash = blockhash or Hash.from_string(rpc(url, "getLatestBlockhash")["result"]["value"]["blockhash"])
    instruction = Instruction(MEMO_PROGRAM, data, [])
    return bytes(Transaction.new_signed_with_payer([instruction], key.pubkey(), [key], blockhash))


def send(url, raw, **options):
    return rpc(url, "sendTransaction", base64.b64encode(raw).decode(), {"encoding": "base64", **options})


def balance(url, key):
    return rpc(url, "getBalance", str(key.pubkey()))["result"]["value"]


@pytest.fixture
def key(embedded_chain):
    key = Keypair()
    fund(embedded_chain.url, str(key.pubkey()))
    return key


def test_kill_9_loses_no_acknowledged_transaction_and_no_fee(tmp_path):
    key, acknowledged = Keypair(), []

    def write(url):
        with suppress(httpx.HTTPError):
            while True:
                acknowledged.append(send(url, memo(url, key, b"%d" % len(acknowledged)))["result"])

    command = [sys.executable, "-c", HOST, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as host:
        url = host.stdout.readline().strip()
        genesis = rpc(url, "getGenesisHash")["result"]
        fund(url, str(key.pubkey()))
        writer = threading.Thread(target=write, args=(url,))
        writer.start()
        wait_for(lambda: len(acknowledged) > 40)
        height = rpc(url, "getSlot")["result"]
        host.kill()
    writer.join()

    with EmbeddedChain(tmp_path, 0) as chain, open_reader(chain.url) as reader:
        assert reader.chain == chain.chain == f"solana:{genesis[:32]}"
        assert reader.height() >= height
        _, *landed = reversed(list(reader.history(str(key.pubkey()))))
        assert landed[: len(acknowledged)] == acknowledged
        assert balance(chain.url, key) == 10**9 - 5000 * len(landed)
        first = rpc(chain.url, "getTransaction", landed[0], {"encoding": "base64"})["result"]["transaction"][
            0
        ]
        assert send(chain.url, base64.b64decode(first))["error"]["data"]["err"] == "AlreadyProcessed"
        assert Payer(chain.url, key.secret()).anchor("after").finalized


def test_finality_takes_slots(tmp_path):
    now = [0]
    with EmbeddedChain(tmp_path, 0, clock=lambda: now[0]) as chain, open_reader(chain.url) as reader:
        address = str(Keypair().pubkey())
        signature = rpc(chain.url, "requestAirdrop", address, 10**9)["result"]
        assert not reader.transaction(signature).finalized
        assert list(reader.history(address)) == []
        now[0] += 1
        found = reader.transaction(signature)
        assert found.finalized
        assert rpc(chain.url, "getBlockTime", found.block)["result"] == found.block_time


def test_it_refuses_what_a_validator_refuses(embedded_chain, key):
    url = embedded_chain.url
    assert send(url, memo(url, key, b"text").replace(b"text", b"TEXT"))["error"]["code"] == -32003
    assert send(url, memo(url, key, b"x" * 1100))["error"]["code"] == -32602
    assert send(url, memo(url, key, b"x", Hash.new_unique()))["error"]["data"]["err"] == "BlockhashNotFound"
    assert send(url, memo(url, Keypair(), b"no funds"))["error"]["data"]["err"] == "AccountNotFound"
    assert "InstructionError" in send(url, memo(url, key, b"\xff"))["error"]["data"]["err"]
    assert balance(url, key) == 10**9


def test_without_preflight_a_transaction_can_land_and_fail(embedded_chain, key):
    url = embedded_chain.url
    failed = send(url, memo(url, key, b"\xff"), skipPreflight=True)["result"]
    dropped = send(url, memo(url, Keypair(), b"no funds"), skipPreflight=True)["result"]
    with open_reader(url) as reader:
        assert not reader.transaction(failed).successful
        assert reader.transaction(dropped) is None
    assert balance(url, key) == 10**9 - 5000


def test_a_transaction_that_cannot_be_stored_has_no_effect(tmp_path):
    key = Keypair()
    with EmbeddedChain(tmp_path, 0) as chain, closing(sqlite3.connect(tmp_path / "ledger.db")) as db:
        fund(chain.url, str(key.pubkey()))
        raw = memo(chain.url, key, b"text")
        db.execute(
            "CREATE TRIGGER full BEFORE INSERT ON accounts BEGIN SELECT RAISE(ABORT, 'disk full'); END"
        )
        assert "disk full" in send(chain.url, raw)["error"]["message"]
        assert balance(chain.url, key) == 10**9
        db.execute("DROP TRIGGER full")
        assert "result" in send(chain.url, memo(chain.url, key, b"text"))
        assert balance(chain.url, key) == 10**9 - 5000


def test_bad_requests_get_errors(embedded_chain):
    url = embedded_chain.url
    for call in [
        ("getBalance",),
        ("getBalance", "no address"),
        ("getBalance", 7),
        ("getSlot", {"commitment": "soon"}),
        ("getBlockTime", -1),
        ("getTransaction", "1" * 64),
        ("getSignaturesForAddress", "1" * 32, {"limit": 1001}),
        ("requestAirdrop", "1" * 32, 2**70),
        ("sendTransaction", "!", {"encoding": "base64"}),
        ("sendTransaction", "A" * 52, {"encoding": "base64"}),
    ]:
        assert rpc(url, *call)["error"]["code"] == -32602, call
    assert rpc(url, "eth_chainId")["error"]["code"] == -32601
    with httpx.Client(headers={"Content-Type": "application/json"}, trust_env=False) as http:
        for body, code in [(b"{", -32700), (b"[]", -32600), (b'{"params":' + b"[" * 60_000, -32700)]:
            assert http.post(url, content=body).json()["error"]["code"] == code
        assert http.post(url, content=b"{}", headers={"Content-Type": "text/plain"}).status_code == 415


def test_a_busy_port_or_folder_is_a_clear_error(tmp_path):
    with EmbeddedChain(tmp_path / "one", 0) as first:
        port = httpx.URL(first.url).port
        with pytest.raises(ChainError, match=f"port {port} .* is in use: pass --chain-port 0"):
            EmbeddedChain(tmp_path / "two", port).__enter__()
        with pytest.raises(ChainError, match="another process"):
            EmbeddedChain(tmp_path / "one", 0).__enter__()
        with EmbeddedChain(tmp_path / "two", 0) as second:
            assert second.chain != first.chain


def test_a_ledger_that_is_damaged_or_too_new_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "ledger.db")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(ChainError, match="newer release"):
        EmbeddedChain(tmp_path, 0).__enter__()
    (tmp_path / "ledger.db").write_text("not a database" * 100)
    with pytest.raises(ChainError, match="move it away"):
        EmbeddedChain(tmp_path, 0).__enter__()
    assert (tmp_path / "ledger.db").read_text() == "not a database" * 100
