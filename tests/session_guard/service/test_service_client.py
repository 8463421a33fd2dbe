"""A service that hangs, drips, never stops or talks nonsense costs a bounded time and one line."""

import logging
import socketserver
import threading
import time
from contextlib import contextmanager, suppress
from itertools import chain, repeat

import pytest

from nukez_session_guard.errors import ServiceError
from nukez_session_guard.service.client import ServiceClient
from support.liar import Response

OK = b"HTTP/1.1 200 OK\r\n"


@contextmanager
def serving(pieces, pause=0.0):
    """A server that answers with `pieces` until the test ends."""
    over = threading.Event()

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                for piece in pieces:
                    self.request.sendall(piece)
                    if over.wait(pause):
                        return

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            over.set()
            server.shutdown()


@pytest.mark.parametrize("start", [b"", OK + b"X-Slow: ", OK + b"\r\n"], ids=["silent", "headers", "body"])
def test_an_answer_that_never_ends_is_given_up(start):
    pieces = chain([start], repeat(b"a" if start else b""))
    with (
        serving(pieces, pause=0.05) as url,
        ServiceClient(url, timeout=0.3) as client,
        pytest.raises(ServiceError, match="didn't answer within"),
    ):
        client.checkpoint()


def test_an_endless_body_is_cut_off():
    with (
        serving(chain([OK + b"\r\n"], repeat(b"[" * 65536))) as url,
        ServiceClient(url, timeout=120) as client,
        pytest.raises(ServiceError, match="over 1 MiB"),
    ):
        client.well_known()


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        (b"<html>Welcome</html>", "as a Nukez service does"),
        (b"[" * 500_000, "as a Nukez service does"),
        (b'{"proof": [1]}', "as a Nukez service does"),
        (Response(302, b"", {"Location": "/elsewhere"}), "redirect to /elsewhere"),
        (Response(502, b"<h1>Bad gateway</h1>"), "HTTP 502"),
        (Response(400, b'{"code": "x", "detail": "\\ud800"}'), "HTTP 400"),
    ],
    ids=range(6),
)
def test_nonsense_is_one_error(liar, answer, complaint):
    liar.rewrite = lambda *_: answer
    with ServiceClient(liar.url) as client, pytest.raises(ServiceError, match=complaint):
        client.consistency(0, 0)
    assert len(liar.requests) == 1


def test_a_list_that_goes_round_is_refused(liar):
    liar.rewrite = lambda *_: Response(200, b'{"anchors": [], "next_cursor": "again"}')
    with ServiceClient(liar.url) as client, pytest.raises(ServiceError, match="doesn't end"):
        list(client.anchors())


def test_retry_after_may_be_a_date_and_is_capped(liar):
    in_a_year = time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime(time.time() + 365 * 86400))
    liar.rewrite = lambda *_: Response(503, b"", {"Retry-After": in_a_year})
    with ServiceClient(liar.url, patience=60) as client, pytest.raises(ServiceError) as refusal:
        client.checkpoint()
    assert refusal.value.retry_after == 3600


def test_a_receipt_id_stays_out_of_the_programs_log(service, caplog):
    receipt_id = service.attest()["receipt_id"]
    caplog.set_level(logging.DEBUG, "httpx")
    caplog.set_level(logging.DEBUG)
    with ServiceClient(service.url) as client:
        assert client.receipt(receipt_id).receipt_id == receipt_id
    assert receipt_id not in caplog.text
