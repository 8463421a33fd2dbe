import json
import re
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from nukez_session_guard.drift.detector import DriftDetector
from nukez_session_guard.drift.pooling import FleetMember
from nukez_session_guard.drift.sessions import Period, SessionCounts
from nukez_session_guard.drift.signals import BLIND_EDITS, INTERRUPTS, READS, THINKING, Expectation, Share
from nukez_session_guard.drift.thresholds import DriftThresholds
from support.sessions import DAY, FIRST_DAY, HASTY, history, session, thinking

QUESTION = {"edits": 0}
REGRESSIONS = {
    "reads_per_change": HASTY,
    "blind_edit_rate": {"blind_edits": 4},
}
SLIPPING = {"reads": 29, "edits": 16}  # a little over half of the way to the regression that is looked for


def reports(sessions, **options):
    detector = DriftDetector(**options)
    return [detector.add(one) for one in sessions]


def states(sessions, **options):
    """The first letter of each session's state, or n for a notice alone."""
    return "".join(
        "n" if report.notices and not report.alerts else report.state[0]
        for report in reports(sessions, **options)
    )


def test_learns_from_ten_sessions_that_changed_a_file():
    assert states(history((5, {}), (3, QUESTION), (7, {}))) == "l" * 13 + "ss"


@pytest.mark.parametrize("metric", REGRESSIONS)
def test_each_signal_raises_only_its_own_alert(metric):
    last = reports(history((20, {}), (3, REGRESSIONS[metric])))[-1]
    assert last.state == "drifting"
    assert [alert.metric for alert in last.alerts] == [metric]


@pytest.mark.parametrize("rise", [{"interrupts": 9}, {"stop_phrases": 9}])
def test_interrupts_and_stop_phrases_raise_nothing_and_are_shown_beside_an_alert(rise):
    assert states(history((20, {}), (40, rise)))[10:] == "s" * 50
    [alert] = reports(history((20, {}), (3, HASTY | rise)))[-1].alerts
    [risen] = [each for each in alert.beside if each.after > each.before]
    assert (risen.before, risen.after) == (0, pytest.approx(9000 / 70))


def test_a_modest_fall_in_research_is_a_notice_until_it_has_stood_for_six_sessions_that_changed_a_file():
    sessions = history((20, {}), (6, SLIPPING), (4, QUESTION), (9, SLIPPING))
    assert re.fullmatch("l+s+n{9}d+", states(sessions))
    report = next(report for report in reports(sessions) if report.notices)
    assert (report.state, report.any_alert, report.episodes) == ("steady", False, frozenset())
    assert report.to_field()["notices"][0].keys() == reports(sessions)[-1].to_field()["alerts"][0].keys()


def test_a_notice_that_fades_leaves_its_sessions_in_the_baseline():
    sessions = history((20, {}), (5, SLIPPING), (4, {}))
    assert re.fullmatch("l+s+n+s+", states(sessions))
    assert DriftDetector(sessions).current().baseline == tuple(sessions)


def test_signals_that_agree_raise_an_alert_sooner_and_it_names_them():
    usual = (20, thinking(900))
    assert "d" not in states(history(usual, (6, SLIPPING | thinking(900))))
    [alert] = reports(history(usual, (6, SLIPPING | thinking(300))))[-1].alerts
    assert [each.metric for each in alert.signals] == ["reads_per_change", "thinking_length"]
    assert "Also, thinking length dropped 67% (900 → 300 characters)." in alert.detail


@pytest.mark.parametrize("other", [{"model": "m2"}, {"model": "m1", "several_models": True}])
def test_another_models_thinking_is_no_evidence(other):
    usual = (20, thinking(900) | {"model": "m1"})
    assert states(history(usual, (12, SLIPPING | thinking(100) | other))) == states(
        history((20, {}), (12, SLIPPING))
    )


def test_unknown_thinking_is_not_taken_for_none():
    plain = states(history((20, {}), (12, SLIPPING)))
    assert states(history((20, thinking(900)), (12, SLIPPING))) == plain
    assert states(history((20, {}), (12, SLIPPING | thinking(900)))) == plain


def test_an_alert_holds_back_only_the_baselines_of_its_own_signals():
    report = reports(history((20, {}), (120, {"blind_edits": 4, "reads": 80})))[-1]
    assert [alert.metric for alert in report.alerts] == ["blind_edit_rate"]
    assert report.bands["reads_per_change"].center == pytest.approx(8, abs=0.01)
    assert report.bands["blind_edit_rate"].center < 0.01


def test_a_fall_in_searches_alone_is_not_called_a_fall_in_read_edit():
    [alert] = reports(history((20, {"reads": 10, "greps": 60}), (14, {"reads": 10, "greps": 0})))[-1].alerts
    assert alert.message == "research:edit dropped 86% (7.0 → 1.0)"


def test_a_change_of_version_is_named_only_when_the_onset_points_at_it():
    def alert(*stretches):
        return reports(history((20, {"version": "1"}), *stretches))[-1].alerts[0]

    assert [change.after for change in alert((3, HASTY | {"version": "2"})).changes] == ["2"]
    vague = alert((20, {"reads": 30, "edits": 16, "version": "2"}))
    assert (vague.onset_known, vague.changes, "too uncertain" in vague.detail) == (False, (), True)
    assert alert(*((1, HASTY | {"version": str(daily)}) for daily in range(2, 6))).changes == ()


def test_a_rough_onset_names_a_change_of_model_and_the_version_that_came_with_it():
    old, new = {"model": "m1", "version": "1"}, {"reads": 30, "edits": 16, "model": "m2", "version": "2"}
    [alert] = reports(history((20, old), (20, new)))[-1].alerts
    assert (alert.onset_known, [change.after for change in alert.changes]) == (False, ["m2", "2"])


FOUND_EDITS = {"reader_revision": 2, "edits": 22, "blind_edits": 6}  # the same calls, more of them changes


@pytest.mark.parametrize("old", [0, 2], ids=["0.1.0", "0.2.0"])
@pytest.mark.parametrize(
    "worse", [{"reads": 13, "edits": 25}, {"edits": 77, "tool_calls": 130}, {"blind_edits": 4}]
)
def test_a_drift_that_begins_with_a_new_reader_lasts_and_never_becomes_the_baseline(old, worse):
    sessions = history((30, {"reader_revision": old}), (25, worse | {"reader_revision": 3}))
    assert states(sessions).endswith("d" * 18)
    assert DriftDetector(sessions).current().baseline[:30] == tuple(sessions[:30])


def test_a_new_reader_that_counts_alike_changes_nothing():
    sessions = history((30, {}), (30, {"reader_revision": 2}), (30, {"reader_revision": 3}))
    assert states(sessions)[10:] == "s" * 80
    assert len(DriftDetector(sessions).current().baseline) == 90


def test_edits_that_0_1_0_could_not_see_are_a_notice_that_names_the_reader_and_stands():
    sessions = history((30, {"model": "m1"}), (30, FOUND_EDITS | {"model": "m2"}))
    assert re.fullmatch("l+s+n{29}", states(sessions))
    last = reports(sessions)[-1]
    assert [change.field for change in last.notices[0].changes] == ["reader"]
    assert "`nukez baseline reset`" in last.notices[0].detail
    assert last.baseline == tuple(sessions[:30])


@pytest.mark.parametrize(
    "stretches",
    [
        [(20, {}), (6, {"reader_revision": 2}), (30, FOUND_EDITS)],
        [(20, {}), (6, FOUND_EDITS | {"reader_revision": 0}), (30, FOUND_EDITS)],
        [(20, {"reader_revision": 1}), (30, FOUND_EDITS)],
        [(20, {}), (30, FOUND_EDITS), (30, FOUND_EDITS | {"reads": 20})],
    ],
    ids=["began later", "began before", "another change of reader", "went further"],
)
def test_the_reader_excuses_nothing_else(stretches):
    assert states(history(*stretches)).endswith("d" * 24)


def test_sessions_that_were_only_partly_read_are_neither_judged_nor_learned():
    sessions = history((20, {}), (20, HASTY | {"partly_read": True}))
    assert states(sessions)[10:] == "s" * 30
    assert DriftDetector(sessions).current().baseline == tuple(sessions[:20])


@pytest.mark.parametrize("thresholds", [None, DriftThresholds()])
def test_a_restored_detector_goes_on_as_the_saved_one_would(thresholds):
    sessions = history((20, thinking(900)), (4, SLIPPING), (5, HASTY | thinking(200)), (6, {}))
    detector = DriftDetector(thresholds=thresholds)
    for each, expected in zip(sessions, reports(sessions, thresholds=thresholds), strict=True):
        detector = DriftDetector.restore(detector.save())
        assert detector.add(each) == expected


def test_one_session_raises_nothing_however_odd():
    odd = {"tool_calls": 5000, "reads": 0, "edits": 4000, "blind_edits": 4000, "interrupts": 900}
    assert "d" not in states(history((20, {}), (1, odd), (5, {})))


def test_improvement_raises_nothing():
    assert "d" not in states(history((20, {"blind_edits": 3, "interrupts": 3}), (20, {"reads": 400})))


def test_an_upgrade_that_allows_blind_edits_is_no_regression():
    assert "d" not in states(history((20, {"refused_edits": 3}), (20, {"edits": 13, "blind_edits": 3})))


def test_more_refused_edits_are_a_regression():
    assert states(history((20, {}), (3, {"refused_edits": 5}))).endswith("d")


def test_a_lasting_drift_stays_one_episode_and_never_becomes_the_baseline():
    verdicts = reports(history((20, {}), (400, HASTY)))
    assert {report.episodes for report in verdicts[21:]} == {frozenset({"reads_per_change:s20"})}
    assert verdicts[-1].baseline == verdicts[20].baseline
    assert verdicts[-1].alerts[0].sessions == 400


def test_a_gradual_drift_is_caught():
    sessions = [session(day, edits=10 + max(0, day - 20)) for day in range(44)]
    assert states(sessions).endswith("d")


def test_neither_one_good_session_nor_questions_end_a_settled_drift():
    assert states(history((20, {}), (6, HASTY), (1, {}), (30, QUESTION), (1, HASTY)))[21:] == "d" * 37


def test_recovery_clears_it_and_a_relapse_is_a_new_episode():
    verdicts = reports(history((20, {}), (50, HASTY), (5, {}), (3, HASTY)))
    assert [report.state for report in verdicts[72:75]] == ["steady"] * 3
    assert verdicts[-1].episodes == {"reads_per_change:s75"}
    assert all(past.edits == 10 for past in verdicts[-1].baseline)


def test_a_suspect_session_joins_the_baseline_only_once_the_suspicion_has_faded():
    sessions = history((20, {}), (1, HASTY), (1, {}))
    assert DriftDetector(sessions[:21]).current().baseline == tuple(sessions[:20])
    assert DriftDetector(sessions).current().baseline == tuple(sessions)


def test_a_project_whose_sessions_vary_widely_needs_more_evidence():
    wild = [(1, {"reads": 49, "edits": 1}), (1, {"reads": 5, "edits": 45})] * 5
    poor = (2, {"reads": 11, "edits": 39})
    assert states(history((10, {"reads": 27, "edits": 23}), poor)).endswith("d")
    assert states(history(*wild, poor)).endswith("s")


def test_the_baseline_is_the_newest_sessions_and_questions_never_empty_it():
    baseline = DriftDetector(history((150, {}), (500, QUESTION))).current().baseline
    assert baseline[0].session_id == "s50"
    assert (len(baseline), sum(past.usable for past in baseline)) == (200, 100)


def test_a_slid_window_gives_the_bands_of_its_sessions_alone():
    rng = Random(1)
    slid = DriftDetector([session(day, reads=rng.randint(25, 60)) for day in range(500)]).current()
    fresh = DriftDetector(slid.baseline, pinned=Period(0, FIRST_DAY + 500 * DAY)).current()
    assert slid.to_field()["baseline"] == fresh.to_field()["baseline"]


def test_assessing_changes_nothing_and_agrees_with_a_replay():
    sessions = history((20, {}), (4, HASTY), (4, {}))
    for day, expected in enumerate(reports(sessions)):
        detector = DriftDetector(reversed(sessions[:day]))
        detector.assess(session(day, **HASTY))
        assert detector.assess(sessions[day]) == expected


def test_the_project_keeps_the_verdict_of_its_last_session():
    sessions = history((20, {}), (3, HASTY))
    assert DriftDetector(sessions).current().alerts == reports(sessions)[-1].alerts != ()


def test_the_work_for_a_session_does_not_grow_with_history(monkeypatch):
    calls, tally = [], Share.tally
    monkeypatch.setattr(Share, "tally", lambda *arguments: calls.append(1) or tally(*arguments))

    def work(size):
        calls.clear()
        reports(history((size, {}), (size, HASTY)))
        return len(calls)

    assert work(1000) - work(800) == work(400) - work(200) > 0


def test_a_pinned_period_is_the_whole_baseline():
    sessions = history((10, HASTY), (6, {}), (30, {"reads": 35}), (2, HASTY))
    pinned = Period(sessions[10].started_at, sessions[15].started_at)
    assert states(sessions, pinned=pinned) == "l" * 15 + "s" * 32 + "d"
    assert DriftDetector(sessions, pinned=pinned).current().baseline == tuple(sessions[10:16])


def test_a_pinned_period_that_is_too_short_is_filled_up():
    sessions = history((12, {}))
    report = DriftDetector(sessions, pinned=Period(FIRST_DAY, FIRST_DAY + DAY)).current()
    assert (report.state, report.baseline) == ("steady", tuple(sessions[:5]))


def attested_drift():
    old, new = {"model": "m1", "version": "1.0"}, {"model": "m2", "version": "1.0", "effort": "low"}
    sessions = history((20, old), (2, {**HASTY, **new}), (1, {"reads": 5, "edits": 25, **new}))
    return [
        replace(s, receipt_id=f"rcpt_{s.session_id}", content_hash=f"hash_{s.session_id}") for s in sessions
    ]


def test_an_alert_says_what_since_when_against_what_and_what_else_changed():
    report = reports(attested_drift())[-2]
    assert report.alerts[0].detail == (
        "read:edit ratio dropped 80% (4.0 → 0.8) over 2 sessions since 2026-01-21, "
        "against 20 sessions from 2026-01-01 to 2026-01-20 (attested: 20 receipts, the newest rcpt_s19). "
        "Changed then: model m1 → m2."
    )
    assert report.to_dict()["alerts"][0]["receipt_ids"] == [f"rcpt_s{day}" for day in range(20)]
    assert report.baseline_receipt_id == "rcpt_s19"


def test_an_alert_without_receipts_says_so():
    detail = reports(history((20, {}), (2, HASTY)))[-1].alerts[0].detail
    assert detail.endswith("(unattested). No change of model, version or set-up was seen then.")
    first, *rest = history((20, {}), (2, HASTY))
    detail = reports([replace(first, receipt_id="rcpt_s0"), *rest])[-1].alerts[0].detail
    assert "(partly attested: 1 receipt, the newest rcpt_s0)" in detail


def test_the_signed_field_names_no_receipt():
    field = reports(attested_drift())[-1].to_field()
    assert field.keys() == {
        "state",
        "alerts",
        "notices",
        "comparable",
        "attestation",
        "baseline_hash",
        "baseline",
    }
    assert field["baseline_hash"] == "hash_s19"
    assert "rcpt_" not in json.dumps(field)
    assert field["baseline"].keys() >= {*REGRESSIONS, "interrupt_rate_per_1k", "stop_phrase_rate_per_1k"}
    assert all(band["low"] < band["center"] < band["high"] for band in field["baseline"].values())


def test_explain_gives_before_after_and_the_worst_first():
    *past, running = attested_drift()
    [explanation] = DriftDetector(past).explain(running)
    alert = explanation.alert
    assert [*alert.values_in(alert.against).values()] == pytest.approx([4.0] * 20)
    assert [*alert.values_in(explanation.since).values()] == pytest.approx([0.8, 0.8, 0.2])
    assert explanation.worst[0] == running
    assert DriftDetector([*past, running]).explain() == [explanation]
    assert DriftDetector(past[:20]).explain() == []


@pytest.mark.parametrize(
    "signal", [READS, BLIND_EDITS, THINKING, INTERRUPTS], ids=lambda signal: signal.metric
)
@pytest.mark.parametrize("expected", [(0.01, 1.0), (0.2, 2.5), (0.9, 1.3)])
def test_a_band_holds_the_whole_expectation(signal, expected):
    expectation = Expectation(*expected)
    assert signal.expectation_of(signal.band(expectation)) == pytest.approx(expected)


COUNT = st.sampled_from([0, 1, 2, 50, 2**53 - 1])
ANY_SESSION = st.builds(
    SessionCounts,
    session_id=st.just("s"),
    started_at=st.sampled_from([0.0, 1e9, 1e308]),
    **dict.fromkeys(("tool_calls", "reads", "edits", "blind_edits", "refused_edits", "interrupts"), COUNT),
    thinking_messages=COUNT,
    thinking_log_length=st.sampled_from([None, 0.0, 50.0, 1e15, 1e308]),
    reader_revision=st.sampled_from([0, 1, 2]),
)


@given(ANY_SESSION, st.lists(ANY_SESSION, min_size=3, max_size=6), st.sampled_from([None, DriftThresholds()]))
def test_counts_that_make_no_sense_still_give_a_verdict_that_can_be_signed(usual, later, thresholds):
    for report in reports([usual] * 10 + later, thresholds=thresholds):
        assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["state"] == report.state
        json.dumps(FleetMember.from_report(report).evidence, allow_nan=False)
