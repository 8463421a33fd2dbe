"""The demo's trial. Dice stand in for the agents and the tests. The plan, the log and the answer are real."""

import json
import random
import time
from dataclasses import replace
from hashlib import sha256
from typing import cast

from nukez_analysis.trials.plan import Arm, Plan, Run, new_plan
from nukez_analysis.trials.tries import TrialMember, Try

from ..recording.trials import register_plan, sign_tries, trial_evidence
from ..verification.evidence.trial import TrialVerification
from .agents import CAREFUL, HASTY, whole_session
from .proving import ANCHOR_SECONDS, check_as_stranger
from .simulation import UPGRADED, Simulation

TASKS, REPEATS = 12, 2
MODELS = (CAREFUL, HASTY)

_CHANCES = (0.9, 0.4)  # that each model solves a task
_CALLS = (60, 40)


def run_trial(simulation: Simulation) -> tuple[TrialVerification, TrialVerification]:
    """What a stranger finds of its file, and of a copy without one of the runs that the old model failed."""
    settings = simulation.settings
    a, b = (Arm(f"model={each.name}", "simulated", each.version, each.name) for each in MODELS)
    tasks = [sha256(f"simulated task {number}".encode()).hexdigest() for number in range(TASKS)]
    dice = random.Random(1)
    plan = new_plan((a, b), tasks, REPEATS, "simulated", {}, dice=dice)
    register_plan(settings, plan, wait=ANCHOR_SECONDS)
    tries = [_play(plan, run, dice) for run in plan.runs]
    sign_tries(settings, tries)
    document = json.loads(trial_evidence(settings, plan, UPGRADED[0], ANCHOR_SECONDS, lambda _: None).data)

    awkward = next(run for run in plan.runs if (run.side, tries[run.number].trial.outcome) == (0, "failed"))
    others = [
        each
        for each in document["receipts"]
        if json.loads(each["signed_snapshot"])["trial"]["run"] != awkward.number
    ]
    whole, thinned = check_as_stranger(simulation, document, document | {"receipts": others})
    return cast(TrialVerification, whole), cast(TrialVerification, thinned)


def _play(plan: Plan, run: Run, dice: random.Random) -> Try:
    now, calls = time.time(), round(_CALLS[run.side] * dice.uniform(0.7, 1.3))
    snapshot = whole_session(UPGRADED[0], MODELS[run.side], dice, now, calls)
    solved = dice.random() < _CHANCES[run.side]
    member = TrialMember(
        plan.hash, run.number, 1, "solved" if solved else "failed", snapshot.session_duration_seconds
    )
    return Try(member, replace(snapshot, timestamp=now).to_dict())  # its minutes passed in a moment
