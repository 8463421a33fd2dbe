"""A whole trial with a real service, from its registration to a stranger's repeat."""

import json
import shutil
from pathlib import Path

import pytest

from nukez_protocol import LogKey
from nukez_session_guard.locker.consent import Consent
from support.evidence import flags_of, snapshots_in
from support.liar import Response
from support.machines import Machine
from support.trials import NO_SANDBOX, SOLVE, agent, outcomes, tries_of

QUICK = ("--yes", "--json", *NO_SANDBOX)


@pytest.fixture
def machine(scratch, liar):
    machine = Machine(scratch / "nukez", liar.url)
    Consent(machine.settings).agree(None)
    return machine


@pytest.fixture
def stranger(scratch):
    return Machine(scratch / "stranger")


def verified(trial, stranger, service, path):
    shown = trial("show", "--evidence", path, "--json").json
    flags = flags_of(shown["evidence"]["command"], service.chain_url)
    return shown, stranger.nukez("verify", path, "--json", *flags)


def test_a_stranger_verifies_a_trial_and_repeats_it(project, trial, stranger, service, scratch, idler):
    project.add_tasks(2)
    flaky = agent(scratch / "flaky", f"mkdir {scratch}/once && exit 75; {SOLVE}", output_tokens=9)
    ran = trial("run", flaky, idler, "--repeats", 1, *QUICK)
    assert (ran.status, ran.json["registered"]) == (0, True), ran
    assert "plan number 1" in ran.err

    path = scratch / "trial.json"
    shown, checked = verified(trial, stranger, service, path)
    assert (checked.status, checked.json["plan_number"]) == (0, 1), checked
    assert checked.json["plan_anchored_before_runs"]
    for member in ("finding", "sentence", "a", "b", "measures"):
        assert checked.json["answer"][member] == shown[member]
    assert (shown["a"]["solved"], shown["a"]["void"]) == (2, 1)
    assert len(snapshots_in(json.loads(path.read_text()))) == 5  # the idler left no transcript
    assert not [word for word in (str(scratch), "Write the value", "-qx") if word in path.read_text()]
    assert "95% interval" in stranger.nukez("verify", path, *flags_of(shown["evidence"]["command"])).out

    assert "write both arms" in stranger.nukez("trial", "repeat", path, *QUICK).refusal
    asked = stranger.nukez("trial", "repeat", path, flaky, idler)
    assert (asked.status, "NO SANDBOX" in asked.err) == (1, False), asked
    again = stranger.nukez("trial", "repeat", path, flaky, idler, *QUICK)
    assert (again.status, again.json["registered"], len(again.json["against_earlier"])) == (0, False, 2)
    shutil.rmtree(project.root / ".nukez/tasks/value-2")
    assert "1 of the plan's 2 tasks" in stranger.nukez("trial", "repeat", path, flaky, idler, *QUICK).refusal


def test_no_run_is_made_until_the_plan_is_registered(
    project, trial, stranger, service, liar, solver, scratch
):
    project.add_tasks(1)
    liar.down = True
    ran = trial("run", solver, solver, "--repeats", 1, *QUICK)
    assert (bool(ran.status), "no run was made" in ran.err) == (True, True), ran
    assert trial("show", "--json").json["missing"] == [0, 1]

    liar.down = False
    liar.rewrite = lambda request, _: Response(502, b"") if "snapshots" in request.path else None
    assert trial("resume", "--json").json["registered"]
    liar.rewrite = None
    assert verified(trial, stranger, service, scratch / "trial.json")[1].status == 0


@pytest.mark.parametrize("why", ["excluded", "--unregistered"])
def test_a_trial_that_is_not_registered_tells_the_service_nothing(project, trial, machine, liar, solver, why):
    project.add_tasks(1)
    if why == "excluded":
        assert machine.nukez("exclude", project.root.name, "--yes").status == 0
    ran = trial("run", solver, solver, "--repeats", 1, *QUICK, *[why] * why.startswith("--"))
    assert (ran.status, ran.json["registered"]) == (0, False)
    assert trial("resume", "--json").json["registered"] is False
    assert "is not registered" in trial("show", "--evidence", "trial.json").refusal
    assert (liar.requests, Path("trial.json").exists()) == ([], False)


def test_a_run_whose_folder_is_deleted_gets_no_second_chance(
    project, trial, machine, stranger, service, scratch, solver
):
    project.add_tasks(1)
    learner = agent(scratch / "b", f"mkdir {scratch}/once && exit; {SOLVE}", output_tokens=9)
    ran = trial("run", solver, learner, "--repeats", 1, *QUICK)
    shutil.rmtree(tries_of(ran.json, "b")[0]["folder"])
    assert "is registered at" in trial("resume", "--unregistered").err
    assert outcomes(trial("resume", "--json").json, "b") == ["failed"]
    checked = verified(trial, stranger, service, scratch / "trial.json")[1]
    assert (checked.status, checked.json["answer"]["b"]["solved"]) == (0, 0), checked

    session = snapshots_in(json.loads((scratch / "trial.json").read_text()))[0]["session_id"]
    assert machine.nukez("erase", "--session", session, "--yes").status == 0
    shown = trial("show", "--evidence", scratch / "trial.json")
    assert "will lack 1 of the 2 tries" in shown.err
    assert "cost at least" in shown.out  # the solver reports no tokens
    machine.nukez("exclude", project.root.name, "--yes")
    assert "kept on this machine" in trial("show", "--evidence", "other.json").refusal


def test_a_resumed_trial_stays_unregistered(project, trial, machine, liar, solver):
    project.add_tasks(1)
    machine.nukez("pause")
    assert trial("run", solver, solver, "--repeats", 1, "--unregistered", *QUICK).status == 3
    machine.nukez("resume")
    resumed = trial("resume", "--json")
    assert (resumed.status, resumed.json["registered"], liar.requests) == (0, False, [])


def test_a_log_key_named_for_a_new_service_is_not_held_against_the_trials_own(
    project, trial, machine, solver, scratch, monkeypatch
):
    project.add_tasks(1)
    assert trial("run", solver, solver, "--repeats", 1, *QUICK).json["registered"]
    machine.url = "http://127.0.0.1:1"
    monkeypatch.setenv("NUKEZ_LOG_KEY", str(LogKey("new.example/log", bytes(32))))
    shown = trial("show", "--evidence", scratch / "trial.json")
    assert (shown.status, (scratch / "trial.json").exists()) == (0, True), shown
