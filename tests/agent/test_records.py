"""Records in the log, and the audit of what follows from them."""

import base64

import pytest

from nukez_agent.errors import AuditFailure
from nukez_agent.log.records import PendingRecord
from nukez_agent.log.sequencer import LogPosition
from nukez_protocol import Receipt, sign_snapshot
from nukez_protocol.heirs import sign_will
from nukez_protocol.marks import session_mark
from nukez_protocol.signatures import Ed25519Key
from support import records, samples
from support.samples import Key


def post(service, record):
    return service.http.post("/v1/records", json=record.to_dict())


def entry(receipt):
    return Receipt.from_dict(receipt).oev.entry


def test_a_record_is_logged_once_and_never_listed_among_snapshots(any_service):
    key = Key()
    snapshot, [found] = any_service.attest(key), records.Team(key).records
    assert [post(any_service, found).status_code for _ in range(2)] == [201, 200]
    assert any_service.receipt(found.oev.receipt_id)["signed_record"] == found.signed_text
    for route, expected in (("snapshots", snapshot["receipt_id"]), ("records", found.oev.receipt_id)):
        page = any_service.http.get(f"/v1/lockers/{key.locker_id}/{route}", headers=any_service.bearer(key))
        assert [each["receipt_id"] for each in page.json()["receipts"]] == [expected]


def test_a_record_for_another_service_has_no_effect(any_service):
    key = Key()
    assert post(any_service, records.retire(key, "https://nukez.example")).json()["code"] == "invalid_record"
    assert any_service.attest(key)


def test_an_erasure_that_breaks_a_rule_erases_nothing(any_service):
    key = Key()
    own, erased, pears = (any_service.attest(key, project_id=name) for name in ("a", "a", "pears"))
    record = records.erase(key, [entry(erased)])
    post(any_service, record).raise_for_status()
    for beside in (
        entry(any_service.attest(project_id="a")),
        *map(entry, (own, erased, pears)),
        record.oev.entry,
    ):
        assert post(any_service, records.erase(key, [entry(own), beside])).json()["code"] == "invalid_record"
    assert any_service.receipt(own["receipt_id"])["signed_snapshot"] == own["signed_snapshot"]


def test_an_erased_snapshot_cannot_be_sent_again(any_service):
    key = Key()
    submission = samples.submission(key)
    receipt = any_service.http.post("/v1/snapshots", json=submission).json()
    post(any_service, records.erase(key, [entry(receipt)])).raise_for_status()

    alone = any_service.http.post("/v1/snapshots", json=submission).json()
    in_batch, beside = any_service.attest_batch([submission, samples.submission(key)])
    for refusal in (alone, in_batch["error"]):
        assert (refusal["code"], refusal["reason"]) == ("invalid_request", "erased")
    assert beside["created"]
    answer = any_service.http.get(f"/v1/receipts/{receipt['receipt_id']}")
    assert (answer.status_code, answer.json()["code"]) == (410, "erased")


def test_an_heir_erases_and_unshares_and_does_nothing_else(any_service):
    old, middle, heir, thief = (Key() for _ in range(4))
    team = records.Team(old, send=lambda record: post(any_service, record).raise_for_status())
    first, second = (any_service.attest(old, session_id=name) for name in ("first", "second"))
    line = (sign_will(old, middle.identity), sign_will(middle, heir.identity))
    erasure = records.erase(heir, [entry(first)], line=line)

    def listing(key, locker, route, /, **query):
        path = f"/v1/lockers/{locker.locker_id}/{route}"
        return any_service.http.get(path, params=query, headers=any_service.bearer(key)).json()

    assert post(any_service, erasure).json()["code"] == "invalid_record"  # nobody has retired yet
    for key, named in ((old, middle), (middle, heir)):
        post(any_service, records.retire(key, heir=named.identity)).raise_for_status()
    for stolen in ((sign_will(old, thief.identity),), line):
        refused = post(any_service, records.erase(thief, [entry(second)], line=stolen))
        assert refused.json()["code"] == "invalid_record"
    assert listing(thief, thief, "inherited", key=old.identity)["code"] == "wrong_locker"
    assert listing(heir, old, "snapshots")["code"] == "wrong_locker"

    assert post(any_service, erasure).status_code == 201
    [left] = listing(heir, heir, "inherited", key=old.identity)["snapshots"]
    assert (left["entry"], set(left)) == (
        entry(second).hex(),
        {"entry", "index", "project_id", "timestamp", "mark"},
    )
    assert base64.b64decode(left["mark"]) == session_mark("orchard", "second")

    team.add(team.share(heir, ("orchard", "pears"), *line))
    team.add(team.share(old, ("orchard",)))
    assert post(any_service, team.share(heir, "all", *line)).json()["code"] == "invalid_record"
    assert post(any_service, team.share(thief, (), *line)).json()["code"] == "not_a_member"
    assert post(any_service, team.share(old, "all")).json()["code"] == "key_retired"
    assert post(any_service, team.invite(Ed25519Key(), by=heir)).json()["code"] == "not_a_member"


def test_a_retired_admin_admits_nobody_and_counts_as_no_admin(any_service):
    team = records.Team(send=lambda record: post(any_service, record).raise_for_status())
    gone, one_time = team.admit(role="admin"), Ed25519Key()
    team.add(team.invite(one_time, role="admin", by=gone))
    post(any_service, records.retire(gone)).raise_for_status()
    assert post(any_service, team.join(Key(), one_time)).json()["code"] == "not_a_member"
    assert "last admin" in post(any_service, team.remove(team.admin)).json()["detail"]
    team.add(team.remove(gone))


def test_the_indexes_beside_an_erasure_must_be_those_of_its_entries(any_service):
    key = Key()
    own, other, strangers = (each["log"]["index"] for each in map(any_service.attest, (key, key, Key())))
    named = any_service.http.get(f"/v1/lockers/{key.locker_id}/snapshots", headers=any_service.bearer(key))
    body = records.erase(key, [entry(named.json()["receipts"][-1])]).to_dict()
    for indexes in ([other], [own, strangers], [own, own], [own, 10**9], "x", [-1], [own]):
        answer = any_service.http.post("/v1/records", json=body | {"indexes": indexes})
        assert answer.status_code == (201 if indexes == [own] else 422)


def test_in_one_commit_a_refused_record_fails_alone_and_a_sound_one_takes_effect(log):
    key, team = Key(), records.Team()
    first, second, third = (sign_snapshot(samples.snapshot(), key) for _ in range(3))
    refused, retirement = PendingRecord(team.share(key, "all")), PendingRecord(records.retire(key))
    places = log.append([first, refused, second, retirement, third]).places
    assert [each.log_index if isinstance(each, LogPosition) else each.code for each in places] == [
        *(0, "not_a_member", 1, 2, "signer_not_allowed")
    ]
    assert log.audit().entries == 3


def test_only_a_keys_next_plan_is_taken(any_service):
    key = Key()
    plans = [(2, "aa"), (1, "aa"), (1, "aa"), (1, "bb"), (3, "bb"), (2, "bb")]
    answers = [post(any_service, records.plan(key, number, hash=byte * 32)) for number, byte in plans]
    assert [each.status_code for each in answers] == [422, 201, 200, 422, 422, 201]
    assert "must have the number 2" in answers[3].json()["detail"]
    assert post(any_service, records.plan(Key(), 1)).status_code == 201
    erasure = records.erase(key, [records.plan(key, 1, hash="aa" * 32).oev.entry])
    assert post(any_service, erasure).json()["code"] == "invalid_record"


def test_of_two_plans_with_one_number_in_one_commit_the_first_wins_and_the_audit_holds_to_that(log):
    key = Key()
    plans = [records.plan(key, number, hash=byte * 32) for number, byte in ((1, "aa"), (1, "bb"), (2, "bb"))]
    places = log.append([*map(PendingRecord, plans)]).places
    assert [each.log_index if isinstance(each, LogPosition) else each.code for each in places] == [
        *(0, "invalid_record", 1)
    ]
    assert log.audit().entries == 2
    log.sql("DELETE FROM plans WHERE number = 2")
    with pytest.raises(AuditFailure, match="table of plans"):
        log.audit()
    log.append([PendingRecord(records.plan(key, 2, hash="cc" * 32))])
    with pytest.raises(AuditFailure, match="next number"):
        log.audit()


TAMPERING = {
    "UPDATE team_keys SET role = 'admin'": "stored roster",
    "UPDATE team_keys SET cutoff = NULL": "stored roster",
    "UPDATE team_shares SET project_id = 'private'": "stored roster",
    "UPDATE team_invites SET ended = false": "stored roster",
    "DELETE FROM records WHERE log_index = 5": "wrongly filed",
    "UPDATE records SET owner = NULL": "wrongly filed",
    "DELETE FROM retired_keys": "retired keys",
    "DELETE FROM erasures": "is blank, with no erase record",
    "UPDATE erasures SET record_index = NULL": "is blank, with no erase record",
    "INSERT INTO erasures VALUES (1, NULL)": "text is still stored",
    "UPDATE entries SET signed_text = replace(signed_text, 'newcomer', 'intruder')": "not as it was signed",
}


def test_the_audit_replays_records_and_finds_what_was_changed(log):
    key, team = Key(), records.Team()
    snapshots = [sign_snapshot(samples.snapshot(), key) for _ in range(2)]
    team.admit(projects=("orchard",), key=key)
    team.add(team.remove(key))
    erasure = PendingRecord(records.erase(key, [snapshots[0].oev.entry]), [0])
    log.append([*snapshots, *map(PendingRecord, team.records), erasure, PendingRecord(records.retire(key))])
    assert log.audit().entries == 8
    restore = log.back_up()
    for change, finding in TAMPERING.items():
        log.sql(change)
        with pytest.raises(AuditFailure, match=finding):
            log.audit()
        restore()
