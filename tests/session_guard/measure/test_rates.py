import math

import pytest

from nukez_analysis.snapshot import BASIC_COUNTS, OPTIONAL_COUNTS
from nukez_protocol.rates import RATES, THINKING_LENGTH, TOOL_ERROR_RATE, rate_named
from nukez_session_guard import BehavioralSnapshot
from nukez_session_guard.measure.events import Action, Thinking, ToolCall, Usage
from nukez_session_guard.measure.metrics import SessionMetrics


def measure(*events, **options):
    metrics = SessionMetrics("session", "project", **options)
    for event in events:
        metrics.record(event)
    return metrics.snapshot()


COUNTS = measure().to_dict() | {
    "total_tool_calls": 40,
    "total_reads": 12,
    "total_greps": 6,
    "total_edits": 4,
    "total_writes": 2,
    "edits_without_prior_read": 1,
    "edits_refused_unread": 2,
    "files_changed": 4,
    "files_edited_3plus_times": 1,
    "total_interrupts": 2,
    "stop_phrases": 1,
    "tool_errors": 4,
    "assistant_messages": 10,
    "thinking_messages": 2,
    "thinking_log_length": math.log(100) + math.log(10_000),
}


@pytest.mark.parametrize("snapshot", [COUNTS, BehavioralSnapshot.from_dict(COUNTS)])
def test_every_rate_of_one_session(snapshot):
    assert {name: rate.format(rate.of(snapshot)) for name, rate in RATES.items()} == {
        "reads_per_change": "2.0",
        "research_per_change": "3.0",
        "blind_edit_rate": "37.5%",
        "write_share": "33.3%",
        "thrash_rate": "25.0%",
        "tool_error_rate": "10.0%",
        "interrupt_rate": "50.0",
        "stop_phrase_rate": "25.0",
        "thinking_share": "20.0%",
        "thinking_length": "1,000",
    }


def test_one_label_is_one_rate():
    assert len({rate.label for rate in RATES.values()}) == len(RATES)
    assert rate_named("interrupt_rate_per_1k") is RATES["interrupt_rate"]


@pytest.mark.parametrize("odd", [None, "4", True, -1, 1e300, [4]])
def test_a_session_that_does_not_report_a_count_is_left_out_of_the_pool(odd):
    other = COUNTS | {"tool_errors": odd}
    assert TOOL_ERROR_RATE.of(other) is None
    assert TOOL_ERROR_RATE.pooled([COUNTS, other]) == 0.1


def test_errors_thinking_and_models_are_counted():
    snapshot = measure(
        ToolCall(Action.TEST, failed=True),
        ToolCall(Action.REJECTED, failed=True),
        Thinking(60),
        Thinking(40, continued=True),
        Usage(1, model="small"),
        Thinking(10_000),
        Usage(2, model="large"),
    )
    assert (snapshot.tool_errors, snapshot.thinking_messages, snapshot.several_models) == (1, 2, True)
    assert THINKING_LENGTH.of(snapshot) == pytest.approx(1000, rel=0.001)
    assert BehavioralSnapshot.from_dict(snapshot.to_dict()) == snapshot
    assert not measure(Usage(1, model="small"), Usage(1, model="small")).several_models


def test_a_count_that_the_agent_does_not_report_is_unknown_and_is_not_signed():
    assert measure(reports=OPTIONAL_COUNTS).to_dict().keys() >= OPTIONAL_COUNTS
    assert measure().to_dict().keys() & OPTIONAL_COUNTS == BASIC_COUNTS

    sparse = measure(reports=frozenset({"tool_errors"}))
    for snapshot in (sparse, BehavioralSnapshot.from_dict(sparse.to_dict())):
        assert snapshot.to_dict().keys() & OPTIONAL_COUNTS == {"tool_errors"}
        assert (snapshot.get("stop_phrases"), snapshot.get("tool_errors")) == (None, 0)
        assert snapshot.stop_phrases is None
