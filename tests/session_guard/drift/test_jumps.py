"""Tool errors and cost, which raise notices and never alerts."""

import pytest

from nukez_session_guard.drift.detector import DriftDetector
from support.sessions import history

USUAL = {"tool_errors": 4, "cost_usd": 2.0}
JUMPS = {"tool_error_rate": USUAL | {"tool_errors": 12}, "cost_per_change": USUAL | {"cost_usd": 6.0}}


def noticed(*stretches):
    reports = [*map(DriftDetector().add, history(*stretches))]
    assert not any(report.any_alert for report in reports)
    return [[notice.metric for notice in report.notices] for report in reports]


@pytest.mark.parametrize("metric", JUMPS)
def test_a_tripled_rate_is_a_notice_for_as_long_as_it_lasts(metric):
    found = noticed((15, USUAL), (40, JUMPS[metric]), (8, USUAL))
    assert (found[19:55], found[-1]) == ([[metric]] * 36, [])


def test_one_dreadful_session_or_a_fall_is_none():
    dreadful, cheap = {"tool_errors": 60, "cost_usd": 90.0}, {"tool_errors": 0, "cost_usd": 0.1}
    assert not any(noticed((15, USUAL), (1, dreadful), (5, USUAL), (20, cheap)))


def test_what_is_unknown_is_not_zero():
    assert not any(noticed((15, {}), (15, USUAL), (15, {}), (15, USUAL)))


def test_a_small_rise_in_errors_is_none_and_hides_no_later_jump():
    found = noticed((15, USUAL), (40, USUAL | {"tool_errors": 6}), (5, USUAL | {"tool_errors": 18}))
    assert (any(found[:55]), found[-1]) == (False, ["tool_error_rate"])


def test_the_same_errors_say_less_against_a_baseline_of_few_calls():
    later = (6, {"tool_errors": 5})
    many = {"tool_calls": 700, "reads": 450, "greps": 0, "edits": 100, "tool_errors": 20}
    assert noticed((10, many), later)[-1] == ["tool_error_rate"]
    few = {"tool_calls": 7, "reads": 4, "greps": 0, "edits": 1}
    assert not any(noticed((8, few | {"tool_errors": 0}), (2, few | {"tool_errors": 1}), later))


def test_a_rough_session_in_the_baseline_hides_no_jump():
    calm, rough = {"tool_errors": 2}, {"tool_errors": 12}
    assert noticed((9, calm), (1, rough), (8, {"tool_errors": 6}))[-1] == ["tool_error_rate"]


def test_a_task_of_more_commands_that_fail_as_often_is_none():
    commands = {"tool_calls": 70, "reads": 8, "greps": 0, "edits": 2, "tool_errors": 9}
    assert not any(noticed((15, USUAL), (20, commands)))


def test_larger_sessions_that_cost_the_same_for_each_change_are_none():
    larger = {"tool_calls": 350, "reads": 200, "greps": 25, "edits": 50, "tool_errors": 20, "cost_usd": 10.0}
    assert not any(noticed((15, USUAL), (20, larger)))
