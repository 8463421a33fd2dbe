"""Odd paths, endless input, and the modes of the files that commands write."""

import io
import os
import stat
import time
from pathlib import Path

import pytest

from nukez_agent.keys import read_key_file
from nukez_agent.settings import Settings
from support.agent import AgentSession
from support.programs import ROOT


@pytest.mark.parametrize(
    ("command", "status"),
    [(("verify", "~x.json"), 2), (("attest", "~x.json"), 2), (("keygen", "~x.json"), 0)],
)
def test_a_tilde_that_names_no_user_is_part_of_the_name(cli, command, status):
    ran = cli(*command)
    assert (ran.status, "~x.json" in ran.out + ran.err) == (status, True)


def test_so_it_is_in_settings(cli, monkeypatch):
    monkeypatch.setenv("NUKEZ_KEY_FILE", "~no-such-user/key.json")
    assert cli("keygen").status == 0
    assert Path("~no-such-user/key.json").exists()
    assert Settings(data_dir="~no-such-user").data_dir == Path.cwd() / "~no-such-user"


def test_no_source_calls_the_expanduser_that_raises():
    sources = [path for folder in ("app", "chain", "client") for path in (ROOT / folder).rglob("*.py")]
    assert sources
    assert [path for path in sources if ".expanduser()" in path.read_text("utf-8")] == []


@pytest.mark.parametrize("command", [("team", "join", "-"), ("fleet", "add", "bob", "-")])
def test_a_flood_in_place_of_a_code_is_refused_unread(cli, monkeypatch, command):
    flood = io.BytesIO(b"A" * (8 << 20))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(flood))
    assert cli(*command).status == 2
    assert flood.tell() < 2 << 20


def test_a_huge_file_in_place_of_a_key_or_settings_is_refused_unread(cli, monkeypatch):
    with open(".nukez.toml", "wb") as file:
        file.truncate(64 << 20)
    monkeypatch.setenv("NUKEZ_KEY_FILE", ".nukez.toml")
    for command in (["status"], ["attest", "--sample"]):
        assert ".nukez.toml is over 16 MiB" in cli(*command).err
    assert len(read_key_file(Path(".nukez.toml"))) == 4096


@pytest.fixture
def private_umask():
    earlier = os.umask(0o077)
    yield
    os.umask(earlier)


def test_the_umask_holds_for_every_file_that_we_write(cli, liar, scratch, private_umask):
    days = [time.time() - 86400 * back for back in (3, 1)]
    for start in days:
        AgentSession(start=start).work(6, 2)
    before, after = (time.strftime("%F", time.gmtime(each)) for each in days)
    cli("compare", f"date=..{before}", f"date={after}..", "--evidence", "e.json", "--wait", 0, "--yes")
    cli("scan", "--html", "report.html")
    cli("export")
    cli("hooks", "install", "--scope", "project")
    assert all(map(os.path.exists, ("e.json", "report.html", "receipts/keys.txt", ".claude/settings.json")))
    written = [*Path.cwd().rglob("*"), *(scratch / "nukez").rglob("*")]
    assert [path for path in written if stat.S_IMODE(path.stat().st_mode) & 0o077] == []
