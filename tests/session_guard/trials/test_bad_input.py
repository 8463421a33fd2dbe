"""Each gets a clear answer, and starts no agent."""

import pytest

from support.trials import CHECK, NO_SANDBOX, agent, write


@pytest.fixture
def refusal(trial, scratch):
    """Of `run`, whose last line says why."""

    def run(*options, b=None):
        arm = agent(scratch / "spender", f"touch {scratch}/spent")
        ran = trial("run", arm, b or arm, "--yes", *(options or NO_SANDBOX))
        assert ran.status == 2
        assert not (scratch / "spent").exists()
        return ran.err.splitlines()[-1]

    return run


def test_no_git(trial, refusal, monkeypatch, scratch):
    assert "needs a git repository" in trial("tasks", "--check", "true").refusal
    assert "needs a git repository" in refusal()
    assert "no trial yet" in trial("show").refusal
    monkeypatch.setenv("PATH", str(scratch))
    assert "needs git: install it" in refusal()


def test_no_tasks_and_no_check(project, trial, refusal):
    assert "nukez trial tasks" in refusal()
    assert "cargo test" in trial("tasks").refusal
    write(project.root, {"go.mod": ""})
    assert trial("tasks").refusal.endswith("--setup 'go mod download' --check 'go test ./...'\n")
    assert "no commit makes a task" in trial("tasks", "--check", "true", *NO_SANDBOX).refusal


def test_more_runs_than_evidence_holds(project, refusal):
    project.add_tasks(201, base=project.first)
    assert "8,040 runs" in refusal("--repeats", 20, *NO_SANDBOX)


def test_a_shallow_clone(project, trial, refusal, scratch, monkeypatch):
    project.add_tasks(1)
    project.git("add", ".")
    project.commit_value(2)
    project.git("clone", "--quiet", "--depth=1", f"file://{project.root}", scratch / "shallow")
    monkeypatch.chdir(scratch / "shallow")
    assert "git fetch --unshallow" in trial("tasks", "--check", CHECK, *NO_SANDBOX).refusal
    assert "git fetch --unshallow" in refusal()


def test_submodules(project, trial):
    project.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},library")
    project.commit("Add a submodule", {".gitmodules": ""})
    project.commit("Use it", {"source": "", "tests/test_it.sh": "test -e library/file"})
    ran = trial("tasks", "--check", CHECK, *NO_SANDBOX)
    assert ran.status == 2
    assert "Submodules are empty" in ran.err.splitlines()[-1]
    project.commit_value(1)
    assert trial("tasks", "--check", CHECK, "--count", 1, *NO_SANDBOX).status == 0


def test_a_check_that_always_passes(project, trial, refusal):
    project.commit_value(1)
    ran = trial("tasks", "--check", "true", *NO_SANDBOX)
    assert ran.status == 2
    assert "always passes" in ran.err
    project.add_tasks(1, check="true")
    assert "value-1 can't judge an agent" in refusal()


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"task.toml": "base = "}, "task.toml is not valid TOML"),
        ({"task.toml": "base = 'main'\ncheck = 'false'"}, "$.base"),
        ({"task.toml": "base = 'abcdef1'"}, "missing required field `check`"),
        ({"task.toml": "base = 'abcdef1'\ncheck = 'x'\nsetpu = 'y'"}, "unknown field `setpu`"),
        ({"task.toml": "base = 'abcdef1'\ncheck = 'x'\ntime_limit = 0"}, "$.time_limit"),
        ({"task.toml": "base = 'abcdef1'\ncheck = 'x'"}, "which this clone lacks"),
        ({"task.toml": None}, "can't read"),
        ({"instruction.md": " \n"}, "instruction.md is empty"),
    ],
)
def test_a_broken_task(project, refusal, files, cause):
    project.add_tasks(1)
    write(project.root / ".nukez/tasks/value-1", files)
    assert cause in refusal()


def test_a_task_that_links_to_another_file(project, refusal, scratch):
    project.add_tasks(1)
    (project.root / ".nukez/tasks/value-1/tests/leak").symlink_to(write(scratch, {"private": ""}) / "private")
    assert "is a link" in refusal()


def test_a_task_saved_on_windows_is_the_same_task(project, refusal):
    project.add_tasks(1)
    folder = project.add_task("again", "Write the value 1\n\n", {"tests/test_1.sh": "grep -qx 1 value1\n"})
    for file in (folder / "task.toml", folder / "instruction.md"):
        file.write_text(file.read_text(), "utf-8-sig", newline="\r\n")
    assert "again and value-1 are the same" in refusal()


def test_a_setup_that_fails(project, refusal):
    project.add_tasks(1, rules="setup = 'echo no such package; exit 4'")
    assert "its setup ended with status 4: no such package" in refusal()


@pytest.mark.parametrize(
    ("arm", "cause"),
    [
        ("opus", "no part of an arm"),
        ("model=", "lacks a value"),
        ("model=a,model=b", "twice"),
        ("agent=codex,model=--help", "no model's name"),
        ("agent=cursor", "start any other with command="),
        ("agent=gemini-cli,effort=high", "can't be given an effort"),
        ("agent=codex,program=missing", "is no file"),
        ("command=README.md", "not executable"),
        ("command=true,agent=codex", "can't go with"),
        ("command=true,files=README.md", "no folder"),
    ],
)
def test_a_bad_arm(project, refusal, arm, cause):
    project.add_tasks(1)
    assert cause in refusal(b=arm)


def test_a_budget_needs_a_price(project, refusal):
    project.add_tasks(1)
    assert "no price is known" in refusal("--budget", 5, *NO_SANDBOX, b="command=true,model=no-such-9")
    assert "more than 0" in refusal("--budget", "nan")


def test_no_sandbox(project, refusal, scratch, monkeypatch):
    project.add_tasks(1)
    (scratch / "bin/srt").unlink()
    monkeypatch.setenv("PATH", str(scratch / "bin"))
    assert "npm install -g @anthropic-ai/sandbox-runtime" in refusal("--sandbox", "srt")
    monkeypatch.setenv("PATH", f"{scratch / 'bin'}:/bin")
    agent(scratch / "bin/srt", "echo no namespaces >&2; exit 1")
    assert "the sandbox did not start: no namespaces" in refusal("--sandbox", "srt")


def test_a_tool_that_has_gone_stops_a_run_and_a_resume(project, trial, machine, scratch, solver):
    project.commit_value(1)
    agent(tool := scratch / "bin/tester", 'sh "$@"')
    assert trial("tasks", "--check", "tester {tests}", *NO_SANDBOX).status == 0
    start = ("run", solver, solver, "--yes", *NO_SANDBOX)
    machine.nukez("pause")
    assert trial(*start).status == 3
    machine.nukez("resume")
    tool.unlink()
    for refused in (trial(*start), trial("resume")):
        assert (refused.status, "tester: command not found" in refused.err) == (2, True), refused
    assert len(trial("show", "--json").json["missing"]) == 4


@pytest.mark.parametrize("alias", ["opus", "opus[1m]"])
def test_an_alias_is_no_misspelt_model(project, trial, scratch, alias):
    project.add_tasks(1)
    arm = agent(scratch / "a", "true", output_tokens=9, model="claude-opus-4-6") + f",model={alias}"
    ran = trial("run", arm, arm, "--repeats", 1, "--budget", 5, "--yes", *NO_SANDBOX)
    assert (ran.status, "spelling" in ran.err) == (0, False), ran
