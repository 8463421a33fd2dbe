import json
from random import Random

import pytest
from msgspec.structs import replace

from nukez_analysis.session import Session
from nukez_session_guard.drift.detector import DriftDetector
from nukez_session_guard.drift.pooling import FleetMember, assess_fleet
from nukez_session_guard.drift.sessions import SessionCounts
from nukez_session_guard.drift.thresholds import DriftThresholds
from nukez_session_guard.measure.metrics import SessionMetrics
from support.sessions import HASTY, counts_of, history, session, thinking

STEADY = DriftDetector(history((20, {})))
YOUNG_AND_HASTY = {"tool_calls": 9, "reads": 4, "edits": 4}


def members(count, detector=STEADY, **differences):
    return [FleetMember.from_report(detector.assess(session(99, **differences)))] * count


def snapshot(**fields):
    return {**SessionMetrics("s", "p").snapshot().to_dict(), **fields}


def member_of(fields):
    return FleetMember.from_verdict(counts_of(fields), Session.parse(fields).snapshot.drift or {})


def test_the_published_health():
    assert assess_fleet([FleetMember(True)] * 8 + [FleetMember(False)] * 2).to_dict() == {
        "total_sessions": 10,
        "drifting_sessions": 8,
        "drift_fraction": 0.8,
        "fleet_alert": "CORRELATED DRIFT: 8/10 sessions (80%) showing behavioral drift. "
        "Possible model-level regression.",
    }


@pytest.mark.parametrize(
    ("drifting", "steady", "alerts"),
    [(0, 0, False), (1, 0, False), (1, 1, False), (2, 2, True), (2, 3, False)],
)
def test_it_takes_the_fraction_and_more_than_one_session(drifting, steady, alerts):
    health = assess_fleet([FleetMember(True)] * drifting + [FleetMember(False)] * steady)
    assert bool(health.fleet_alert) == alerts


def test_weak_evidence_is_pooled_unless_that_is_switched_off():
    fleet = members(7, **YOUNG_AND_HASTY) + members(3)
    health = assess_fleet(fleet)
    assert health.drifting_sessions == 0
    assert "7/10 sessions (70%) showing early signs of drift in the read:edit ratio" in health.fleet_alert
    assert assess_fleet(fleet, pool=False).fleet_alert is None
    assert assess_fleet(fleet, alert_threshold=0.8).fleet_alert is None


def test_blind_edits_are_pooled_too():
    assert "blind edit rate" in assess_fleet(members(4, blind_edits=4)).fleet_alert


def test_shorter_thinking_adds_to_a_fall_in_research_that_would_not_be_enough():
    detector, slight = DriftDetector(history((20, thinking(900)))), {"reads": 26, "greps": 0, "edits": 12}
    assert assess_fleet(members(20, detector, **slight, **thinking(900))).fleet_alert is None
    assert "thinking" in assess_fleet(members(20, detector, **slight, **thinking(200))).fleet_alert


def test_interrupts_and_stop_phrases_raise_no_fleet_alert():
    assert assess_fleet(members(10, interrupts=9, stop_phrases=9)).fleet_alert is None


def test_sessions_raise_no_fleet_alert_against_0_1_0s_counts_or_if_only_partly_read():
    assert assess_fleet(members(10, **HASTY)).fleet_alert
    assert assess_fleet(members(10, **HASTY, reader_revision=2)).fleet_alert is None
    since_0_2_0 = DriftDetector(history((20, {"reader_revision": 2})))
    assert assess_fleet(members(10, since_0_2_0, **HASTY, reader_revision=3)).fleet_alert
    assert assess_fleet(members(10, **HASTY, partly_read=True)).fleet_alert is None


def test_snapshots_that_0_1_0_signed_are_still_pooled():
    drift = {"state": "steady", "baseline": {"reads_per_change": {"center": 4.0, "low": 1.5, "high": 11}}}
    member = member_of(snapshot(total_reads=20, total_edits=25, drift=drift))
    assert "read:edit" in assess_fleet([member] * 4).fleet_alert


def test_two_wild_sessions_among_idle_ones_are_no_fleet_alert():
    assert assess_fleet(members(2, reads=0, edits=900) + members(8, edits=0)).fleet_alert is None


def test_the_first_few_to_edit_do_not_speak_for_those_still_reading():
    early = members(3, reads=3, greps=0, edits=3)
    assert assess_fleet(early).fleet_alert
    assert assess_fleet(early + members(7, edits=0)).fleet_alert is None
    assert assess_fleet(early + members(7, tool_calls=0, reads=0, greps=0, edits=0)).fleet_alert is None


def test_chance_edits_rarely_raise_an_alert_where_changes_are_rare():
    careful, dice = DriftDetector(history((20, {"reads": 66, "edits": 10}))), Random(1)

    def calls(edits_per_read):
        edits = 0
        for call in range(1, 21):
            edits += dice.random() < edits_per_read / (1 + edits_per_read)
            yield members(1, careful, tool_calls=call, reads=call - edits, edits=edits)[0]

    def alerts(edits_per_read):
        sessions = [list(calls(edits_per_read)) for _ in range(100)]
        fleets = (zip(*dice.sample(sessions, 10), strict=True) for _ in range(200))
        return sum(any(assess_fleet(moment).fleet_alert for moment in fleet) for fleet in fleets)

    assert alerts(1 / 6.6) <= 4
    assert alerts(1 / 2.0) >= 180


def test_sessions_that_barely_lean_are_no_fleet_alert():
    fleet = members(5, reads=2, greps=0, edits=1)
    assert fleet[0].evidence["research_per_change"] > 0
    assert assess_fleet(fleet).fleet_alert is None


def test_sessions_that_only_inherit_their_projects_alarm_do_not_count():
    drifting = DriftDetector(history((20, {}), (10, HASTY)))
    assert drifting.assess(session(99)).any_alert
    assert assess_fleet(members(10, drifting)).drifting_sessions == 0
    assert assess_fleet(members(10, drifting, **HASTY)).drifting_sessions == 10


def test_sessions_judged_by_thresholds_are_only_counted():
    detector = DriftDetector(history((20, {})), thresholds=DriftThresholds())
    assert members(1, detector, **HASTY) == [FleetMember(True)]


def test_a_signed_snapshot_gives_the_same_evidence_as_the_live_report():
    fields = snapshot(
        total_tool_calls=30, total_reads=9, total_edits=7, edits_refused_unread=2, stop_phrases=1
    )
    report = STEADY.assess(counts_of(fields))
    signed = member_of(json.loads(json.dumps({**fields, "drift": report.to_field()})))
    assert {"research_per_change", "blind_edit_rate"} <= signed.evidence.keys()
    live = FleetMember.from_report(report)
    assert signed.evidence == pytest.approx(live.evidence, abs=0.02)
    assert signed.research_bounds == pytest.approx(live.research_bounds, abs=0.02)


@pytest.mark.parametrize("junk", [None, "x", -1, True, [], {"a": []}, 10**400, float("nan")])
def test_junk_in_optional_fields_is_ignored(junk):
    names = (
        "started_at",
        "agent",
        "stop_phrases",
        "edits_refused_unread",
        "tool_errors",
        "thinking_log_length",
    )
    plain = counts_of({name: each for name, each in snapshot().items() if name not in names})
    assert counts_of(snapshot(**dict.fromkeys(names, junk))) == plain
    assert [plain.get(name) for name in names[2:]] == [None] * 4
    band = {"center": junk, "low": 1, "high": 2}
    for drift in (junk, {"state": junk, "baseline": junk}, {"baseline": {"reads_per_change": band}}):
        assert member_of(snapshot(total_edits=5, drift=drift)) == FleetMember(False)


def test_a_snapshot_without_a_start_began_its_duration_before_its_end():
    fields = snapshot(timestamp=500, session_duration_seconds=120, agent={"model": "m", "effort": 3})
    del fields["started_at"]
    expected = replace(
        SessionCounts("s", "p", refused_edits=0, stop_phrases=0),
        started_at=380,
        ended_at=500,
        model="m",
        messages=0,
    )
    assert counts_of(fields) == expected
