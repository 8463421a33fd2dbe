import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from nukez_session_guard import Keypair
from nukez_session_guard.agents.hooks.command import HookCommand
from nukez_session_guard.errors import ServiceError
from nukez_session_guard.home.settings import load_settings
from nukez_session_guard.hooks.selftest import try_hook
from nukez_session_guard.locker.outbox import Outbox
from nukez_session_guard.signing.keys import find_key
from support.agent import AgentSession, ordinary_past
from support.locker import locker_snapshots
from support.programs import nukez, script
from support.waiting import wait_for
from support.wire import Wire


def test_init_works_with_no_service_and_backfills_each_one_that_it_is_pointed_at(
    service, start_service, hooked, monkeypatch
):
    past = ordinary_past(12)
    alone = nukez("init")
    assert alone.returncode == 0, alone.stdout + alone.stderr
    for fact in ("none for now", "12 session(s) in 1 project(s), 12 newly signed", "Installed", "passed"):
        assert fact in alone.stdout
    assert json.loads(nukez("hooks", "status", "--json").stdout)["last_fired"] is None
    monkeypatch.delenv("NUKEZ_URL")  # from here on the saved one is used
    key = find_key(load_settings())

    def init(*arguments):
        facts = json.loads(nukez("init", "--json", *arguments).stdout)
        assert (facts["identity"], facts["signed"], facts["waiting"], facts["faults"]) == (
            key.identity,
            0,
            0,
            [],
        )

    past[0].path.unlink()
    init("--url", service.url)
    init()
    attested = locker_snapshots(service, key)
    assert [each["session_id"] for each in attested] == [each.id for each in past]
    assert all(each["backfilled"] and each["final"] for each in attested)
    assert (attested[0]["drift"]["state"], attested[-1]["drift"]["state"]) == ("learning", "steady")

    other = start_service()
    init("--url", other.url)
    assert locker_snapshots(other, key) == attested
    hooked.fire(AgentSession().work(3), "Stop")
    wait_for(lambda: other.size == 13, "the hook to use the saved URL", every=0.2)
    hooked.kill_worker()
    init("--url", service.url)
    assert len(locker_snapshots(service, key)) == 13


@pytest.mark.parametrize(
    ("arguments", "env", "cause"),
    [
        (["--url", "http://0.0.0.0:{port}"], {}, "plain http"),
        ([], {"NUKEZ_KEY_FILE": "absent.json"}, "absent.json doesn't exist"),
        ([], {"NUKEZ_PROJECT": "a\tb"}, "printable"),
    ],
)
def test_init_refuses_a_bad_setting_before_it_saves_anything(scratch, arguments, env, cause):
    with socket.create_server(("127.0.0.1", 0)) as ours:  # 0.0.0.0 leads here, though it is no loopback name
        result = nukez("init", *(each.format(port=ours.getsockname()[1]) for each in arguments), env=env)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1), result.stderr
    assert cause in result.stderr
    assert not list(scratch.rglob("settings.json"))


def test_init_backfills_the_project_that_the_hooks_will_use(service, hooked):
    ordinary_past(2)
    nukez("init", "--url", service.url, env={"NUKEZ_PROJECT": "store"})
    assert [each["project_id"] for each in locker_snapshots(service, find_key(load_settings()))] == [
        "store"
    ] * 2


def test_the_self_test_can_fail():
    assert "did nothing" in try_hook(HookCommand(("/gone/nukez",)))


def agent(*lines):
    """A command that acts as Claude Code does."""
    tests = str(Path(__file__).parents[2])
    start = f"import os, sys; sys.path.insert(0, {tests!r}); from support.agent import AgentSession"
    return ["--", sys.executable, "-c", "\n".join([start, *lines])]


def test_run_in_ci_fetches_the_baseline_attests_the_session_and_keeps_the_key_from_the_agent(
    service, scratch
):
    key, now = Keypair.generate(), time.time()
    key.save(scratch / "secret.json")
    for day in range(1, 16):
        service.attest(key, project_id="pipeline", timestamp=now - 86400 * day)
    old = AgentSession().work(9)
    env = {"NUKEZ_KEY": (scratch / "secret.json").read_text(), "NUKEZ_URL": service.url}
    work = agent(
        "session = AgentSession().work(36, 9)",
        "from subprocess import run",
        f"run([{script('nukez')!r}, 'hook'], input=session.event('Stop').encode())",
        "print(input(), 'NUKEZ_KEY' in os.environ)",
        "sys.exit(7)",
    )
    result = nukez("run", "--project", "pipeline", "--deadline", 60, *work, env=env, input="hello\n")

    assert (result.returncode, result.stdout) == (7, "hello False\n")
    attested = locker_snapshots(service, key)[-1]
    assert (attested["project_id"], attested["total_tool_calls"], attested["final"]) == ("pipeline", 45, True)
    assert attested["drift"]["state"] == "steady"
    assert attested["drift"]["baseline_hash"]
    assert attested["receipt_id"] in result.stderr
    assert not locker_snapshots(service, key, session_id=old.id)
    assert not (scratch / "nukez" / "key.json").exists()
    assert not (scratch / "nukez" / "hooks" / "queue").exists()


def test_run_counts_a_session_of_this_folder_that_resumes_but_not_one_that_runs_elsewhere(service):
    here, elsewhere = AgentSession(os.getcwd()).work(2), AgentSession().work(5)
    work = agent(*(f"open({str(each.path)!r}, 'a').write('\\n')" for each in (here, elsewhere)))
    result = nukez("run", "--url", service.url, "--json", "--strict", "--deadline", 60, *work)
    assert result.returncode == 0
    assert [(each["session_id"], each["delivered"]) for each in json.loads(result.stdout)["sessions"]] == [
        (here.id, True)
    ]


def test_run_says_when_it_saw_no_session_or_no_such_command():
    quiet = nukez("run", "--", "true")
    assert quiet.returncode == 0
    assert "saw no session" in quiet.stderr
    assert "set NUKEZ_KEY" in quiet.stderr
    missing = nukez("run", "--", "no-such-agent", "-p")
    assert missing.returncode == 127
    assert "can't run no-such-agent" in missing.stderr


def test_run_gives_up_at_its_deadline_and_says_what_waits(service, scratch):
    with Wire(service.url) as wire:
        wire.fault = "deaf"
        result = nukez(
            "run", "--url", wire.url, "--deadline", 1, "--strict", *agent("AgentSession().work(3)")
        )
    assert result.returncode == 3
    assert "1 snapshot(s) wait" in result.stderr
    assert Outbox(load_settings(home=scratch / "nukez")).count("waiting") == 1


def test_a_cancelled_job_stops_the_agent_and_is_attested(service):
    work = agent("AgentSession().work(55)", "input()")
    command = [script("nukez"), "run", "--deadline", "60", *work]
    with subprocess.Popen(
        command, env={**os.environ, "NUKEZ_URL": service.url}, stdin=subprocess.PIPE
    ) as job:
        key = wait_for(lambda: find_key(load_settings()), "a key")
        wait_for(lambda: locker_snapshots(service, key), "a checkpoint while it runs", every=0.2)
        job.terminate()
        assert job.wait(120) == 128 + signal.SIGTERM
    assert [(each["total_reads"], each["final"]) for each in locker_snapshots(service, key)] == [
        (55, False),
        (55, True),
    ]


def test_run_attests_the_events_that_any_agent_writes_to_the_file_that_it_names(service):
    header = {"nukez": 1, "session_id": "s1", "cwd": "/work/shop", "agent": {"name": "home-made"}}
    lines = "\n".join(map(json.dumps, [header, *[{"type": "read", "path": "a.py"}] * 2]))
    write = ["sh", "-c", 'echo "$0" > "$NUKEZ_EVENTS"', lines]
    result = nukez("run", "--url", service.url, "--json", "--strict", "--deadline", 60, "--", *write)
    assert result.returncode == 0, result.stderr
    [session] = json.loads(result.stdout)["sessions"]
    assert (session["agent"]["name"], session["project_id"], session["total_reads"]) == (
        "home-made",
        "shop",
        2,
    )


def test_init_asks_nobody_to_start_a_service_that_they_never_named(cli, hooked, monkeypatch):
    monkeypatch.delenv("NUKEZ_URL")
    refused = ServiceError("can't reach it")
    monkeypatch.setattr("nukez_session_guard.cli.init.meet_service", lambda *_: refused)
    assert "none for now, so nothing is sent" in cli("init").out
    assert "none for now: can't reach it" in cli("init", "--url", "http://127.0.0.1:9").out
