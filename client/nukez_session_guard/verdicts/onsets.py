"""Adds to a finding what only this machine knows of its onset: the set-up's names, and the git history."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from msgspec import structs

from nukez_analysis.causes import READER, AgentChange, FileCommit, commits_in_words
from nukez_analysis.setups import HASHED_PARTS, INSTRUCTIONS

from ..drift.report import DriftAlert
from ..errors import NukezError
from ..history import History
from ..history.commits import DatedCommit, instruction_commits, repository_of
from ..history.setups import SetupChange

_SESSIONS_ASKED = 20  # for a folder of the project that still exists


class Onsets:
    """One project's. A running session is judged at every call, so each thing is looked up only once."""

    def __init__(self, home: Path, project: str) -> None:
        self._history, self._project = History(home), project
        self._setup_changes = cache(self._history.setup_changes)
        self._commits_since = cache(self._find_commits)

    def complete(self, finding: DriftAlert) -> DriftAlert:
        if all(finding.sides) and not any(change.field == READER for change in finding.changes):
            with suppress(NukezError, OSError):  # the verdict stands without the names
                return replace(finding, changes=self._changes(finding))
        return finding

    def _changes(self, finding: DriftAlert) -> tuple[AgentChange, ...]:
        changes = {change.field: change for change in finding.changes}
        if commits := self._commits(finding):
            found = changes.get(INSTRUCTIONS) or AgentChange(INSTRUCTIONS, "", "")
            changes[INSTRUCTIONS] = structs.replace(found, commits=commits)
        return tuple(
            self._named(change, finding) if change.field in HASHED_PARTS else change
            for change in changes.values()
        )

    def _named(self, change: AgentChange, finding: DriftAlert) -> AgentChange:
        """A commit says more of a file than two sessions' set-ups do."""
        committed = commits_in_words(change.commits)
        others = (
            str(each)
            for each in self._between(change, finding)
            if not any(f"/{path}".endswith(f"/{each.name}") for path in committed)
        )
        return structs.replace(change, details=(*committed.values(), *others))

    def _between(self, change: AgentChange, finding: DriftAlert) -> list[SetupChange]:
        old, new = (
            [each.session_id for each in side if each.hash_of(change.field) == value]
            for side, value in zip(finding.sides, (change.before, change.after), strict=True)
        )
        found = self._setup_changes(old[-1], new[0]) if old and new else []
        return [each for each in found if each.part == change.field]

    def _commits(self, finding: DriftAlert) -> tuple[FileCommit, ...]:
        """With one session to spare on each side, since a file is often committed after it was first used."""
        before, after = finding.sides
        if finding.onset_known:
            before, after = before[-2:], after[:2]
        start, end = before[0].started_at, max(after[0].ended_at, after[-1].started_at)
        return tuple(
            each.change
            for each in self._commits_since(start, after[0].session_id)
            if start <= each.written_at <= end or start <= each.committed_at <= end
        )

    def _find_commits(self, since: float, session_id: str) -> list[DatedCommit]:
        repository = self._repository(session_id)
        return instruction_commits(repository, since) if repository else []

    def _repository(self, session_id: str) -> Path | None:
        """This session's, else a later one's, else the working folder's if that is the project's."""
        recent = self._history.recent(self._project, limit=_SESSIONS_ASKED)
        for session in filter(None, (self._history.session(session_id), *reversed(recent))):
            if repository := repository_of(session.cwd):
                return repository
        here = os.getcwd()
        return repository_of(here) if self._history.project_for(here) == self._project else None
