"""One transport serves nodes, the service and the guard's sources, so each meets a fault in the same way."""

import logging
import socket
import subprocess
import sys

import pytest

from nukez_chain import ChainError
from nukez_chain.nodes import open_reader
from nukez_chain.solana_writer import SolanaWriter
from nukez_execution_guard.web import Site
from nukez_session_guard import NukezError
from nukez_session_guard.service.client import ServiceClient
from support.chains import Payer
from support.proxy import API_KEY, reply

# A setting is refused before any connection is made, so this name is never looked up.
REMOTE = "https://node.invalid"
CALLERS = {
    "reader": (open_reader, ChainError),
    "writer": (lambda url: SolanaWriter(url, bytes(32)), ChainError),
    "service": (ServiceClient, NukezError),
    "guard": (lambda url: Site(url, "the address").get("/", int, 60), NukezError),
}


@pytest.mark.parametrize("caller", CALLERS)
@pytest.mark.parametrize(
    ("variable", "value", "complaint"),
    [
        ("https_proxy", "socks5://127.0.0.1:1", "must be an http:// URL"),
        ("SSL_CERT_FILE", "mistyped.pem", "can't load SSL_CERT_FILE"),
        ("SSL_CERT_FILE", __file__, "can't load SSL_CERT_FILE"),
    ],
    ids=["socks", "missing", "not PEM"],
)
def test_an_unusable_setting_is_named(monkeypatch, caller, variable, value, complaint):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("a name was looked up"))
    monkeypatch.setitem(sys.modules, "socksio", None)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv(variable, value)
    call, error = CALLERS[caller]
    with pytest.raises(error, match=complaint):
        call(REMOTE)


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("9" * 5000, 3600), ("0", 0.1), ("soon", 1), (f"Wed, 01 Jan {'9' * 30} 00:00:00 GMT", 1)],
    ids=["huge", "zero", "words", "huge year"],
)
def test_any_retry_after_gives_a_sane_pause(proxy_to, header, seconds):
    proxy = proxy_to(None)
    proxy.faults["*"] = reply(429, {"Retry-After": header})
    with pytest.raises(ChainError, match="rate limiting") as raised:
        open_reader(proxy.url, patience=0)
    assert raised.value.retry_after == seconds


def test_no_logger_is_changed_and_none_is_given_a_nodes_url(embedded_chain, proxy_to, caplog):
    code = "import logging, nukez_chain.solana_writer; print(logging.getLogger('httpx').level)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "0\n"
    payer = Payer(embedded_chain.url)
    payer.url = proxy_to(embedded_chain.url).url
    with caplog.at_level(logging.DEBUG):
        payer.anchor("a text")
    assert API_KEY not in caplog.text


def test_a_node_that_sends_too_much_is_cut_off_for_a_writer_too(embedded_chain, proxy_to):
    proxy = proxy_to(embedded_chain.url)
    payer = Payer(proxy.url)
    proxy.faults["getLatestBlockhash"] = lambda _: (200, {}, b" " * (17 << 20))
    with pytest.raises(ChainError, match="over 16 MiB"):
        payer.use(lambda writer: writer.sign("a text"))
