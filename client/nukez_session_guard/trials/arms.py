"""An arm as the user writes it, such as `agent=codex,effort=high`, and what it names on this machine."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import file_digest
from pathlib import Path

from nukez_analysis.comparison.selectors import Selector
from nukez_analysis.trials.plan import Arm

from ..agents.launching.command import CommandLauncher
from ..agents.launching.protocol import Launcher
from ..agents.launching.registry import LAUNCHERS
from ..errors import InputError
from ..history import History
from ..home.files import user_path
from .trees import File, hash_files, read_folder

PATH_TERMS = ("program", "files", "command")
TERMS = ("agent", "model", "effort", *PATH_TERMS)

_NAME = re.compile(r"\w[\w.:/@\[\]+-]{0,199}", re.ASCII)
_RECENT_SESSIONS = 200


@dataclass(frozen=True)
class LocalArm:
    terms: dict[str, str]  # with the agent named and each path in full, so that they mean the same later
    public: Arm  # as the plan has it
    launcher: Launcher
    program: Path
    files: dict[str, File]

    def __str__(self) -> str:
        return ",".join(f"{term}={value}" for term, value in self.terms.items())

    @property
    def is_command(self) -> bool:
        return "command" in self.terms


def parse_terms(text: str) -> dict[str, str]:
    terms: dict[str, str] = {}
    for term, value in Selector.split(text):
        if term not in TERMS:
            wanted = ", ".join(f"{term}=" for term in TERMS)
            raise InputError(f"{term!r} is no part of an arm: begin with one of {wanted}")
        if term in terms:
            raise InputError(f"{text!r} has {term}= twice")
        if not value:
            raise InputError(f"{term}= lacks a value")
        terms[term] = value
    return terms


def find_arm(terms: dict[str, str], usual_agent: Callable[[], str]) -> LocalArm:
    for term in ("model", "effort"):
        if term in terms and not _NAME.fullmatch(terms[term]):
            raise InputError(f"{term}={terms[term]!r} is no {term}'s name")
    paths = {term: _find_path(term, terms[term]) for term in PATH_TERMS if term in terms}
    launcher: Launcher
    if "command" in terms:
        if {"agent", "program"} & {*terms}:
            raise InputError("command= is an agent of its own, so it can't go with agent= or program=")
        agent, launcher, program = None, CommandLauncher(), paths["command"]
    else:
        agent = terms.get("agent") or usual_agent()
        if agent not in LAUNCHERS:
            raise InputError(
                f"agent={agent} is none of {', '.join(LAUNCHERS)}: start any other with command="
            )
        launcher = LAUNCHERS[agent]
        if "effort" in terms and not launcher.takes_effort:
            raise InputError(f"{agent} can't be given an effort")
        if not (found := paths.get("program") or shutil.which(launcher.program)):
            raise InputError(f"{launcher.program} is not on PATH: install {agent}, or name it with program=")
        program = Path(found).absolute()
    files = read_folder(paths["files"], follow_links=True) if "files" in paths else {}
    hashes = {term: hash_files(files) if term == "files" else _hash(path) for term, path in paths.items()}
    label = ",".join(f"{term}={hashes[term][:8] if term in hashes else it}" for term, it in terms.items())
    public = Arm(label, agent, model=terms.get("model"), effort=terms.get("effort"), **hashes)
    in_full = ({"agent": agent} if agent else {}) | terms | {term: str(path) for term, path in paths.items()}
    return LocalArm(in_full, public, launcher, program, files)


def usual_agent(home: Path, project: str) -> str:
    """The one most used in this project, or else the only one installed."""
    history = History(home)
    history.refresh()
    used = Counter(
        each.snapshot.agent.get("name") for each in history.recent(project, limit=_RECENT_SESSIONS)
    )
    installed = [name for name, launcher in LAUNCHERS.items() if shutil.which(launcher.program)]
    if most_used := next((name for name, _ in used.most_common() if name in LAUNCHERS), None):
        return most_used
    if len(installed) != 1:
        choices = " or ".join(f"agent={name}" for name in installed or LAUNCHERS)
        raise InputError(f"no agent has worked in {project} yet, so say which one to start: add {choices}")
    return installed[0]


def _find_path(term: str, value: str) -> Path:
    path = Path(os.path.abspath(user_path(value)))
    if term == "files":
        if not path.is_dir():
            raise InputError(f"files={value} is no folder")
        return path
    if not path.exists() and (on_path := shutil.which(value)):
        path = Path(on_path).absolute()
    if not path.is_file():
        raise InputError(f"{term}={value} is no file: name one program, without arguments")
    if not os.access(path, os.X_OK):
        raise InputError(f"{term}={value} is not executable: run `chmod +x` on it")
    return path


def _hash(program: Path) -> str:
    with program.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()
