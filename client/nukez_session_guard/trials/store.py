"""The trials of this machine, each in a folder of NUKEZ_HOME/trials.

trial.json      the plan, and what it stands for here
tasks/          the tasks as they were, so that later edits don't reach the trial
runs/RUN-TRY/   a try's diff and output. It is finished once it has try.json
"""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from nukez_analysis.prices import cost_usd
from nukez_analysis.trials.answer import TrialAnswer, answer_trial
from nukez_analysis.trials.plan import Plan
from nukez_analysis.trials.results import Results
from nukez_analysis.trials.tries import Try

from ..errors import InputError, StateError
from ..home.files import read_json, write_file
from .scratch import locked
from .tasks import Task, read_task
from .trees import remove

_ID = re.compile(r"[0-9a-f]{12}")
_DETAILS, _TRY = "trial.json", "try.json"
_Stored = TypeVar("_Stored")


class StoredTry(Try, frozen=True):
    reason: str | None = None  # why it is void
    lasted: float = 0  # in seconds, with its setup and check

    @property
    def cost(self) -> float | None:
        return cost_usd(self.snapshot)


class Earlier(Struct, frozen=True):
    """What a repeat is held against. It may be someone else's trial, so the repeat keeps a copy."""

    plan: Plan
    tries: list[StoredTry]


class Details(Struct, frozen=True, kw_only=True):
    version: Literal[1] = 1
    plan: Plan
    began: float
    repository: str
    project: str
    arms: tuple[dict[str, str], dict[str, str]]  # their terms
    tasks: list[str]  # their names, in the plan's order
    models: tuple[str | None, str | None] = (None, None)  # the one that must answer in each arm
    budget: float | None = None
    spent_before: float = 0  # on trying each arm, and on the round that this one confirms
    registry: str | None = None  # the service that has the plan
    unregistered: bool = False  # the user said that no service is to hear of it
    earlier: Earlier | None = None
    confirms: str | None = None  # the id of a repeat whose finding this round is to confirm


class Trial:
    def __init__(self, folder: Path) -> None:
        self.folder, self.id = folder, folder.name
        self.details = _load(folder / _DETAILS, Details)

    @property
    def plan(self) -> Plan:
        return self.details.plan

    def tasks(self) -> list[Task]:
        tasks = [read_task(self.folder / "tasks" / name) for name in self.details.tasks]
        if tuple(task.hash for task in tasks) != self.plan.tasks:
            raise StateError(f"the tasks in {self.folder / 'tasks'} are no longer those of the trial's plan")
        return tasks

    def tries(self) -> list[StoredTry]:
        tries = [_load(file, StoredTry) for file in self.folder.glob(f"runs/*/{_TRY}")]
        return sorted(tries, key=lambda each: (each.trial.run, each.trial.attempt))

    def answer(self) -> TrialAnswer:
        return answer_trial(self.plan, self.tries())

    def missing(self) -> list[int]:
        return Results(self.plan, self.tries()).missing

    def spent(self) -> float:
        return self.details.spent_before + sum(each.cost or 0 for each in self.tries())

    def try_folder(self, run: int, attempt: int) -> Path:
        return self.folder / "runs" / f"{run}-{attempt}"

    def unfinished(self) -> list[tuple[int, int]]:
        """The run and the number of each try that was begun, and has no outcome."""
        begun = (each for each in self.folder.glob("runs/[0-9]*-[0-9]*") if not (each / _TRY).exists())
        return [(int(run), int(attempt)) for run, attempt in (each.name.split("-") for each in begun)]

    def add(self, finished: StoredTry) -> None:
        _save(self.try_folder(finished.trial.run, finished.trial.attempt) / _TRY, finished)

    def change(self, **changes: object) -> None:
        self.details = msgspec.structs.replace(self.details, **changes)
        _save(self.folder / _DETAILS, self.details)

    @contextmanager
    def running(self) -> Iterator[None]:
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(self.folder))
            except BlockingIOError:
                raise InputError(f"trial {self.id} is running already, in another process") from None
            yield


class Trials:
    def __init__(self, home: Path) -> None:
        self._home, self._folder = home, home.resolve() / "trials"

    def create(self, details: Details, tasks: Sequence[Task]) -> Trial:
        folder = self._folder / details.plan.hash[:12]
        self._home.mkdir(mode=0o700, parents=True, exist_ok=True)
        for task in tasks:
            task.save(folder / "tasks")
        _save(folder / _DETAILS, details)  # last, since this is what makes the folder a trial
        return Trial(folder)

    def all(self, repository: Path | None = None) -> list[Trial]:
        """The newest first."""
        trials = (Trial(self._folder / name) for name in self._ids())
        wanted = (each for each in trials if repository in (None, Path(each.details.repository)))
        return sorted(wanted, key=lambda each: -each.details.began)

    def find(self, name: str) -> Trial:
        """By its id, or the start of it."""
        fitting = [each for each in self._ids() if name and each.startswith(name[:12])]
        if len(fitting) > 1:
            raise InputError(f"{name} begins the ids of {len(fitting)} trials: write more of it")
        if not fitting:
            newest = ", ".join(each.id for each in self.all()[:5])
            raise InputError(f"there is no trial {name}" + f": the newest are {newest}" * bool(newest))
        return Trial(self._folder / fitting[0])

    def new_log_folder(self, task: str) -> Path:
        """For the output of a commit's commands, while it is tried as a task and if it is dropped."""
        remove(folder := self._folder / "dropped" / task)
        folder.mkdir(parents=True)
        return folder

    def remembers(self, kind: str, key: str) -> bool:
        return (self._folder / kind / key).exists()

    def remember(self, kind: str, key: str) -> None:
        """Note a fact about this machine, such as that the task with some hash was tried here."""
        write_file(self._folder / kind / key, b"")

    def _ids(self) -> list[str]:
        names = os.listdir(self._folder) if self._folder.is_dir() else []
        return [name for name in names if _ID.fullmatch(name) and (self._folder / name / _DETAILS).exists()]


def _save(file: Path, value: Struct) -> None:
    write_file(file, json.dumps(msgspec.to_builtins(value)).encode() + b"\n")


def _load(file: Path, kind: type[_Stored]) -> _Stored:
    try:
        return msgspec.convert(read_json(file), kind)
    except msgspec.ValidationError as error:
        raise StateError(f"{file} is damaged, or from a newer release: {error}") from None
