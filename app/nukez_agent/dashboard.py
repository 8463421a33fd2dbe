"""A dashboard's data, from the signed texts that the service stores. It runs no detector.

A large one takes seconds, so it is worked out in a process of its own, where it can't hold up writes.
"""

import asyncio
import gc
import gzip
import json
import os
import sys
from contextlib import suppress

import msgspec

from nukez_analysis.session import Session, counted, of_team
from nukez_charts.names import Names
from nukez_charts.page_data import page_data
from nukez_protocol.errors import ProtocolError
from nukez_protocol.records import open_record
from nukez_protocol.roster import LoggedRecord, build_roster
from nukez_protocol.snapshot import parse_signed_text
from nukez_protocol.submission import Oev

from .errors import Unavailable

_MOST_IN_A_THREAD = 200  # signed texts. So few take less time than starting a process does
_OWNER = "owner"  # A locker's keys are one person's. A team's get their members' names from its roster.
_FAILED = "this dashboard could not be worked out: its operator should run `nukez-agent audit`"


class StoredSnapshot(msgspec.Struct, array_like=True):
    text: str
    signer: str
    log_index: int
    receipt_id: str


class StoredRecord(msgspec.Struct, array_like=True):
    text: str
    oev: Oev
    log_index: int


class Order(msgspec.Struct):
    """All that one dashboard is made from. Only a team has records."""

    snapshots: list[StoredSnapshot]
    records: list[StoredRecord]
    notes: dict[str, object]  # handed on to the page as they are
    now: float
    since: float
    before: float


async def work_out(order: Order) -> bytes:
    """The data as JSON, compressed with gzip. Cancelling this ends the process."""
    if len(order.snapshots) + len(order.records) <= _MOST_IN_A_THREAD:
        return await asyncio.to_thread(_document, order)
    pipe = asyncio.subprocess.PIPE
    # With -P, nothing is imported from the working folder.
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", __name__, stdin=pipe, stdout=pipe
    )
    try:
        document, _ = await process.communicate(msgspec.msgpack.encode(order))
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    if process.returncode:
        raise Unavailable(_FAILED)
    return document


def _document(order: Order) -> bytes:
    copies = (
        Session.parse(
            parse_signed_text(s.text), s.signer, _OWNER, receipt_id=s.receipt_id, log_index=s.log_index
        )
        for s in order.snapshots
    )
    try:
        # The signed records say who shares what, whatever the tables that were derived from them say.
        records = [LoggedRecord(open_record(each.text, each.oev), each.log_index) for each in order.records]
        roster = build_roster(records) if records else None
        sessions = of_team(roster, copies) if roster else counted(copies)
    except ProtocolError:
        raise Unavailable(_FAILED) from None
    data = page_data(sessions, order.now, Names(anonymize=False), roster, order.since, order.before)
    text = json.dumps(data | order.notes, separators=(",", ":"))
    return gzip.compress(text.encode(), compresslevel=1)


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(5)
    gc.disable()  # Nearly all that this process makes lives until it ends.
    sys.stdout.buffer.write(_document(msgspec.msgpack.decode(sys.stdin.buffer.read(), type=Order)))
