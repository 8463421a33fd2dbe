"""`nukez team` and `--team`, between machines and against a real service."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlsplit

from nukez_protocol import sign_snapshot
from nukez_protocol.submission import Oev
from nukez_session_guard.locker.records import send_record
from nukez_session_guard.sessions import shared
from nukez_session_guard.teams import changes
from nukez_session_guard.teams.rosters import choose_team, connect
from support import records
from support.logs import Log
from support.machines import CAREFUL, DAY, HASTY, Machine, daily, past, running, session
from support.teams import Crew, succeed
from support.waiting import wait_for


def test_status_shows_each_project_with_each_members_state_and_who_is_silent(crew):
    crew.lead.attest(past(count=12) + running(CAREFUL, 1))
    crew.admit("hasty").attest(past(count=12) + daily(HASTY, 5, time.time() - DAY))
    crew.admit("away").attest([session(CAREFUL, time.time() - 9 * DAY, project_id="grove")])
    crew.admit("mute")
    reader = crew.admit("reader", "--none")

    ran = crew.status(reader)
    states = {
        project["project"]: (project["state"], {each["member"]: each["state"] for each in project["members"]})
        for project in ran.json["projects"]
    }
    assert (ran.status, ran.json["state"]) == (5, "drifting")
    assert states == {
        "grove": ("silent", {"away": "learning"}),
        "orchard": ("drifting", {"hasty": "drifting", "lead": "steady"}),
    }
    assert [each["member"] for each in ran.json["silent"]] == ["away", "mute"]
    text = reader.nukez("status", "--team", "--offline").out
    assert "read:edit ratio dropped" in text
    assert "mute has never reported" in text
    silent = reader.nukez("status", "--team", "--project", "grove")
    assert (silent.status, "no session has been reported for a week" in silent.out) == (4, True)
    assert "it has grove, orchard" in reader.nukez("status", "--team", "--project", "grov").refusal


def test_a_members_reset_reaches_the_team(crew):
    member = crew.admit("member")
    member.attest(past(count=12) + daily(HASTY, 5, time.time() - DAY))
    assert crew.status().json["state"] == "drifting"
    succeed(member, "baseline", "reset", "--project", "orchard")
    member.nukez("flush")
    assert crew.status().json["state"] == "learning"


def test_the_team_reads_only_what_a_key_shares_and_forgets_what_it_takes_back(crew):
    member = crew.admit("member", "--project", "orchard")
    member.attest(past(count=2, project_id="secret") + past(count=3) + running(CAREFUL, 1))
    assert crew.seen() == {("orchard", "member"): 4}
    succeed(member, "team", "share", "--all")
    assert crew.seen() == {("orchard", "member"): 4, ("secret", "member"): 2}
    assert "no session of typo" in member.nukez("team", "share", "secret", "typo").err
    assert crew.seen() == {("secret", "member"): 2}
    assert succeed(member, "team", "share")["projects"] == ["secret", "typo"]


def test_a_newcomers_past_is_read_once_though_recent_sessions_lie_under_it(crew, service, liar, monkeypatch):
    monkeypatch.setattr(shared, "_RECHECKED", 10)
    key = crew.admit("newcomer").key

    def pages_read_after(snapshots):
        service.attest_batch([sign_snapshot(each, key).to_dict() for each in snapshots])
        liar.requests.clear()
        return crew.seen()["orchard", "newcomer"], sum("latest" in each.query for each in liar.requests)

    assert pages_read_after(running(CAREFUL, 1)) == (1, 1)
    assert pages_read_after(running(CAREFUL, 1) + past(count=60)) == (62, 2)
    assert pages_read_after(running(CAREFUL, 1)) == (63, 1)


def test_a_removed_member_reads_nothing_new_and_can_still_take_its_sessions_back(crew):
    member = crew.admit("member")
    member.attest(past(count=2))
    succeed(crew.lead, "team", "remove", "member")
    crew.invite("later")  # a record that the removed key can't read, and must follow
    member.attest(running(CAREFUL, 1))
    crew.lead.attest(running(CAREFUL, 1))

    def sessions_of_member():
        return succeed(crew.lead, "compare", "member=member", "member=lead", "--team")["a"]["sessions"]

    assert (crew.seen(), crew.members()) == ({("orchard", "lead"): 1}, ["lead"])
    assert sessions_of_member() == 2
    shut_out = crew.status(member)
    assert (shut_out.status, shut_out.json["projects"]) == (4, [])
    assert "not_a_member" in shut_out.json["team"]["problems"][0]
    for command in (("leave",), ("leave",), ("share", "--none"), ("share", "--none")):
        succeed(member, "team", *command)
    assert (sessions_of_member(), succeed(member, "team", "share")["projects"]) == (0, [])
    assert succeed(member, "team", "list")["teams"] == []
    assert "removed; shares nothing" in crew.lead.nukez("team", "list").out


def test_since_goes_by_the_anchors_and_not_by_the_snapshots_own_times(crew, service):
    stolen, replacement = crew.admit("member"), crew.admit("member")
    anchored = service.anchored(stolen.attest(past(count=2))[-1])
    theft = anchored["anchors"][0]["block_time"] + 1
    wait_for(lambda: time.time() > theft + 1, "the chain's next second")
    service.anchored(stolen.attest(daily(HASTY, 3, time.time() - 30 * DAY))[-1])
    replacement.attest(running(CAREFUL, 1))
    assert crew.seen() == {("orchard", "member"): 6}

    since = datetime.fromtimestamp(theft, UTC).isoformat()
    succeed(crew.lead, "team", "remove", stolen.key.identity, "--since", since, "--yes")
    assert (crew.seen(), crew.members()) == ({("orchard", "member"): 3}, ["lead", "member"])
    succeed(crew.lead, "team", "remove", stolen.key.identity, "--since", "2001-01-01", "--yes")
    assert crew.seen() == {("orchard", "member"): 1}


def test_leaving_forgets_the_others_and_an_agent_shares_without_reading(crew):
    member, agent = crew.admit("member"), crew.admit("ci", role="agent")
    agent.attest(running(CAREFUL, 1))
    assert crew.seen(member) == {("orchard", "ci"): 1}
    for command in ("status", "fleet", "compare", "open"):
        assert "can't read the team" in agent.nukez(command, "--team").refusal
    assert succeed(crew.lead, "team", "invite", "ci")["role"] == "agent"
    # With no name, it would act on a team that the key is still in.
    assert f"share --none --team-name {crew.id}" in member.nukez("team", "leave").out
    assert crew.members() == ["ci", "lead"]
    assert "you are in no team" in member.nukez("status", "--team").refusal
    assert "the last admin" in crew.lead.nukez("team", "leave").refusal
    assert "joins only once" in member.nukez("team", "join", crew.invite("member"), "--yes").refusal


def test_two_admins_who_act_at_once_both_get_through(crew, liar):
    second = crew.admit("second", role="admin")
    leaver = crew.admit("leaver").key.identity
    both_have_read, waiting = threading.Barrier(2, timeout=60), [1, 2]
    refusals = []

    def hold_the_first_two_rosters(request, response):
        if request.path == f"/v1/teams/{crew.id}/records" and waiting and waiting.pop():
            both_have_read.wait()
        if response.status == 409:
            refusals.append(response.json()["code"])

    def act(machine, change, *arguments):
        return change(machine.settings, machine.key, choose_team(machine.settings, None), *arguments)

    liar.rewrite = hold_the_first_two_rosters
    with ThreadPoolExecutor() as pool:
        inviting = pool.submit(act, crew.lead, changes.invite, "newcomer", "member", "all", 600)
        removing = pool.submit(act, second, changes.remove, leaver)
        inviting.result(), removing.result()
    assert refusals == ["stale_roster"]
    assert crew.members() == ["lead", "second"]
    assert [each["member"] for each in crew.roster(second)["invites"]] == ["newcomer"]


def test_fleet_compare_and_open_take_the_teams_sessions(crew, service):
    crew.lead.attest(daily(CAREFUL, 20, time.time() - DAY))
    member = crew.admit("member")
    member.attest(past(count=20) + running(HASTY, 20))

    fleet = crew.lead.nukez("fleet", "--team", "--json")
    counts = {each["name"]: len(each["sessions"]) for each in fleet.json["signers"]}
    assert (fleet.status, fleet.json["team"]["name"], counts) == (6, "Orchard", {"lead": 0, "member": 20})
    assert crew.status().json["state"] == "fleet_alert"
    assert crew.lead.nukez("fleet").status == 0

    compared = succeed(crew.lead, "compare", "member=lead", "member=member,model=hasty", "--team")
    assert (compared["finding"], compared["a"]["sessions"], compared["b"]["sessions"]) == ("differs", 20, 20)
    assert "nukez compare model=careful-1 model=hasty-2 --team" in crew.lead.nukez("compare", "--team").out

    link = urlsplit(succeed(member, "open", "--team", "--project", "orchard")["url"])
    fragment = dict(parse_qsl(link.fragment))
    bearer = {"Authorization": f"Bearer {fragment['token']}"}
    assert (link.path, fragment["project"]) == ("/dashboard", "orchard")
    assert service.http.get(f"/v1/teams/{crew.id}/snapshots", headers=bearer).status_code == 200
    assert "there are orchard" in member.nukez("open", "--team", "--project", "grove").refusal


def test_an_erased_session_goes_from_the_team_and_from_a_fleet_and_is_no_withholding(crew, service):
    member = crew.admit("member")
    succeed(crew.lead, "fleet", "add", "member", member.nukez("share").out)
    erased, _ = member.attest(running(CAREFUL, 2))
    assert (crew.seen(), succeed(crew.lead, "fleet")["total_sessions"]) == ({("orchard", "member"): 2}, 2)
    entry = Oev(**service.receipt(erased)["oev"]).entry
    with connect(member.settings) as client:
        send_record(client, member.settings, records.erase(member.key, [entry]))
    assert (crew.seen(), succeed(crew.lead, "fleet")["total_sessions"]) == ({("orchard", "member"): 1}, 1)


def test_another_machine_with_the_key_finds_its_teams_and_several_need_a_name(crew, scratch, monkeypatch):
    crew.lead.attest(running(CAREFUL, 1))
    assert crew.seen(crew.lead.twin(scratch / "laptop")) == {("orchard", "lead"): 1}
    succeed(crew.lead, "team", "create", "Grove", "--none")
    assert "several teams" in crew.lead.nukez("status", "--team").refusal
    assert crew.lead.nukez("status", "--team-name", "Grove", "--json").json["projects"] == []
    monkeypatch.setenv("NUKEZ_TEAM", crew.id)
    assert crew.seen() == {("orchard", "lead"): 1}


def test_an_allowed_team_admits_its_keys_and_outlives_a_restore_and_a_new_origin(start_service, scratch):
    lead = Machine(scratch / "nukez")
    service = start_service(NUKEZ_ALLOWED_SIGNERS=lead.key.identity)
    lead.url = service.url
    crew = Crew(lead, scratch)
    refused = crew.stranger().nukez("team", "join", crew.invite("early"), "--yes")
    assert (refused.status, "signer_not_allowed" in refused.err) == (2, True)
    assert service.run("allow", crew.id).returncode == 0
    service.stop()
    restore = Log(service.data_dir, {}, None).back_up()
    service.start()
    member = crew.admit("member")
    member.attest(running(CAREFUL, 2))
    assert crew.seen() == {("orchard", "member"): 2}
    service.stop()
    restore()
    assert service.run("new-origin").returncode == 0
    service.start()

    assert "nukez trust" in crew.caught()
    succeed(crew.lead, "trust", service.url)
    assert "the roster went backwards" in crew.caught()
    succeed(member, "trust", service.url)
    # The member's snapshots go before the join that admits its key, so they need a second round.
    rounds = [machine.nukez("flush", "--all") for machine in (crew.lead, member, member)]
    assert [(ran.status, ran.err) for ran in rounds] == [(0, ""), (1, ""), (0, "")]
    assert crew.seen() == crew.seen(member) == {("orchard", "member"): 2}


def test_an_invite_suggests_only_what_the_admin_shares_by_name(machine):
    def suggested():
        return succeed(machine, "team", "invite", "newcomer")["projects"]

    assert "no session of shop" in machine.nukez("team", "create", "Orchard", "--project", "shop").err
    assert suggested() == ["shop"]
    succeed(machine, "exclude", "shop", "--yes")
    assert suggested() == []
    succeed(machine, "team", "share", "--all")
    assert suggested() == []


def test_names_stay_text(crew):
    name = "[bold]<b>\u202e'; DROP TABLE teams; --"
    crew.admit(name).attest(running(CAREFUL, 1, project_id=name))
    assert crew.seen() == {(name, name): 1}
    for command in (("team", "list"), ("status", "--team"), ("fleet", "--team")):
        assert name.replace("\u202e", r"\u202e") in crew.lead.nukez(*command).out


def test_each_mistake_gets_one_line(crew):
    member, stranger = crew.admit("member"), crew.stranger()
    crew.admit("lead", role="admin")
    withdrawn = crew.invite("withdrawn")
    succeed(crew.lead, "team", "remove", "withdrawn")
    succeed(member, "exclude", "secret", "--yes")
    mistakes = [
        (stranger, ("status", "--team"), "you are in no team"),
        (stranger, ("team", "join", withdrawn[:-9]), "not an invite code"),
        (stranger, ("team", "join", withdrawn), "used or withdrawn"),
        (member, ("team", "invite", "friend"), "only an admin"),
        (member, ("team", "remove", "lead"), "only an admin"),
        (member, ("team", "share", "orchard", "--none"), "only one of those"),
        (member, ("team", "share", "secret"), "secret is excluded"),
        (crew.lead, ("team", "create", "Orchard"), "already"),
        (crew.lead, ("team", "create", " "), "1 to 200 characters"),
        (crew.lead, ("team", "invite", "a\nb"), "control characters"),
        (crew.lead, ("team", "invite", "friend", "--days", "8"), "--days"),
        (crew.lead, ("team", "remove", "membr"), "it has lead, member"),
        (crew.lead, ("team", "remove", "member", "--since", "monday"), "is no date"),
        (crew.lead, ("team", "remove", "lead"), "the last admin"),
        (crew.lead, ("status", "--team-name", "Grove"), "no team called 'Grove'"),
        (crew.lead, ("fleet", "--team", "--on", "project"), "nothing to set off"),
    ]
    for machine, arguments, cause in mistakes:
        assert cause in machine.nukez(*arguments).refusal
    assert crew.members() == ["lead", "lead", "member"]
