"""A team with a history that a seed decides, made with the commands that people use.

What each project's state and count should be is worked out here from the plan alone, with none of our rules.
"""

import random
import time
from dataclasses import dataclass, field

from nukez_session_guard.home.settings import save_settings

from .machines import DAY, Machine
from .other_agents import save_lines
from .teams import Crew, succeed

PROJECTS = ("orchard", "mill")
AGENTS = ("alpha", "beta")
FATES = ("renames", "rotates", "is removed", "resets", "erases")

_CAREFUL, _HASTY = (18, 3), (4, 12)  # reads and edits
_HABITS = [
    ("learning", [_CAREFUL] * 3),
    ("steady", [_CAREFUL] * 10),  # the last of these completes the baseline
    ("steady", [_CAREFUL] * 13),
    ("drifting", [_CAREFUL] * 12 + [_HASTY] * 5),
]
_DAYS_SILENT = (
    0.01,
    0.01,
    3,
    9,
    12,
    22,
)  # no two are near a week apart, so that an erased session tips nothing
_HOURS_APART = 2


@dataclass
class Work:
    """One member's sessions with one agent on one project."""

    member: str
    project: str
    agent: str
    state: str
    days_silent: float
    transcripts: list
    erased: int = 0


@dataclass
class History:
    crew: Crew
    machines: dict = field(default_factory=dict)
    fates: dict = field(default_factory=dict)
    work: list = field(default_factory=list)

    def own(self, member):
        """Each project's state and number of sessions, on this member's machine and in their locker."""
        mine = [each for each in self.work if each.member == member]
        return _by_project(mine)

    def erased(self, member):
        """How many more sessions each project has on that machine alone."""
        mine = [each for each in self.work if each.member == member]
        return {name: sum(each.erased for each in mine if each.project == name) for name in self.own(member)}

    def shared(self):
        """The same for the team."""
        present = [each for each in self.work if self.fates[each.member] != "is removed"]
        projects = _by_project(present)
        return {
            name: (state if name in worked_this_week(present) else "silent", count)
            for name, (state, count) in projects.items()
        }


def worked_this_week(work):
    return {each.project for each in work if each.days_silent < 7}


def make_history(seed, folder, url):
    chance = random.Random(seed)
    (folder / "machines").mkdir()
    history = History(Crew(Machine(folder / "lead", url), folder / "machines"))
    history.machines["lead"], history.fates["lead"] = history.crew.lead, chance.choice(["stays", "resets"])
    for number in range(2):  # five seeds in a row give each of these two every fate
        member = f"member-{number}"
        history.machines[member] = history.crew.admit(member, "--all")
        history.fates[member] = FATES[(seed + 2 * number) % len(FATES)]
    for member in history.machines:
        pairs = chance.sample(
            [(project, agent) for project in PROJECTS for agent in AGENTS], chance.randint(1, 3)
        )
        own = [_plan(chance, folder / member, member, project, agent) for project, agent in pairs]
        history.work += own
        _live(chance, history, member, own)
    return history


def _plan(chance, folder, member, project, agent):
    (state, habits), days = chance.choice(_HABITS), chance.choice(_DAYS_SILENT)
    paths = []
    for number, (reads, edits) in enumerate(habits):
        name = f"{member}-{project}-{agent}-{number}"
        start = time.time() - days * DAY - (len(habits) - 1 - number) * _HOURS_APART * 3600
        calls = [("read", at) for at in range(reads)] + [("edit", at % reads) for at in range(edits)]
        header = {"nukez": 1, "session_id": name, "cwd": f"/work/{project}", "agent": {"name": agent}}
        events = [
            {"type": kind, "path": f"{file}.py", "time": start + at} for at, (kind, file) in enumerate(calls)
        ]
        paths.append(save_lines(folder / "transcripts" / f"{name}.jsonl", [header, *events]))
    return Work(member, project, agent, state, days, paths)


def _live(chance, history, member, own):
    """Attest the member's sessions in three batches of any order, and let their fate befall them."""
    machine, fate = history.machines[member], history.fates[member]
    paths = [path for each in own for path in each.transcripts]
    chance.shuffle(paths)
    rotates_after = chance.randrange(3) if fate == "rotates" else None
    for batch in range(3):
        succeed(machine, "scan", *paths[batch::3], "--attest")
        if batch == rotates_after:
            succeed(machine, "key", "rotate", "--yes", "--invite", history.crew.invite(member))
    chosen = chance.choice(own)
    if fate in ("resets", "erases") and member != "member-0":  # as one who only ever sends by hand
        save_settings(machine.home, agreed=None)
    if fate == "is removed":
        succeed(history.crew.lead, "team", "remove", member)
    if fate in ("resets", "rotates"):
        succeed(machine, "baseline", "reset", "--project", chosen.project, "--agent", chosen.agent, "--yes")
        chosen.state = "learning"
    if fate == "renames":  # the sessions are signed again, and the service keeps them under both names
        succeed(machine, "scan", *paths, "--alias", f"{chosen.project}=grove", "--attest")
        for each in [each for each in own if each.project == chosen.project]:
            each.project = "grove"
    if fate == "erases":
        for path in (chosen.transcripts[-1], chance.choice(chosen.transcripts[:-1])):
            succeed(machine, "erase", "--session", path.stem, "--yes")
            chosen.erased += 1
    for path in chance.sample(paths, len(paths) // 3):  # as an agent does after a month
        path.unlink()


def _by_project(work):
    projects = {}
    for name in {each.project for each in work}:
        here = [each for each in work if each.project == name]
        latest = min(each.days_silent for each in here)
        states = {each.state for each in here if each.days_silent < (7 if latest < 7 else latest + 7)}
        state = next(word for word in ("drifting", "steady", "learning") if word in states)
        projects[name] = (state, sum(len(each.transcripts) - each.erased for each in here))
    return projects
