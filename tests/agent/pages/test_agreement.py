"""The dashboard says what `nukez status` says."""

import time

import pytest
from playwright.sync_api import expect

from support.dashboard import hurry, stat, visit
from support.machines import CAREFUL, DAY, HASTY, Machine, daily, past, session
from support.transcripts import Transcript


@pytest.fixture
def machine(scratch, service):
    return Machine(scratch / "nukez", service.url)


def transcripts(folder, count, last_days_ago, reads, edits):
    for back in range(count):
        Transcript(start=time.time() - DAY * (last_days_ago + back)).work(reads, edits).save(folder)
    return folder


def assert_both_say(state, page, machine, project):
    assert machine.nukez("status", "--project", project, "--json").json["drift"]["state"] == state
    expect(page.locator(".titled")).to_have_text(project + state.capitalize())


def test_older_sessions_attested_after_newer_ones(page, service, machine, tmp_path):
    hurry(page)
    machine.nukez("scan", transcripts(tmp_path / "new", 14, 1, reads=8, edits=24), "--attest")
    visit(page, service, machine.key)
    assert_both_say("steady", page, machine, "shop")

    older = transcripts(tmp_path / "old", 20, 15, reads=40, edits=6)
    assert "Signed 21 new" in machine.nukez("scan", older, "--attest").out
    assert_both_say("drifting", page, machine, "shop")
    expect(stat(page, "Sessions")).to_have_text("34")
    expect(page.locator(".project-head")).not_to_contain_text("after this verdict")
    assert "Signed 0 new" in machine.nukez("scan", tmp_path / "old", tmp_path / "new", "--attest").out


@pytest.mark.parametrize("start", [{}, {"started_at": None}])
def test_a_timestamp_in_milliseconds_hides_no_later_drift(page, service, machine, start):
    odd = session(CAREFUL, time.time() - 20 * DAY, timestamp=1000 * (time.time() - 20 * DAY), **start)
    steady = daily(CAREFUL, 30, time.time() - 21 * DAY)
    machine.attest([*steady, odd, *daily(HASTY, 10, time.time() - DAY)])
    visit(page, service, machine.key)
    assert_both_say("drifting", page, machine, "orchard")
    expect(page.locator(".stats")).to_contain_text("1 drifting")
    expect(page.locator(".stats")).to_contain_text("the latest 24 h ago")


def test_a_reset_and_its_undoing(page, service, machine):
    hurry(page)
    machine.attest([*past(count=20, final=True), *daily(HASTY, 6, time.time() - DAY, final=True)])
    visit(page, service, machine.key)
    assert_both_say("drifting", page, machine, "orchard")

    machine.nukez("baseline", "reset", "--project", "orchard")
    assert_both_say("learning", page, machine, "orchard")
    expect(page.locator(".standing")).to_contain_text("The baseline was reset on")
    expect(page.locator(".alerts")).to_have_count(0)
    expect(page.locator(".stats")).to_contain_text("none drifting")
    expect(stat(page, "Sessions")).to_have_text("26")

    machine.nukez("baseline", "reset", "--all", "--project", "orchard")
    assert_both_say("drifting", page, machine, "orchard")
    size = service.size
    machine.nukez("baseline", "reset", "--all", "--project", "orchard")
    assert service.size == size


def test_a_renamed_projects_sessions_count_once(page, service, machine, tmp_path):
    folder = transcripts(tmp_path / "all", 12, 1, reads=10, edits=3)
    machine.nukez("scan", folder, "--attest")
    assert "Signed 12 new" in machine.nukez("scan", folder, "--alias", "shop=store", "--attest").out
    visit(page, service, machine.key)
    assert_both_say("steady", page, machine, "store")
    expect(page.locator(".projects strong")).to_have_text(["store"])
    expect(stat(page, "Sessions")).to_have_text("12")


def test_a_reset_tells_no_service_of_a_session_that_was_for_another(service, machine):
    Machine(machine.home).sign(past())
    size = service.size
    assert machine.nukez("baseline", "reset", "--project", "orchard").status == 0
    assert service.size == size
