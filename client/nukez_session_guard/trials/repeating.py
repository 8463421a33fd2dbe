"""Running a plan again, to hold each arm against its own earlier runs."""

import time
from collections.abc import Sequence

from msgspec.structs import replace

from nukez_analysis.trials.plan import Arm, Plan, new_plan
from nukez_analysis.trials.repeating import ThenAndNow, then_and_now
from nukez_analysis.trials.results import Results

from ..errors import InputError
from .arms import PATH_TERMS, TERMS, LocalArm
from .store import Trial, Trials
from .tasks import Task


def rounds_of(trial: Trial, trials: Trials) -> list[Trial]:
    """The trial, or for a repeat, its first round and then the confirming one if there is one."""
    if not trial.details.earlier:
        return [trial]
    first = trials.find(trial.details.confirms) if trial.details.confirms else trial
    return [first, *(each for each in trials.all() if each.details.confirms == first.id)]


def against_earlier(rounds: Sequence[Trial]) -> list[ThenAndNow]:
    """One for each arm, or none if this is no repeat."""
    if not (earlier := rounds[0].details.earlier):
        return []
    now = [Results(each.plan, each.tries()) for each in rounds]
    return [*then_and_now(Results(earlier.plan, earlier.tries), now)]


def confirming_round(first: Trial, trials: Trials) -> Trial:
    """The same plan in a new order. The two rounds share one budget."""
    old = first.plan
    plan = new_plan(old.arms, old.tasks, old.repeats, old.sandbox, old.limits, old.repeat_of)
    changes = {"began": time.time(), "spent_before": first.spent(), "confirms": first.id, "registry": None}
    return trials.create(replace(first.details, plan=plan, **changes), first.tasks())


def tasks_of(plan: Plan, here: Sequence[Task]) -> list[Task]:
    """For someone else's plan, which holds only its tasks' hashes."""
    by_hash = {task.hash: task for task in here}
    if lacking := [each for each in plan.tasks if each not in by_hash]:
        raise InputError(
            f"{len(lacking)} of the plan's {len(plan.tasks)} tasks are not in .nukez/tasks, or were edited:"
            " use a clone that has the tasks as its maker ran them"
        )
    return [by_hash[each] for each in plan.tasks]


def terms_of(arm: Arm) -> dict[str, str]:
    """For someone else's plan, which names no paths."""
    if paths := [f"{term}=" for term in PATH_TERMS if getattr(arm, term)]:
        raise InputError(
            f"the plan's arm {arm.label} needs {' and '.join(paths)} on this machine: write both arms after"
            " the file's name"
        )
    return {term: value for term in ("agent", "model", "effort") if (value := getattr(arm, term))}


def changed_terms(then: Arm, now: LocalArm) -> list[str]:
    return [f"{term}=" for term in TERMS if getattr(then, term) != getattr(now.public, term)]
