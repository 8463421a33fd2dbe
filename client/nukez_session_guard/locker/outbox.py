"""The snapshots that are signed and not yet delivered. Each waits for the service that it was signed for."""

import json
import time
from collections.abc import Collection, Container, Mapping
from typing import Literal

from msgspec import Struct

from nukez_protocol import LogKey, Submission

from ..history.exclusions import Exclusions
from ..home.settings import Settings, load_settings
from .consent import Consent
from .erased import ErasedIds
from .schema import State, open_database, read_submission, store_snapshot

# Conditions on a snapshot. ?1 is a state, ?2 the projects that may be sent, and ?3 this service.
_CLAIMABLE = "state = ?1 AND project IN (SELECT value FROM json_each(?2))"
_DELIVERABLE = f"{_CLAIMABLE} AND service = ?3"

# The projects that have a snapshot in a state. Unlike SELECT DISTINCT, it reads one row of each.
_PROJECTS = """WITH RECURSIVE found(project) AS (
    SELECT min(project) FROM snapshots WHERE state = ?1 UNION ALL
    SELECT (SELECT min(project) FROM snapshots WHERE state = ?1 AND project > found.project)
    FROM found WHERE project IS NOT NULL) SELECT project FROM found"""


class SetAside(Struct, frozen=True):
    receipt_id: str
    project: str
    session: str
    reason: str


class Trouble(Struct, frozen=True):
    """Why the last delivery to a service stopped, when, and until when it asked to be left alone."""

    error: str
    at: float
    until: float


class Outbox:
    """The outbox as the service at `settings.url` sees it.

    Every snapshot that is sent comes from `waiting`, and every project that a request names has passed
    `may_name`. So this class alone holds what leaves the machine to the user's `Consent`.
    """

    def __init__(self, settings: Settings) -> None:
        self._home = settings.home
        self._database = open_database(settings.home)
        self._exclusions = Exclusions(settings.home)
        self._consent = Consent(settings)
        self._service = settings.url

    def waiting(self, limit: int, only: str | None = None) -> list[Submission]:
        """The oldest snapshots that may go to this service, or `only` the one with that receipt id.

        To name one snapshot is to agree to send it, so only an exclusion holds that one back.
        """
        return self._database.decoded(
            read_submission,
            f"""SELECT receipt_id, signed_text, content_hash, signer, signature FROM snapshots WHERE id IN (
                SELECT id FROM snapshots WHERE {_DELIVERABLE}
                    AND (?4 IS NULL OR receipt_id = ?4) ORDER BY id LIMIT ?5)
            ORDER BY id""",
            *self._deliverable("waiting", named=only is not None),
            only,
            limit,
        )

    def may_name(self, project: str) -> bool:
        """Whether a request to this service may hold the project's name."""
        return not self._consent.withheld([project])

    def goes_here(self, receipt_id: str) -> bool:
        """Whether that snapshot went to this service, or waits for it."""
        query = """SELECT 1 FROM snapshots
            WHERE receipt_id = ? AND state IN ('waiting', 'delivered') AND service = ?"""
        return bool(self._database.value(query, receipt_id, self._service))

    def add(self, *submissions: Submission) -> None:
        """Put what is already signed in the outbox, even if it has been sent before."""
        with self._database.writing() as connection:
            for submission in submissions:
                store_snapshot(connection, submission, "waiting", self._service)

    def claim(
        self, *, again: bool = False, unless_in: LogKey | None = None, only: Collection[str] | None = None
    ) -> None:
        """Have what waits for any service go to this one, as far as the user's consent allows.

        With `again`, so does what was delivered or refused, unless the log of `unless_in` has it.
        `only` limits all this to projects that the user has just named for this service.
        """
        if not self._database.path.exists():
            return
        states = ("waiting", "delivered", "set_aside") if again else ("waiting",)
        projects = {project for state in states for project in self._projects(state)}
        projects -= self._consent.withheld(projects)
        if only is None and not self._consent.given:
            # Moving to another address must not undo the saved service's scope.
            projects -= Consent(load_settings(home=self._home, environ={})).private(projects)
        self._database.write(
            f"""UPDATE snapshots SET state = 'waiting', reason = NULL, service = ?3,
                queued_at = iif(state = 'waiting', queued_at, ?1)
            WHERE {"state != 'erased'" if again else "state = 'waiting' AND service != ?3"}
                AND project IN (SELECT value FROM json_each(?4))
                AND (state = 'waiting' OR NOT EXISTS (
                    SELECT 1 FROM receipts WHERE receipt_id = snapshots.receipt_id AND log_key = ?2))""",
            time.time(),
            unless_in and str(unless_in),
            self._service,
            json.dumps(sorted(projects if only is None else projects.intersection(only))),
        )

    def sessions(self) -> list[tuple[str, str]]:
        """The project and id of every session that `claim` could send."""
        return self._database.rows("SELECT project, session FROM sessions")

    def erased_sessions(self) -> Container[str]:
        """The ids of the sessions that were erased, under whichever project's name."""
        return ErasedIds(mark for (mark,) in self._database.rows("SELECT mark FROM erased_sessions"))

    def count(self, state: State, *, any_service: bool = True) -> int:
        """How many there are, but for those that stay on this machine."""
        condition = _CLAIMABLE if any_service else _DELIVERABLE
        values = self._claimable(state) if any_service else self._deliverable(state)
        return int(self._database.value(f"SELECT count(*) FROM snapshots WHERE {condition}", *values) or 0)

    def held_back(self) -> int:
        """How many undelivered snapshots stay on this machine: excluded, or outside the scope."""
        total = self._database.value("SELECT count(*) FROM snapshots WHERE state = 'waiting'")
        return int(total or 0) - self.count("waiting")

    def waiting_since(self) -> float | None:
        """When the oldest snapshot that counts as waiting was put in the outbox."""
        query = f"SELECT min(queued_at) FROM snapshots WHERE {_CLAIMABLE}"
        rows = self._database.typed(tuple[float | None], query, *self._claimable("waiting"))
        return rows[0][0] if rows else None

    def state(self, receipt_id: str) -> State | Literal["excluded"] | None:
        """A waiting snapshot that has to stay on this machine is `excluded`."""
        query = "SELECT state, project FROM snapshots WHERE receipt_id = ?"
        for state, project in self._database.rows(query, receipt_id):
            return "excluded" if state == "waiting" and not self.may_name(project) else state
        return None

    def set_aside(self, reasons: Mapping[str, str]) -> None:
        """Take what the service refused for good out of the outbox, by receipt id."""
        self._database.write_each(
            "UPDATE snapshots SET state = 'set_aside', reason = ? WHERE receipt_id = ? AND state != 'erased'",
            [(reason, receipt_id) for receipt_id, reason in reasons.items()],
        )

    def refused(self) -> list[SetAside]:
        query = f"SELECT receipt_id, project, session, reason FROM snapshots WHERE {_CLAIMABLE} ORDER BY id"
        return self._database.decoded(SetAside, query, *self._claimable("set_aside"))

    def trouble(self) -> Trouble | None:
        return self._database.first(
            Trouble, "SELECT error, at, until FROM trouble WHERE service = ?", self._service
        )

    def note_trouble(self, trouble: Trouble | None) -> None:
        if trouble:
            values = (self._service, trouble.error, trouble.at, trouble.until)
            self._database.write("REPLACE INTO trouble VALUES (?, ?, ?, ?)", *values)
        else:
            self._database.write("DELETE FROM trouble WHERE service = ?", self._service)

    def _projects(self, state: str) -> set[str]:
        rows = self._database.typed(tuple[str | None], _PROJECTS, state)
        return {project for (project,) in rows if project is not None}

    def _claimable(self, state: State, *, named: bool = False) -> tuple[str, str]:
        """The parameters ?1 and ?2 of the conditions above."""
        projects = self._projects(state)
        withheld = self._exclusions.among(projects) if named else self._consent.withheld(projects)
        return state, json.dumps(sorted(projects - withheld))

    def _deliverable(self, state: State, *, named: bool = False) -> tuple[str, ...]:
        return *self._claimable(state, named=named), self._service
