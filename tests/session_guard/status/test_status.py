import json
import os
import time
from dataclasses import replace

import pytest

from nukez_session_guard import SessionGuard
from nukez_session_guard.home.settings import DEFAULT_URL, load_settings
from nukez_session_guard.locker.outbox import Outbox
from nukez_session_guard.locker.streams import Streams
from nukez_session_guard.status.project import project_status
from support.agent import AgentSession
from support.machines import CAREFUL, DAY, HASTY, daily, past, running
from support.programs import nukez
from support.transcripts import MARCH, Transcript, projects_folder
from support.waiting import wait_for


@pytest.fixture
def folder(scratch):
    return projects_folder() / "-work-shop"


def careful_weeks(folder):
    for day in range(14):
        Transcript(start=MARCH + day * DAY).work(reads=20 + day % 5, edits=4).save(folder)


def hasty_days(folder):
    """Returns the transcripts. The third is the worst."""
    return [
        Transcript(start=MARCH + day * DAY, model="hasty-2").work(reads, 25).save(folder)
        for day, reads in enumerate([12, 10, 2, 11], start=14)
    ]


def status(machine, project="shop"):
    ran = machine.nukez("status", "--project", project, "--json")
    return ran.status, ran.json["state"]


def test_each_state_has_its_own_exit_status_and_the_worst_wins(alone):
    seen = [status(alone, "orchard")]
    alone.sign(past())
    seen.append(status(alone, "orchard"))
    alone.sign(daily(HASTY, 4, time.time() - DAY))
    seen.append(status(alone, "orchard"))
    alone.sign(running(HASTY, 3))
    seen.append(status(alone, "orchard"))
    alone.nukez("pause")
    seen.append(status(alone, "orchard"))
    assert seen == [(3, "learning"), (0, "steady"), (5, "drifting"), (6, "fleet_alert"), (7, "paused")]


def test_with_no_service_local_history_serves_unattested_and_the_dates_are_named(alone, folder):
    careful_weeks(folder)
    alone.nukez("scan")
    ran = alone.nukez("status", "--project", "shop")
    assert (ran.status, ran.err) == (0, "")
    assert "14 sessions from 2026-03-02 to 2026-03-15; unattested" in ran.out
    assert not (alone.home / "key.json").exists()


def test_the_project_is_the_working_folders_and_an_unknown_one_names_the_known(alone, scratch):
    Transcript(cwd=scratch / "work").work(5, 1).save(projects_folder() / "here")
    alone.nukez("scan")
    assert alone.nukez("status", "--json").json["baseline"]["sessions"] == 1
    assert "give --project one of work" in alone.nukez("status", "--project", "wrok").out


def test_sessions_since_the_last_scan_are_not_missed(alone, folder):
    careful_weeks(folder)
    alone.nukez("scan")
    hasty_days(folder)
    assert status(alone) == (5, "drifting")


def test_the_verdict_is_the_same_everywhere(machine, folder, hooked, scratch, monkeypatch):
    careful_weeks(folder)
    last = hasty_days(folder)[-1]

    def words(drift):
        return drift["state"], [(alert["message"], alert["episode"]) for alert in drift["alerts"]]

    scanned = words(machine.nukez("scan", "--json").json["sessions"][-1]["drift"])
    assert scanned[0] == "drifting"
    assert machine.nukez("scan", "--attest").status == 0
    signed = Streams(machine.settings).furthest(machine.key.identity, "shop", session=last.stem)
    verdicts = {"signed": signed[0].snapshot["drift"]}
    for name, each in {"status": machine, "elsewhere": machine.twin(scratch / "twin")}.items():
        verdicts[name] = each.nukez("status", "--project", "shop", "--json").json["drift"]
    watched = machine.nukez("watch", "--once", "--no-attest", "--json").json["sessions"]
    [verdicts["watch"]] = [each["drift"] for each in watched if each["session_id"] == last.stem]
    verdicts["explain"] = machine.nukez("explain", "--project", "shop", "--json").json
    with SessionGuard(None, machine.url, "shop", timeout=120) as guard:
        verdicts["guard"] = guard.current_drift().to_field()
    assert {name: words(drift) for name, drift in verdicts.items()} == dict.fromkeys(verdicts, scanned)

    session = AgentSession("/work/shop", folder=folder.name).work(3)
    told = wait_for(lambda: hooked.fire(session, "Stop", env=machine.env), "the hook's word", every=1)
    assert scanned[1][0][0] in told["systemMessage"]


def test_an_old_outbox_is_stale_and_says_why(alone):
    alone.sign(past())
    alone.nukez("flush")
    assert project_status(alone.settings, "orchard").state == "steady"
    later = project_status(alone.settings, "orchard", now=time.time() + 2 * 3600 + 60)
    assert later.state == "stale"
    assert "14 snapshots waiting in the outbox, the oldest signed 2 hours ago: can't reach" in later.reason


def test_an_outbox_is_no_fault_for_a_user_who_never_had_a_service(alone):
    alone.sign(past())
    settings = replace(alone.settings, url=DEFAULT_URL, url_named=False)  # nothing here dials it
    assert project_status(settings, "orchard", now=time.time() + DAY).state == "steady"


def test_a_service_that_was_named_counts_at_the_default_address_too(alone):
    alone.sign(past())
    settings = load_settings(url=DEFAULT_URL, home=alone.home)  # nothing here dials it
    assert project_status(settings, "orchard", now=time.time() + DAY).state == "stale"


def test_drift_outranks_stale_which_is_still_shown(alone):
    alone.sign(past() + daily(HASTY, 4, time.time() - DAY))
    later = project_status(alone.settings, "orchard", now=time.time() + DAY)
    assert (later.state, len(later.stale)) == ("drifting", 1)


def test_snapshots_that_the_service_refuses_are_stale_until_it_takes_a_later_one(machine):
    first, second, third = past(count=3)
    machine.attest([first])
    [refused] = machine.sign([second])
    Outbox(machine.settings).set_aside({refused: "signer_not_allowed"})
    ran = machine.nukez("status", "--project", "orchard")
    assert (ran.status, "signer_not_allowed" in ran.out) == (4, True)
    machine.attest([third])
    assert status(machine, "orchard") == (3, "learning")


def test_hooks_that_do_not_fire_are_stale(alone, folder):
    careful_weeks(folder)
    alone.nukez("scan")
    assert alone.nukez("hooks", "install").status == 0
    assert status(alone) == (0, "steady")
    unseen = Transcript(start=time.time()).work(20, 4).save(folder)
    os.utime(unseen, (time.time() + 7200,) * 2)
    ran = alone.nukez("status", "--project", "shop")
    assert (ran.status, "shop: stale" in ran.out, "no hook has fired" in ran.out) == (4, True, True)


def test_a_format_that_cannot_be_read_is_stale_until_a_later_session_can(alone, folder):
    careful_weeks(folder)
    alone.nukez("scan")
    strange = Transcript(start=MARCH + 20 * DAY).work(20, 4)
    strange.save(folder, data=b"".join(strange.lines()).replace(b'"tool_use"', b'"tool_call"'))
    ran = alone.nukez("status", "--project", "shop")
    assert (ran.status, "format" in ran.out, strange.id in ran.out) == (4, True, True)
    Transcript(start=MARCH + 21 * DAY).work(20, 4).save(folder)
    assert status(alone) == (0, "steady")


def test_explain_shows_the_onset_before_and_after_and_the_worst_transcripts(alone, folder):
    careful_weeks(folder)
    hasty = hasty_days(folder)
    alone.nukez("scan")
    hasty[0].unlink()
    [alert] = alone.nukez("explain", "--project", "shop", "--json").json["alerts"]
    assert (alert["onset_session_id"], alert["since"]) == (hasty[0].stem, MARCH + 14 * DAY)
    assert (len(alert["baseline"]), len(alert["since_onset"])) == (14, 4)
    assert alert["worst"][0]["transcript"] == str(hasty[2])
    out = alone.nukez("explain", "--project", "shop").out
    assert f"2026-03-16 12:00 UTC, with session {hasty[0].stem}" in out
    assert "over 14 sessions from 2026-03-02 to 2026-03-15" in out
    assert "over 4 sessions from 2026-03-16 to 2026-03-19" in out
    assert "model claude-opus-4-6 → hasty-2" in out
    assert f"{hasty[2]}\n" in out
    assert f"{hasty[0]} (deleted since)" in out


def test_explain_goes_back_to_a_drift_that_has_ended(alone):
    hasty = daily(HASTY, 4, time.time() - 6 * DAY + 3600)
    alone.sign(daily(CAREFUL, 14, time.time() - 12 * DAY) + hasty + daily(CAREFUL, 5, time.time() - DAY))
    explain = ["explain", "--project", "orchard", "--offline"]
    assert "no alert to explain" in alone.nukez(*explain).out
    assert "read:edit ratio dropped" in alone.nukez(*explain, "--session", hasty[-1]["session_id"][:13]).out
    assert "23 of the project's sessions" in alone.nukez(*explain, "--session", "").refusal


def test_signed_text_cannot_steer_the_terminal_nor_break_a_plain_one(alone):
    alone.sign(past() + daily(HASTY, 4, time.time() - DAY, agent={"model": "[red]\x1b[31m模型"}))
    for command in ("status", "explain"):
        out = alone.nukez(command, "--project", "orchard").out
        assert ("\x1b" not in out, "[red]\\x1b[31m模型" in out) == (True, True)
    result = nukez("explain", "--project", "orchard", "--offline", env={"PYTHONIOENCODING": "ascii"})
    assert (result.returncode, result.stderr, result.stdout.isascii()) == (0, "", True)


def test_pause_halts_a_hooked_agent_until_resume(alone, hooked):
    session = AgentSession().work(1)
    assert alone.nukez("pause", "model", "under\nreview").out.startswith("Paused: model under review\n")
    reply = hooked.fire(session, "PostToolUse")
    assert (reply["continue"], "model under review" in reply["stopReason"]) == (False, True)
    assert alone.nukez("resume", "--json").json == {"was_paused": True}
    assert "continue" not in hooked.fire(session, "PostToolUse")
    assert alone.nukez("resume").out == "Agents were not paused.\n"


@pytest.mark.parametrize(
    ("text", "reason"), [(b"", "no reason was given"), (b"\xef\xbb\xbfaudit\r\n", "audit")]
)
def test_a_pause_file_made_by_hand_counts(alone, text, reason):
    alone.home.mkdir()
    (alone.home / "paused").write_bytes(text)
    assert alone.nukez("status", "--json").json["paused"] == reason


def test_pause_works_with_damaged_settings(alone):
    alone.home.mkdir()
    (alone.home / "settings.json").write_text("{")
    assert json.loads(alone.nukez("pause", "--json", "now").out) == {"paused": "now"}
