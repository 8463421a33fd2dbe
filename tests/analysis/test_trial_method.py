"""A trial's statistics: against scipy, on cases whose answer is known, and in simulation."""

import random
from statistics import fmean

import msgspec
import pytest
from scipy import stats

from nukez_analysis.trials import exact, power
from nukez_analysis.trials.answer import answer_trial
from nukez_analysis.trials.plan import Arm, Plan
from nukez_analysis.trials.repeating import then_and_now
from nukez_analysis.trials.results import Results
from nukez_analysis.trials.tries import read_try
from support.simulated_trials import alarm_within, coverage, measure, plan_of, play, trial


@pytest.fixture
def dice():
    return random.Random(1)


def test_the_sign_flip_test_is_scipys(dice):
    for _ in range(30):
        differences = [dice.randint(-3, 2) for _ in range(dice.randint(2, 11))]
        theirs = stats.permutation_test(
            [differences], lambda values, axis: values.sum(axis), permutation_type="samples"
        )
        assert exact.sign_flip(differences) == pytest.approx(theirs.pvalue)


def test_the_signed_rank_test_and_its_interval_are_scipys(dice):
    for count in (7, 12, 25, 45):
        values = [dice.gauss(0.3, 1) for _ in range(count)]
        assert exact.signed_rank(values) == pytest.approx(stats.wilcoxon(values, method="exact").pvalue)
        _, (low, high) = exact.hodges_lehmann(values, 0.05)
        for inside, outside in ((low + 1e-9, low - 1e-9), (high - 1e-9, high + 1e-9)):
            kept, refused = (
                stats.wilcoxon([each - shift for each in values], method="exact").pvalue
                for shift in (inside, outside)
            )
            assert refused <= 0.05 < kept
    tied = [1, 1, -1, 2, 2, 0, 3, -2, 4]
    assert exact.signed_rank(tied) == pytest.approx(
        stats.wilcoxon(tied, method=stats.PermutationMethod()).pvalue
    )


def test_the_stratified_test_is_fishers_for_one_stratum_and_multiplies_over_several():
    theirs = stats.fisher_exact([[7, 2], [5, 13]], alternative="greater").pvalue
    assert exact.stratified_fisher([(7, 9, 5, 18)]) == pytest.approx(theirs)
    assert exact.stratified_fisher([(1, 1, 0, 2)] * 4) == pytest.approx(3**-4)


def test_a_plan_keeps_its_hash_through_json_and_refuses_an_order_that_favours_a_task(dice):
    plan = plan_of(5, 2, dice)
    assert msgspec.json.decode(msgspec.json.encode(plan), type=Plan).hash == plan.hash
    assert plan.hash != plan_of(5, 2, random.Random(1)).hash  # the salt
    assert [(run.number // 2, run.task) for run in plan.runs[::2]] == [
        (run.number // 2, run.task) for run in plan.runs[1::2]
    ]
    for change in ({"order": [[0, 0]] * 10}, {"method": "other"}, {"extra": 1}, {"tasks": [plan.salt] * 5}):
        with pytest.raises(msgspec.ValidationError):
            msgspec.convert(plan.to_dict() | change, Plan)


@pytest.mark.parametrize(
    ("tasks", "solver", "finding"), [(6, 0, "worse"), (6, 1, "better"), (5, 0, "no_clear_difference")]
)
def test_the_task_is_the_unit_however_many_repeats_there_are(dice, tasks, solver, finding):
    plan = plan_of(tasks, 10, dice)
    assert answer_trial(plan, play(plan, lambda run: run.side == solver)).finding == finding


def test_arms_that_always_agree_are_not_called_the_same(dice):
    plan = plan_of(20, 2, dice)
    assert answer_trial(plan, play(plan, lambda run: True)).sentence == (
        "No clear difference: B solved 40 of 40 runs and A 40; B may be up to 13 points worse. "
        f"It would take about {power.tasks_to_find(10, 2) - 20} more tasks to find a loss of 10 points."
    )


def test_the_sentence_claims_no_larger_loss_than_the_table(dice):
    plan = plan_of(7, 1, dice)
    answer = answer_trial(plan, play(plan, lambda run: run.side == 0 or run.task == 0))
    assert f"{100 * answer.measures[0].high:+.0f}" == "-23"
    assert answer.sentence.startswith("B is worse, by 23 to 100 points")


def test_missing_runs_leave_a_finding_only_if_it_holds_however_they_turn_out(dice):
    plan = plan_of(7, 1, dice)
    tries = play(plan, lambda run: run.side == 0)
    assert answer_trial(plan, tries[:-1]).finding == "worse"
    answer = answer_trial(plan, tries[:-4])
    assert (answer.finding, answer.missing) == ("incomplete", [10, 11, 12, 13])
    assert answer_trial(plan, []).sentence.startswith("The trial is incomplete: 14 of the 14 runs")


def test_a_void_try_is_shown_and_not_counted_and_a_run_counts_once(dice):
    plan = plan_of(6, 1, dice)
    first, *rest = play(plan, lambda run: True)
    again = [
        read_try({"trial": first.trial.to_dict() | {"try": number, "outcome": outcome}})
        for number, outcome in enumerate(["void", "failed", "solved"], 1)
    ]
    answer = answer_trial(plan, [*rest, *reversed(again)])
    totals = (answer.a, answer.b)[plan.runs[0].side]
    assert (totals.runs, totals.solved, totals.void) == (6, 5, 1)
    assert "Void tries" in answer.sentence


def test_ratios_and_rates(dice):
    plan = plan_of(9, 2, dice)

    def snapshot(run):
        tokens = (1000 + run.task) * (2 - run.side)
        counts = {"total_tool_calls": 10 + 30 * run.side, "tool_errors": 0, "total_interrupts": run.side}
        return {"input_tokens": tokens, "output_tokens": tokens, **counts}

    tries = play(plan, lambda run: True, snapshot)
    answer = answer_trial(plan, tries)
    assert answer.sentence.endswith("B used 50% fewer tokens (50% to 50%).")
    # More calls with no error among them are no change in errors, and an unknown figure is not 0.
    assert measure(answer, "tool_error_rate").effect is measure(answer, "seconds").a is None
    assert measure(answer_trial(plan, tries[1:]), "tokens").finding == "incomplete"


def test_a_repeat_says_worse_only_after_a_second_round_and_names_what_changed(dice):
    def results(version, solves):
        plan = plan_of(6, 1, dice, (Arm("a"), Arm("b", version=version)))
        return Results(plan, play(plan, solves))

    earlier, good = results("1.0", lambda run: True), results("2.0", lambda run: True)
    bad = results("2.0", lambda run: run.side == 0)
    assert [arm.finding for arm in then_and_now(earlier, [bad])] == ["no_clear_difference", "unconfirmed"]
    assert then_and_now(earlier, [bad, good])[1].finding == "no_clear_difference"
    assert then_and_now(earlier, [bad, bad])[1].sentence == (
        "b is worse than it was, in two rounds: it solved 0 of 12 runs, against 6 of 6. "
        "Its version changed from 1.0 to 2.0."
    )


def test_in_simulation_equal_arms_are_seldom_told_apart_and_intervals_cover(dice):
    equal = [trial(dice, 20, 2) for _ in range(300)]
    assert fmean(each.finding != "no_clear_difference" for each in equal) <= 0.05
    assert min(coverage(equal, "solved", 0), coverage(equal, "tokens", 1)) >= 0.93
    assert fmean(alarm_within(30, dice, 20, 2) for _ in range(60)) <= 0.05


def test_in_simulation_a_plan_finds_the_loss_that_it_promises(dice):
    loss = power.smallest_loss(20, 2) / 100
    answers = [trial(dice, 20, 2, loss) for _ in range(300)]
    assert 0.75 <= fmean(each.finding == "worse" for each in answers) <= 0.92
    assert coverage(answers, "solved", -loss) >= 0.93


def test_cost_is_at_list_prices_and_unknown_for_a_model_with_none(dice):
    plan = plan_of(7, 1, dice)

    def answer_with(*models):
        def snapshot(run):
            row = {"model": models[run.side], "requests": 1, "input": 10_000 + run.task, "output": 1000}
            return {"timestamp": 1_790_000_000, "usage": [row]}

        return answer_trial(plan, play(plan, lambda run: True, snapshot))

    assert answer_with("claude-opus-4-6", "claude-sonnet-4-6").sentence.endswith(
        "B cost 40% less (40% to 40%)."
    )
    assert measure(answer_with("claude-opus-4-6", "home-made"), "cost").effect is None
