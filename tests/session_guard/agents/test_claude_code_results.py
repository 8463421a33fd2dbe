"""How a call's result, its id and the thinking before it change what is counted."""

import math

import pytest

from nukez_session_guard.history import History
from support.reference import reference
from support.transcripts import REJECTED, Transcript


@pytest.fixture
def log():
    return Transcript()


@pytest.fixture
def counts(tmp_path):
    """The named fields of each session in these transcripts."""

    def read(names, *logs):
        for log in logs:
            log.save(tmp_path / "project")
        sessions = History(tmp_path / "home").update_all([tmp_path / "project"]).sessions
        return [tuple(getattr(each.snapshot, name) for name in names.split()) for each in sessions]

    return read


REPORTED = "tool_calls reads greps edits writes tests rejections"
REPORTS = {
    "01-script-edits": (3, 1, 0, 2, 0, 0, 0, 2, 1),
    "05-never-ran": (4, 0, 0, 1, 0, 1, 0, 1, 1),
    "06-reused-ids": (4, 2, 0, 2, 0, 0, 0, 2, 0),
    "10-mcp-files": (6, 1, 1, 2, 1, 0, 0, 3, 1),
    "11-powershell": (5, 2, 1, 2, 0, 0, 0, 2, 0),
    "14-captured-output": (1, 0, 0, 0, 0, 1, 0, 0, 0),
}


@pytest.mark.parametrize("name", REPORTS)
def test_cases_from_public_bug_reports(name, tmp_path):
    [session] = History(tmp_path).update_all([reference(f"reports/{name}.jsonl")]).sessions
    names = [*(f"total_{each}" for each in REPORTED.split()), "files_changed", "edits_without_prior_read"]
    assert tuple(getattr(session.snapshot, each) for each in names) == REPORTS[name]


def diff(*changed, created=(), unlisted=()):
    files = [{"filePath": f"/work/shop/{name}", "hunks": []} for name in changed]
    files += [{"filePath": f"/work/shop/{name}", "hunks": [], "created": True} for name in created]
    paths = [f"/work/shop/{name}" for name in (*changed, *created, *unlisted)]
    return {"stdout": "", "bashEditDiff": {"files": files, "changedFiles": paths, "moreFiles": len(unlisted)}}


@pytest.mark.parametrize(
    ("command", "details", "expected"),
    [
        ("python fix.py", diff("a.py", created=["b.py"]), (1, 0, 2, 1)),
        ("python make.py", diff(created=["a.py", "b.py"]), (0, 1, 2, 0)),
        ("python fix.py", diff(created=["a.py"], unlisted=["b.py", "c.py"]), (1, 0, 3, 0)),
        ("sed -i s/a/b/ a.py", diff("a.py"), (1, 0, 1, 1)),
        ("sed -i s/a/b/ *.py", diff("a.py", "b.py"), (1, 0, 2, 1)),
        ("cat > a.py <<EOF\nx\nEOF", diff("a.py"), (0, 1, 1, 1)),
        ("pytest", diff("a.py"), (0, 0, 0, 0)),
        ("cat b.py", diff("a.py"), (0, 0, 0, 0)),
        ("python plan.py", diff(".claude/plans/a.md"), (0, 0, 0, 0)),
        ("ls", diff(), (0, 0, 0, 0)),
    ],
)
def test_the_files_that_a_command_is_recorded_to_have_changed(log, counts, command, details, expected):
    log.call("Bash", command=command, details=details)
    assert counts("total_edits total_writes files_changed edits_without_prior_read", log) == [expected]


@pytest.mark.parametrize(
    ("error", "marks", "expected"),
    [
        ("Exit code 1\nPermission to use Bash has been denied", {}, (1, 0, 1)),
        ("Command timed out after 2m", {}, (1, 0, 1)),
        ("sed: can't read a.py", {"version": "1.0.30"}, (1, 0, 1)),
        ("Our hook says: not on a Friday", {}, (0, 0, 1)),
        ("Exit code 2 from a hook", {"toolDenialKind": "hook"}, (0, 0, 1)),
        (
            REJECTED,
            {"toolDenialKind": "user-rejected", "permissionDecision": {"decision": "reject"}},
            (0, 0, 1),
        ),
        (REJECTED, {"toolDenialKind": "user-rejected", "toolDenialByPerson": True}, (0, 1, 0)),
        (REJECTED, {"toolDenialKind": "user-rejected", "toolCallEnded": "stopped_during_run"}, (1, 0, 0)),
    ],
)
def test_a_command_keeps_its_class_only_if_it_ran(log, counts, error, marks, expected):
    log.result(log.use("Bash", command="sed -i s/a/b/ a.py"), error).update(marks)
    assert counts("total_edits total_rejections tool_errors", log) == [expected]


def test_an_id_that_comes_again_in_another_message_is_another_call(counts):
    first, second = Transcript(), Transcript(start=2e9 - 3e8)
    for log in (first, second):
        for error in (None, "no such file", None):
            log.assistant({"type": "tool_use", "id": "call_0", "name": "Read", "input": {"file_path": "a"}})
            log.result("call_0", error)
    assert counts("total_tool_calls total_reads", first, second, first.fork()) == [(3, 2), (3, 2)]


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("my__files__read_multiple_files", {"paths": ["a", "b"]}, (1, 0, 0, 0)),
        ("dc__edit_block", {"file_path": "/work/shop/a"}, (0, 0, 1, 0)),
        ("dc__write_file", {"path": "a", "mode": "append"}, (0, 0, 1, 0)),
        ("dc__read_file", {"path": "https://example.com/a", "isUrl": True}, (0, 0, 0, 0)),
        ("fs__edit_file", {"path": "a", "dryRun": True}, (0, 0, 0, 0)),
        ("serena__find_symbol", {"name_path": "Cart"}, (0, 1, 0, 0)),
        ("serena__find_symbol", {"relative_path": "a", "include_body": True}, (1, 0, 0, 0)),
        ("serena__create_text_file", {"relative_path": "a"}, (0, 0, 0, 1)),
        ("github__search_code", {"query": "x"}, (0, 0, 0, 0)),
        ("github__create_or_update_file", {"repo": "shop", "path": "a"}, (0, 0, 0, 0)),
    ],
)
def test_mcp_tools_count_if_they_work_on_local_files(log, counts, tool, arguments, expected):
    log.call(f"mcp__{tool}", **arguments)
    assert counts("total_reads total_greps total_edits total_writes", log) == [expected]


def test_thinking_is_measured_by_its_signature_once_for_each_message(log, counts):
    def thought(signature):
        return {"type": "thinking", "thinking": "", "signature": "s" * signature}

    log.assistant(thought(633), id="long")
    log.assistant(thought(633), id="long")
    log.assistant(thought(240), id="short")
    log.read()
    log.model = "claude-sonnet-4-6"
    log.read()
    [got] = counts("assistant_messages thinking_messages thinking_log_length models_used", log, log.fork())
    assert got == pytest.approx((4, 2, math.log(600) + math.log(20), 2), abs=0.01)
