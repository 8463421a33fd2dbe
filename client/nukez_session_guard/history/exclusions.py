"""The projects that stay on this machine: those named with `nukez exclude`, or by a `.nukez.toml`."""

import os
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import Struct

from ..errors import InputError
from ..home.database import Database
from .projects import check_name, forbidding_file, load_aliases, project_name, resolve_alias
from .schema import MIGRATIONS as HISTORY_MIGRATIONS

_BY_COMMAND = b""

_MIGRATIONS = [
    (
        "CREATE TABLE excluded (project TEXT NOT NULL, file BLOB NOT NULL, PRIMARY KEY (project, file))",
        # Where each project's sessions ran, whatever the folder itself would be called.
        "CREATE TABLE folders (project TEXT NOT NULL, folder BLOB NOT NULL, PRIMARY KEY (project, folder))",
    )
]


class Exclusion(Struct, frozen=True):
    project: str
    file: Path | None
    """The `.nukez.toml` that excludes it, or None if the command does."""


class Exclusions:
    """Names that aliases have merged are one project, so excluding one of them excludes all."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._database = Database(home / "exclusions.db", _MIGRATIONS)

    def add(self, project: str) -> None:
        self._database.write("REPLACE INTO excluded VALUES (?, ?)", check_name(project), _BY_COMMAND)

    def remove(self, project: str) -> None:
        """Let it be sent again. A `.nukez.toml` that still forbids that goes on excluding it."""
        names = [[name] for name in self._all_names([check_name(project)])]
        self._database.write_each("DELETE FROM excluded WHERE project = ?", names)

    def note_folders(self, places: Iterable[tuple[str, str]]) -> None:
        """Note each (project, folder) in which a session ran, so that a `.nukez.toml` there applies to it."""
        rows = {(project, os.fsencode(folder)) for project, folder in places if folder}
        query = "SELECT 1 FROM folders WHERE project = ? AND folder = ?"
        if len(rows) > 1 or any(not self._database.value(query, *row) for row in rows):
            self._database.write_each("INSERT OR IGNORE INTO folders VALUES (?, ?)", rows)

    def covers(self, project: str) -> bool:
        return bool(self.among([project]))

    def remembering(self) -> Callable[[str], bool]:
        """`covers`, for one pass over many sessions: it looks each project up once."""
        return cache(self.covers)

    def refuse(self, projects: Collection[str]) -> None:
        """For output that is made to be passed on, such as Markdown."""
        if excluded := self.among(projects):
            raise InputError(
                f"{min(excluded)} is excluded, and this format is for sharing: leave out --format"
            )

    def among(self, projects: Collection[str]) -> set[str]:
        """Those of `projects` that are excluded."""
        aliases = load_aliases(self._home)
        excluded = {resolve_alias(each.project, aliases) for each in self.find(projects)} if projects else ()
        return {project for project in projects if resolve_alias(project, aliases) in excluded}

    def find(self, projects: Collection[str] | None = None) -> list[Exclusion]:
        """Why each of these projects, or of all, is excluded. It reads their `.nukez.toml` files afresh.

        A file that has gone still counts, or a checkout of an older branch would send the whole project.
        """
        names = None if projects is None else self._all_names(projects)
        forbidding = cache(forbidding_file)
        stored = {
            (project, os.fsdecode(file))
            for project, file in _rows_of(self._database, "excluded", "file", names)
        }
        found = {(project, file) for project, folder in self._folders(names) if (file := forbidding(folder))}
        lifted = {
            (project, file)
            for project, file in stored
            if os.path.isfile(file) and forbidding(os.path.dirname(file)) != file
        }
        for project, file in found - stored:
            self._database.write("REPLACE INTO excluded VALUES (?, ?)", project, os.fsencode(file))
        for project, file in lifted:
            query = "DELETE FROM excluded WHERE project = ? AND file = ?"
            self._database.write(query, project, os.fsencode(file))
        return [
            Exclusion(name, Path(file) if file else None) for name, file in sorted(stored - lifted | found)
        ]

    def _folders(self, names: set[str] | None) -> set[tuple[str, str]]:
        history = Database(self._home / "history.db", HISTORY_MIGRATIONS)
        rows = _rows_of(self._database, "folders", "folder", names) + _rows_of(
            history, "folders", "cwd", names
        )
        with suppress(OSError, InputError):  # the working folder, where no session may have run yet
            if forbidding_file(here := os.getcwd()) and (names is None or project_name(here) in names):
                rows.append((project_name(here), here))
        return {(project, os.fsdecode(folder)) for project, folder in rows}

    def _all_names(self, projects: Collection[str]) -> set[str]:
        aliases = load_aliases(self._home)
        merged = {resolve_alias(project, aliases) for project in projects}
        return merged | {name for name in aliases if resolve_alias(name, aliases) in merged}


def _rows_of(database: Database, table: str, column: str, names: set[str] | None) -> list[tuple[str, Any]]:
    """The project and one more column of a table, for the projects with these names or for all."""
    condition = "true" if names is None else f"project IN ({', '.join('?' * len(names))})"
    # A name that is no text is read too, and reported as damage: passing over it would send its project.
    query = f"SELECT project, {column} FROM {table} WHERE {condition} OR project >= x''"
    return database.typed(tuple[str, Any], query, *names or ())
