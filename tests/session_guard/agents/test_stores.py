"""Sessions are found whole, however an agent splits, moves, packs or links its store."""

import hashlib
import json
import os
import shutil
import sqlite3
import time
import tracemalloc
from contextlib import closing
from pathlib import Path

import pytest

from nukez_session_guard.agents.discovery import changed_since
from nukez_session_guard.agents.packed import zstd
from nukez_session_guard.history import History
from support.other_agents import Codex, Copilot, Gemini, OpenCode, save_lines
from support.reference import reference
from support.transcripts import MARCH

DAY = 86400


@pytest.fixture
def history(tmp_path):
    return History(tmp_path / "home")


@pytest.fixture
def counts(history):
    def read(names):
        scan = history.update_all(None)
        assert scan.warnings == []
        return [tuple(each.snapshot.get(name) for name in names.split()) for each in scan.sessions]

    return read


def going_on(base, days, *, same_thread, lines=1000):
    """A Codex session whose `save` writes a file that goes on from another's first lines."""
    later = Codex(start=base.start + days * DAY)
    own_id, save = later.id, later.save
    meta = {"history_base": {"thread_id": getattr(base, "file_id", base.id), "end_ordinal_exclusive": lines}}
    if same_thread:
        later.id, later.file_id = base.id, own_id
        later.save = lambda: (path := save(**meta)).rename(path.with_stem(f"{path.stem}_{own_id}"))
    else:
        later.save = lambda: save(**meta, forked_from_id=base.id)
    return later


def archived(path):
    (folder := Path(os.environ["CODEX_HOME"], "archived_sessions")).mkdir(exist_ok=True)
    return path.rename(folder / path.name)


def packed(path):
    (target := path.with_name(f"{path.name}.zst")).write_bytes(zstd.compress(path.read_bytes()))
    path.unlink()
    return target


def test_all_the_files_of_a_codex_thread_make_one_session(counts, history, tmp_path):
    first = Codex().work(3, 0)
    first.save()
    assert counts("total_tool_calls") == [(3,)]
    second = going_on(first, 40, same_thread=True)
    second.edit("0.py")
    assert history.update(second.save()).snapshot.total_tool_calls == 4
    third = going_on(second, 40, same_thread=True).work(1, 0)
    helper = Codex(start=third.start + 1, parent=first).work(2, 0)
    packed(archived(third.save()))
    archived(helper.save())
    names = "session_id total_tool_calls edits_without_prior_read subagent_tool_calls"
    assert counts(names) == [(first.id, 5, 0, 2)]
    assert History(tmp_path / "afresh").update_all(None).sessions == history.sessions()


def test_a_codex_fork_knows_what_was_read_before_it_and_nothing_after(counts):
    parent = Codex().work(2, 0)
    for ordinal, entry in enumerate(parent.entries, 1):
        entry["ordinal"] = ordinal
    packed(archived(parent.save()))
    fork = going_on(parent, 10, same_thread=False, lines=3)
    fork.read("own.py")
    second = going_on(fork, 10, same_thread=False)
    for name in ("0.py", "1.py", "own.py"):
        second.edit(name)
    fork.save()
    second.save()
    assert counts("total_tool_calls edits_without_prior_read") == [(2, 0), (1, 0), (3, 1)]


def test_a_compressed_rollout_counts_once_through_packing_and_resuming(counts):
    session = Codex().work(2, 0)
    session.say("x" * 600_000)
    session.read("a.py")
    packed(session.save())
    assert counts("total_reads input_tokens") == [(3, 100)]
    session.read("b.py")
    plain = session.save()
    assert counts("total_reads input_tokens") == [(4, 100)]
    packed(plain)
    assert counts("total_reads input_tokens") == [(4, 100)]


def test_a_damaged_compressed_rollout_is_named(history):
    path = packed(Codex().work(2, 0).save())
    path.write_bytes(path.read_bytes()[:-20])
    assert history.update_all(None).warnings == [f"can't read {path}: it is damaged or cut short"]


@pytest.mark.parametrize("agent", [Gemini, OpenCode])
def test_a_huge_document_is_named_and_not_read(agent, history, tmp_path):
    session = agent().work(2, 1)
    path = session.export(tmp_path) if agent is OpenCode else session.save(as_document=True)
    os.truncate(path, 257 << 20)
    assert history.update_all([path]).warnings == [
        f"can't read {path}: it is one JSON document of over 256 MB"
    ]


def save_as_version_2(session, *more):
    """Its calls so far, and further contents of one message each."""
    path = Path.home() / ".local/share/opencode/opencode.db"
    path.parent.mkdir(parents=True, exist_ok=True)
    now = int(time.time() * 1000)
    messages = [(each["info"]["time"], each["parts"][0]) for each in session.entries]
    messages = [(at, {**part, "id": part["callID"], "name": part["tool"]}) for at, part in messages]
    messages += [({"created": now + number, "completed": now + 9}, each) for number, each in enumerate(more)]
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript("""
            CREATE TABLE IF NOT EXISTS session_v2
                (id, parent_id, directory, version, time_created, time_updated);
            CREATE TABLE IF NOT EXISTS session_message
                (session_id, type, seq, time_created, time_updated, data)""")
        row = (
            session.id,
            session.parent and session.parent.id,
            session.cwd,
            "2.0",
            int(session.start * 1000),
            now,
        )
        database.execute("INSERT INTO session_v2 VALUES (?, ?, ?, ?, ?, ?)", row)
        for number, (at, content) in enumerate(messages):
            data = json.dumps({"time": at, "model": {"id": "model-a"}, "content": [content]})
            row = (session.id, "assistant", number, at["created"], now + 1, data)
            database.execute("INSERT INTO session_message VALUES (?, ?, ?, ?, ?, ?)", row)


def edit_in_version_2(**error):
    state = {"status": "error", "error": error} if error else {"status": "completed"}
    return {"type": "tool", "id": "1", "name": "edit", "state": state | {"input": {"path": "0.py"}}}


def test_a_database_of_opencode_2_alone(counts):
    session = OpenCode().work(1, 0)
    declined = edit_in_version_2(type="aborted", message="The user declined this tool call")
    denied = edit_in_version_2(type="permission.rejected", message="Permission denied: edit")
    save_as_version_2(session, edit_in_version_2(), declined, denied)
    save_as_version_2(OpenCode(start=MARCH + 9, parent=session).work(2, 0))
    names = "total_edits edits_without_prior_read total_rejections tool_errors subagent_tool_calls"
    assert counts(names) == [(1, 0, 1, 1, 2)]


def test_a_session_that_opencode_2_took_over_counts_once(counts):
    session = OpenCode().work(2, 0)
    session.save()
    assert counts("total_tool_calls assistant_messages") == [(2, 2)]
    save_as_version_2(session, edit_in_version_2())
    assert counts("total_tool_calls assistant_messages") == [(3, 3)]


def test_a_linked_database_is_read_with_its_journal(counts, tmp_path):
    session = OpenCode().work(1, 0)
    link = session.save().parent
    link.symlink_to(link.rename(tmp_path / "elsewhere.sqlite"))
    with closing(sqlite3.connect(link)) as running:
        running.execute("SELECT * FROM session").fetchall()  # while it is open, new rows stay in the journal
        session.work(1, 0).save()
        os.utime(link, (0, 0))
        assert counts("total_reads") == [(2,)]
        for place in (link, link.parent):
            assert [*changed_since([place], time.time() - 60)] == [link / session.id]


def test_opencodes_deleted_worktrees_belong_to_their_projects_and_are_announced_once(cli):
    for number, project in enumerate(("one", "two", "global")):
        path = OpenCode(f"/gone/worktree/{project}/calm-otter", MARCH + 9 * number).work(1, 0).save().parent
    with closing(sqlite3.connect(path)) as database:
        database.executescript("""
            ALTER TABLE session ADD COLUMN project_id;
            UPDATE session SET project_id = replace(substr(directory, 16), '/calm-otter', '');
            CREATE TABLE project (id, worktree);
            INSERT INTO project VALUES ('one', '/gone/shop'), ('two', '/gone/bank'), ('global', '/')""")
    scan = cli("scan", "--json")
    assert [each["project_id"] for each in scan.json()["sessions"]][:2] == ["shop", "bank"]
    assert scan.err.count("Reading") == 1


@pytest.mark.parametrize("named_in", ["projects.json", "tmp/other/.project_root"])
def test_a_sandboxed_gemini_chat_finds_its_folder_by_its_hash(named_in, counts):
    saved, digest = Gemini().work(1, 0).save(), hashlib.sha256(b"/work/shop").hexdigest()
    gemini = saved.parents[3]
    chat = gemini.parent / ".cache/.gemini/tmp" / digest / "chats" / saved.name
    chat.parent.mkdir(parents=True)
    chat.write_text(saved.read_text().replace("0" * 64, digest))
    shutil.rmtree(saved.parents[1])
    (gemini / named_in).parent.mkdir(exist_ok=True)
    (gemini / named_in).write_text(
        '{"projects": {"/work/shop": "x"}}' if "json" in named_in else "/work/shop"
    )
    assert counts("project_id total_reads") == [("shop", 1)]


def test_copilots_chunks_are_one_reply_and_its_missing_output_is_unknown(counts):
    session = Copilot().work(1, 0)
    for reply, chunk in (("a", 0), ("a", 1), ("b", 0)):
        session.add("assistant.message", apiCallId=reply, chunkIndex=chunk, reasoningText="x" * 10)
    session.save()
    names = "assistant_messages thinking_messages thinking_log_length output_tokens"
    assert counts(names) == [(2, 2, pytest.approx(5.298, abs=0.001), None)]


@pytest.mark.parametrize(("paths", "words"), [(10_001, "10,000 paths"), (600_000, "500,000 values")])
def test_a_line_of_too_many_paths_is_refused_in_little_memory(paths, words, history, tmp_path):
    header = {"nukez": 1, "session_id": "s", "cwd": "/work/shop", "agent": {"name": "mine"}}
    commas = {"type": "usage", "text": "," * 1_100_000}
    lines = [header, {"type": "edit", "path": [*map(str, range(paths))]}, commas, {"type": "search"}]
    path = save_lines(tmp_path / "a.jsonl", lines)
    tracemalloc.start()
    session = history.update(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    [warning] = session.warnings
    assert words in warning
    assert (session.snapshot.total_greps, session.snapshot.files_changed, session.snapshot.stop_phrases) == (
        1,
        0,
        0,
    )
    assert peak < 40e6


PUBLIC_REPORTS = {
    "01-codex-revert": ("total_tool_calls edits_without_prior_read input_tokens", [(6, 0, 6000)]),
    "02-codex-fork": ("total_edits edits_without_prior_read", [(0, 0), (2, 1)]),
    "03-codex-compressed": ("total_reads total_edits", [(1, 1), (1, 0)]),
    "04-opencode-2": ("total_tool_calls total_tests input_tokens", [(2, 0, 2000), (3, 1, 3000)]),
    "06-opencode-worktrees": ("project_id", [("shop",)] * 3),
    "07-model-spellings": ("models_used", [(1,), (1,)]),
    "08-gemini-sandbox": ("project_id total_tool_calls", [("shop", 2)]),
    "09-gemini-copied-folder": ("project_id", [("shop",)]),
    "11-copilot-no-tokens": ("output_tokens", [(None,)]),
    "12-copilot-chunks": ("assistant_messages thinking_messages", [(1, 1)]),
    "14-codex-archived-subagent": ("subagent_tool_calls", [(2,)]),
}


@pytest.mark.parametrize("case", PUBLIC_REPORTS)
def test_homes_in_the_shape_of_public_bug_reports(case, counts, monkeypatch):
    home = shutil.copytree(reference(f"reports/homes/{case}"), Path.home(), dirs_exist_ok=True)
    for name, folder in (("CODEX_HOME", ".codex"), ("GEMINI_CLI_HOME", ""), ("COPILOT_HOME", ".copilot")):
        monkeypatch.setenv(name, str(home / folder))
    if (home / "opencode.sql").exists():
        (folder := home / ".local/share/opencode").mkdir(parents=True)
        with closing(sqlite3.connect(folder / "opencode.db")) as database:
            database.executescript((home / "opencode.sql").read_text())
    names, expected = PUBLIC_REPORTS[case]
    assert counts(names) == expected
