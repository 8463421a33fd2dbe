"""A trial is registered with a real service, and a stranger checks its evidence."""

import copy
import json
import random
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from nukez_analysis.trials.answer import answer_trial
from nukez_analysis.trials.tries import Try
from nukez_session_guard import NukezError
from nukez_session_guard.locker.consent import Consent
from nukez_session_guard.recording.trials import (
    read_trial,
    register_plan,
    registry_for,
    sign_tries,
)
from support.liar import Response
from support.machines import CAREFUL, Machine, session
from support.samples import Key
from support.simulated_trials import plan_of, play
from support.trial_evidence import a_try, logged, run_snapshot, written

ALL = ["receipts", "anchor", "plan", "runs"]


def small_plan():
    return plan_of(1, 1, random.Random())


@dataclass
class Made:
    machine: Machine
    plan: object
    tries: list
    document: dict


@pytest.fixture(scope="module")
def made(service, tmp_path_factory):
    """The key's second plan. A solves all and B nothing, and run 0 is void at first."""
    machine = Machine(tmp_path_factory.mktemp("trial") / "home", service.url)
    plan = plan_of(8, 1, random.Random(1))
    assert [register_plan(machine.settings, each) for each in (small_plan(), plan, plan)] == [1, 2, 2]
    first, *others = play(plan, lambda run: run.side == 0, run_snapshot)
    tries = [a_try(plan, 0, 1, "void"), a_try(plan, 0, 2, first.trial.outcome), *others]
    sign_tries(machine.settings, tries[:5])
    sign_tries(machine.settings, tries)  # as after a crash
    return Made(machine, plan, tries, written(machine, plan))


@pytest.fixture
def document(made):
    return copy.deepcopy(made.document)


@pytest.fixture
def check(cli, service):
    def run(document, *flags):
        Path("trial.json").write_text(json.dumps(document))
        keys = ["--log-key", service.well_known["log"]["key"], "--rpc", service.chain_url]
        keys += ["--anchor-signer", service.well_known["chains"][0]["signer"]]
        return cli("verify", "trial.json", *keys, *flags)

    return run


def test_a_stranger_computes_the_answer(check, made, document):
    assert set(document) == {"version", "kind", "plan", "plan_receipt", "receipts"}
    assert len(document["receipts"]) == 17
    random.Random(1).shuffle(document["receipts"])
    result = check(document, "--json")
    found, expected = result.json(), answer_trial(made.plan, made.tries).to_dict()
    assert (result.status, list(result.checks("passed"))) == (0, ALL)
    assert found["answer"] == {"trial": made.plan.hash, **expected}
    assert (found["answer"]["finding"], found["plan_number"]) == ("worse", 2)
    assert found["plan_anchored_before_runs"]
    assert found["answer"]["a"]["void"] + found["answer"]["b"]["void"] == 1

    first, *rest = check(document).out.splitlines()
    assert first.startswith("Verified. This is its key's plan number 2. It was anchored before the first run")
    assert "a local chain" in first
    assert {expected["sentence"], "A is model=first", "B is model=second"} <= set(rest)


def test_the_plans_record_holds_only_a_hash_and_two_numbers(made):
    record = json.loads(made.document["plan_receipt"]["signed_record"].split("\n", 1)[1])
    assert record == {
        "kind": "plan",
        "audience": made.machine.url,
        "hash": made.plan.hash,
        "runs": 16,
        "number": 2,
    }


def test_a_record_of_a_plan_verifies_alone(cli, made, service):
    result = cli("verify", made.document["plan_receipt"]["receipt_id"], "--url", service.url)
    assert (result.status, "plan number 2, a trial of 16 runs" in result.out) == (0, True)


def test_missing_runs_are_listed(check, document):
    del document["receipts"][-1], document["receipts"][4]
    result = check(document, "--json")
    assert (result.status, result.checks("not_checked")) == (3, {"runs": "missing runs: 3, 15"})
    assert result.json()["answer"]["missing"] == [3, 15]
    assert "2 of the 16 runs are missing" in check(document).out.splitlines()[0]
    result = check(document | {"receipts": []}, "--json")
    assert (result.status, result.json()["answer"]["finding"]) == (3, "incomplete")


def test_a_run_with_a_skipped_try_does_not_count(check, document):
    del document["receipts"][0]
    result = check(document, "--json")
    assert (result.status, result.json()["answer"]["missing"]) == (3, [0])
    assert "skipped try: 0" in result.checks("not_checked")["runs"]


@pytest.mark.parametrize(
    ("run", "attempt", "words"),
    [(3, 1, "there twice"), (3, 2, "after it had an outcome"), (16, 1, "no run of this plan")],
)
def test_a_second_outcome_fails(check, made, document, service, run, attempt, words):
    document["receipts"].append(logged(service, made.machine.key, a_try(made.plan, run, attempt, "solved")))
    result = check(document, "--json")
    assert (result.status, result.json()["answer"]) == (1, None)
    assert words in result.checks("failed")["runs"]


def test_a_try_that_was_signed_over_an_earlier_one_fails(check, machine):
    plan = small_plan()
    register_plan(machine.settings, plan)
    sign_tries(machine.settings, [a_try(plan, 0, 1, "failed"), a_try(plan, 1, 1, "failed")])
    later = Try(a_try(plan, 1, 1, "solved").trial, session(CAREFUL, time.time() + 60))
    sign_tries(machine.settings, [later])
    assert "was signed before" in check(written(machine, plan), "--json").checks("failed")["runs"]


def test_a_try_of_another_plan_fills_no_gap(check, made, document, service):
    document["receipts"][-1] = logged(service, made.machine.key, a_try(small_plan(), 15, 1, "solved"))
    assert list(check(document, "--json").checks("failed")) == ["runs"]


def test_another_keys_try_counts_only_if_the_reader_names_that_key(check, made, document, service):
    other, author = Key(), ("--signer", made.machine.key.identity)
    document["receipts"][-1] = logged(service, other, made.tries[-1])
    result = check(document, "--json")
    assert (result.status, result.json()["answer"]["missing"]) == (3, [15])
    assert check(document, *author).status == 1
    assert check(document, *author, "--signer", other.identity).status == 0


@pytest.mark.parametrize(
    ("alter", "failed"),
    [
        (lambda document: document["plan"]["arms"].reverse(), "plan"),
        (lambda document: document["plan"].update(sandbox="srt"), "plan"),
        (lambda document: document.update(plan_receipt=document["receipts"][0]), "receipts"),
        (lambda document: document.pop("plan_receipt"), "receipts"),
        (lambda document: document["plan_receipt"]["log"].update(index=0), "receipts"),
    ],
)
def test_an_altered_plan_fails(check, document, alter, failed):
    alter(document)
    result = check(document, "--json")
    assert (result.status, next(iter(result.checks("failed"))), result.json()["answer"]) == (1, failed, None)
    with pytest.raises(NukezError, match="is not valid"):
        read_trial(Path("trial.json"))


@pytest.mark.parametrize("change", [{"method": "later-2"}, {"order": []}, {"sandbox": "\ud800"}])
def test_what_is_no_plan_is_refused(check, document, change):
    result = check(document | {"plan": document["plan"] | change})
    assert (result.status, "the plan in trial.json can't be used" in result.err) == (2, True)


def test_a_plan_that_was_logged_after_a_run_fails(check, machine, service):
    plan = small_plan()
    early = logged(service, machine.key, a_try(plan, 0, 1, "solved"))
    register_plan(machine.settings, plan)
    result = check(written(machine, plan) | {"receipts": [early]}, "--json")
    assert "does not come after the plan" in result.checks("failed")["plan"]


def test_runs_that_began_before_the_plan_was_anchored_are_told_in_the_first_line(check, machine):
    plan = small_plan()
    tries = play(plan, bool, lambda _: session(CAREFUL, time.time() - 3600))
    register_plan(machine.settings, plan)
    sign_tries(machine.settings, tries)
    assert "No anchor shows that it was fixed before" in check(written(machine, plan)).out.splitlines()[0]


def test_an_erased_run_is_missing_and_stays_so(check, machine):
    plan = small_plan()
    register_plan(machine.settings, plan)
    sign_tries(machine.settings, tries := play(plan, bool, run_snapshot))
    assert machine.nukez("erase", "--session", f"trial-{plan.hash[:16]}-1-1", "--yes").status == 0
    sign_tries(machine.settings, tries)
    assert check(written(machine, plan), "--json").checks("not_checked") == {"runs": "missing runs: 1"}


def test_a_lost_answer_or_an_outage_costs_no_number_and_no_run(check, machine, liar):
    plan = small_plan()
    liar.rewrite = lambda request, _: Response(502, b"") if request.method == "POST" else None
    with pytest.raises(NukezError):
        register_plan(machine.settings, plan)
    liar.rewrite = None
    assert register_plan(machine.settings, plan) == 1
    liar.down = True
    sign_tries(machine.settings, play(plan, bool, run_snapshot))
    liar.down = False
    assert check(written(machine, plan)).status == 0


def test_a_service_that_may_have_lost_both_gets_the_plan_before_its_runs(machine, liar):
    plan = small_plan()
    register_plan(machine.settings, plan, wait=0)
    sign_tries(machine.settings, play(plan, bool, run_snapshot))
    liar.requests.clear()
    assert machine.nukez("flush", "--all").status == 0
    sent = [each.path for each in liar.requests if each.method == "POST"]
    assert sent[:2] == ["/v1/records", "/v1/snapshots/batch"]


def test_a_keys_machines_share_its_numbers(machine, scratch):
    twin = machine.twin(scratch / "twin")
    numbers = [register_plan(each.settings, small_plan(), wait=0) for each in (machine, twin, machine)]
    assert numbers == [1, 2, 3]


def test_tries_are_in_no_series_and_no_comparison(made):
    assert not any("series" in json.loads(each["signed_snapshot"]) for each in made.document["receipts"])
    answer = made.machine.nukez("compare", "model=careful-1", "model=other", "--json").json
    assert answer["a"]["sessions"] == 0


def test_only_an_agreed_project_is_registered(machine):
    assert registry_for(machine.settings, "orchard") is None
    Consent(machine.settings).agree(["orchard"])
    assert [registry_for(machine.settings, name) for name in ("orchard", "pears")] == [machine.url, None]
    with pytest.raises(NukezError, match="was not registered"):
        written(machine, small_plan())


def test_anyone_can_read_the_plan_and_the_tries_to_repeat_it(made):
    Path("theirs.json").write_text(json.dumps(made.document))
    plan, tries = read_trial(Path("theirs.json"))
    assert (plan, [each.trial for each in tries]) == (made.plan, [each.trial for each in made.tries])
    Path("receipt.json").write_text(json.dumps(made.document["receipts"][0]))
    with pytest.raises(NukezError, match="not the evidence of a trial"):
        read_trial(Path("receipt.json"))
