import math

import pytest

from nukez_session_guard import DriftThresholds, NukezError
from nukez_session_guard.drift.detector import DriftDetector
from support.sessions import HASTY, history, session

PAST = {
    "tool_calls": 1000,
    "reads": 90,
    "greps": 10,
    "edits": 15,
    "writes": 5,
    "blind_edits": 2,
    "interrupts": 2,
}


def judge(past, **running):
    return DriftDetector(past, thresholds=DriftThresholds()).assess(session(len(past), **running))


def test_the_published_example_to_the_letter():
    past = [session(0, reads=47, greps=12, edits=8, writes=1, blind_edits=1)]
    report = judge(past, tool_calls=5, reads=3, greps=1, edits=1)
    assert report.summary == "1 alert(s): read:edit ratio dropped 39% (6.6 → 4.0)"


@pytest.mark.parametrize(
    ("running", "messages"),
    [
        ({"reads": 61}, []),
        ({"reads": 60}, ["read:edit ratio dropped 30% (5.0 → 3.5)"]),
        ({"blind_edits": 4}, []),
        ({"blind_edits": 5}, ["blind edit rate rose (10.0% → 25.0%)"]),
        ({"interrupts": 5}, []),
        ({"interrupts": 6}, ["interrupt rate rose (2.0 → 6.0 per 1,000 calls)"]),
    ],
)
def test_each_alert_begins_at_its_threshold(running, messages):
    report = judge([session(0, **PAST)], **{**PAST, **running})
    assert [alert.message for alert in report.alerts] == messages
    assert report.state == ("drifting" if messages else "steady")


def test_the_baseline_is_pooled_not_averaged():
    past = history((1, {"reads": 90, "greps": 0, "edits": 1}), (1, {"reads": 10, "greps": 0, "edits": 99}))
    assert judge(past).bands["research_mutation_ratio"].center == 1.0


def test_one_interrupt_against_none_is_no_alert():
    assert not judge(history((1, {})), interrupts=1).any_alert
    assert judge(history((1, {})), interrupts=2).any_alert


def test_nothing_is_judged_before_the_first_change():
    assert judge(history((1, {})), reads=0, greps=0, edits=0, interrupts=5).state == "steady"


def test_without_a_session_that_changed_a_file_it_is_learning():
    assert judge([]).state == judge(history((3, {"edits": 0}))).state == "learning"


def test_a_baseline_with_no_research_cannot_drop():
    nothing = {"reads": 0, "greps": 0}
    assert not judge(history((1, nothing)), **nothing).any_alert


def test_the_project_keeps_the_verdict_of_its_last_change_and_explains_it():
    detector = DriftDetector(history((2, {}), (1, HASTY), (1, {"edits": 0})), thresholds=DriftThresholds())
    assert detector.current().episodes == {"research_mutation_ratio:s2"}
    [explanation] = detector.explain()
    alert = explanation.alert
    assert [*alert.values_in(alert.against).values()] == [4.5, 4.5]
    assert [(each.session_id, value) for each, value in alert.values_in(explanation.worst).items()] == [
        ("s2", 1.0)
    ]


@pytest.mark.parametrize(
    ("name", "value"),
    [("read_edit_ratio_drop", 30), ("edit_without_read_rise", -0.1), ("interrupt_rate_rise", math.nan)],
)
def test_a_threshold_that_could_never_work_is_refused_by_name(name, value):
    with pytest.raises(NukezError, match=name):
        DriftThresholds(**{name: value})
