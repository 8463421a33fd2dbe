"""Real hooks, their real worker, and the real service."""

import base64
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from solders.pubkey import Pubkey
from solders.signature import Signature

from nukez_session_guard import ClaudeCodeAdapter, SessionGuard
from nukez_session_guard.home.settings import load_settings
from nukez_session_guard.hooks.launch import hand_over, try_lock, worker_pid
from nukez_session_guard.hooks.mailbox import Mailbox, file_key
from nukez_session_guard.locker.outbox import Outbox
from nukez_session_guard.signing.keys import load_key
from support.agent import AgentSession
from support.locker import assert_one_unbroken_stream, locker_snapshots
from support.programs import nukez, script
from support.waiting import wait_for
from support.wire import Wire


@pytest.fixture
def wire(service, monkeypatch):
    with Wire(service.url) as wire:
        monkeypatch.setenv("NUKEZ_URL", wire.url)
        yield wire


@pytest.fixture
def key():
    return load_key(load_settings())


def test_hooks_eight_at_a_time_count_as_a_scan_does_and_a_scan_adds_nothing(
    service, wire, key, hooked, scratch
):
    session = AgentSession().work(60, 12, blind=3)
    session.call("Bash", command="cd src && rg parse | head")
    session.user("[Request interrupted by user]")
    whole, writing = session.path.read_bytes(), threading.Lock()
    pieces = [whole[at : at + 997] for at in range(0, len(whole), 997)]  # cut in mid-line
    session.path.write_bytes(b"")

    def call(_):
        with writing, session.path.open("ab") as file:
            file.write(pieces.pop(0))
        assert hooked.fire(session, "PostToolUse") == {}
        return worker_pid(hooked.home)

    with ThreadPoolExecutor(8) as pool:
        [worker] = set(pool.map(call, range(len(pieces)))) - {None}
    assert os.getsid(worker) != os.getsid(0)
    assert psutil.Process(worker).cwd() != os.getcwd()
    hooked.fire(session, "SessionEnd")
    hooked.wait_until_idle()

    attested = locker_snapshots(service, key)
    assert_one_unbroken_stream(attested)
    [scanned] = json.loads(nukez("scan", "--json", env={"NUKEZ_HOME": str(scratch / "new")}).stdout)[
        "sessions"
    ]
    not_counts = ("source", "final", "drift", "cost_usd", "fallbacks", "erased")
    counts = {name: value for name, value in scanned.items() if name not in not_counts}
    assert {name: attested[-1][name] for name in counts} == counts
    assert (counts["total_tool_calls"], counts["total_interrupts"], attested[-1]["final"]) == (76, 1, True)

    [again] = json.loads(nukez("scan", "--attest", "--json").stdout)["sessions"]
    assert again == scanned
    assert again["drift"]["state"] == attested[-1]["drift"]["state"]
    assert locker_snapshots(service, key) == attested
    assert json.loads(nukez("hooks", "status", "--json").stdout)["last_error"] is None


def test_a_note_left_as_the_worker_ends_is_not_lost(service, wire, key, hooked):
    mailbox = Mailbox(hooked.home)
    mailbox.make()
    lock = try_lock(mailbox)  # as a worker that has just seen an empty queue
    hooked.fire(AgentSession().work(3), "Stop")
    assert not worker_pid(hooked.home)
    hand_over(mailbox, lock)
    [attested] = wait_for(lambda: locker_snapshots(service, key), "the checkpoint", every=0.2)
    assert attested["total_reads"] == 3


def test_with_the_service_hanging_and_the_worker_killed_all_arrives_later_once(service, wire, key, hooked):
    wire.fault, session, outbox = "hang", AgentSession(), Outbox(load_settings(home=hooked.home))
    for turn in (1, 2):
        assert hooked.fire(session.work(5), "Stop") == {}
        wait_for(lambda turn=turn: outbox.count("waiting") == turn, "a checkpoint")
    assert wire.sent
    hooked.fire(session.work(5), "PostToolUse")
    hooked.kill_worker()

    wire.fault = None
    assert nukez("flush").returncode == 0
    attested = locker_snapshots(service, key)
    assert [each["total_tool_calls"] for each in attested] == [5, 10, 15]
    assert_one_unbroken_stream(attested)
    assert not Mailbox(hooked.home).names("queue") + Mailbox(hooked.home).names("open")


def test_no_byte_sent_holds_key_material_a_path_a_command_or_a_prompt(service, wire, key, hooked, scratch):
    def sensitive(session):
        session.user("CANARY prompt")
        session.call("Read", file_path=f"{session.cwd}/CANARY.py")
        session.call("Edit", file_path="/srv/CANARY.py", old_string="CANARY old", new_string="CANARY new")
        session.call("Bash", command="curl -H 'Token: CANARY' localhost")
        session.call("mcp__CANARY__query", sql="CANARY")
        return session

    past = [sensitive(AgentSession("/srv/CANARY/orchard", folder="-srv-CANARY")) for _ in range(2)]
    assert nukez("init", "--yes").returncode == 0
    live = sensitive(AgentSession("/srv/CANARY/orchard"))
    hooked.fire(live, "Stop", last_assistant_message="CANARY", tool_input={"command": "CANARY"})
    with SessionGuard(project_id="orchard", timeout=60) as guard:
        guard.record_read("CANARY.py")
        guard.record_grep("rg CANARY")
        guard.record_edit("CANARY.py", edit_type="CANARY")
        guard.record_test("pytest CANARY")
        ClaudeCodeAdapter(guard).process_tool_call({"name": "Bash", "input": {"command": "cat CANARY"}})
    wait_for(lambda: len(locker_snapshots(service, key, latest=True)) == 4, "all four sessions", every=0.2)

    tokens = re.findall(rb"Bearer ([\w-]+)\.", wire.sent)
    sent = wire.sent + b"".join(base64.urlsafe_b64decode(token + b"==") for token in tokens)
    assert tokens
    for session_id in (past[0].id, past[1].id, live.id, guard.session_id):
        assert session_id.encode() in sent  # so the bytes are readable, and all of them were caught
    pair = bytes(json.loads(Path(hooked.home, "key.json").read_text()))
    seed = pair[:32]
    spellings = [
        seed.hex(),
        base64.b64encode(seed)[:40].decode(),
        base64.urlsafe_b64encode(seed)[:40].decode(),
    ]
    spellings += [
        str(Pubkey(seed)),
        str(Signature(pair)),
        ",".join(map(str, seed)),
        ", ".join(map(str, seed)),
    ]
    for secret in [seed, b"CANARY", b"/srv", b".py", b".jsonl", bytes(scratch), *map(str.encode, spellings)]:
        assert secret.lower() not in sent.lower()


def test_a_worker_that_is_stuck_is_a_fault(cli, hooked):
    cli("hooks", "install", "--agent", "claude-code")
    hooked.fire(AgentSession().work(1), "PostToolUse")
    assert cli("hooks", "status", "--check").status == 0
    pid = worker_pid(hooked.home)
    os.kill(pid, signal.SIGSTOP)
    wait_for(lambda: psutil.Process(pid).status() == psutil.STATUS_STOPPED, "the worker to stand still")
    Mailbox(hooked.home).touch("heartbeat", at=time.time() - 60)
    status = cli("hooks", "status", "--check")
    assert status.status == 1
    assert "the worker is stuck" in status.out
    assert f"end process {pid}" in status.out


@pytest.mark.parametrize("program", [script("nukez"), f"{sys.executable} -P -m nukez_session_guard"])
def test_the_hooks_and_the_notes_that_0_1_0_left_still_work(cli, service, key, hooked, scratch, program):
    command = f"{program} hook --stop-guard --nudge --default-home={hooked.home}"
    group = {"hooks": [{"type": "command", "command": command, "timeout": 10}]}
    events = {name: [group] for name in ("SessionStart", "UserPromptSubmit", "Stop", "SessionEnd")}
    earlier, session = AgentSession().work(2), AgentSession().work(5)
    settings = {"hooks": events | {"PostToolUse": [{"matcher": "*", **group}]}}
    (scratch / "claude/settings.json").write_text(json.dumps(settings))
    (hooked.home / "settings.json").write_text(json.dumps({"version": 1, "url": service.url}))  # by its init
    note = {"transcript": str(earlier.path), "event": "Stop", "NUKEZ_URL": service.url}
    Mailbox(hooked.home).write("queue", f"{file_key(str(earlier.path))}.{file_key('Stop')}", **note)

    env = {name: value for name, value in os.environ.items() if name != "NUKEZ_HOME"}
    event = session.event("Stop", last_assistant_message="This is a good stopping point.").encode()
    hook = subprocess.run(
        command, shell=True, env=env | {"NUKEZ_URL": service.url}, input=event, capture_output=True
    )
    assert json.loads(hook.stdout)["decision"] == "block"
    wait_for(lambda: len(locker_snapshots(service, key)) == 2, "both sessions", every=0.2)
    assert sorted(each["total_reads"] for each in locker_snapshots(service, key)) == [2, 5]

    status = cli("hooks", "status", "--check")
    assert (status.status, "updates them" in status.out) == (0, True)
    cli("hooks", "install", "--agent", "claude-code")
    [installed] = cli("hooks", "status", "--json").json()["installed"]
    assert (installed["stop_guard"], installed["nudge"], installed["outdated"]) == (True, True, False)
