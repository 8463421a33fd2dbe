"""A count means for each agent what it means for Claude Code, in every form of the agent's store."""

import codecs
import json
import math
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from nukez_session_guard.agents.opencode.database import open_store
from nukez_session_guard.history import History
from support.other_agents import AGENTS, Codex, Copilot, Gemini, OpenCode
from support.transcripts import MARCH

each_agent = pytest.mark.parametrize("agent", AGENTS)


@pytest.fixture
def counts(tmp_path):
    """The named fields of each session in the agents' own places, or at these paths. Nothing may be amiss."""

    def read(names, *paths):
        scan = History(tmp_path / "home").update_all(paths or None)
        assert scan.warnings == []
        return [tuple(each.snapshot.to_dict().get(name) for name in names.split()) for each in scan.sessions]

    return read


def eventful(session):
    session.read("a.py")
    session.shell("rg nothing", status=1)  # finding nothing is no error
    session.edit("a.py")
    session.edit("b.py")
    session.edit("/tmp/scratch.py")
    session.failed_edit("c.py")
    session.rejected_edit("d.py")
    session.shell("pytest", status=1)
    session.shell("cat > e.py <<EOF\nx\nEOF")
    session.interrupt()
    session.say("That is a pre-existing issue.", reasoning=5)
    session.model = "model-b"
    session.say("Done.")
    return session


EVENTFUL = {
    "project_id": "shop",
    "started_at": MARCH,
    "total_tool_calls": 9,
    "total_reads": 1,
    "total_greps": 1,
    "total_edits": 2,
    "total_writes": 1,
    "total_tests": 1,
    "edits_without_prior_read": 1,
    "files_changed": 3,
    "total_rejections": 1,
    "total_interrupts": 1,
    "stop_phrases": 1,
    "output_tokens": 20,
    "tool_errors": 2,
    "thinking_messages": 1,
    "thinking_log_length": round(math.log(20), 3),
    "models_used": 2,
    "partly_read": None,
}


@each_agent
def test_each_count_has_one_meaning(agent, counts):
    eventful(agent()).save()
    [got] = counts(" ".join(EVENTFUL))
    assert dict(zip(EVENTFUL, got, strict=True)) == EVENTFUL
    [(described, tokens)] = counts("agent input_tokens")
    version = {} if agent is Gemini else {"version": "1.0.0"}
    assert described == {"name": agent.name, "model": "model-b", **version}
    assert tokens == (None if agent is Copilot else 200)


@pytest.mark.parametrize(
    "save",
    [
        lambda folder: eventful(Gemini()).save(as_document=True),
        lambda folder: eventful(OpenCode()).save_as_files(),
        lambda folder: eventful(OpenCode()).export(folder),
    ],
    ids=["Gemini's document", "OpenCode's files", "OpenCode's export"],
)
def test_the_other_forms_of_a_store(save, counts, tmp_path):
    path = save(tmp_path)
    assert counts(" ".join(EVENTFUL), *([path] if path.parent == tmp_path else [])) == [(*EVENTFUL.values(),)]


def test_a_session_in_two_forms_counts_once(counts, tmp_path):
    chat, conversation = eventful(Gemini()), eventful(OpenCode(start=MARCH + 100))
    chat.save(as_document=True), chat.save()
    conversation.save_as_files(), conversation.save()
    assert counts("total_tool_calls output_tokens") == [(9, 20)] * 2
    assert counts("total_tool_calls output_tokens", conversation.export(tmp_path)) == [(9, 20)]


@each_agent
def test_a_file_is_told_by_its_content_however_it_was_saved(agent, counts, tmp_path):
    session = eventful(agent())
    data = (session.export(tmp_path) if agent is OpenCode else session.save()).read_bytes()
    data = data.replace(b": 10,", b": 10.0,")
    (path := tmp_path / "notes.txt").write_bytes(codecs.BOM_UTF8 + b"\r\n" + data.replace(b"\n", b"\r\n\r\n"))
    assert counts("total_tool_calls total_edits output_tokens", path) == [(9, 2, 20)]


@pytest.mark.parametrize("agent", [Gemini, OpenCode])
def test_a_document_may_have_been_sorted_and_indented(agent, counts, tmp_path):
    session = eventful(agent())
    path = session.export(tmp_path) if agent is OpenCode else session.save(as_document=True)
    path.write_text(json.dumps(json.loads(path.read_text()), sort_keys=True, indent=2))
    assert counts("total_tool_calls total_edits", path) == [(9, 2)]


@each_agent
def test_a_session_that_is_read_as_it_grows_has_the_counts_of_the_whole(agent, tmp_path):
    session, history = eventful(agent()), History(tmp_path / "home")
    entries = session.entries
    for length in range(len(entries) + 1):
        session.entries = entries[:length]
        last = history.update(source := session.save())
    assert last.snapshot == History(tmp_path / "other").update(source).snapshot


@each_agent
def test_subagents_count_apart_under_their_session(agent, counts):
    session = agent().work(reads=2, edits=1)
    subagent = agent(start=MARCH + 86400, parent=session).work(reads=2, edits=2)
    session.time += 2 * 86400
    session.say("Done.")
    session.save(), subagent.save()
    assert counts("session_id total_tool_calls total_edits subagent_tool_calls") == [(session.id, 3, 1, 4)]


@each_agent
def test_a_fork_counts_only_its_own_work_from_its_own_start(agent, counts):
    original, fork = agent().work(reads=2, edits=0), agent(start=MARCH + 3600)
    original.interrupt()
    if agent is Codex:  # it gives the copy new times, and only the ids of turns tell where that ends
        original.entries.insert(0, {"type": "event_msg", "payload": {"type": "task_started"}})
        original.entries[0]["payload"]["turn_id"] = original.id
        fork.entries = [each | {"timestamp": fork.tick()} for each in original.entries]
        fork.add("event_msg", type="task_started", turn_id=fork.new_id())
    else:
        fork.entries = [*original.entries]
    fork.edit("0.py")
    original.save(), fork.save(**{"forked_from_id": original.id} if agent is Codex else {})
    names = "total_tool_calls total_interrupts edits_without_prior_read started_at"
    assert counts(names) == [(2, 1, 0, MARCH), (1, 0, 0, MARCH + 3600)]


def test_an_archived_rollout_is_the_same_session(counts, scratch):
    path = Codex().work(reads=2, edits=1).save()
    assert counts("total_tool_calls") == [(3,)]
    (archive := scratch / "home/.codex/archived_sessions").mkdir()
    shutil.move(path, archive)
    assert counts("total_tool_calls") == [(3,)]


def test_each_tool_in_a_script_of_codex_is_a_call(counts):
    session = Codex()
    script = """await tools.exec_command({cmd: "cat a.py"}); await tools.apply_patch(patch);
        for (const name of names) await tools.exec_command({cmd: `rg ${name}`})"""
    session.add("response_item", type="custom_tool_call", name="exec", call_id="c", input=script)
    changes = {"/work/shop/a.py": {"type": "update"}}
    session.add("event_msg", type="patch_apply_end", call_id="exec-1", success=True, changes=changes)
    session.add("response_item", type="custom_tool_call_output", call_id="c", output="Script completed")
    session.save()
    names = "total_tool_calls total_reads total_greps total_edits edits_without_prior_read"
    assert counts(names) == [(3, 1, 1, 1, 0)]


@pytest.mark.parametrize(("command", "edits"), [("python fix.py", 1), ("git pull", 0), ("pytest", 0)])
def test_opencodes_record_shows_what_a_script_changed(counts, command, edits):
    session = OpenCode()
    session.shell(command, changed=["a.py"])
    session.save()
    assert counts("total_edits files_changed") == [(edits, edits)]


def test_opencodes_database_is_left_as_it_was_and_its_credentials_cannot_be_read(counts):
    database = OpenCode().work(reads=1, edits=1).save().parent
    before = {file: file.read_bytes() for file in database.parent.iterdir()}
    assert counts("total_tool_calls") == [(2,)]
    assert {file: file.read_bytes() for file in database.parent.iterdir()} == before
    for statement in ("SELECT * FROM account", "DELETE FROM part"):
        with pytest.raises(OSError, match=r"prohibited|not authorized"), open_store(database) as store:
            store._execute(statement)


def test_opencodes_database_is_read_while_opencode_writes_to_it(counts):
    session = OpenCode().work(reads=1, edits=0)
    with closing(sqlite3.connect(session.save().parent)) as opencode:
        opencode.execute("SELECT * FROM session").fetchall()  # it keeps the journal from being folded in
        session.work(reads=1, edits=1).save()
        opencode.execute("DELETE FROM part")  # not committed
        assert counts("total_tool_calls") == [(3,)]


def test_a_damaged_database_is_named_and_costs_other_agents_nothing(tmp_path):
    database = OpenCode().work(reads=1, edits=1).save().parent
    database.write_bytes(database.read_bytes()[:100] + b"\xff" * 8000)
    Codex().work(reads=1, edits=1).save()
    scan = History(tmp_path).update_all(None)
    assert len(scan.sessions) == 1
    assert [str(database) in each for each in scan.warnings] == [True]


@each_agent
def test_odd_commands_and_names_stop_nothing(agent, counts):
    session = agent()
    for command in ("env " * 1000 + "cat f", "cat f | " * 8000 + "cat", "cat f <<EOF\n" * 30_000, None):
        session.shell(command)
    session.call("a_" * 200_000 + "!", "done" if agent is Codex else None)
    session.work(reads=20, edits=0).save()
    assert counts("total_tool_calls total_reads") == [(25, 20)]


def test_a_patch_or_a_script_of_any_shape_is_read_at_once(counts):
    session = Codex()
    session.edit("a" + " " * 500_000 + "b")
    script = 'tools.apply_patch("' + 'say(\\"x\\");' * 100_000 + ' tools.inside(")'
    session.add("response_item", type="custom_tool_call", name="exec", call_id="c", input=script)
    session.work(reads=20, edits=0).save()
    assert counts("total_tool_calls") == [(23,)]


def test_scan_status_and_watch_find_every_agent_with_no_flag(cli):
    for agent in AGENTS:
        agent(start=time.time() - 60).work(reads=2, edits=1).save()
    names = {agent.name for agent in AGENTS}
    assert cli("status", "--offline", "--project", "shop", "--json").json()["agents"].keys() == names
    assert {each["agent"]["name"] for each in cli("scan", "--json").json()["sessions"]} == names
    watched = cli("watch", "--once", "--no-attest", "--json").json()["sessions"]
    assert {each["agent"]["name"] for each in watched} == names
