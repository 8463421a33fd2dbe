import base64
import logging
import subprocess
import sys
import time
import traceback

import pytest

from nukez_chain import ChainError, solana_reader
from nukez_chain.errors import Lagging, NoHistory
from nukez_chain.nodes import open_reader
from nukez_chain.rpc import Node
from support.chains import Payer, rpc
from support.proxy import API_KEY, hang_up, reply, rewrite

TEXT = f"nukez/anchor/v1 example.org/log 57 {'ab' * 32}"


def test_an_anchor_reads_back_on_every_kind_of_node(any_node):
    payer = Payer(any_node.url)
    with open_reader(any_node.url) as reader:
        funds = reader.funds(payer.signer)
        first, second, third = (payer.anchor(f"{TEXT} {n}") for n in range(3))

        assert reader.transaction(first.id) == first
        assert (first.finalized, first.successful) == (True, True)
        assert (first.signers, first.texts) == ((payer.signer,), (f"{TEXT} 0",))
        assert abs(first.block_time - time.time()) < 3600
        assert first.block < third.block <= reader.height()
        assert list(map(reader.transaction, reader.history(payer.signer)))[:3] == [third, second, first]
        assert list(reader.history(payer.signer, until=first.id)) == [third.id, second.id]
        assert list(reader.history(payer.signer, until=third.id)) == []
        assert reader.funds(payer.signer).balance < funds.balance
        if reader.chain == "eip155:10143":
            assert (third.nonce, reader.transaction_count(payer.signer)) == (2, 3)
        else:
            assert reader.chain == "solana:" + rpc(any_node.url, "getGenesisHash")["result"][:32]
            assert reader.funds(payer.signer).anchors_left == funds.anchors_left - 3


@pytest.mark.parametrize("unknown", ["1" * 63 + "2", "0x" + "ab" * 32, "", "not an id\n"])
def test_an_unknown_transaction_is_none(any_node, unknown):
    with open_reader(any_node.url) as reader:
        assert reader.transaction(unknown) is None


def test_history_crosses_pages(embedded_chain, monkeypatch):
    monkeypatch.setattr(solana_reader, "PAGE", 7)
    address = Payer(embedded_chain.url).signer
    sent = [rpc(embedded_chain.url, "requestAirdrop", address, 1)["result"] for _ in range(40)]
    embedded_chain.clock.ahead += 1
    with open_reader(embedded_chain.url) as reader:
        assert list(reader.history(address))[:-1] == sent[::-1]
        assert list(reader.history(address, until=sent[2])) == sent[:2:-1]


def test_naming_an_address_does_not_make_it_a_signer(embedded_chain):
    address = Payer(embedded_chain.url).signer
    embedded_chain.clock.ahead += 1
    with open_reader(embedded_chain.url) as reader:
        (airdrop,) = map(reader.transaction, reader.history(address))
    assert airdrop.texts
    assert address not in airdrop.signers


def test_bytes_that_the_signer_did_not_sign_are_not_the_signers(embedded_chain, proxy_to):
    payer, proxy = Payer(embedded_chain.url), proxy_to(embedded_chain.url)
    anchor, other = payer.anchor(TEXT), payer.anchor("other")

    def forge(result):
        raw = base64.b64decode(result["transaction"][0]).replace(b" 57 ", b" 58 ")
        return result | {"transaction": [base64.b64encode(raw).decode(), "base64"]}

    swapped = rpc(embedded_chain.url, "getTransaction", other.id, {"encoding": "base64"})["result"]
    with open_reader(proxy.url) as reader:
        proxy.faults["getTransaction"] = rewrite(forge)
        assert reader.transaction(anchor.id).signers == ()
        proxy.faults["getTransaction"] = rewrite(lambda _: swapped)
        with pytest.raises(ChainError, match="another transaction"):
            reader.transaction(anchor.id)
        for future_format in [
            rewrite(lambda result: result | {"transaction": ["AAAA", "base64"]}),
            reply(error={"code": -32015, "message": "Transaction version (2) is not supported"}),
        ]:
            proxy.faults["getTransaction"] = future_format
            assert reader.transaction(anchor.id) is None


def test_a_node_without_history_proves_nothing(embedded_chain, proxy_to):
    payer, proxy = Payer(embedded_chain.url), proxy_to(embedded_chain.url)
    anchor = payer.anchor(TEXT)
    with open_reader(proxy.url) as reader:
        proxy.faults["getTransaction"] = rewrite(lambda result: result | {"blockTime": None, "meta": None})
        proxy.faults["getBlockTime"] = reply(error={"code": -32004, "message": "Block not available"})
        assert reader.transaction(anchor.id).block_time is None

        proxy.faults = {"*": reply(error={"code": -32011, "message": "Transaction history is not available"})}
        assert reader.transaction(anchor.id) is None
        with pytest.raises(NoHistory):
            list(reader.history(payer.signer))


def test_a_monad_transaction_is_final_only_below_the_finalized_block(anvil, proxy_to):
    anchor, proxy = Payer(anvil.url).anchor(TEXT), proxy_to(anvil.url)
    proxy.faults["eth_getBlockByNumber"] = rewrite(lambda block: block | {"number": hex(anchor.block - 1)})
    with open_reader(proxy.url) as reader:
        assert not reader.transaction(anchor.id).finalized


@pytest.mark.parametrize("change", [{"to": "0x" + "11" * 20}, {"value": "0x1"}, {"to": None}])
def test_calldata_counts_only_in_an_empty_transfer_to_oneself(anvil, proxy_to, change):
    anchor, proxy = Payer(anvil.url).anchor(TEXT), proxy_to(anvil.url)
    proxy.faults["eth_getTransactionByHash"] = rewrite(lambda sent: sent | change)
    with open_reader(proxy.url) as reader:
        assert reader.transaction(anchor.id).texts == ()


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        (hang_up, "can't be reached"),
        (reply(503), "HTTP 503"),
        (reply(401), "check the API key"),
        (reply(429, {"Retry-After": "Wed, 01 Jan 2098 00:00:00 GMT"}), "rate limiting"),
        (reply(result={"an": "object"}), "not a chain node's"),
        (lambda _: (200, {}, b"<html>"), "not a chain node's"),
        (lambda _: (200, {}, b'{"x":' + b"[" * 100_000), "not a chain node's"),
        (reply(error={"code": -1, "message": f"bad key {API_KEY}\n\x1b[2J"}), r"bad key \*\*\*"),
    ],
)
def test_trouble_is_one_line_without_the_url(proxy_to, caplog, fault, complaint):
    proxy = proxy_to(None)
    proxy.faults["*"] = fault
    with caplog.at_level(logging.INFO), pytest.raises(ChainError, match=complaint) as raised:
        open_reader(proxy.url)
    assert str(raised.value).isprintable()
    assert API_KEY not in "".join(traceback.format_exception(raised.value)) + caplog.text


def test_a_silent_node_times_out(proxy_to):
    proxy = proxy_to(None)
    proxy.faults["*"] = proxy.hang
    with pytest.raises(ChainError, match=r"within 0\.1 s"):
        open_reader(proxy.url, timeout=0.1)


@pytest.mark.parametrize("url", ["", "localhost:1", "ws://127.0.0.1:1", "http://", "http://127.0.0.1:99999"])
def test_a_bad_url_is_named(url):
    with pytest.raises(ChainError, match="must be a URL"):
        open_reader(url)


def test_retry_after_is_honoured_for_as_long_as_the_caller_has_patience(proxy_to):
    proxy, waits = proxy_to(None), []
    proxy.faults["*"] = reply(429, {"Retry-After": "7"})
    node = Node(proxy.url, timeout=60, patience=15, sleep=waits.append)
    with pytest.raises(ChainError) as raised:
        node.call(int, "getSlot")
    node.close()
    assert (waits, raised.value.retry_after, len(proxy.requests)) == ([7, 7], 7, 3)


RATE_LIMITS = {
    "Alchemy": (429, "Your app has exceeded its compute units per second capacity."),
    "QuickNode": (-32007, "15/second request limit reached - reduce calls per second"),
    "Infura": (-32005, "daily request count exceeded, request rate limited"),
    "Monad's public node": (-32011, "requests limited to 15/sec"),
}


@pytest.mark.parametrize("provider", RATE_LIMITS)
def test_a_rate_limit_under_http_200_is_waited_out_with_longer_pauses(embedded_chain, proxy_to, provider):
    proxy, waits = proxy_to(embedded_chain.url), []
    code, message = RATE_LIMITS[provider]
    proxy.faults["*"] = reply(error={"code": code, "message": message})

    def sleep(seconds):
        waits.append(seconds)
        if sum(waits) > 10:
            proxy.faults.clear()

    node = Node(proxy.url, timeout=60, patience=20, sleep=sleep)
    assert node.call(int, "getSlot") >= 0
    node.close()
    assert waits == [1, 1, 2, 4, 8]


@pytest.mark.parametrize(
    ("node", "method"), [("embedded_chain", "getSignaturesForAddress"), ("anvil", "eth_getTransactionCount")]
)
def test_a_rate_limit_is_not_taken_for_pruning(request, proxy_to, node, method):
    url = request.getfixturevalue(node).url
    payer, proxy = Payer(url), proxy_to(url)
    payer.anchor(TEXT)
    limited = reply(error={"code": -32011, "message": "requests limited to 15/sec"})
    allowed = iter([1] if node == "anvil" else [])  # Monad's search starts after one call
    proxy.faults[method] = lambda forward: (200, {}, forward()) if next(allowed, 0) else limited(forward)
    with (
        open_reader(proxy.url, patience=0) as reader,
        pytest.raises(ChainError, match="rate limiting") as raised,
    ):
        list(reader.history(payer.signer))
    assert not isinstance(raised.value, NoHistory)


@pytest.mark.parametrize(
    ("code", "message", "error"),
    [(-32020, "Transaction 5x not found", NoHistory), (-32005, "Node is behind by 42 slots", Lagging)],
)
def test_a_lost_cursor_and_a_lagging_node_are_told_apart(embedded_chain, proxy_to, code, message, error):
    proxy = proxy_to(embedded_chain.url)
    proxy.faults["getSignaturesForAddress"] = reply(error={"code": code, "message": message})
    with open_reader(proxy.url) as reader, pytest.raises(error, match=message):
        list(reader.history("1" * 32))


def test_loopback_ignores_a_proxy_in_the_environment(embedded_chain, proxy_to, monkeypatch):
    proxy = proxy_to(None)
    proxy.faults["*"] = reply(502)
    for name in ("http_proxy", "HTTP_PROXY"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.server_port}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert Payer(embedded_chain.url).anchor(TEXT).finalized
    assert proxy.requests == []


def test_importing_loads_no_heavy_library():
    code = "import sys, nukez_chain; print({'solders', 'solana', 'eth_account', 'httpx'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
