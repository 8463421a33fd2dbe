"""The commits that changed a repository's instruction files.

A transcript names the folder, so its git settings may be a stranger's. Nothing here lets them run a program,
reach a remote or write a file.
"""

import logging
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct

from nukez_analysis.causes import FileCommit

from .projects import up_to_repository

logger = logging.getLogger(__name__)

_FILES = [f":(top,glob)**/{name}" for name in ("CLAUDE.md", "AGENTS.md", "GEMINI.md")]
_LOG = (
    *("log", "-z", "--format=%x01%h %at %ct %p", "--name-status", "--root", "--no-renames", "--no-relative"),
    *("--no-show-signature", "--no-ext-diff", "--no-textconv", "--no-color", "--encoding=UTF-8"),
)
# A branch's own commits date a change for whoever worked on it, and its merge does for everyone else.
_WALKS = (("--no-merges",), ("--merges", "--first-parent", "--diff-merges=first-parent"))
_HOW: dict[str, Literal["added", "removed"]] = {"A": "added", "D": "removed"}
_SECONDS = 3


class DatedCommit(Struct, frozen=True):
    change: FileCommit
    written_at: int
    committed_at: int  # later, if it was rebased


def repository_of(folder: str) -> Path | None:
    """The top of the repository that holds this folder, or held it before it was deleted."""
    top = up_to_repository(folder)[-1:]
    return top[0] if top and os.path.exists(top[0] / ".git") else None


def instruction_commits(repository: Path, since: float) -> list[DatedCommit]:
    """Those behind the present commit, the oldest first. Empty if git is missing, slow or refuses."""
    start = f"--max-age={max(0, int(since))}"
    logs = (_git(repository, *_LOG, *walk, start, "HEAD", "--", *_FILES) for walk in _WALKS)
    found = [each for log in logs for each in reversed([*_parse(log, repository)])]
    return sorted(found, key=lambda each: each.committed_at)


def _parse(log: str, repository: Path) -> Iterator[DatedCommit]:
    fields = (field.removeprefix("\n") for field in log.split("\0"))
    commit, times, is_whole = "", ["", ""], False
    for field in fields:
        if field.startswith("\x01"):
            commit, *times, parents = field[1:].split(" ", 3)
            # The oldest commit of a shallow clone seems to add every file.
            is_whole = bool(parents) or _git(repository, "rev-parse", "--is-shallow-repository") == "false\n"
        elif field and (path := next(fields, "")) and is_whole and all(map(str.isdecimal, times)):
            yield DatedCommit(FileCommit(commit, path, _HOW.get(field, "changed")), *map(int, times))


def _git(repository: Path, *arguments: str) -> str:
    if not (git := shutil.which("git")):
        return ""
    # Under a git hook, GIT_DIR names another repository. And a partial clone would fetch what it lacks.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
    command = [git, "--no-pager", "-c", "core.fsmonitor=", "-C", os.fspath(repository), *arguments]
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=environment,
            timeout=_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError) as error:
        logger.debug("%s", error)
        return ""
    return done.stdout.decode(errors="replace")
