from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from nukez_protocol import ProtocolError
from nukez_protocol.checkpoint import LogSigner
from nukez_session_guard import verify
from nukez_session_guard.errors import VerificationError
from nukez_session_guard.home.settings import load_settings
from nukez_session_guard.locker.delivery import deliver
from nukez_session_guard.locker.outbox import Outbox
from nukez_session_guard.locker.receipts import Receipts
from nukez_session_guard.locker.streams import Streams
from support.liar import Response
from support.samples import Key, snapshot


@pytest.fixture
def outbox():
    return Outbox(load_settings())


def fill(outbox, count, key=None):
    return [
        each.receipt_id
        for each in Streams(load_settings()).queue_many([snapshot() for _ in range(count)], key or Key())
    ]


def posts(liar):
    return [request for request in liar.requests if request.method == "POST"]


def test_writers_at_once_make_one_unbroken_stream(outbox):
    key = Key()
    steps = [snapshot(session_id="s", total_tool_calls=calls // 2) for calls in range(40)]
    with ThreadPoolExecutor(8) as pool:
        queued = list(pool.map(lambda step: Streams(load_settings()).queue(step, key), steps))
    sent = outbox.waiting(100)
    assert len(sent) == sum(each.created for each in queued) > 1
    assert [each.snapshot["sequence"] for each in sent] == list(range(len(sent)))
    hashes = [None, *(each.oev.content_hash for each in sent)]
    assert [each.snapshot["previous_hash"] for each in sent] == hashes[:-1]
    assert len({each.snapshot["stream"] for each in sent}) == 1
    assert sent[-1].snapshot["total_tool_calls"] == 19


@pytest.mark.parametrize(
    ("change", "moved_on"),
    [
        ({}, False),
        ({"drift": {"state": "steady"}}, False),
        ({"total_tool_calls": 55, "timestamp": 1890000000}, False),
        ({"final": True, "backfilled": True}, False),
        ({"final": True}, True),
        ({"total_interrupts": 1}, True),
        ({"timestamp": 1790000001}, True),
        ({"total_tool_calls": 57}, True),
    ],
)
def test_only_a_session_that_moved_on_is_signed_again(outbox, change, moved_on):
    key, first = Key(), snapshot(final=False)
    before, after = (
        Streams(load_settings()).queue(first, key),
        Streams(load_settings()).queue({**first, **change}, key),
    )
    assert (after.created, after.receipt_id != before.receipt_id) == (moved_on, moved_on)
    assert [each.oev.receipt_id for each in Streams(load_settings()).furthest(key.identity)] == [
        after.receipt_id
    ]


def test_a_failure_to_sign_advances_nothing(outbox):
    key = Key()
    with pytest.raises(ProtocolError, match="total_reads"):
        Streams(load_settings()).queue_many([snapshot(session_id="s"), snapshot(total_reads=-1)], key)
    Streams(load_settings()).queue(snapshot(session_id="s"), key)
    assert [each.snapshot["sequence"] for each in outbox.waiting(9)] == [0]


def test_what_is_signed_with_no_service_goes_to_the_one_set_later(outbox, service):
    ids = fill(outbox, 3)
    stuck = deliver(load_settings())
    assert (stuck.delivered, stuck.waiting) == (0, 3)
    assert "can't reach" in outbox.trouble().error
    assert deliver(load_settings(url=service.url), 60).delivered == 0  # they wait for another service
    Outbox(load_settings(url=service.url)).claim()
    assert deliver(load_settings(url=service.url), 60).delivered == 3
    assert [service.receipt(each)["receipt_id"] for each in ids] == ids
    assert outbox.waiting_since() is None


def test_a_backfill_takes_a_few_requests_and_saves_whole_receipts(outbox, liar, service):
    ids = fill(outbox, 500)
    assert deliver(load_settings(), 120).delivered == 500
    assert len(liar.requests) < 25
    for receipt_id in ids[::83]:
        assert verify(receipt_id, offline=True)
        assert (
            Receipts(load_settings()).get(receipt_id).receipt.log.index
            == service.receipt(receipt_id)["log"]["index"]
        )


@pytest.mark.parametrize("count", [1, 3])
def test_a_lost_answer_is_sent_again_and_logged_once(outbox, liar, service, count):
    key = Key()
    ids = fill(outbox, count, key)
    liar.rewrite = lambda request, _: Response(504, b"") if request.method == "POST" else None
    assert deliver(load_settings(), 60).waiting == count
    liar.rewrite = None
    assert deliver(load_settings(), 60).delivered == count
    listed = service.http.get(f"/v1/lockers/{key.locker_id}/snapshots", headers=service.bearer(key)).json()
    assert sorted(each["receipt_id"] for each in listed["receipts"]) == sorted(ids)


def test_another_snapshots_receipt_is_no_delivery(outbox, liar, service):
    other = service.attest()
    fill(outbox, 1)
    liar.rewrite = lambda request, _: other if request.method == "POST" else None
    result = deliver(load_settings(), 60)
    assert (result.waiting, result.error.check) == (1, "receipt_id")


@pytest.mark.parametrize("shift", [1, 10**9])
def test_a_batch_that_was_not_logged_where_it_says_is_no_delivery(outbox, liar, shift):
    def lie(request, response):
        if request.method == "POST":
            answer = response.json()
            answer["results"][0]["index"] += shift
            return answer
        return None

    fill(outbox, 3)
    liar.rewrite = lie
    result = deliver(load_settings(), 60)
    assert isinstance(result.error, VerificationError)
    assert (result.waiting, result.error.check) == (3, "inclusion")


@pytest.mark.parametrize("status", [400, 403, 404, 413, 500])
def test_a_proxys_refusal_sets_nothing_aside(outbox, liar, status):
    fill(outbox, 2)
    liar.rewrite = lambda request, _: Response(status, b"<html>") if request.method == "POST" else None
    result = deliver(load_settings(), 60)
    assert (result.waiting, result.refused) == (2, [])
    assert f"HTTP {status}" in str(result.error)


def test_batches_shrink_to_what_a_proxy_lets_through(outbox, liar):
    fill(outbox, 20)
    liar.rewrite = lambda request, _: Response(413, b"") if len(request.body) > 6000 else None
    assert deliver(load_settings(), 60).delivered == 20


def test_a_short_retry_after_is_waited_out(outbox, liar):
    fill(outbox, 2)
    busy = Response(429, b"", {"Retry-After": "0"})
    liar.rewrite = lambda request, _: busy if request.method == "POST" and len(posts(liar)) < 3 else None
    assert deliver(load_settings(), 60).delivered == 2
    assert len(posts(liar)) == 3


def test_a_long_retry_after_holds_for_later_deliveries_to_that_service_only(outbox, liar, service):
    fill(outbox, 2)
    liar.rewrite = lambda *_: Response(503, b"", {"Retry-After": "3000"})
    assert deliver(load_settings(), 60).waiting == 2
    assert "asked for a pause" in str(deliver(load_settings(), 60).error)
    assert len(liar.requests) == 1
    Outbox(load_settings(url=service.url)).claim()
    assert deliver(load_settings(url=service.url), 60).delivered == 2


def test_nothing_is_sent_to_a_service_with_another_key_than_the_one_named(outbox, liar):
    fill(outbox, 1)
    result = deliver(replace(load_settings(), log_key=str(LogSigner("another/log", bytes(32)).key)), 60)
    assert "not with the log key that was named" in str(result.error)
    assert not posts(liar)


def test_what_is_refused_for_good_is_set_aside_and_reported(outbox, cli, start_service, service, monkeypatch):
    member, stranger = Key(), Key()
    monkeypatch.setenv("NUKEZ_URL", start_service(NUKEZ_ALLOWED_SIGNERS=member.identity).url)
    [refused] = fill(outbox, 1, stranger)
    fill(outbox, 2, member)
    first = cli("flush", "--json")
    assert (first.status, first.json()["delivered"], first.json()["waiting"]) == (1, 2, 0)
    [report] = first.json()["set_aside"]
    assert report["receipt_id"] == refused
    assert "signer_not_allowed" in report["reason"]

    later = cli("flush")
    assert later.status == 0
    assert refused in later.out
    alone = cli("attest", "--sample")
    assert (alone.status, alone.out) == (1, "")
    assert "signer_not_allowed" in alone.err

    elsewhere = cli("flush", "--all", "--url", service.url, "--json")
    assert elsewhere.json() == {"delivered": 4, "waiting": 0, "held": 0, "set_aside": [], "error": None}
