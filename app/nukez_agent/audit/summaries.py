"""Checking the summaries that listings read against the entries."""

from ..errors import AuditFailure
from ..settings import Settings
from ..storage.database import Database
from ..storage.summary_checks import list_summaries, summary_holds

_PAGE = 1000


async def audit_summaries(settings: Settings) -> None:
    # No time limit: one statement reads a whole locker.
    async with Database(settings, statement_seconds=None) as database, database.reading() as connection:
        after = b""
        while page := await list_summaries(connection, after, _PAGE):
            for summary_id, locker in page:
                if not await summary_holds(connection, summary_id):
                    raise AuditFailure(
                        f"a summary of locker_{locker.hex()} does not match its snapshots: empty the tables "
                        "summaries, summary_sessions and summary_projects, which the service fills again"
                    )
            after = page[-1][0]
