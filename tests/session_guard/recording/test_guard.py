import asyncio
import json
import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from pynukez.auth import Keypair as PynukezKeypair

from nukez_session_guard import DriftThresholds, Keypair, NukezError, SessionGuard, SigningHandler
from nukez_session_guard.home.settings import load_settings
from nukez_session_guard.locker.outbox import Outbox
from nukez_session_guard.signing.keys import load_key
from support.locker import assert_one_unbroken_stream, locker_snapshots
from support.programs import ROOT, nukez
from support.waiting import wait_for
from support.wire import Wire

PATIENT = {"timeout": 60}


@pytest.fixture
def key():
    return load_key(load_settings())


@pytest.fixture
def wire(service):
    with Wire(service.url) as wire:
        yield wire


def reads(guard, count):
    for number in range(count):
        guard.record_read(f"{number}.py")


def careful_baseline(service, key):
    return service.attest(key, timestamp=1_700_000_000, total_reads=47, total_greps=12, total_edits=8)


def test_it_checkpoints_at_intervals_on_request_and_after_an_exception(service, key):
    guard = SessionGuard(SigningHandler(key), service.url, "orchard", **PATIENT)

    def work():
        with guard:
            reads(guard, 105)
            guard.record_interrupt()
            assert guard.checkpoint() == guard.checkpoint() == guard.session_receipt_id
            guard.record_test()
            raise KeyError("the agent's own")

    with pytest.raises(KeyError, match="the agent's own"):
        work()
    attested = locker_snapshots(service, key)
    assert [(each["total_tool_calls"], each["final"]) for each in attested] == [
        (50, False),
        (100, False),
        (105, False),
        (106, True),
    ]
    assert_one_unbroken_stream(attested)
    assert (guard.session_receipt_id, guard.delivered) == (attested[-1]["receipt_id"], True)


def test_many_threads_lose_no_call_and_no_checkpoint(service, key):
    with SessionGuard(key, service.url, "orchard", **PATIENT) as guard, ThreadPoolExecutor(8) as pool:
        list(pool.map(reads, [guard] * 8, [101] * 8))
    attested = locker_snapshots(service, key)
    assert [each["total_reads"] for each in attested] == [*range(50, 801, 50), 808]
    assert_one_unbroken_stream(attested)


def test_with_no_arguments_it_uses_the_settings(service, monkeypatch):
    monkeypatch.setenv("NUKEZ_URL", service.url)
    with SessionGuard(**PATIENT) as guard:
        guard.record_build()
    [attested] = locker_snapshots(service, load_key(load_settings()))
    assert (attested["project_id"], attested["drift"]["state"]) == ("work", "learning")
    assert guard.baseline_receipt_id is None
    assert SessionGuard().session_id != SessionGuard().session_id


def test_it_signs_with_pynukezs_keypair(service, scratch):
    key = Keypair.generate()
    key.save(scratch / "id.json")
    with SessionGuard(SigningHandler(PynukezKeypair(scratch / "id.json")), service.url, **PATIENT) as guard:
        guard.record_grep("rg x")
    assert service.receipt(guard.session_receipt_id)["oev"]["signer_identity"] == key.identity


def test_on_drift_fires_when_an_alert_begins_and_may_raise(service, key, caplog):
    baseline, heard = careful_baseline(service, key), []

    def on_drift(report):
        heard.append((report.summary, guard.snapshot().total_tool_calls))
        raise RuntimeError("a bug in the callback")

    guard = SessionGuard(key, service.url, "orchard", DriftThresholds(), on_drift, **PATIENT)
    with guard:
        reads(guard, 4)
        for _ in range(3):
            guard.record_edit("0.py")
        guard.record_edit("unread.py")
        guard.record_edit("unread.py")
    assert heard[0] == ("1 alert(s): read:edit ratio dropped 39% (6.6 → 4.0)", 5)
    assert [(summary[:10], calls) for summary, calls in heard[1:]] == [("2 alert(s)", 9)]
    assert "a bug in the callback" in caplog.text
    assert guard.baseline_receipt_id == baseline["receipt_id"]
    signed = locker_snapshots(service, key)[-1]["drift"]
    assert signed == guard.current_drift().to_field()
    assert (signed["state"], signed["baseline_hash"]) == ("drifting", baseline["oev"]["content_hash"])


def test_an_async_callback_is_awaited_and_a_cancelled_task_is_attested(service, key):
    careful_baseline(service, key)
    heard = []

    async def on_drift(report):
        await asyncio.sleep(0)
        heard.append(report.state)

    async def agent():
        async with SessionGuard(key, service.url, "orchard", DriftThresholds(), on_drift, **PATIENT) as guard:
            guard.record_edit("unread.py")
            asyncio.current_task().cancel()
            await asyncio.Event().wait()

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(agent())
    assert heard == ["drifting"]
    assert locker_snapshots(service, key)[-1]["final"]


@pytest.mark.parametrize("fault", ["down", "hang", "deaf"])
def test_the_agent_outlives_the_service_and_each_checkpoint_arrives_later_once(
    service, wire, key, fault, caplog
):
    careful_baseline(service, key)
    with SessionGuard(key, wire.url, "orchard", DriftThresholds(), **PATIENT) as earlier:
        reads(earlier, 1)
    wire.fault = fault
    with SessionGuard(key, wire.url, "orchard", DriftThresholds(), timeout=0.2) as guard:
        reads(guard, 120)
        guard.record_edit("unread.py")
    assert guard.current_drift().any_alert  # by the saved receipts
    assert guard.baseline_receipt_id == earlier.session_receipt_id
    assert not guard.delivered
    assert "not delivered yet" in caplog.text

    wire.fault = None
    assert nukez("flush", "--url", wire.url).returncode == 0
    attested = locker_snapshots(service, key, session_id=guard.session_id)
    assert [each["total_tool_calls"] for each in attested] == [50, 100, 121, 121]  # an alert, then the end
    assert_one_unbroken_stream(attested)
    assert (attested[-1]["receipt_id"], guard.delivered) == (guard.session_receipt_id, True)


def test_recording_goes_on_while_a_request_hangs(service, key):
    with Wire(service.url) as wire, SessionGuard(key, wire.url, "orchard", timeout=0) as guard:
        wait_for(lambda: all(each.name != "nukez-uplink" for each in threading.enumerate()))
        wire.fault, before = "hang", len(wire.sent)
        reads(guard, 50)
        wait_for(lambda: len(wire.sent) > before, "a request")
        requests = len(wire.connections)
        reads(guard, 100)
        assert len(wire.connections) == requests  # had it waited, it would have made more
    assert Outbox(load_settings()).count("waiting") == 4


AGENT = """
import itertools, sys
from nukez_session_guard import SessionGuard
with SessionGuard(None, sys.argv[1], "orchard", session_id="doomed", checkpoint_interval=7) as guard:
    for number in itertools.count(1):
        guard.record_read("a.py")
        if number % 7 == 0:
            print(guard.session_receipt_id, flush=True)
            sys.stdin.readline()
"""


def test_all_that_a_killed_process_signed_arrives_with_the_next_session(service, key):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", AGENT, service.url], **pipes) as agent:
        os.write(agent.stdin.fileno(), b"\n" * 100)
        promised = [agent.stdout.readline().strip() for _ in range(20)]
        agent.kill()
        promised += agent.stdout.read().split()
    with SessionGuard(key, service.url, "orchard", **PATIENT):
        pass
    attested = locker_snapshots(service, key, session_id="doomed")
    assert [each["receipt_id"] for each in attested][: len(promised)] == promised
    assert_one_unbroken_stream(attested)


def test_a_signer_or_a_disk_that_fails_does_not_break_the_agent(key, scratch, caplog):
    class Unplugged:
        identity = key.identity

        def sign(self, message):
            raise OSError("the token was unplugged")

    with SessionGuard(Unplugged(), project_id="orchard", **PATIENT) as guard:
        reads(guard, 60)
    assert "could not be signed and saved: the token was unplugged" in caplog.text

    (scratch / "nukez" / "attestations.db").write_text(
        "not a database, but long enough to be read as one" * 9
    )
    with SessionGuard(key, project_id="orchard", on_drift=print, **PATIENT) as guard:
        reads(guard, 60)
        with pytest.raises(NukezError, match=r"attestations\.db"):
            guard.checkpoint()
    assert (guard.session_receipt_id, guard.delivered, guard.current_drift()) == (None, False, None)
    assert guard.snapshot().total_reads == 60


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"project_id": ""}, "project_id"),
        ({"session_id": "a\nb"}, "session_id"),
        ({"checkpoint_interval": 0}, "checkpoint_interval"),
        ({"timeout": float("nan")}, "timeout"),
        ({"signing_handler": "~/id.json"}, "Keypair.from_file"),
        ({"nukez_agent_url": "http://service.invalid"}, "plain http"),
        ({"drift_thresholds": {"read_edit_ratio_drop": 0.3}}, "DriftThresholds"),
        ({"agent": {"prompt": "a secret"}}, "model"),
    ],
    ids=lambda value: json.dumps(value)[:30],
)
def test_a_bad_argument_is_refused_at_once(arguments, cause):
    with pytest.raises(NukezError, match=cause):
        SessionGuard(**arguments)


def test_the_examples_in_the_docs_run(service, monkeypatch, capsys):
    monkeypatch.setenv("NUKEZ_URL", service.url)
    examples = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/reference/python-api.md").read_text("utf-8"), re.DOTALL
    )
    exec("\n".join(examples), {})
    receipt, searches, health = capsys.readouterr().out.splitlines()
    assert nukez("flush").returncode == 0
    assert json.loads(service.receipt(receipt.split()[0])["signed_snapshot"])["total_tool_calls"] == 4
    assert searches == "1"
    assert "'total_sessions': 2" in health
