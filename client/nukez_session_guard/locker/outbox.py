"""The snapshots that are signed and not yet delivered."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

from nukez_protocol import Submission
from nukez_protocol.submission import Oev

from ..home.settings import Settings
from .schema import State, open_database, read_snapshot, store_snapshot


@dataclass(frozen=True)
class SetAside:
    receipt_id: str
    project: str
    session: str
    reason: str


@dataclass(frozen=True)
class Trouble:
    """Why the last delivery to a service stopped, when, and until when it asked to be left alone."""

    error: str
    at: float
    until: float


class Outbox:
    def __init__(self, settings: Settings) -> None:
        self._database = open_database(settings.home)
        self._service = settings.url

    def add(self, submission: Submission) -> None:
        """Put what is already signed in the outbox, even if it has been sent before."""
        with self._database.writing() as connection:
            store_snapshot(connection, submission, "waiting")

    def queue_all_again(self) -> None:
        """Put every snapshot back in the outbox, for a new service or origin."""
        self._database.write(
            "UPDATE snapshots SET state = 'waiting', reason = NULL, queued_at = ? WHERE state != 'waiting'",
            time.time(),
        )

    def waiting(self, limit: int, only: str | None = None) -> list[Submission]:
        """The oldest snapshots in the outbox, or `only` the one with that receipt id."""
        return self._database.decoded(
            lambda text, *oev: Submission(text, read_snapshot(text, oev[0]), Oev(*oev)),
            "SELECT signed_text, content_hash, signer, signature FROM snapshots"
            " WHERE state = 'waiting' AND receipt_id = coalesce(?, receipt_id) ORDER BY id LIMIT ?",
            only,
            limit,
        )

    def count(self, state: State) -> int:
        return int(self._database.value("SELECT count(*) FROM snapshots WHERE state = ?", state) or 0)

    def waiting_since(self) -> float | None:
        """When the oldest snapshot in the outbox was put there."""
        since: float | None = self._database.value(
            "SELECT min(queued_at) FROM snapshots WHERE state = 'waiting'"
        )
        return since

    def state(self, receipt_id: str) -> State | None:
        state: State | None = self._database.value(
            "SELECT state FROM snapshots WHERE receipt_id = ?", receipt_id
        )
        return state

    def set_aside(self, reasons: Mapping[str, str]) -> None:
        """Take what the service refused for good out of the outbox, by receipt id."""
        with self._database.writing() as connection:
            connection.executemany(
                "UPDATE snapshots SET state = 'set_aside', reason = ? WHERE receipt_id = ?",
                [(reason, receipt_id) for receipt_id, reason in reasons.items()],
            )

    def refused(self) -> list[SetAside]:
        query = (
            "SELECT receipt_id, project, session, reason FROM snapshots WHERE state = 'set_aside' ORDER BY id"
        )
        return [SetAside(*row) for row in self._database.rows(query)]

    def trouble(self) -> Trouble | None:
        rows = self._database.rows("SELECT error, at, until FROM trouble WHERE service = ?", self._service)
        return Trouble(*rows[0]) if rows else None

    def note_trouble(self, trouble: Trouble | None) -> None:
        if trouble:
            values = (self._service, trouble.error, trouble.at, trouble.until)
            self._database.write("REPLACE INTO trouble VALUES (?, ?, ?, ?)", *values)
        else:
            self._database.write("DELETE FROM trouble WHERE service = ?", self._service)
