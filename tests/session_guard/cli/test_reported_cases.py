"""Histories that tripped other tools up, and odd things among transcripts."""

import json
import os
import shutil
import time
from pathlib import Path

import pytest

from support import samples
from support.other_agents import Codex, Gemini
from support.reference import reference
from support.transcripts import MARCH, Transcript

DAY = 86400


@pytest.fixture
def projects():
    return Path(os.environ["CLAUDE_CONFIG_DIR"], "projects/shop")


def copy(name, folder):
    folder.mkdir(parents=True, exist_ok=True)
    return shutil.copy(reference(f"reports/{name}.jsonl"), folder)


def status(cli, project="shop"):
    return cli("status", "--offline", "--project", project, "--json").json()


def test_a_session_ahead_of_the_clock_is_named_and_is_never_the_newest(cli, projects):
    path = copy("07-future", projects)
    scan = cli("scan", "--json").json()
    [warning], [session] = scan["warnings"], scan["sessions"]
    assert path in warning
    assert "ahead of the clock" in warning
    assert session["timestamp"] == 2104995604
    copy("09-second-account", projects)
    assert status(cli)["last_session_at"] == 1789376404


def test_a_session_ahead_of_the_clock_hides_no_drift(cli, projects):
    Transcript(start=time.time() + 400 * DAY).work(reads=30, edits=6).save(projects)
    for day in range(14):
        Transcript(start=MARCH + day * DAY).work(reads=30, edits=6).save(projects)
    assert status(cli)["state"] == "steady"
    for day in range(14, 20):
        log = Transcript(start=MARCH + day * DAY).work(reads=2, edits=0)
        for number in range(20):
            log.edit(f"unread{number}.py")
        log.save(projects)
    assert status(cli)["state"] == "drifting"


def test_a_wrong_time_zone_needs_no_warning(cli, projects):
    Transcript(start=time.time() + DAY).work(reads=2, edits=1).save(projects)
    assert cli("scan", "--json").json()["warnings"] == []


@pytest.mark.parametrize(
    ("platform", "data"),
    [("linux", ".config"), ("darwin", "Library/Application Support"), ("win32", "Roaming")],
)
def test_coworks_sessions_are_found_and_make_one_project(cli, monkeypatch, platform, data):
    monkeypatch.setenv("APPDATA", str(Path.home() / "Roaming"))
    discovery = "nukez_session_guard.agents.claude_code.discovery"
    monkeypatch.setattr(f"{discovery}.sys", type("System", (), {"platform": platform}))
    top = Path.home() / data / "Claude/local-agent-mode-sessions"
    copy("08-cowork", top / "org/account/local_1/.claude/projects/-sessions-calm-green-otter")
    (top / "org/account/local_1/audit.jsonl").write_text('{"type": "audit"}\n')
    Transcript("/sessions/other").work(reads=1, edits=1).save(top / "deeper/org/a/local_2/.claude/projects/x")
    for paths in ([], [top]):
        scan = cli("scan", *paths, "--json").json()
        counts = [(each["project_id"], each["total_reads"], each["total_edits"]) for each in scan["sessions"]]
        assert (counts, scan["warnings"]) == ([("cowork", 1, 1)] * 2, [])
    assert status(cli, "cowork")["baseline"]["sessions"] == 2


def test_each_of_several_accounts_is_read_and_hooked(cli, monkeypatch):
    home = Path.home()
    copy("09-second-account", home / "a/projects/x"), copy("03-wrong-path", home / "b/projects/x")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", f"{home}/a,{home}/b, {home}/unused")
    scan = cli("scan", "--json").json()
    assert (len(scan["sessions"]), scan["warnings"]) == (2, [])
    assert cli("hooks", "install").status == 0
    assert all("hooks" in json.loads((home / name / "settings.json").read_text()) for name in "ab")
    assert not (home / "a,").exists()


def test_a_folder_with_a_comma_in_its_name_is_one_account(cli, monkeypatch):
    copy("09-second-account", Path.home() / "a,b/projects/x")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(Path.home() / "a,b"))
    assert len(cli("scan", "--json").json()["sessions"]) == 1


@pytest.mark.parametrize("factor", [1e3, 1e6])
def test_a_timestamp_too_large_for_seconds_is_not_signed(cli, scratch, factor):
    snapshot = samples.snapshot(project_id="shop", timestamp=int(MARCH * factor))
    (path := scratch / "snapshot.json").write_text(json.dumps(snapshot))
    result = cli("attest", path)
    assert result.status == 2
    assert "timestamp must be in seconds" in result.err
    assert status(cli)["baseline"]["sessions"] == 0


def test_odd_commands_stop_nothing(cli, projects):
    log = Transcript()
    for command in ("env " * 1000 + "pytest", "cat f | " * 8000 + "cat", "cat f <<EOF\n" * 30_000):
        log.call("Bash", command=command)
    log.call("Bash", command="cat > a.py <<EOF\n" + "x = 1\n" * 200_000 + "EOF")
    log.save(projects)
    assert status(cli)["baseline"]["sessions"] == 1
    [session] = cli("scan", "--json").json()["sessions"]
    assert [session[f"total_{name}"] for name in ("tool_calls", "reads", "tests", "writes")] == [4, 0, 0, 1]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_pipes_among_the_transcripts_stop_nothing(cli, projects):
    log = Transcript().work(reads=2, edits=1)
    folders = [
        each.parent for each in (log.save(projects), Codex().work(1, 1).save(), Gemini().work(1, 1).save())
    ]
    (below := projects / log.id / "subagents").mkdir(parents=True)
    for folder in (*folders, below):
        os.mkfifo(folder / "agent-x.jsonl")
    assert len(status(cli)["agents"]) == 3
    scan = cli("scan", "--json").json()
    assert len(scan["sessions"]) == 3
    assert ["not a regular file" in each for each in scan["warnings"]] == [True] * 4
