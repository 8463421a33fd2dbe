"""The steps of an audit, in order."""

from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from nukez_analysis.words import count
from nukez_protocol import LogKey, ProtocolError, check_checkpoint

from ..anchoring import open_readers
from ..errors import AuditFailure, SetupError
from ..log.continuity import Published, check_history
from ..settings import Settings
from ..storage.database import Connection, Database
from ..storage.entries import read_last_index
from ..storage.head import Head, find_head, read_head
from ..storage.migrate import require_current_schema
from .anchors import audit_anchors, audit_history
from .entries import audit_entries
from .summaries import audit_summaries


class Report(NamedTuple):
    log_key: str
    entries: int
    root: str
    anchors: int
    anchors_confirmed: int

    def summary(self) -> str:
        entries, anchors = count(self.entries, "entry"), count(self.anchors, "anchor")
        unconfirmed = self.anchors - self.anchors_confirmed
        return (
            f"Passed: {entries}, each as signed or rightly erased, with the root {self.root}\n"
            f"that {self.log_key} signed.\n"
            f"The tree matches {anchors}, and a node confirmed {self.anchors_confirmed:,}."
            + (f" That leaves {unconfirmed:,} not checked on chain." if unconfirmed else "")
        )


def progress_bar() -> Progress:
    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    return Progress(*columns, console=Console(stderr=True), refresh_per_second=2)


async def audit_log(settings: Settings, progress: Progress, *, ask_chains: bool = True) -> Report:
    """Raises AuditFailure at the first fault."""
    async with Database(settings) as database:
        await require_current_schema(database)
        async with database.reading() as connection:
            head = await _signed_head(connection)

        await audit_entries(
            database, head, partial(progress.advance, progress.add_task("Entries", total=head.size))
        )
        async with database.reading() as connection:
            await _audit_extent(connection, settings, LogKey.parse(head.log_key))
        await audit_summaries(settings)

        with ExitStack() as stack:
            readers = stack.enter_context(open_readers(settings)) if ask_chains else []
            task = progress.add_task("Anchors", total=None)
            by_chain = {reader.chain: reader for reader in readers}
            anchors, confirmed = await audit_anchors(
                database, head.origin, by_chain, partial(progress.advance, task)
            )
            progress.update(task, total=anchors)
            for reader in readers:
                await audit_history(database, head.origin, reader)
    return Report(head.log_key, head.size, head.signed.root.hex(), anchors, confirmed)


async def _signed_head(connection: Connection) -> Head:
    head = await find_head(connection)
    if head is None:
        if await read_last_index(connection) is not None:
            raise AuditFailure("the database holds entries, but its head is missing")
        raise SetupError("this database holds no log yet: `nukez-agent serve` begins one")
    try:
        signed, _ = check_checkpoint(head.checkpoint, [LogKey.parse(head.log_key)])
    except ProtocolError as error:
        raise AuditFailure(f"the head's checkpoint is bad: {error}") from None
    if signed.size != head.size:
        raise AuditFailure(f"the head's size is {head.size}, but its checkpoint covers {signed.size}")
    return head


async def _audit_extent(connection: Connection, settings: Settings, key: LogKey) -> None:
    """The log is neither longer nor shorter than it should be. It may grow, so the head is read last."""
    published = Published(settings.data_dir, key).checkpoint
    last = await read_last_index(connection)
    head = await read_head(connection)
    if last is not None and last >= head.size:
        raise AuditFailure(f"entry {last} is stored, but the checkpoint covers {count(head.size, 'entry')}")
    if head.conflict is not None:
        raise AuditFailure(f"writes are stopped, because {head.conflict}")
    await check_history(connection, head, published, "published")
