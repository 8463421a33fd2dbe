"""`nukez team join`: what it asks, what it sends, and what a kill leaves."""

import itertools
import json
import os
import pty
import subprocess
import time

import msgspec
import pytest

from nukez_protocol.checkpoint import LogSigner
from nukez_protocol.invites import InviteCode
from nukez_protocol.signatures import Ed25519Key
from nukez_session_guard.home.settings import load_settings, save_settings
from nukez_session_guard.teams import changes
from nukez_session_guard.teams.rosters import choose_team
from support import records
from support.killing import is_killed_after
from support.machines import DAY, past
from support.programs import nukez, script
from support.teams import succeed
from support.transcripts import Transcript


@pytest.fixture
def newcomer(crew, scratch):
    """A machine that has no service yet, and a past in two projects."""
    for project in ("shop", "shop", "diary"):
        transcript = Transcript(f"/work/{project}", time.time() - DAY).work(4, 1)
        transcript.save(scratch / f"claude/projects/-work-{project}")
    return without_service(crew.stranger())


def another_log_key(service):
    """For the same origin."""
    return str(LogSigner(service.well_known["log"]["key"].partition("+")[0], bytes(32)).key)


def without_service(machine):
    machine.url = ""
    return machine


def posts(liar):
    return [request for request in liar.requests if request.method == "POST"]


def test_one_command_shows_the_team_the_shared_past_and_sends_nothing_else(crew, newcomer, liar, service):
    newcomer.url = "http://127.0.0.1:1"
    newcomer.sign(past(count=1, project_id="diary"))  # It waits for another service.
    save_settings(newcomer.home, url=newcomer.url, log_key=another_log_key(service))
    code = crew.invite("newcomer", "--project", "shop")

    joined = without_service(newcomer).nukez("team", "join", code, "--yes")
    assert joined.status == 0
    assert f"{liar.url} replaces http://127.0.0.1:1" in joined.err
    assert "2 past sessions of shop" in joined.err
    assert crew.seen() == crew.seen(newcomer) == {("shop", "newcomer"): 2}
    assert load_settings(home=newcomer.home, environ={}).url == liar.url
    assert newcomer.nukez("flush").status == 0
    assert not any(b"diary" in each.body or "diary" in str(each.query) for each in liar.requests)
    assert "used or withdrawn" in crew.stranger().nukez("team", "join", code, "--yes").refusal


def test_it_asks_first_and_no_means_nothing_is_sent(crew, newcomer, liar):
    code = crew.invite("newcomer", "--project", "shop", "--project", "diary")
    liar.requests.clear()

    def answer(reply):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, reply)
        command, env = [script("nukez"), "team", "join", code], {**os.environ, **newcomer.env}
        try:
            return subprocess.run(
                command, stdin=terminal, env=env, capture_output=True, timeout=120
            ).returncode
        finally:
            os.close(keyboard)
            os.close(terminal)

    unasked = newcomer.nukez("team", "join", code)
    assert (unasked.status, "add --yes" in unasked.err) == (1, True)
    assert (answer(b"\n"), posts(liar), (newcomer.home / "settings.json").exists()) == (1, [], False)
    assert answer(b"y\n") == 0
    assert crew.seen() == {("diary", "newcomer"): 1, ("shop", "newcomer"): 2}


def test_an_excluded_project_is_neither_named_nor_sent(crew, newcomer, liar):
    succeed(newcomer, "exclude", "diary")
    code = crew.invite("newcomer", "--project", "shop", "--project", "diary")
    assert succeed(newcomer, "team", "join", code, "--yes")["projects"] == ["shop"]
    assert not any(b"diary" in each.body for each in liar.requests)


def test_an_agents_key_gets_none_of_this_machines_past(crew, newcomer):
    succeed(newcomer, "team", "join", crew.invite("ci", "--role", "agent"), "--yes")
    assert (crew.members(), crew.seen()) == (["ci", "lead"], {})


def test_a_code_can_be_wrapped_and_saved_as_windows_does(crew):
    code = crew.invite("newcomer")
    text = f"\ufeff{code[:70]}\r\n{code[70:]}\r\n\r\n"
    result = nukez("team", "join", "-", "--yes", "--json", input=text, env=crew.stranger().env)
    assert (result.returncode, json.loads(result.stdout)["member"]) == (0, "newcomer")


def test_an_invite_never_replaces_a_pinned_key_and_an_expired_one_opens_nothing(crew, liar, service):
    code = InviteCode.parse(crew.invite("newcomer"))
    forged = msgspec.structs.replace(code, log_key=another_log_key(service)).encode()
    acquainted, lead = crew.stranger(), crew.lead
    acquainted.attest(past(count=1))
    expired, _ = changes.invite(
        lead.settings, lead.key, choose_team(lead.settings, None), "x", "member", (), -1
    )
    liar.requests.clear()
    assert "not the one that you trust" in acquainted.nukez("team", "join", forged, "--yes").refusal
    assert "not with the log key" in crew.stranger().nukez("team", "join", forged, "--yes").refusal
    assert "has expired" in acquainted.nukez("team", "join", expired.encode(), "--yes").refusal
    assert posts(liar) == []


def test_after_a_kill_between_any_two_steps_running_it_again_finishes_it(crew, newcomer, liar, service):
    log_key = service.well_known["log"]["key"]

    def send(record):
        service.http.post("/v1/records", json=record.to_dict()).raise_for_status()

    for step in itertools.count(1):
        machine, name = without_service(crew.stranger()), f"killed at {step:02}"
        team, one_time = records.Team(send=send), Ed25519Key()
        team.add(team.invite(one_time, name))
        code = InviteCode(liar.url, log_key, team.id, one_time.secret, ("shop",)).encode()
        command = ("team", "join", code, "--yes")
        if not is_killed_after(step, machine, *command):
            break
        succeed(machine, *command)
        assert crew.seen(machine) == {("shop", name): 2}
        assert load_settings(home=machine.home, environ={}).url == liar.url
    assert step > 10
    assert not any(b"diary" in each.body for each in liar.requests)
