import base64
import dataclasses
import sys
import traceback

import pytest
import solders.transaction

from nukez_chain import ChainError, Transaction
from nukez_chain.networks import SOLANA_MAINNET
from nukez_chain.nodes import open_reader
from nukez_chain.writer import Fate
from support.chains import Payer, rpc
from support.proxy import API_KEY, hang_up, reply, rewrite
from support.waiting import wait_for


def sign(payer, text="a text", **options):
    return payer.use(lambda writer: writer.sign(text, **options))


def send(payer, signed):
    payer.use(lambda writer: writer.send(signed))


def fate(payer, signed):
    return payer.use(lambda writer: writer.fate(signed))


def final(payer, signed):
    return wait_for(lambda: isinstance(found := fate(payer, signed), Transaction) and found, every=0.2)


@pytest.fixture
def proxy(embedded_chain, proxy_to):
    return proxy_to(embedded_chain.url)


def test_sending_twice_lands_once(any_node):
    payer = Payer(any_node.url)
    signed = sign(payer)
    assert fate(payer, signed) is Fate.UNSEEN
    send(payer, signed)
    landed = final(payer, signed)
    with pytest.raises(ChainError):
        send(payer, signed)
    assert fate(payer, signed) == landed


def test_only_what_did_not_land_expires(embedded_chain):
    payer = Payer(embedded_chain.url)
    sent, kept = sign(payer, "sent"), sign(payer, "kept")
    send(payer, sent)
    embedded_chain.clock.ahead += 16
    assert fate(payer, sent).texts == ("sent",)
    assert fate(payer, kept) is Fate.LOST
    with pytest.raises(ChainError, match="BlockhashNotFound"):
        send(payer, kept)


def test_a_blockhash_from_before_a_reset_is_lost(embedded_chain):
    payer = Payer(embedded_chain.url)
    assert fate(payer, dataclasses.replace(sign(payer), validity=400_000_000)) is Fate.LOST


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"confirmationStatus": "processed", "confirmations": 0}, Fate.LANDED),
        ({"confirmationStatus": "confirmed", "confirmations": 9}, Fate.LANDED),
        ({"err": {"InstructionError": [1, "ProgramFailedToComplete"]}}, Fate.LOST),
    ],
)
def test_landing_is_not_yet_success(embedded_chain, proxy, change, expected):
    payer = Payer(proxy.url)
    signed = sign(payer)
    send(payer, signed)
    embedded_chain.clock.ahead += 16
    proxy.faults["getSignatureStatuses"] = rewrite(
        lambda found: found | {"value": [found["value"][0] | change]}
    )
    assert fate(payer, signed) is expected


def test_a_node_that_cannot_search_its_history_loses_nothing(embedded_chain, proxy):
    payer = Payer(proxy.url)
    signed = sign(payer)
    send(payer, signed)
    embedded_chain.clock.ahead += 16
    no_history = reply(error={"code": -32011, "message": "Transaction history is not available"})
    for method in ("getSignatureStatuses", "getTransaction"):
        proxy.faults = {method: no_history}
        with pytest.raises(ChainError):
            fate(payer, signed)


def test_an_urgent_anchor_pays_the_documented_fee(surfpool):
    payer = Payer(surfpool.url)
    signed = sign(payer, urgent=True)
    send(payer, signed)
    final(payer, signed)
    with open_reader(surfpool.url) as reader:
        assert reader.funds(payer.signer).balance == 10**9 - 15_000


@pytest.mark.parametrize(
    ("fault", "retry_after"),
    [
        (hang_up, None),
        (reply(429, {"Retry-After": "12"}), 12),
        (reply(error={"code": -32002, "message": "no data"}), None),
        (reply(error={"code": -32005, "message": "no data"}), None),
        (reply(error={"code": -32602, "message": f"what is {API_KEY}?"}), None),
        (reply(error={"code": -32099, "message": "a code that solders doesn't know"}), None),
        (reply(error={"code": -32007, "message": "15/second request limit reached"}), 1),
        (reply(result={"not": "a signature"}), None),
        (lambda _: (200, {}, b"<html>"), None),
    ],
)
def test_every_failure_of_solana_py_is_a_chain_error_without_the_url(proxy, fault, retry_after):
    payer = Payer(proxy.url)
    proxy.faults["sendTransaction"] = fault
    with pytest.raises(ChainError) as raised:
        send(payer, sign(payer))
    assert raised.value.retry_after == retry_after
    assert API_KEY not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("method", ["getLatestBlockhash", "getBlockHeight", "getSignatureStatuses"])
def test_an_error_code_that_solders_does_not_know_is_a_chain_error(proxy, method):
    payer = Payer(proxy.url)
    proxy.faults[method] = reply(error={"code": -32099, "message": "something new"})
    with pytest.raises(ChainError, match="something new"):
        fate(payer, sign(payer))


def test_a_node_that_lags_is_waited_for_and_not_called_pruned(embedded_chain, proxy):
    payer = Payer(proxy.url)
    signed = sign(payer)
    send(payer, signed)
    embedded_chain.clock.ahead += 16
    proxy.faults = {"getTransaction": reply(result=None), "getSlot": reply(result=0)}
    assert fate(payer, signed) is Fate.LANDED


def budget(signed):
    """What a transaction asks for, by the number of the Compute Budget instruction."""
    *instructions, _ = solders.transaction.Transaction.from_bytes(signed.raw).message.instructions
    return {each.data[0]: int.from_bytes(each.data[1:], "little") for each in instructions}


@pytest.mark.parametrize("node", ["embedded_chain", "surfpool"])
@pytest.mark.parametrize("urgent", [False, True])
def test_an_anchor_asks_for_a_tenth_more_compute_than_it_uses(request, node, urgent):
    url = request.getfixturevalue(node).url
    payer = Payer(url)
    signed = sign(payer, "x" * 200, urgent=urgent)
    send(payer, signed)
    final(payer, signed)
    used = rpc(url, "getTransaction", signed.id, {"encoding": "base64"})["result"]["meta"][
        "computeUnitsConsumed"
    ]
    assert used <= budget(signed)[2] <= 1.1 * (used + 150) + 1  # the trial may have one instruction more


def test_loaded_data_is_limited_when_the_node_measures_it_and_the_trial_is_not_signed(proxy):
    payer = Payer(proxy.url)
    measured = {"err": None, "unitsConsumed": 2000, "loadedAccountsDataSize": 75_000}
    proxy.faults["simulateTransaction"] = reply(result={"value": measured})
    signed = sign(payer)
    assert budget(signed) == {2: 2200, 4: 3 * 32768}
    [(trial, _)] = proxy.calls("simulateTransaction")
    assert solders.transaction.Transaction.from_bytes(base64.b64decode(trial)).verify_with_results() == [
        False
    ]


def test_a_node_that_will_not_simulate_still_gets_an_anchor(proxy):
    payer = Payer(proxy.url)
    proxy.faults["simulateTransaction"] = reply(error={"code": -32601, "message": "Method not found"})
    assert budget(sign(payer)) == {2: 200_000}
    assert payer.anchor("a text").successful


def test_mainnet_is_never_asked_for_an_airdrop(proxy):
    payer = Payer(proxy.url)
    proxy.requests.clear()
    proxy.faults["getGenesisHash"] = reply(result=SOLANA_MAINNET.removeprefix("solana:") + "147dw2N9d")
    with pytest.raises(ChainError, match="no airdrops"):
        payer.use(lambda writer: writer.request_airdrop())
    assert proxy.calls("requestAirdrop") == []


def test_a_monad_anchor_asks_for_no_more_gas_than_it_uses(anvil):
    anchor = Payer(anvil.url).anchor("x" * 200)
    limit = rpc(anvil.url, "eth_getTransactionByHash", anchor.id)["result"]["gas"]
    assert limit == rpc(anvil.url, "eth_getTransactionReceipt", anchor.id)["result"]["gasUsed"] == hex(29_000)
    assert sys.getrecursionlimit() < 100_000


def test_a_monad_transaction_is_lost_when_its_nonce_is_taken_or_out_of_reach(anvil):
    payer = Payer(anvil.url)
    signed = sign(payer)
    assert fate(payer, dataclasses.replace(signed, validity=1)) is Fate.LOST
    payer.anchor("another")
    assert fate(payer, signed) is Fate.LOST


def test_an_empty_monad_payer_signs_nothing(anvil):
    payer = Payer(anvil.url)
    rpc(anvil.url, "anvil_setBalance", payer.signer, "0x1")
    with pytest.raises(ChainError, match=f"fund {payer.signer}"):
        sign(payer)
