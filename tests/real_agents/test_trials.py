"""Trials inside each real agent, in the real sandbox, against the scripted model."""

import json
import sys
from pathlib import Path

import pytest

from nukez_session_guard.agents.launching.registry import LAUNCHERS
from nukez_session_guard.trials.planning import GREETING
from support.programs import script
from support.real_agents import ClaudeCode, Codex, GeminiCli, OpenCode
from support.trials import Project, outcomes, path_without_agents, tries_of, write

# For each agent: the file of its instructions, a model that solves, and one that doesn't.
ARMS = {
    ClaudeCode: ("CLAUDE.md", "claude-opus-4-6", "claude-sonnet-4-6"),
    Codex: ("AGENTS.md", "gpt-5.6-sol", "gpt-5.6-terra"),
    GeminiCli: ("GEMINI.md", "gemini-2.5-pro", "gemini-2.5-flash-lite"),
    OpenCode: ("AGENTS.md", "anthropic/claude-opus-4-6", "anthropic/claude-sonnet-4-6"),
}
SLOW_TO_START = (GeminiCli, OpenCode)
# Starts the agent once for each prompt, side by side, which is far cheaper than a trial of each.
START_ONCE = """
import json, sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from nukez_session_guard.home.settings import load_settings
from nukez_session_guard.trials import arms, confinement, repository, sandbox, working, workspace

settings, here = load_settings(), repository.Repository.around(Path.cwd())
limits = confinement.Confinement(settings, here, sandbox.Reach())
site = workspace.Site(settings, here, sandbox.Sandbox(sandbox.SandboxKind.SRT), limits)

def outage(prompt):
    with site.workspace() as space:
        here.start_empty(space.copy)
        arm = arms.find_arm(arms.parse_terms(sys.argv[1]), str)
        return working.set_to_work(space, arm, prompt, int(sys.argv[2])).outage

print(json.dumps(list(ThreadPoolExecutor().map(outage, sys.argv[3:]))))
"""


def set_up(kind, sandbox):
    agent = kind(sandbox)
    sandbox.env["PATH"] = path_without_agents(sandbox.folder)
    sandbox.env["GEMINI_CLI_NO_RELAUNCH"] = "true"  # it would start itself again, for a larger heap
    (sandbox.folder / "bin" / LAUNCHERS[agent.name].program).symlink_to(agent.program)
    return agent, Project(sandbox.work)


def run_trial(sandbox, *arguments):
    command = [script("nukez"), "trial", "run", *arguments, "--repeats=1", "--yes", "--json"]
    return sandbox.run(*command, check=False, timeout=900)


def files_in(folder):
    """What the user has, apart from the folders that are ours or temporary."""
    files = (each for each in folder.rglob("*") if each.is_file())
    return {
        each: each.read_bytes() for each in files if each.relative_to(folder).parts[0] not in ("nukez", "tmp")
    }


@pytest.mark.parametrize("kind", ARMS)
def test_a_whole_trial(sandbox, kind):
    agent, project = set_up(kind, sandbox)
    rules, good, bad = ARMS[kind]
    if kind is ClaudeCode:  # one agent is enough, since hooks slow each start
        sandbox.nukez("hooks", "install", "--agent", agent.name)
    # It takes six tasks to show that B is worse. The agents that are slow to start do one, and show the rest.
    tasks, status = (1, 0) if kind in SLOW_TO_START else (6, 5)
    project.add_tasks(tasks)
    for n in range(1, tasks + 1):
        solve, idle = agent.shell(f"echo {n} > value{n}"), {"text": "I can't."}
        steps = (step | {"for": model.rpartition("/")[2]} for step, model in ((solve, good), (idle, bad)))
        sandbox.script(f"Write the value {n}", *steps)
    a, b = (write(sandbox.folder / word, {rules: f"The motto is {word}."}) for word in ("alpha", "omega"))
    before = project.fingerprint(), files_in(sandbox.home)

    arms = (f"agent={agent.name},model={model},files={folder}" for model, folder in ((good, a), (bad, b)))
    ran = run_trial(sandbox, *arms, "--jobs=2")
    assert ran.returncode == status, ran.stderr
    answer = json.loads(ran.stdout)
    assert (outcomes(answer, "a"), outcomes(answer, "b")) == (["solved"] * tasks, ["failed"] * tasks)
    measures = {each["name"]: each for each in answer["measures"]}
    assert (measures["tokens"]["a"], measures["tokens"]["b"]) == (2100, 1050)
    assert answer["spent"] > 0

    requests = sandbox.requests().splitlines()
    mottos = [sum(f"motto is {word}" in each for each in requests) for word in ("alpha", "omega")]
    assert mottos == [2 * tasks, tasks]
    assert not any(
        tool in sandbox.requests() for tool in ('"WebSearch"', '"web_search"', '"google_web_search"')
    )
    # No transcript is left for a scan to find, and our hooks have queued nothing.
    assert (project.fingerprint(), files_in(sandbox.home)) == before
    assert not list(sandbox.home.glob("nukez/hooks/queue/*"))


@pytest.mark.parametrize("kind", ARMS)
def test_a_refusal_is_an_outage_and_a_slow_command_is_not(sandbox, kind):
    agent, _ = set_up(kind, sandbox)
    work = agent.shell("true")
    prompts = [sandbox.script(f"Meet a {status}", work, *[{"refuse": status}] * 200) for status in (401, 429)]
    prompts.append(sandbox.script("Wait", *[agent.shell("sleep 100")] * 20))
    arm = f"agent={agent.name},model={ARMS[kind][1]}"
    seconds = 60 if kind in SLOW_TO_START else 20
    ran = sandbox.run(sys.executable, "-c", START_ONCE, arm, seconds, *prompts)
    lost_login, limited, slow = json.loads(ran.stdout)
    assert sandbox.requests().count("\n") >= 5  # each got as far as its refusal or its command
    assert lost_login
    assert limited
    assert slow is None


def test_an_unknown_model_is_found_before_any_other_is_asked(sandbox):
    _, project = set_up(ClaudeCode, sandbox)
    project.add_tasks(1)
    sandbox.script(GREETING.strip(), *[{"refuse": 404, "for": "claude-opsu-4-6"}] * 20)
    ran = run_trial(
        sandbox, "agent=claude-code,model=claude-sonnet-4-6", "agent=claude-code,model=claude-opsu-4-6"
    )
    assert ran.returncode == 2
    assert "claude-opsu-4-6 can't run: the model's host answered 404" in ran.stderr
    assert {json.loads(each)["model"] for each in sandbox.requests().splitlines()} == {"claude-opsu-4-6"}


def test_a_budget_caps_a_run_that_uses_the_users_login(sandbox):
    agent, project = set_up(ClaudeCode, sandbox)
    del sandbox.env["ANTHROPIC_AUTH_TOKEN"]
    login = {
        "accessToken": "made-up",
        "refreshToken": "made-up",
        "expiresAt": 2**42,
        "scopes": ["user:inference"],
    }
    write(sandbox.home, {".claude/.credentials.json": json.dumps({"claudeAiOauth": login})})
    project.add_tasks(1)
    sandbox.script("Write the value 1", *[agent.shell("true") | {"usage": {"input_tokens": 100_000}}] * 50)
    arm = "agent=claude-code,model=claude-sonnet-4-6"
    ran = run_trial(sandbox, arm, arm, "--budget=0.5")
    assert ran.returncode == 3, ran.stderr
    answer = json.loads(ran.stdout)
    [cut] = tries_of(answer, "a") + tries_of(answer, "b")
    assert (cut["outcome"], cut["reason"]) == ("void", "the budget ran out")
    assert 0.5 < answer["spent"] < 1
    assert Path(cut["folder"], "output.txt").exists()
