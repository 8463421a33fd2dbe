"""Records in the log, and the audit of what follows from them."""

import pytest

from nukez_agent.errors import AuditFailure
from nukez_agent.log.records import PendingRecord
from nukez_agent.log.sequencer import Place
from nukez_protocol import Receipt, sign_snapshot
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


def test_in_one_commit_a_refused_record_fails_alone_and_a_sound_one_takes_effect(log):
    key, team = Key(), records.Team()
    first, second, third = (sign_snapshot(samples.snapshot(), key) for _ in range(3))
    refused, retirement = PendingRecord(team.share(key, "all")), PendingRecord(records.retire(key))
    places = log.append([first, refused, second, retirement, third]).places
    assert [each.log_index if isinstance(each, Place) else each.code for each in places] == [
        *(0, "not_a_member", 1, 2, "signer_not_allowed")
    ]
    assert log.audit().entries == 3


TAMPERING = {
    "UPDATE team_keys SET role = 'admin'": "stored roster",
    "UPDATE team_keys SET cutoff = NULL": "stored roster",
    "UPDATE team_shares SET project_id = 'private'": "stored roster",
    "UPDATE team_invites SET ended = false": "stored roster",
    "DELETE FROM records WHERE log_index = 5": "wrongly filed",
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
