"""Sources that fail: each lowers a score and says why, and none crashes or counts as healthy."""

import logging
import ssl
import threading

import pytest
import trustme

from nukez_execution_guard import web
from nukez_execution_guard.sources import SourceError
from support.liar import Liar, Response
from support.stacks import answer, drip, hang, hang_up
from support.waiting import wait_for

LOWERS = {
    "bitcoin": ("chain_liveness", 30),
    "info": ("chain_liveness", 30),
    "nonces": ("payment_health", 50),
    "relay": ("payment_health", 15),
    "transactions": ("app_signal", 0),
}
FAULTS = {
    "429": (answer({"message": "slow down"}, 429, retry_after=42), "HTTP 429, rate limited for 42 s"),
    "500": (answer({"error": "boom"}, 500), "HTTP 500"),
    "410": (answer({"error": "gone"}, 410), "HTTP 4"),
    "html": (answer("\n<!doctype html><h1>Just a moment</h1>"), "HTML, not JSON"),
    "null": (answer(None), "got `null`"),
    "no fields": (answer({}), "unusable answer"),
    "empty": (answer(""), "empty"),
    "hang-up": (hang_up, "the connection failed"),
}
BODY = b"HTTP/1.0 200 OK\r\n\r\n9"
HEADERS = b"HTTP/1.0 200 OK\r\nx-slow: "


def assert_lowered(result, route, words):
    name, score = LOWERS[route]
    assert result[name]["score"] == score
    assert words in result[name]["signals"]["reason"]
    assert name in result["degradedLayers"]
    assert result["verdict"] != "HARD_STOP"


@pytest.mark.parametrize("route", LOWERS)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_failing_source(stacks, judge, route, fault):
    send, words = FAULTS[fault]
    stacks.fail(send, route)
    assert_lowered(judge(), route, words)


@pytest.mark.parametrize("route", ["nonces", "transactions"])
def test_a_failing_source_of_the_older_generation(stacks, judge, route):
    stacks.generation = "v1"
    for send, words in FAULTS.values():
        stacks.fail(send, route)
        assert_lowered(judge(), route, words)


V1_NONCES = {"last_executed_tx_nonce": 1, "last_mempool_tx_nonce": 2, "detected_missing_nonces": []}


@pytest.mark.parametrize(
    ("generation", "route", "body", "words"),
    [
        ("v3", "bitcoin", "true", "got `bool`"),
        ("v3", "bitcoin", "0", ">= 1"),
        ("v3", "bitcoin", "9" * 5000, "answer"),
        ("v3", "info", {"burn_block_height": None, "stacks_tip_height": 1}, "burn_block_height"),
        ("v3", "info", {"burn_block_height": 900_000}, "stacks_tip_height"),
        ("v3", "info", '{"x":' + "[" * 100_000, "not JSON"),
        ("v3", "info", " " * (web.MAX_BODY_BYTES + 1), "over 8 MiB"),
        ("v3", "relay", {"status": None}, "status"),
        ("v3", "relay", {"status": "on fire"}, "on fire"),
        ("v1", "nonces", V1_NONCES | {"detected_missing_nonces": None}, "detected_missing_nonces"),
        ("v1", "nonces", V1_NONCES | {"last_mempool_tx_nonce": "2"}, "last_mempool_tx_nonce"),
        ("v1", "nonces", {"detected_missing_nonces": []}, "last_executed_tx_nonce"),
        ("v3", "nonces", {"last_confirmed_nonce": 1, "mempool": None}, "mempool"),
        ("v3", "nonces", {"last_confirmed_nonce": 1, "mempool": {"last_nonce": 1}}, "missing_nonces"),
        ("v1", "transactions", {"results": None}, "results"),
        ("v1", "transactions", {"results": [{"block_time": None}]}, "block_time"),
        ("v1", "transactions", {"results": [{"block_time": 1_700_000_000_000}]}, "block_time"),
        ("v3", "transactions", {"results": [{"transaction": {"block": {}}}]}, "time"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_nulls_and_missing_fields(stacks, judge, generation, route, body, words):
    stacks.generation = generation
    stacks.fail(answer(body), route)
    assert_lowered(judge(), route, words)


def test_a_host_that_refuses_connections(judge):
    assert_lowered(judge(relay_url="http://127.0.0.1:1"), "relay", "can't connect")


def test_sources_that_hang_lower_only_their_own_part_of_a_score(stacks, judge):
    stacks.fail(hang, "bitcoin", "nonces", "transactions")
    result = judge(timeout=5)
    for route in ("bitcoin", "nonces", "transactions"):
        assert_lowered(result, route, "timed out after 5 s")


@pytest.mark.parametrize("fault", [hang, drip(BODY), drip(HEADERS)], ids=["hang", "body", "headers"])
def test_with_every_source_stalling_an_evaluation_takes_one_timeout(stacks, judge, fault):
    # All six requests are open at one moment, and each is given up on: so their waits overlap.
    all_open = threading.Event()
    together = threading.Barrier(6, action=all_open.set, timeout=60)

    def stall(handler):
        together.wait()
        fault(handler)

    stacks.fail(stall)
    result = judge(timeout=3)
    assert all_open.is_set()
    assert (result["verdict"], result["quorum"]) == ("HARD_STOP", "0/4")
    assert all("timed out after 3 s" in layer["signals"]["reason"] for layer in result["layers"])
    if fault is not hang:
        wait_for(lambda: len(stacks.hung_up) == 6, "every connection to be closed")


def test_https_is_verified_and_a_drip_over_it_is_cut_off(stacks, monkeypatch, tmp_path):
    authority = trustme.CA()
    serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(serving)
    site = web.Site(stacks.secure("bitcoin", serving), "the address")
    route = "/api/blocks/tip/height"
    with pytest.raises(SourceError, match="certificate that was refused"):
        site.get(route, int, 60)

    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert site.get(route, int, 60) == stacks.bitcoin_height
    stacks.fail(drip(BODY))
    with pytest.raises(SourceError, match="timed out"):
        site.get(route, int, 0.5)


def test_the_keys_in_a_url_are_sent_and_never_logged(caplog):
    caplog.set_level(logging.DEBUG, "httpx")
    caplog.set_level(logging.DEBUG)
    with Liar(None) as proxy:
        proxy.answer = lambda _: Response(200, b"7")
        site = web.Site(proxy.url.replace("//", "//me:s3cret@") + "/s3cret?key=s3cret", "the address")
        assert site.get("/height", int, 60) == 7
    [sent] = proxy.requests
    assert (sent.path, sent.query) == ("/s3cret/height", {"key": "s3cret"})
    assert sent.headers["authorization"] == "Basic bWU6czNjcmV0"
    assert "s3cret" not in caplog.text
