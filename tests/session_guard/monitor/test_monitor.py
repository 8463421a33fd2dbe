import base64
import json
import os
import subprocess
from pathlib import Path

import pytest
from solders.hash import Hash
from solders.instruction import AccountMeta, Instruction
from solders.keypair import Keypair
from solders.pubkey import Pubkey
from solders.system_program import TransferParams, transfer
from solders.transaction import Transaction

from nukez_chain.nodes import open_reader
from nukez_chain.solana_reader import MEMO_PROGRAM
from nukez_protocol import LogKey, anchor_text, check_checkpoint, check_consistency
from nukez_session_guard.monitor import rebuild
from support.chains import Payer, fund, rpc
from support.liar import Liar, Response
from support.programs import script
from support.samples import submission
from support.waiting import wait_for


@pytest.fixture
def monitor(cli):
    return lambda *flags: cli("monitor", "--once", "--json", *flags)


def evidence_of(result):
    return json.loads(Path(result.json()["evidence"][0]).read_text())


def proves_a_fork(evidence, size, root):
    """Check the file as a third party would: the signed tree had another root at that size."""
    head, _ = check_checkpoint(evidence["checkpoint"], [LogKey.parse(evidence["log_key"])])
    prefix = evidence["prefix"]
    proof = [base64.b64decode(each) for each in prefix["consistency"]]
    check_consistency(size, head.size, bytes.fromhex(prefix["root"]), head.root, proof)
    return prefix["root"] != root.hex()


def tiles_asked(liar):
    return [
        request.path.partition("/tile/entries/")[2] for request in liar.requests if "entries" in request.path
    ]


def test_an_honest_log_passes_and_the_next_round_resumes(monitor, liar, service, monkeypatch):
    monkeypatch.setattr(rebuild, "STRETCH", 256)
    service.anchored(service.attest_batch([submission() for _ in range(600)])[-1]["receipt_id"])
    with Liar(service.chain_url) as node:
        liar.rewrite = lambda request, _: Response(500, b"") if request.path.endswith("entries/001") else None
        cut_short = monitor("--rpc", node.url)
        assert (cut_short.status, cut_short.json()["evidence"]) == (3, [])

        liar.rewrite = None
        liar.requests.clear()
        assert monitor("--rpc", node.url).status == 0
        assert tiles_asked(liar)[0] == "001"

        [anchor] = service.anchored(service.attest()["receipt_id"])["anchors"]
        liar.requests.clear()
        node.requests.clear()
        assert monitor("--rpc", node.url).status == 0
        assert len(tiles_asked(liar)) == 1
        calls = [json.loads(request.body) for request in node.requests]
        fetched = [call["params"][0] for call in calls if call["method"] == "getTransaction"]
        assert fetched == [anchor["transaction"]]


def test_a_log_that_was_never_anchored_does_not_pass(monitor, liar, service, embedded_chain):
    document = service.well_known
    document["chains"][0]["signer"] = Payer(embedded_chain.url).signer  # which never anchors
    liar.rewrite = lambda request, _: document if request.path.startswith("/.well-known") else None
    service.attest()
    found = monitor()
    assert found.status == 3
    assert found.checks("not_checked") == {"anchor": "no chain holds an anchor of this log yet"}


@pytest.mark.parametrize("other", [1, 2, 5], ids=["shorter", "equal", "longer"])
def test_a_log_that_forks_between_rounds_fails_and_stays_failed(monitor, twins, two_faced, other):
    twins.one.anchored(twins.grow(one=2, other=other)["receipt_id"])
    assert monitor().status == 0
    two_faced.upstream = twins.other.url
    forked = monitor("--rpc", twins.one.chain_url)
    assert forked.status == 1
    if other == 5:
        evidence = evidence_of(forked)
        claim, _ = check_checkpoint(evidence["claim"]["checkpoint"], [LogKey.parse(evidence["log_key"])])
        assert proves_a_fork(evidence, claim.size, claim.root)

    two_faced.down = True
    silent = monitor()
    assert (silent.status, silent.json()["evidence"]) == (1, forked.json()["evidence"])

    two_faced.upstream, two_faced.down = twins.one.url, False
    assert "consistency" in monitor().checks("failed")


def test_every_checkpoint_shown_while_the_tiles_were_down_is_judged_later(monitor, twins, two_faced):
    twins.grow(one=2, other=2)
    two_faced.rewrite = lambda request, _: Response(500, b"") if "/tile/" in request.path else None
    for upstream in (twins.one, twins.other):
        two_faced.upstream = upstream.url
        assert monitor("--rpc", "http://127.0.0.1:1").status == 3
    two_faced.upstream, two_faced.rewrite = twins.one.url, None
    assert "has forked" in monitor().checks("failed")["consistency"]


@pytest.mark.parametrize("named", [True, False], ids=["named signer", "pinned signer"])
def test_a_named_node_is_read_though_the_service_leaves_its_chain_out(
    monitor, liar, service, embedded_chain, named
):
    service.anchored(service.attest()["receipt_id"])
    document, payer = service.well_known, Payer(embedded_chain.url)
    hidden = payer.anchor(anchor_text(document["log"]["origin"], 1, os.urandom(32)))
    document["chains"][0]["signer"] = payer.signer
    liar.rewrite = lambda request, _: document if request.path.startswith("/.well-known") else None
    found = monitor("--rpc", embedded_chain.url, *(["--anchor-signer", payer.signer] if named else []))
    assert found.status == 1
    assert evidence_of(found)["claim"]["transaction"] == hidden.id


def test_a_stranger_shown_another_log_than_the_chain_finds_it(monitor, twins):
    twins.one.anchored(twins.grow(one=2, other=4)["receipt_id"])
    result = monitor("--url", twins.other.url, "--rpc", twins.one.chain_url)
    assert (result.status, list(result.checks("failed"))) == (1, ["anchor"])
    evidence = evidence_of(result)
    with open_reader(twins.one.chain_url) as reader:
        [text] = reader.transaction(evidence["claim"]["transaction"]).texts
    _, _, size, root = text.split()
    assert proves_a_fork(evidence, int(size), bytes.fromhex(root))
    again = monitor("--url", twins.other.url, "--rpc", twins.one.chain_url)
    assert (again.status, again.json()["evidence"]) == (1, result.json()["evidence"])


def test_a_checkpoint_that_verify_saw_is_held_against_the_log(cli, monitor, twins, two_faced):
    twins.grow(one=2, other=4)
    cli("verify", twins.shared["receipt_id"])
    two_faced.upstream = twins.other.url
    assert "has forked" in monitor().checks("failed")["consistency"]


def test_a_tile_with_a_changed_entry_fails(monitor, liar, service):
    service.attest()
    liar.rewrite = lambda request, real: real.body[:-4] + b"evil" if "entries" in request.path else None
    assert list(monitor().checks("failed")) == ["entries"]
    liar.rewrite = None
    assert monitor().status == 0
    liar.down = True
    assert monitor().status == 3  # a failure that was cleared is not repeated


def strangers_memo(url, address, text):
    """Lands in the history of `address`, which it only names."""
    stranger = Keypair()
    fund(url, str(stranger.pubkey()))
    gift = TransferParams(from_pubkey=stranger.pubkey(), to_pubkey=Pubkey.from_string(address), lamports=1)
    memo = Instruction(MEMO_PROGRAM, text.encode(), [AccountMeta(stranger.pubkey(), True, True)])
    blockhash = Hash.from_string(rpc(url, "getLatestBlockhash")["result"]["value"]["blockhash"])
    signed = Transaction.new_signed_with_payer(
        [transfer(gift), memo], stranger.pubkey(), [stranger], blockhash
    )
    sent = rpc(url, "sendTransaction", base64.b64encode(bytes(signed)).decode(), {"encoding": "base64"})[
        "result"
    ]
    with open_reader(url) as reader:
        wait_for(lambda: sent in reader.history(address), "the memo to be listed")
        return reader.transaction(sent)


def test_a_strangers_memo_that_names_our_address_fools_nothing(monitor, liar, service):
    anchor = service.anchored(service.attest()["receipt_id"])["anchors"][0]
    root = os.urandom(32)
    text = anchor_text(service.well_known["log"]["origin"], 1, root)
    memo = strangers_memo(service.chain_url, anchor["signer"], text)
    assert monitor().status == 0

    passed_off = {**anchor, "transaction": memo.id, "tree_size": 1, "root": root.hex()}
    page = {"anchors": [passed_off], "next_cursor": None}
    liar.rewrite = lambda request, _: page if request.path == "/v1/anchors" else None
    assert "was not signed by" in monitor().checks("failed")["anchor"]


def test_what_cannot_be_seen_is_not_a_pass(monitor, liar, service):
    anchor = service.anchored(service.attest()["receipt_id"])["anchors"][0]
    down = monitor("--rpc", "http://127.0.0.1:1")
    assert (down.status, list(down.checks("not_checked"))) == (3, ["anchor"])
    with Liar(service.chain_url) as node:
        pruned = {"jsonrpc": "2.0", "id": 1, "result": {"value": [None]}}
        node.rewrite = lambda request, _: pruned if anchor["transaction"].encode() in request.body else None
        assert "doesn't have every anchor" in monitor("--rpc", node.url).checks("not_checked")["anchor"]
    liar.down = True
    assert monitor().status == 3


def test_on_monad_an_anchor_that_the_service_hides_is_found(
    cli, monitor, start_service, anvil, tmp_path, monkeypatch
):
    payer = Payer(anvil.url)
    (tmp_path / "key").write_text(payer.secret.hex())
    service = start_service(
        NUKEZ_MONAD_RPC_URL=anvil.url, NUKEZ_MONAD_KEY_FILE=tmp_path / "key", NUKEZ_ANCHOR_INTERVAL="0.2"
    )
    monkeypatch.setenv("NUKEZ_URL", service.url)
    receipt = service.anchored(service.attest()["receipt_id"], chains=2)
    verified = cli("verify", receipt["receipt_id"], "--rpc", anvil.url, "--anchor-signer", payer.signer)
    assert verified.status == 0
    assert "Monad testnet is a test network, which can be erased" in verified.out
    honest = monitor("--rpc", anvil.url)
    assert honest.status == 0
    assert f"Monad testnet: that history holds the 1 anchor of {payer.signer}" in honest.out

    hidden = payer.anchor(anchor_text(service.well_known["log"]["origin"], 10**19 - 1, os.urandom(32)))
    with Liar(anvil.url) as node:
        pruned = {"jsonrpc": "2.0", "id": 1, "error": {"code": -32000, "message": "missing trie node"}}

        def without_old_state(request, _):
            call = json.loads(request.body)
            old = call["method"] == "eth_getTransactionCount" and call["params"][1].startswith("0x")
            return pruned if old else None

        node.rewrite = without_old_state
        blind = monitor("--rpc", node.url)
    assert blind.status == 3
    assert "1 of the signer's 2 transactions" in blind.checks("not_checked")["anchor"]
    found = monitor("--rpc", anvil.url)
    assert (found.status, evidence_of(found)["claim"]["transaction"]) == (1, hidden.id)


def test_left_running_it_outlasts_an_outage_and_stops_at_a_fork(twins, two_faced):
    twins.grow(one=2, other=2)
    command = [script("nukez"), "monitor", "--interval", "0.2", "--json", "--rpc", twins.one.chain_url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            results = (json.loads(line)["result"] for line in process.stdout)
            assert "passed" in results
            two_faced.down = True
            assert "not_checked" in results
            two_faced.upstream, two_faced.down = twins.other.url, False
            assert "failed" in results
            assert process.wait(60) == 1
        finally:
            process.kill()
