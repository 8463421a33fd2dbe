"""The examples of the article that introduced this API, read from the reference folder and run."""

import ast
import asyncio
import json
import re
from contextlib import AsyncExitStack
from hashlib import sha256
from pathlib import Path

import pytest

from nukez_session_guard import DriftThresholds, Keypair, SessionGuard
from support.locker import locker_snapshots
from support.programs import nukez
from support.reference import reference


def passage(first, last):
    text = reference("background/session-guard-article.txt").read_text("utf-8")
    start = text.index(first)
    return text[start : text.index(last, start)]


async def execute(code, names):
    if pending := eval(compile(code, "article", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names):
        await pending
    return names


@pytest.fixture
def example():
    return json.loads(re.sub(r"//.*", "", passage('{\n  "session_id"', "\n\nEvery one")))


@pytest.fixture
def key():
    key = Keypair.generate()
    key.save(Path.home() / ".config/solana/id.json")
    return key


@pytest.fixture
def first_example(service):
    code = passage("from nukez_session_guard import SessionGuard", "\n\nHow It Catches")
    code = code.replace("pynukez.auth", "nukez_session_guard")
    # Our own service in place of its host, and the patience that a loaded machine needs.
    code, replaced = re.subn(r'"https://[^"]+",', f'"{service.url}", timeout=60,', code)
    assert replaced == 1
    return code


def test_the_first_example_prints_its_alert_to_the_letter(service, key, example, first_example, capsys):
    baseline = service.attest(key, **example)["receipt_id"]
    guard = asyncio.run(execute(first_example, {}))["guard"]
    alert = "1 alert(s): read:edit ratio dropped 39% (6.6 → 4.0)"
    assert capsys.readouterr().out.splitlines() == [
        f"⚠ DRIFT: {alert}",
        alert,
        f"Receipt: {guard.session_receipt_id}",
        f"Baseline verified: {baseline}",
    ]
    service.anchored(guard.session_receipt_id)
    assert (
        nukez("verify", guard.session_receipt_id, "--url", service.url, "--signer", key.identity).returncode
        == 0
    )


def test_the_example_snapshot_comes_out_value_for_value(service, key, example):
    now = example["timestamp"] - example["session_duration_seconds"]
    names = {"project_id": example["project_id"], "session_id": example["session_id"]}
    with SessionGuard(key, service.url, **names, timeout=60, clock=lambda: now) as guard:
        for number in range(47):
            guard.record_read(f"{number}.cc")
        for _ in range(12):
            guard.record_grep("rg x")
        for number in range(40, 48):
            guard.record_edit(f"{number}.cc")
        guard.record_write("new.cc", created=True)
        now = example["timestamp"]
    attested = locker_snapshots(service, key)[-1]
    for snapshot in (guard.snapshot().to_dict(), attested):
        assert json.dumps({name: snapshot[name] for name in example}) == json.dumps(example)


def test_the_adapter_example(service, key):
    code = passage("from nukez_session_guard import ClaudeCodeAdapter", "\n\nFor Claude Code").replace(
        ", ...", ""
    )
    with SessionGuard(key, service.url, "orchard", timeout=60) as guard:
        adapter = asyncio.run(execute(code, {"guard": guard}))["adapter"]
        for command in re.findall(r'# "(.*)" +→', code):
            adapter.process_tool_call({"type": "tool_use", "name": "Bash", "input": {"command": command}})
    [attested] = locker_snapshots(service, key)
    counted = ("reads", "edits", "greps", "builds", "tests", "interrupts")
    assert [attested[f"total_{name}"] for name in counted] == [1] * 6
    assert (attested["total_tool_calls"], attested["edits_without_prior_read"]) == (5, 0)


def test_the_fleet_example(service, key, example, capsys):
    code, pauses, guards = passage("from nukez_session_guard import FleetMonitor", "\n\nThis is the"), [], []

    async def main():
        async with AsyncExitStack() as stack:

            async def start(project):
                await asyncio.to_thread(service.attest, key, **{**example, "project_id": project})
                guard = SessionGuard(key, service.url, project, DriftThresholds(), timeout=60)
                guards.append(await stack.enter_async_context(guard))
                return guard

            names = await execute(
                code, {"start_guarded_session": start, "pause_all_agents": lambda: pauses.append(1)}
            )
            assert names["health"]["total_sessions"] == 4
            for guard in guards[:3]:
                guard.record_edit("unread.cc")
            return names["fleet"].fleet_health()

    health = asyncio.run(main())
    message = "CORRELATED DRIFT: {} showing behavioral drift. Possible model-level regression."
    assert capsys.readouterr().out == f"🚨 {message.format('2/4 sessions (50%)')}\n"
    assert pauses == [1]
    assert (health["drifting_sessions"], health["drift_fraction"]) == (3, 0.75)
    assert health["fleet_alert"] == message.format("3/4 sessions (75%)")


def test_the_signing_example_is_what_the_service_takes(service, key):
    class TextKey:  # the example signs and hashes text
        sign = staticmethod(lambda text: key.sign(text.encode()))

    names = {
        "metrics": SessionGuard(key, service.url, "orchard"),
        "json": json,
        "sha256": lambda text: sha256(text.encode()).hexdigest(),
        "local_keypair": TextKey,
        "pubkey": key.identity,
    }
    asyncio.run(execute(passage("# 1. SessionGuard computes", "\n\nThis is Operator"), names))
    assert service.http.post("/v1/snapshots", json=names["payload"]).status_code == 201
