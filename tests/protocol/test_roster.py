"""The rules of a team, one by one."""

from copy import deepcopy
from dataclasses import replace

import pytest

from nukez_protocol.errors import InvalidRecord, NotAMember, StaleRoster
from nukez_protocol.invites import sign_join_proof
from nukez_protocol.limits import MAX_INVITE_SECONDS, MAX_TEAM_RECORDS
from nukez_protocol.roster import LoggedRecord, Place, build_roster
from nukez_protocol.signatures import Ed25519Key
from support.records import Team, retire
from support.samples import Key


def roster_of(team, *more, now=None):
    """Record n is at log index 10 n, so that there is room for snapshots between them."""
    return build_roster(LoggedRecord(each, 10 * n, now) for n, each in enumerate([*team.records, *more]))


def refusal(team, record, now=None):
    with pytest.raises((NotAMember, StaleRoster, InvalidRecord)) as raised:
        roster_of(team, record, now=now)
    return raised.value.code, str(raised.value)


def breaks(team, record, rule, now=None):
    code, detail = refusal(team, record, now)
    return code == "invalid_record" and rule in detail


@pytest.fixture
def team():
    return Team()


def test_the_founder_is_the_first_admin_and_an_invite_gives_name_and_role(team):
    key = team.admit("build", "agent", ("orchard",))
    roster = roster_of(team)
    assert (roster.team_id, roster.name, roster.records) == (team.id, "Orchard", 3)
    assert roster.newest == team.records[-1].oev.entry.hex()
    assert roster.places == {
        team.admin.identity: Place("lead", "admin", "all", 0),
        key.identity: Place("build", "agent", ("orchard",), 20),
    }
    assert roster.covers(key.identity, "orchard", 1)
    assert not roster.covers(key.identity, "secret", 1)
    assert not roster.covers(Key().identity, "orchard", 1)


def test_going_on_from_a_roster_gives_the_same_and_leaves_it_as_it_was(team):
    start = roster_of(team)
    before = deepcopy(start)
    team.admit()
    later = [LoggedRecord(each, 10 * n) for n, each in enumerate(team.records)][1:]
    assert build_roster(later, start) == roster_of(team)
    assert start == before


def test_a_chain_begins_with_found_and_holds_only_its_own_records_in_order(team):
    share = team.share(team.admin, ())
    with pytest.raises(NotAMember):
        build_roster([LoggedRecord(share, 0)])
    with pytest.raises(InvalidRecord, match="at least one"):
        build_roster([])
    with pytest.raises(InvalidRecord, match="later in the log"):
        build_roster([LoggedRecord(team.records[0], 5), LoggedRecord(share, 5)])
    for foreign in (Team(team.admin).share(team.admin, ()), team.records[0], retire(team.admin)):
        assert breaks(team, foreign, "does not continue")


def test_membership_is_checked_before_previous_and_previous_before_the_rules(team):
    member = team.admit()
    by_outsider, by_member = team.invite(Ed25519Key(), by=Key()), team.invite(Ed25519Key(), by=member)
    assert breaks(team, by_member, "only an admin")
    team.add(team.share(member, ()))
    assert refusal(team, by_outsider)[0] == "not_a_member"
    with pytest.raises(StaleRoster) as stale:
        roster_of(team, by_member)
    assert stale.value.newest == team.records[-1].oev.entry.hex()


def test_an_invite_admits_one_key_with_its_own_proof_until_it_expires(team):
    one_time, key = Ed25519Key(), Key()
    team.add(team.invite(one_time, expires_at=1000))
    for proof in (
        sign_join_proof(one_time, team.id, Key().identity),
        sign_join_proof(one_time, Team().id, key.identity),
        sign_join_proof(Ed25519Key(), team.id, key.identity),
        "nonsense",
    ):
        assert refusal(team, team.join(key, one_time, proof=proof))[0] == "not_a_member"
    assert refusal(team, team.join(key, Ed25519Key()))[0] == "not_a_member"
    assert refusal(team, team.join(key, one_time), now=1000)[0] == "not_a_member"
    assert breaks(team, team.join(one_time, one_time), "one-time key can't join")
    assert key.identity in roster_of(team, team.join(key, one_time), now=999).places
    team.add(team.join(key, one_time))
    assert refusal(team, team.join(Key(), one_time))[0] == "not_a_member"


def test_an_invite_lasts_seven_days_at_most_and_its_key_is_new(team):
    one_time = Ed25519Key()
    assert breaks(team, team.invite(one_time, expires_at=MAX_INVITE_SECONDS + 1), "7 days", now=0)
    team.add(team.invite(one_time, expires_at=MAX_INVITE_SECONDS))
    assert roster_of(team, now=0).invites[one_time.identity].is_live(0)
    assert breaks(team, team.invite(one_time), "must be new")
    assert breaks(team, team.invite(team.admin), "must be new")


def test_a_key_joins_once_even_after_its_removal(team):
    key, one_time = team.admit(), Ed25519Key()
    team.add(team.remove(key))
    team.add(team.invite(one_time))
    assert breaks(team, team.join(key, one_time), "only once")


def test_a_removed_key_is_read_below_its_cutoff_which_can_only_fall(team):
    key = team.admit()
    assert breaks(team, team.remove(key, 31), "above the index")
    team.add(team.remove(key))
    assert [roster_of(team).covers(key.identity, "orchard", index) for index in (29, 30)] == [True, False]
    for higher in (None, 30, 35):
        assert breaks(team, team.remove(key, higher), "only lower")
    assert roster_of(team, team.remove(key, 0)).places[key.identity].cutoff == 0


def test_a_removed_key_may_narrow_its_share_and_nothing_else(team):
    key = team.admit(role="admin", projects=("a", "b"))
    team.add(team.remove(key))
    for wider in ("all", ("a", "b"), ("c",)):
        assert breaks(team, team.share(key, wider), "only narrow")
    assert roster_of(team, team.share(key, ("b",))).places[key.identity].projects == ("b",)
    for record in (
        team.invite(Ed25519Key(), by=key),
        team.remove(team.admin, by=key),
        team.remove(key, 0, by=key),
    ):
        assert refusal(team, record)[0] == "not_a_member"


def test_a_member_may_leave_but_not_cut_off_its_past_or_remove_others(team):
    key, other = team.admit(), team.admit()
    assert breaks(team, team.remove(other, by=key), "only an admin may remove")
    assert breaks(team, team.remove(key, 0, by=key), "only an admin may give")
    assert roster_of(team, team.remove(key, by=key)).places[key.identity].cutoff == 50


def test_removal_ends_one_invite_or_all_of_an_admins(team):
    second, theirs, ours, withdrawn = team.admit(role="admin"), Ed25519Key(), Ed25519Key(), Ed25519Key()
    team.add(team.invite(theirs, by=second))
    team.add(team.invite(ours))
    team.add(team.invite(withdrawn))
    assert breaks(team, team.remove(withdrawn, 0), "no snapshots")
    team.add(team.remove(withdrawn))
    team.add(team.remove(second))
    invites = roster_of(team).invites
    assert [key for key, invite in invites.items() if invite.is_live(None)] == [ours.identity]
    assert breaks(team, team.remove(withdrawn), "neither")
    assert breaks(team, team.remove(Key()), "neither")


def test_the_last_admin_stays(team):
    second = team.admit(role="admin")
    team.add(team.remove(team.admin, by=second))
    assert breaks(team, team.remove(second, by=second), "last admin")


def test_a_full_team_takes_only_removals(team):
    key = team.admit()
    nearly_full = replace(roster_of(team), records=MAX_TEAM_RECORDS + 6, removals=7)
    full = build_roster([LoggedRecord(team.add(team.share(key, ())), 100)], nearly_full)
    with pytest.raises(InvalidRecord, match="at most 10000"):
        build_roster([LoggedRecord(team.share(key, "all"), 101)], full)
    assert build_roster([LoggedRecord(team.remove(key), 101)], full).places[key.identity].removed
