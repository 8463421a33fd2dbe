"""The dashboard says what `nukez status` says."""

import re
import shutil
import sqlite3
import time
from contextlib import closing

import pytest
from playwright.sync_api import expect

from nukez_protocol import locker_id
from support.dashboard import data, hurry, send, stat, token, visit
from support.histories import make_history
from support.machines import CAREFUL, DAY, HASTY, Machine, daily, past, running, session
from support.records import Team
from support.samples import Key
from support.teams import Crew, succeed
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

    machine.nukez("baseline", "reset", "--yes", "--project", "orchard")
    assert_both_say("learning", page, machine, "orchard")
    expect(page.locator(".standing")).to_contain_text("The baseline was reset on")
    expect(page.locator(".alerts")).to_have_count(0)
    expect(page.locator(".stats")).to_contain_text("none drifting")
    expect(stat(page, "Sessions")).to_have_text("26")

    machine.nukez("baseline", "reset", "--yes", "--all", "--project", "orchard")
    assert_both_say("drifting", page, machine, "orchard")
    size = service.size
    machine.nukez("baseline", "reset", "--yes", "--all", "--project", "orchard")
    assert service.size == size


def test_a_renamed_projects_sessions_count_once(page, service, machine, tmp_path):
    folder = transcripts(tmp_path / "all", 12, 1, reads=10, edits=3)
    machine.nukez("scan", folder, "--attest")
    assert "Signed 12 new" in machine.nukez("scan", folder, "--alias", "shop=store", "--attest").out
    visit(page, service, machine.key)
    assert_both_say("steady", page, machine, "store")
    expect(page.locator(".projects strong")).to_have_text(["store"])
    expect(stat(page, "Sessions")).to_have_text("12")

    machine.nukez("scan", "--alias", "shop=shop", "--attest")
    assert "Signed 0 new" in machine.nukez("scan", "--attest").out
    assert [(each["id"], each["count"]) for each in data(service, machine.key)["projects"]] == [("shop", 12)]
    assert machine.nukez("status", "--project", "shop", "--json").json["sessions"] == 12


def test_a_reset_tells_no_service_of_a_session_that_was_for_another(service, machine):
    Machine(machine.home).sign(past())
    size = service.size
    assert machine.nukez("baseline", "reset", "--yes", "--project", "orchard").status == 0
    assert service.size == size


def test_a_backfill_in_two_steps_has_the_present_baseline_in_one_piece(page, service, machine, tmp_path):
    machine.nukez("scan", transcripts(tmp_path / "new", 14, 1, reads=18, edits=6), "--attest")
    machine.nukez("scan", transcripts(tmp_path / "old", 20, 15, reads=24, edits=6), "--attest")
    visit(page, service, machine.key)
    assert_both_say("steady", page, machine, "shop")
    usual = machine.baseline("shop").current().bands["reads_per_change"].center
    assert usual > 3.1
    expect(page.locator(".summary").first).to_contain_text(f"baseline {usual:.1f}")
    assert page.locator(".frame .band").first.get_attribute("d").count("M") == 1


def test_a_change_of_model_has_the_card_and_the_figures_of_compare(page, service, machine):
    usage = [{"model": "claude-opus-4-6", "input": 9000, "cache_read": 81_000, "output": 3000}]
    errors = {**CAREFUL, "agent": {"model": "clumsy-2"}, "tool_errors": 40, "usage": usage}
    before = daily(CAREFUL, 24, time.time() - 25 * DAY, tool_errors=4, usage=usage)
    machine.attest([*before, *daily(errors, 24, time.time() - DAY)])
    answer = machine.nukez("compare", "--json").json
    [found] = (each for each in answer["metrics"] if each["finding"] == "differs")
    visit(page, service, machine.key)
    page.locator(".comparison summary", has_text=re.compile(r"careful-1.*clumsy-2.*Differs")).click()
    row = page.locator(".comparison li.differs")
    expect(row).to_contain_text("Tool errors{a:.1%} → {b:.1%}".format(**found))
    expect(row).to_contain_text("{ratio:.2f} ({low:.2f} to {high:.2f})".format(**found))
    expect(page.locator(".comparison li.cost").first).to_contain_text(f"${answer['b']['cost_usd']:.2f}")


def test_a_team_with_a_removed_a_rotated_a_silent_and_a_new_member(page, service, machine, tmp_path):
    def drifting(days_ago):
        end = time.time() - days_ago * DAY
        return [*daily(CAREFUL, 14, end - 6 * DAY, final=True), *daily(HASTY, 6, end, final=True)]

    crew = Crew(machine, tmp_path)
    machine.attest(daily(CAREFUL, 14, time.time() - DAY, final=True))
    removed, rotated, silent, new = map(crew.admit, ("removed", "rotated", "silent", "new"))
    for member, sessions in ((removed, drifting(1)), (rotated, drifting(1)), (silent, drifting(10))):
        member.attest(sessions)
    new.attest(daily(CAREFUL, 2, time.time() - DAY, final=True))
    link = succeed(removed, "open", "--team")["url"]
    succeed(machine, "team", "remove", "removed", "--yes")
    succeed(rotated, "key", "rotate", "--yes", "--invite", crew.invite("rotated"))
    succeed(rotated, "baseline", "reset", "--project", "orchard")

    [project] = crew.status().json["projects"]
    assert (project["state"], sum(crew.seen().values())) == ("steady", 56)
    page.goto(succeed(machine, "open", "--team")["url"])
    expect(page.locator(".projects button")).to_have_text(["orchardSteady56 sessions"])
    expect(page.locator(".stats")).to_contain_text("none drifting")
    verdicts = [row.locator("td").all_inner_texts()[:2] for row in page.locator(".tracks tbody tr").all()]
    assert dict(verdicts) == {
        "lead": "Steady",
        "new": "Learning",
        "rotated": "Learning",
        "silent": "Silent\nwas drifting",
    }

    page.expected.append("status of 403")
    page.goto(link)
    expect(page.locator(".state")).to_contain_text("An admin of the team can send you a link, or invite you")


def test_only_a_signed_record_shares_a_project(start_service, scratch, tmp_path):
    service = start_service()
    crew = Crew(Machine(scratch / "nukez", service.url), tmp_path)
    member = crew.admit("second", "--project", "orchard")
    member.attest([*past(count=2), *past(count=2, project_id="diary")])
    [file] = (each for each in service.data_dir.glob("*.db") if "chain" not in each.name)
    with closing(sqlite3.connect(file, timeout=30)) as database, database:
        database.execute("INSERT INTO team_shares VALUES (?, ?, 'diary')", (crew.id, member.key.identity))
    assert "no record shares" in crew.caught()
    assert [each["id"] for each in data(service, crew.lead.key, crew.id)["projects"]] == ["orchard"]


def test_after_rotations_the_dashboard_has_every_keys_sessions_or_says_where_they_are(
    page, service, machine, monkeypatch
):
    monkeypatch.setattr("webbrowser.open", lambda _: False)
    for count in (3, 8):
        machine.attest(past(count=count))
        succeed(machine, "key", "rotate", "--yes")
    page.goto(succeed(machine, "open", "--project", "orchard")["url"])
    assert_both_say("steady", page, machine, "orchard")
    expect(stat(page, "Sessions")).to_have_text("11")
    expect(page.locator(".rotated")).to_have_count(0)

    shutil.rmtree(machine.home / "former-keys")
    assert "because your earlier keys signed all of it" in machine.nukez("open").err
    page.goto(succeed(machine, "open")["url"])
    expect(page.locator(".state")).to_contain_text(
        "Sessions that an earlier key of yours signed are not here"
    )
    expect(page.locator(".state")).not_to_contain_text("nukez init")

    machine.attest(running(CAREFUL, 1))
    page.reload()
    expect(stat(page, "Sessions")).to_have_text("1")
    expect(page.locator(".rotated")).to_be_visible()


def test_a_former_keys_locker_opens_only_with_its_own_token_and_its_heirs(service, machine):
    def count(key, *tokens):
        headers = {"Authorization": f"Bearer {','.join([token(service, key), *tokens])}"}
        answer = service.http.get(f"/dashboard/{locker_id(key.identity)}/data", headers=headers)
        return answer.json().get("count", answer.status_code)

    old = machine.key
    machine.attest(past(count=3))
    succeed(machine, "share", "--revoke")
    succeed(machine, "key", "rotate", "--yes")
    good, revoked, expired = (token(service, old, *when) for when in ((5, 60), (-60, 3600), (-60, 30)))
    assert (count(machine.key, good), count(machine.key, good, good)) == (3, 3)
    assert (count(machine.key), count(machine.key, revoked), count(machine.key, expired)) == (0, 0, 0)
    assert (count(old), count(Key(), good)) == (403, 0)


@pytest.mark.parametrize("seed", [0, 1, 2])  # between them, a member meets every fate
def test_a_seeded_history_reads_the_same_in_the_browser(seed, page, service, tmp_path):
    def assert_shown(projects):
        expect(page.locator(".projects button")).to_have_count(len(projects))
        for name, (state, count) in projects.items():
            expect(page.locator(".projects button", has_text=name)).to_have_text(
                re.compile(rf"{name}{state.capitalize()}(, notice)?{count} sessions?")
            )

    history = make_history(seed, tmp_path, service.url)
    lead = history.crew.lead
    page.goto(succeed(lead, "open", "--team")["url"])
    assert_shown(history.shared())
    page.goto(succeed(lead, "open")["url"])
    expect(page.locator("h1")).to_have_text("Agent behavior")
    assert_shown(history.own("lead"))
    lead.nukez("scan", "--html", tmp_path / "report.html")
    page.requests.clear()
    page.goto((tmp_path / "report.html").as_uri())
    assert_shown(history.own("lead"))


def test_a_team_that_fills_several_pages_is_whole_on_each_database(any_service):
    team = Team(send=lambda record: any_service.http.post("/v1/records", json=record.to_dict()))
    send(any_service, team.admin, daily(CAREFUL, 300, time.time()))
    send(any_service, team.admit(), daily(CAREFUL, 301, time.time()))
    [project] = data(any_service, team.admin, team.id)["projects"]
    assert {each["member"]: each["count"] for each in project["tracks"]} == {"lead": 300, "newcomer": 301}
