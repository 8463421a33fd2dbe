"""The JSON lines that any agent can write."""

import os

import pytest

from nukez_session_guard.history import History
from support.other_agents import save_lines
from support.transcripts import MARCH

HEADER = {"nukez": 1, "session_id": "s-1", "cwd": "/work/shop", "agent": {"name": "mine", "version": "2"}}


@pytest.fixture
def scan(tmp_path):
    def scan(*events, header=HEADER, name="events.jsonl"):
        return History(tmp_path / "home").update_all([save_lines(tmp_path / name, [header, *events])])

    return scan


def fields(scan, names):
    [session] = scan.sessions
    return [session.snapshot.to_dict().get(name) for name in names.split()]


def test_each_event_counts_as_it_would_for_claude_code(scan):
    result = scan(
        {"type": "read", "path": "a.py", "time": MARCH},
        {"type": "search"},
        {"type": "edit", "path": "/work/shop/a.py"},
        {"type": "edit", "path": ["b.py", "c.py"]},
        {"type": "edit", "path": "d.py", "failed": True},
        {"type": "edit", "path": "d.py", "rejected": True},
        {"type": "edit", "path": "d.py", "subagent": True},
        {"type": "write", "path": "e.py", "created": False},
        {"type": "build"},
        {"type": "test", "failed": True},
        {"type": "shell", "command": "cat ../f.py", "cwd": "src"},
        {"type": "shell", "command": ["sed", "-i", "s/a/b/", "f.py"]},
        {"type": "other"},
        {"type": "usage", "model": "m1", "input_tokens": 7.0, "output_tokens": 3, "reasoning_tokens": 2},
        {"type": "usage", "model": "m2", "text": "Should I continue?"},
        {"type": "interrupt", "time": "2026-03-02T13:01:00+01:00"},
    )
    totals = "tool_calls reads greps edits writes builds tests rejections interrupts"
    assert fields(result, " ".join(f"total_{name}" for name in totals.split())) == [
        12,
        2,
        1,
        3,
        1,
        1,
        1,
        1,
        1,
    ]
    assert fields(result, "edits_without_prior_read files_changed tool_errors subagent_tool_calls") == [
        2,
        5,
        2,
        1,
    ]
    assert fields(result, "input_tokens output_tokens thinking_messages models_used stop_phrases") == [
        7,
        3,
        1,
        2,
        1,
    ]
    assert fields(result, "project_id started_at session_duration_seconds") == ["shop", MARCH, 60]
    assert fields(result, "agent") == [{"name": "mine", "version": "2", "model": "m2"}]
    assert result.warnings == []


def test_a_count_that_no_line_shows_is_unknown(scan):
    names = "tool_errors input_tokens thinking_messages stop_phrases total_rejections"
    assert fields(scan({"type": "other"}), names) == [None] * 5
    assert fields(scan({"type": "other"}, {"type": "other", "failed": False}), "tool_errors") == [0]


@pytest.mark.parametrize("time", [None, 12.5, True, "0001-01-01T00:00:00Z", "9999-12-31T23:59:59-14:00"])
def test_a_file_without_usable_times_is_dated_by_its_last_change(scan, tmp_path, time):
    result = scan({"type": "other", "time": time})
    assert fields(result, "timestamp") == [os.path.getmtime(tmp_path / "events.jsonl")]


def test_equal_lines_are_separate_calls_but_a_copy_of_the_file_adds_none(scan):
    events = [{"type": "search"}] * 3
    assert (
        fields(scan(*events), "total_greps") == fields(scan(*events, name="copy.jsonl"), "total_greps") == [3]
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nukez": 2}, "or a newer release"),
        ({"session_id": 7}, '"session_id"'),
        ({"cwd": " "}, '"cwd"'),
        ({"agent": "mine"}, '"agent": {"name"'),
    ],
)
def test_a_faulty_header_is_explained(scan, change, message):
    result = scan({"type": "search"}, header=HEADER | change)
    assert not result.sessions
    assert [message in each for each in result.warnings] == [True]


@pytest.mark.parametrize(("cwd", "warnings"), [(".", 1), ("C:\\work\\shop", 0)])
def test_a_working_folder_that_is_no_full_path_gets_a_warning(scan, cwd, warnings):
    result = scan({"type": "search"}, header=HEADER | {"cwd": cwd})
    assert ["full path" in each for each in result.warnings] == [True] * warnings


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ({"type": "Read"}, "'Read' were skipped"),
        ({"type": "edit", "file": "a.py"}, "needs a `path`"),
        ({"type": "read", "path": [""]}, "needs a `path`"),
        ({"type": "shell"}, "needs a `command`"),
        ({"type": "shell", "command": {"program": "cat"}}, "needs a `command`"),
        ({"type": "search", "time": MARCH * 1000}, "Unix seconds"),
        ({"type": "search", "failed": "no"}, "`failed` must be true or false"),
        ({"type": "usage", "input_tokens": "1,200"}, "`input_tokens` must be a whole number"),
        ({"type": "usage", "output_tokens": -1}, "`output_tokens` must be a whole number"),
    ],
)
def test_a_faulty_event_is_explained_and_costs_the_others_nothing(scan, event, message):
    result = scan(*[event] * 4, {"type": "test"})
    assert fields(result, "total_tests partly_read") == [1, None]
    assert [message in each for each in result.warnings] == [True]
