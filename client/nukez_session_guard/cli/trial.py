"""`nukez trial`."""

import math
import shlex
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple, NoReturn

import msgspec
import typer

from nukez_analysis.trials.plan import MAX_REPEATS, MAX_TASKS

from ..errors import InputError
from ..history import History
from ..history.exclusions import Exclusions
from ..home.files import user_path
from ..home.settings import Settings, load_settings
from ..recording.trials import read_trial, registry_for
from ..trials.arms import LocalArm, find_arm, parse_terms, usual_agent
from ..trials.confinement import Confinement
from ..trials.making import ALWAYS_PASSES, Dropped, Made, make_tasks, usual_commands
from ..trials.planning import Proposal, check_bases, check_tools
from ..trials.proof import Proof
from ..trials.repeating import against_earlier, changed_terms, confirming_round, rounds_of, tasks_of, terms_of
from ..trials.repository import Repository
from ..trials.runner import Progress, Runner
from ..trials.sandbox import Sandbox, SandboxKind
from ..trials.scratch import remove_abandoned
from ..trials.store import Earlier, StoredTry, Trial, Trials
from ..trials.tasks import DEFAULT_TIME_LIMIT, LONGEST_TIME_LIMIT, Rules, read_tasks, tasks_folder
from ..trials.tries import Tries
from ..trials.widening import AGREED, agreement_key, permissions, read_widening
from ..trials.workspace import Site
from .app import new_app
from .formats import Format, FormatOption, chosen_format, say_as
from .options import WaitOption
from .page_files import page_path, save_page
from .records import showing_records
from .reports import trial as report
from .reports.answer_pages import trial_page
from .reports.evidence import check_evidence_path, save_evidence, tell_of_evidence
from .terminal import JsonOption, YesOption, complain, confirm, say, say_json

_INCOMPLETE, _WORSE = 3, 5

command = new_app(
    """Is it worse on my own repository? Give two set-ups the same tasks, and let the tests judge.

    Each set-up is an arm, such as model=claude-opus-4-6. Start with `nukez trial tasks`.
    """
)

TrialArgument = Annotated[
    str | None, typer.Argument(metavar="[ID]", help="The trial. Default: this repository's newest.")
]
SandboxOption = Annotated[SandboxKind, typer.Option(help="`none` is only for a throwaway machine.")]
WidenOption = Annotated[
    bool, typer.Option("--widen", help="Agree to what .nukez.toml opens in the sandbox. --yes does not.")
]
JobsOption = Annotated[int, typer.Option(min=1, max=64, metavar="N", help="Pairs of runs to make at once.")]
BudgetOption = Annotated[
    float | None, typer.Option(metavar="DOLLARS", help="Stop once the trial has cost this, at list prices.")
]
UnregisteredOption = Annotated[
    bool, typer.Option("--unregistered", help="Tell no service of it, and so have no proof.")
]
_ARM = "Terms joined by commas: agent=, model=, effort=, program=, files=, command=."


class _Manner(NamedTuple):
    """How a command carries a trial out."""

    jobs: int
    unregistered: bool
    as_json: bool


@command.command()
def tasks(
    check: Annotated[
        str | None,
        typer.Option(metavar="COMMAND", help="Runs the tests. {tests} is the commit's test files."),
    ] = None,
    setup: Annotated[str, typer.Option(metavar="COMMAND", help="Installs what the tests need.")] = "",
    count: Annotated[
        int, typer.Option(min=1, max=MAX_TASKS, metavar="N", help="How many tasks to make.")
    ] = 30,
    depth: Annotated[
        int, typer.Option(min=1, max=10**6, metavar="N", help="How many commits to look at.")
    ] = 500,
    time_limit: Annotated[
        int, typer.Option(min=1, max=LONGEST_TIME_LIMIT, metavar="SECONDS", help="For each command of a run.")
    ] = DEFAULT_TIME_LIMIT,
    sandbox: SandboxOption = SandboxKind.SRT,
    widen: WidenOption = False,
    as_json: JsonOption = False,
) -> None:
    """Make tasks from the commits that changed both source and tests. It runs no agent."""
    repository = Repository.around(Path.cwd())
    usual = " or ".join(shlex.join(["--setup", a, "--check", b]) for a, b in usual_commands(repository.root))
    if not (check and check.strip()):
        raise InputError(f"say how to run this project's tests. The usual way: nukez trial tasks {usual}")
    site, found = _open_site(load_settings(), repository, sandbox, widen), []
    remove_abandoned(site.settings.home)
    with _interruptible():
        for each in make_tasks(site, Rules("", check, setup, time_limit), count, depth):
            complain(report.making_line(each))
            found.append(each)
    made = [each for each in found if isinstance(each, Made)]
    dropped = [each for each in found if isinstance(each, Dropped)]
    notes = []
    if len(made) < count and repository.is_shallow():
        notes.append("This clone is shallow: `git fetch --unshallow` brings more commits.")
    if dropped and repository.has_submodules():
        notes.append("Submodules are empty in a run's copy, so a test that needs one fails.")
    if made and (repository.root / "package.json").exists():
        notes.append("Tell Jest or Vitest to skip .nukez, or they will also run the tasks' copies of tests.")
    if not made and any(each.reason == ALWAYS_PASSES for each in dropped):
        notes.append("A check that always passes can't judge: make sure that it runs the new tests.")
    elif not made and not setup and any(each.detail for each in dropped):
        notes.append(f"A copy has nothing installed, so it may need a setup: {usual}")
    if as_json:
        say_json(msgspec.to_builtins({"tasks": made, "dropped": dropped, "notes": notes}))
    if not made:
        why = f"dropped {', '.join(report.reasons(dropped))}" if dropped else "there is none with a parent"
        raise InputError(" ".join([f"no commit makes a task: {why}.", *notes]))
    if not as_json:
        say(*notes, *report.made_lines(made, dropped, tasks_folder(repository)))


@command.command()
def run(
    a: Annotated[str, typer.Argument(metavar="A", help=f"The set-up to compare with. {_ARM}")],
    b: Annotated[str, typer.Argument(metavar="B", help="The set-up in question.")],
    repeats: Annotated[
        int, typer.Option(min=1, max=MAX_REPEATS, metavar="N", help="Runs of each task in each arm.")
    ] = 2,
    jobs: JobsOption = 1,
    budget: BudgetOption = None,
    sandbox: SandboxOption = SandboxKind.SRT,
    widen: WidenOption = False,
    unregistered: UnregisteredOption = False,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Show the plan, ask, run it, and answer. Exits 5 if B is worse, and 3 if runs are missing."""
    settings, repository, dollars = load_settings(), Repository.around(Path.cwd()), _dollars(budget)
    project = _project_of(settings, repository)
    arms = _find_arms(settings, project, [parse_terms(a), parse_terms(b)])
    if not (found := read_tasks(tasks_folder(repository))):
        raise InputError(
            f"there are no tasks in {tasks_folder(repository)}: make some with `nukez trial tasks`"
        )
    site = _open_site(settings, repository, sandbox, widen)
    _propose(
        Proposal(site, project, arms, found, repeats, dollars), _Manner(jobs, unregistered, as_json), yes
    )


@command.command()
def resume(
    name: TrialArgument = None,
    jobs: JobsOption = 1,
    budget: BudgetOption = None,
    widen: WidenOption = False,
    unregistered: UnregisteredOption = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", hidden=True)] = False,  # its plan was agreed to
    as_json: JsonOption = False,
) -> None:
    """Make the runs that a trial lacks. A new budget counts what it has cost so far; `inf` is none."""
    settings = load_settings()
    trial = rounds_of(_choose(settings, name), Trials(settings.home))[-1]
    repository = Repository.around(Path(trial.details.repository))
    arms = _find_arms(settings, trial.details.project, trial.details.arms)
    for then, now in zip(trial.plan.arms, arms, strict=True):
        if changed := changed_terms(then, now):
            raise InputError(f"in {now}, {changed[0]} has changed since the plan: put it back, or start anew")
    site = _open_site(settings, repository, SandboxKind(trial.plan.sandbox), widen)
    check_bases(site, found := trial.tasks())
    with trial.running(), _interruptible():
        if budget is not None:
            trial.change(budget=_dollars(budget))
        Proof(settings, trial).restore_tries()
        if trial.missing():
            check_tools(site, found, complain)
    _carry_out(site, trial, arms, _Manner(jobs, unregistered, as_json))


@command.command()
def repeat(
    name: Annotated[str, typer.Argument(metavar="ID|FILE", help="Your trial, or anyone's evidence of one.")],
    own_arms: Annotated[
        list[str] | None,
        typer.Argument(metavar="[A B]", help="The arms on this machine, where the plan's name a path."),
    ] = None,
    jobs: JobsOption = 1,
    budget: BudgetOption = None,
    sandbox: Annotated[
        SandboxKind | None, typer.Option(help="Default: as in your own earlier trial.")
    ] = None,
    widen: WidenOption = False,
    unregistered: UnregisteredOption = False,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Run a trial's plan again: is an arm worse than it was? Exits 5 if so, or if B is worse than A."""
    settings = load_settings()
    terms = [parse_terms(each) for each in own_arms or ()]
    if len(terms) not in (0, 2):
        raise InputError("write both arms after the trial, or none")
    if _is_file(name):
        plan, tries = read_trial(user_path(name))
        earlier = Earlier(plan, [StoredTry(each.trial, dict(each.snapshot)) for each in tries])
        # A stranger's plan never turns the sandbox off.
        repository, kind = Repository.around(Path.cwd()), SandboxKind.SRT
        found = tasks_of(plan, read_tasks(tasks_folder(repository)))
        project = _project_of(settings, repository)
        terms, last_budget = terms or [*map(terms_of, plan.arms)], plan.limits.get("budget")
    else:
        old = Trials(settings.home).find(name)
        earlier, found, project = Earlier(old.plan, old.tries()), old.tasks(), old.details.project
        repository, kind = Repository.around(Path(old.details.repository)), SandboxKind(old.plan.sandbox)
        terms, last_budget = terms or [*old.details.arms], old.details.budget  # `resume` may have raised it
    arms = _find_arms(settings, project, terms)
    for then, now in zip(earlier.plan.arms, arms, strict=True):
        for term in changed_terms(then, now):
            complain(f"In {now}, {term} has changed since the earlier trial.")
    dollars = _dollars(last_budget if budget is None else budget)
    site = _open_site(settings, repository, sandbox or kind, widen)
    proposal = Proposal(site, project, arms, found, earlier.plan.repeats, dollars, earlier)
    _propose(proposal, _Manner(jobs, unregistered, as_json), yes)


@command.command()
def show(
    name: TrialArgument = None,
    evidence: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a file that anyone can verify.")
    ] = None,
    wait: WaitOption = 300.0,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a page, with each task's diffs.")
    ] = None,
    as_json: JsonOption = False,
    format: FormatOption = "text",
) -> None:
    """A trial's answer, with a row for each task. Exits as `run` does."""
    settings, saved, format = load_settings(), None, chosen_format(format, as_json)
    rounds = rounds_of(chosen := _choose(settings, name), Trials(settings.home))
    if format == "markdown":
        Exclusions(settings.home).refuse([chosen.details.project])
    if html:
        html = page_path(html, [evidence] if evidence else [])
        save_page(html, trial_page(rounds[0].answer(), report.trial_facts(rounds)), complain)
    if evidence:
        check_evidence_path(path := user_path(evidence))
        saved = save_evidence(path, Proof(settings, chosen if name else rounds[0]).evidence(wait, complain))
    _answer(rounds, format, with_tasks=True, evidence=saved)


def _is_file(name: str) -> bool:
    """An id is letters and digits, so anything else is meant as a file, even if there is none."""
    return not name.isalnum() or Path(name).is_file()


def _project_of(settings: Settings, repository: Repository) -> str:
    return settings.project or History(settings.home).project_for(repository.root)


def _choose(settings: Settings, name: str | None) -> Trial:
    trials, root = Trials(settings.home), None
    if name is not None:
        return trials.find(name)
    with suppress(InputError):
        root = Repository.around(Path.cwd()).root
    if not (found := trials.all(root)):
        raise InputError(
            f"there is no trial{' of this repository' * bool(root)} yet: see `nukez trial --help`"
        )
    return found[0]


def _dollars(budget: float | None) -> float | None:
    if budget is not None and not budget > 0:
        raise InputError("--budget must be more than 0")
    return None if budget == math.inf else budget


def _find_arms(
    settings: Settings, project: str, terms: Sequence[dict[str, str]]
) -> tuple[LocalArm, LocalArm]:
    usual = cache(partial(usual_agent, settings.home, project))
    return find_arm(terms[0], usual), find_arm(terms[1], usual)


def _open_site(settings: Settings, repository: Repository, kind: SandboxKind, widen: bool) -> Site:
    sandbox, widening, trials = Sandbox(kind), read_widening(repository.root), Trials(settings.home)
    opened, key = permissions(widening), agreement_key(repository.root, widening)
    if opened and kind is SandboxKind.SRT and not trials.remembers(AGREED, key):
        complain("This repository's .nukez.toml lets agents and the tasks' commands:")
        for each in opened:
            complain(f"  {each}")
        confirm("Allow that on this machine?", widen, "Nothing was run.", option="--widen")
        trials.remember(AGREED, key)
    site = Site(settings, repository, sandbox, Confinement(settings, repository, widening))
    site.test_sandbox()
    return site


def _propose(proposal: Proposal, manner: _Manner, yes: bool) -> NoReturn:
    registry = None if manner.unregistered else registry_for(proposal.site.settings, proposal.project)
    complain(*report.proposal_lines(proposal, manner.jobs, registry))
    confirm("Run this trial?", yes, "Nothing was run.")
    with _interruptible():
        trial = proposal.accept(complain)
    _carry_out(proposal.site, trial, proposal.arms, manner)


def _carry_out(site: Site, trial: Trial, arms: Sequence[LocalArm], manner: _Manner) -> NoReturn:
    trials, found, proof = Trials(site.settings.home), trial.tasks(), Proof(site.settings, trial)

    def tell(progress: Progress) -> None:
        complain(report.progress_line(trial, progress))
        proof.sign([progress.finished])

    complain(f"Trial {trial.id}. Ctrl-C stops it, and `nukez trial resume` goes on.")
    with trial.running(), _interruptible():
        if manner.unregistered:
            proof.do_without()
        with showing_records():
            proof.register(complain)
        try:
            stopped = Runner(Tries(site, trial, arms, found), manner.jobs, tell).run()
        except KeyboardInterrupt:
            stopped = "it was interrupted"
        proof.sign(trial.tries())  # among them, any that an interruption or a crash cut short
        rounds = rounds_of(trial, trials)
        if stopped:
            more = " --budget DOLLARS" * ("budget" in stopped)
            complain(f"The trial stopped: {stopped}. To go on: nukez trial resume {rounds[0].id}{more}")
        elif any(each.finding == "unconfirmed" for each in against_earlier(rounds)):
            complain("An arm seems worse than it was. A second round must confirm that.")
            _carry_out(site, confirming_round(trial, trials), arms, manner)
    _answer(rounds, "json" if manner.as_json else "text", with_tasks=False)


def _answer(
    rounds: Sequence[Trial], format: Format, *, with_tasks: bool, evidence: dict[str, Any] | None = None
) -> NoReturn:
    facts = report.trial_facts(rounds)
    lines = report.answer_lines(rounds[0], facts, with_tasks=with_tasks)
    value = facts | {"evidence": evidence} if evidence else facts
    say_as(format, value, report.answer_markdown(rounds[0], facts), lines)
    if evidence:
        tell_of_evidence(format, evidence)
    is_unanchored = evidence and evidence["unanchored"]
    findings = {each["finding"] for each in (facts, *facts.get("against_earlier", ()))}
    is_incomplete = is_unanchored or facts["missing"] or findings & {"incomplete", "unconfirmed"}
    raise typer.Exit(_WORSE if "worse" in findings else _INCOMPLETE if is_incomplete else 0)


@contextmanager
def _interruptible() -> Iterator[None]:
    """A cancelled job or a closed terminal clears up as Ctrl-C does, unless it is ignored, as under nohup."""
    numbers = [each for each in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(each) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
