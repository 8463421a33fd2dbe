"""A service that lies about a team is caught, and the client goes on from what it had verified."""

from unittest.mock import AsyncMock, patch

import pytest

from nukez_agent.log.records import PendingRecord
from nukez_protocol.records import Invite, Share, sign_record
from nukez_protocol.signatures import Ed25519Key
from nukez_protocol.submission import Oev
from nukez_session_guard.teams.rosters import choose_team
from support import records
from support.liar import Response
from support.logs import Log
from support.machines import CAREFUL, running
from support.samples import Key
from support.service import Service
from support.teams import succeed


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Not the shared one, since its log gets records that would fail an audit."""
    with Service(tmp_path_factory.mktemp("service")) as running:
        yield running


def force_into_log(service, record):
    """As an operator could: with no check, and a flawless receipt."""
    with patch("nukez_agent.log.sequencer.apply_record", AsyncMock()):
        Log(service.data_dir, {}).append([PendingRecord(record)])
    return service.receipt(record.oev.receipt_id)


def rewriting(listing, change):
    """A lie: the receipts of one of the team's listings are replaced by `change(receipts)`."""

    def rewrite(request, response):
        if request.path.startswith("/v1/teams/") and request.path.endswith(listing):
            return response.json() | {"receipts": change(response.json()["receipts"])}
        return None

    return rewrite


def logged(service, record):
    return service.http.post("/v1/records", json=record.to_dict()).raise_for_status().json()


def test_an_invented_member_is_caught(crew, liar, service):
    crew.lead.attest(running(CAREFUL, 1))
    assert crew.seen() == {("orchard", "lead"): 1}
    elsewhere, spy = records.Team(), Key()
    elsewhere.admit("spy", key=spy)
    found, *admission = [logged(service, record) for record in elsewhere.records]
    snapshot = service.attest(spy)

    liar.rewrite = rewriting("/records", lambda true: [*true, *admission])
    assert "does not continue the team" in crew.caught()
    liar.rewrite = rewriting("/records", lambda true: [found, *admission])
    assert "another team" in crew.caught()
    liar.rewrite = rewriting("/snapshots", lambda true: [snapshot, *true])
    assert "no record shares with the team" in crew.caught()
    assert [each["member"] for each in crew.status().json["projects"][0]["members"]] == ["lead"]
    liar.rewrite = None
    assert crew.seen() == {("orchard", "lead"): 1}


@pytest.mark.parametrize(("signer", "complaint"), [("operator", "no place"), ("member", "only an admin")])
def test_an_invite_that_the_operator_logs_against_the_rules_is_caught(crew, liar, service, signer, complaint):
    member = crew.admit("member")
    newest = choose_team(member.settings, None).roster.newest
    act = Invite(liar.url, crew.id, newest, Ed25519Key().identity, "spy", "admin", 2**40)
    receipt = force_into_log(service, sign_record(act, member.key if signer == "member" else Key()))
    liar.rewrite = rewriting("/records", lambda true: [*true, receipt])
    assert complaint in crew.caught()
    assert crew.lead.nukez("team", "list").status == 4
    assert complaint in crew.lead.nukez("open", "--team").refusal


def test_a_renamed_member_is_caught(crew, liar):
    crew.admit("member")
    liar.rewrite = lambda _, response: response.body.replace(
        b'\\"member\\":\\"member', b'\\"member\\":\\"spy'
    )
    assert "signature" in crew.caught()


def test_a_dropped_removal_is_caught_and_silence_does_not_clear_it(crew, liar):
    crew.admit("leaver")
    witness = crew.admit("witness")
    succeed(crew.lead, "team", "remove", "leaver")
    assert crew.seen(witness) == {}
    liar.rewrite = rewriting("/records", lambda true: true[:-1])
    assert "the roster went backwards" in crew.caught()
    for command in (("fleet", "--team"), ("team", "list"), ("status", "--team")):
        ran = witness.nukez(*command)
        assert (ran.status, "went backwards" in ran.out) == (4, True)
    assert "went backwards" in witness.nukez("compare", "--team").err
    assert "went backwards" in crew.lead.nukez("team", "invite", "newcomer").refusal
    liar.down = True
    assert "the roster went backwards" in crew.caught()

    liar.down, liar.rewrite = False, None
    crew.invite("newcomer")
    crew.invite("another")
    liar.rewrite = rewriting("/records", lambda true: true[:-3] + true[-2:])
    assert "went backwards" in crew.caught()
    assert "break a rule" in crew.status(witness).json["team"]["problems"][0]
    liar.rewrite = lambda request, _: Response(404, b"") if "/teams/" in request.path else None
    assert "went backwards" in crew.caught()


def test_snapshots_beyond_a_share_or_a_cutoff_are_caught(crew, liar, service):
    member = crew.admit("member", "--project", "orchard")
    [unshared] = member.attest(running(CAREFUL, 1, project_id="secret"))
    liar.rewrite = rewriting("/snapshots", lambda true: [service.receipt(unshared)])
    assert "no record shares" in crew.caught()
    succeed(crew.lead, "team", "remove", "member")
    [late] = member.attest(running(CAREFUL, 1))
    liar.rewrite = rewriting("/snapshots", lambda true: [service.receipt(late)])
    assert "no record shares" in crew.caught()


def test_an_altered_or_withheld_snapshot_is_caught_and_only_its_signer_can_excuse_it(crew, liar, service):
    member = crew.admit("member")
    _, hidden = member.attest(running(CAREFUL, 2))
    liar.rewrite = lambda _, response: response.body.replace(b"careful-1", b"careful-2")
    assert "content_hash" in crew.caught()
    liar.rewrite = None
    assert crew.seen() == {("orchard", "member"): 2}

    withhold = rewriting("/snapshots", lambda true: true[1:])
    liar.rewrite = withhold
    assert "withholds 1 snapshot" in crew.caught()
    excuse = force_into_log(service, records.erase(Key(), [Oev(**service.receipt(hidden)["oev"]).entry]))
    liar.rewrite = lambda *exchange: (
        withhold(*exchange) or rewriting("/erasures", lambda _: [excuse])(*exchange)
    )
    assert "withholds 1 snapshot" in crew.caught()


def test_a_member_who_joins_during_a_read_is_no_lie(crew, liar, service):
    team, newcomer, one_time = choose_team(crew.lead.settings, None), Key(), Ed25519Key()
    signing = records.Team(crew.lead.key)
    signing.id, signing.records = team.id, [team.records[0].record]
    admission = [signing.add(signing.invite(one_time)), signing.join(newcomer, one_time)]
    service.attest(newcomer)

    def join_after_the_roster_is_read(request, response):
        while request.path.endswith("/records") and admission:
            logged(service, admission.pop(0))

    liar.rewrite = join_after_the_roster_is_read
    assert crew.seen() == {("orchard", "newcomer"): 1}


def test_a_removal_that_is_swapped_for_another_record_is_caught(crew, liar, service):
    leaver = crew.admit("leaver")
    before = choose_team(leaver.settings, None).roster.newest
    succeed(crew.lead, "team", "remove", "leaver")
    other = force_into_log(service, sign_record(Share(liar.url, crew.id, before, ("orchard",)), leaver.key))
    liar.rewrite = rewriting("/records", lambda true: [*true[:-1], other])
    assert "the roster has forked" in crew.caught()
