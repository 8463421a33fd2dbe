"""From what the user asks for to a trial whose plan is fixed. What can go wrong is found before it costs."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from msgspec.structs import replace

from nukez_analysis.prices import cost_usd, row_cost_usd
from nukez_analysis.tokens import Tokens
from nukez_analysis.trials.plan import MAX_TASKS, Arm, new_plan

from ..errors import InputError
from ..verification.evidence.file import MOST_SESSIONS
from .arms import LocalArm
from .making import tried_here, why_unfit
from .sandbox import last_line
from .store import Details, Earlier, Trial, Trials
from .tasks import Task
from .working import OUTPUT_LOG, last_words, other_model, read_session, set_to_work
from .workspace import Site

GREETING = "This is a test of the connection. Use no tools, and reply with the one word OK.\n"

_GREETING_SECONDS = 90
_MOST_SAMPLES = 3  # one task that has broken must not hold up a trial that has begun
# A guess at a run, for a first estimate: some forty requests, most of whose input comes from the cache.
_TYPICAL_TOKENS = {"input": 10_000, "cache_write": 60_000, "cache_read": 1_200_000, "output": 15_000}
_TYPICAL_SECONDS = 300
_VERSION = re.compile(r"\d+(?:\.\d+){1,3}[\w.+-]{0,40}")


@dataclass(frozen=True, slots=True)
class Estimate:
    """Of one run."""

    dollars: float | None
    seconds: float
    is_guess: bool  # rather than taken from earlier trials


@dataclass(frozen=True, slots=True)
class _Greeted:
    arm: Arm  # with its version
    model: str | None  # the one that must answer
    cost: float | None = None


@dataclass(frozen=True)
class Proposal:
    site: Site
    project: str
    arms: tuple[LocalArm, LocalArm]
    tasks: Sequence[Task]
    repeats: int
    budget: float | None
    earlier: Earlier | None = None

    def __post_init__(self) -> None:
        if len(self.tasks) > MAX_TASKS:
            raise InputError(f"a trial takes {MAX_TASKS} tasks at most, and there are {len(self.tasks)}")
        if (runs := 2 * len(self.tasks) * self.repeats) > MOST_SESSIONS:
            raise InputError(
                f"that makes {runs:,} runs, and a trial's evidence holds {MOST_SESSIONS:,}: lower --repeats"
            )
        first: dict[str, Task] = {}
        for task in self.tasks:
            if first.setdefault(task.hash, task) is not task:
                raise InputError(
                    f"the tasks {first[task.hash].name} and {task.name} are the same: delete one"
                )
        check_bases(self.site, self.tasks)
        for arm in self.arms:
            if self.budget is not None and exact_model(arm) and _typical_cost(arm) is None:
                raise InputError(
                    f"no price is known for the model {arm.public.model}, so a budget can't be kept:"
                    " check its spelling, or leave out --budget"
                )

    def estimates(self) -> list[Estimate]:
        trials = Trials(self.site.settings.home).all(self.site.repository.root)
        return [_estimate(arm, trials) for arm in self.arms]

    def unfinished_twin(self) -> Trial | None:
        """A trial of these arms and tasks that lacks runs. To start anew would pay again for the others."""
        wanted = tuple(arm.terms for arm in self.arms), tuple(task.hash for task in self.tasks)
        trials = Trials(self.site.settings.home).all(self.site.repository.root)
        newest = next((each for each in trials if (each.details.arms, each.plan.tasks) == wanted), None)
        return newest if newest and newest.missing() else None

    def accept(self, tell: Callable[[str], None]) -> Trial:
        """Try each new task and each arm, and fix the plan."""
        trials, tried, any_passed = Trials(self.site.settings.home), tried_here(self.site), False
        for task in self.tasks:
            # A check that has broken since the earlier trial would make every agent seem worse than it was.
            if (self.earlier and task.rules.solution) or not trials.remembers(tried, task.hash):
                if fault := _fault_of(self.site, task, tell):
                    raise InputError(fault)
                trials.remember(tried, task.hash)
                any_passed = any_passed or bool(task.rules.solution)
        if not any_passed:
            check_tools(self.site, self.tasks, tell)
        # A refusal is free, so a model that we don't know goes first, and a misspelt one costs nothing.
        order = sorted(range(2), key=lambda side: _typical_cost(self.arms[side]) is not None)
        greeted = {side: self._greet(self.arms[side], tell) for side in order}
        a, b = greeted[0], greeted[1]
        limits = {} if self.budget is None else {"budget": self.budget}
        hashes = [task.hash for task in self.tasks]
        repeat_of = self.earlier.plan.hash if self.earlier else None
        details = Details(
            plan=new_plan(
                (a.arm, b.arm), hashes, self.repeats, self.site.sandbox.kind.value, limits, repeat_of
            ),
            began=time.time(),
            repository=str(self.site.repository.root),
            project=self.project,
            arms=(self.arms[0].terms, self.arms[1].terms),
            tasks=[task.name for task in self.tasks],
            models=(a.model, b.model),
            budget=self.budget,
            spent_before=(a.cost or 0) + (b.cost or 0),
            earlier=self.earlier,
        )
        return trials.create(details, self.tasks)

    def _greet(self, arm: LocalArm, tell: Callable[[str], None]) -> _Greeted:
        asked, exact = _bare_model(arm), exact_model(arm)
        if arm.is_command:
            return _Greeted(arm.public, exact)
        tell(f"Trying {arm} with one short prompt.")
        with self.site.workspace() as space:
            self.site.repository.start_empty(space.copy)
            work = set_to_work(space, arm, GREETING, _GREETING_SECONDS)
            snapshot = read_session(space.folder, arm, self.project, self.site.settings.home)
            if work.outage or work.ended.status != 0:
                raise InputError(
                    f"{arm} can't run: {work.outage or 'it gave no answer'}. Check the model's name, and that"
                    f" {arm.launcher.program} is logged in. Its last words: {last_words(space.logs)}"
                )
        if other := other_model(snapshot, exact):
            raise InputError(
                f"{arm} is answered by another model, {other}: name that one, or check the spelling"
            )
        answered, cost = snapshot.agent.get("model"), cost_usd(snapshot)
        if self.budget is not None and cost is None:
            raise InputError(
                f"no price is known for {answered or arm}, so a budget can't be kept: leave it out"
            )
        version = snapshot.agent.get("version") or self._version(arm)
        is_alias = asked and answered and asked.lower() in answered.lower()
        return _Greeted(replace(arm.public, version=version), exact or (answered if is_alias else None), cost)

    def _version(self, arm: LocalArm) -> str | None:
        with self.site.workspace() as space:
            space.copy.mkdir()
            set_to_work(space, arm, "", _GREETING_SECONDS, arguments=["--version"])
            found = _VERSION.search(last_line(space.logs / OUTPUT_LOG))
        return found[0] if found else None


def check_bases(site: Site, tasks: Sequence[Task]) -> None:
    for base, name in {task.rules.base: task.name for task in tasks}.items():
        if not site.repository.has_commit(base):
            fetch = "git fetch --unshallow" if site.repository.is_shallow() else "git fetch"
            raise InputError(
                f"the task {name} starts from {base[:12]}, which this clone lacks: try `{fetch}`"
            )


def check_tools(site: Site, tasks: Sequence[Task], tell: Callable[[str], None]) -> None:
    """Raises unless a solution passes today. Another shell may lack a tool, and all runs would then fail."""
    faults = []
    for task in [each for each in tasks if each.rules.solution][:_MOST_SAMPLES]:
        if not (fault := _fault_of(site, task, tell)):
            return
        faults.append(fault)
    if faults:
        raise InputError(faults[0])


def exact_model(arm: LocalArm) -> str | None:
    """None for a name without a version, such as `opus`, which stands for whichever model the agent picks."""
    return arm.public.model if re.search(r"\d", _bare_model(arm)) else None


def _bare_model(arm: LocalArm) -> str:
    """Without an option such as the `[1m]` of `opus[1m]`."""
    return (arm.public.model or "").partition("[")[0]


def _fault_of(site: Site, task: Task, tell: Callable[[str], None]) -> str | None:
    tell(f"Trying the task {task.name} without an agent.")
    unfit = why_unfit(site, task, 1)
    return unfit and f"the task {task.name} can't judge an agent, as {': '.join(filter(None, unfit))}"


def _typical_cost(arm: LocalArm) -> float | None:
    row = Tokens(arm.public.model, 1)
    return row_cost_usd(replace(row, **_TYPICAL_TOKENS), time.time())


def _estimate(arm: LocalArm, trials: Sequence[Trial]) -> Estimate:
    """From the newest trial that had this agent, model and effort."""

    def kind(arm: Arm) -> tuple[str | None, ...]:
        return arm.agent, arm.model, arm.effort, arm.command

    for trial in trials:
        sides = [kind(each) == kind(arm.public) for each in trial.plan.arms]
        runs = trial.plan.runs
        stored = trial.tries() if any(sides) else []
        if tries := [it for it in stored if sides[runs[it.trial.run].side] and it.trial.outcome != "void"]:
            costs = [cost for each in tries if (cost := each.cost) is not None]
            return Estimate(fmean(costs) if costs else None, fmean(each.lasted for each in tries), False)
    return Estimate(_typical_cost(arm), _TYPICAL_SECONDS, True)
