"""Records: sending one, reading a listing of them, and keeping those that were signed here."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Literal

from nukez_protocol import LogKey
from nukez_protocol.records import Erase, Record, Retire, open_record
from nukez_protocol.roster import LoggedRecord
from nukez_protocol.submission import Oev

from ..errors import ServiceError, VerificationError
from ..history.exclusions import Exclusions
from ..home.database import Database
from ..home.settings import Settings
from ..service.client import ServiceClient
from ..verification.history import check_history
from ..verification.proofs import check_record_receipt
from ..verification.trust import Pins

_MIGRATIONS = [
    (
        """CREATE TABLE records (
            signed_text TEXT NOT NULL, content_hash TEXT NOT NULL, signer TEXT NOT NULL,
            signature TEXT NOT NULL, UNIQUE (content_hash, signer))""",
    )
]

on_record_sent: ContextVar[Callable[[Record], None]] = ContextVar("on_record_sent", default=lambda _: None)
"""Hears of each record that a service logs for the command under way."""


class SignedRecords:
    """Our own records that a service has logged, kept to send again if it loses them."""

    def __init__(self, settings: Settings) -> None:
        self._database = Database(settings.home / "records.db", _MIGRATIONS)

    def save(self, records: Iterable[Record]) -> None:
        if rows := [record_columns(record) for record in records]:
            self._database.write_each("INSERT OR IGNORE INTO records VALUES (?, ?, ?, ?)", rows)

    def all(self) -> list[Record]:
        """Oldest first."""
        return self._database.decoded(stored_record, "SELECT * FROM records ORDER BY rowid")

    def retired_at(self, identity: str) -> set[str]:
        """The services at which this key is known to have retired."""
        return {
            each.act.audience
            for each in self.all()
            if isinstance(each.act, Retire) and each.signer == identity
        }


def record_columns(record: Record) -> tuple[str, str, str, str]:
    return record.signed_text, record.oev.content_hash, record.signer, record.oev.signature


def stored_record(signed_text: str, content_hash: str, signer: str, signature: str) -> Record:
    return open_record(signed_text, Oev(content_hash, signer, signature))


def send_record(
    client: ServiceClient, settings: Settings, record: Record, indexes: Sequence[int] = ()
) -> LoggedRecord:
    """Have the service log a record of ours, verify its receipt, and keep the record.

    `indexes` tells the service where the entries of an `erase` are.
    """
    pins = Pins(settings)
    key = pins.current_key(client)
    receipt = client.submit_record(record, indexes)
    logged = check_record_receipt(receipt, [key])
    if logged.record != record:
        raise VerificationError("receipt_id", f"{client.url} gave the receipt of another record")
    SignedRecords(settings).save([record])
    on_record_sent.get()(record)
    check_history(client, pins, key, [receipt.log.checkpoint])
    return logged


def read_records(
    client: ServiceClient,
    settings: Settings,
    owner: str,
    token: str,
    listing: Literal["records", "erasures", "retirements"] = "records",
    *,
    after: int | None = None,
    key: LogKey | None = None,
) -> Iterator[LoggedRecord]:
    """The records that a locker or a team lists, oldest first. `owner` is its id.

    Each is signed, and is in the one history that this client has seen. The caller checks whose they are.
    `after` is the log index of the last one already read, and `key` the service's, if it has just been met.
    """
    pins = Pins(settings)
    key = key or pins.current_key(client)
    for page in filter(None, client.record_pages(owner, token, listing, after)):
        verified = [check_record_receipt(receipt, [key]) for receipt in page]
        check_history(client, pins, key, {receipt.log.checkpoint for receipt in page})
        yield from verified


def resend_records(settings: Settings, kind: str | None = None) -> list[str]:
    """Send again those that were signed for this service, or only one `kind`. Returns why any was not taken.

    An `erase` is signed afresh instead, since a restored service may have only some of its entries.
    """
    exclusions, problems = Exclusions(settings.home), []
    with ServiceClient(settings.service_url(), patience=10) as client:
        for record in SignedRecords(settings).all():
            if record.act.audience != client.url or isinstance(record.act, Erase):
                continue
            if kind not in (None, record.act.kind):
                continue
            named = getattr(record.act, "projects", "all")
            if named != "all" and exclusions.among(named):
                problems.append(f"a {record.act.kind} record was not sent: it names an excluded project")
                continue
            try:
                send_record(client, settings, record)
            except ServiceError as error:
                problems.append(f"a {record.act.kind} record was not taken: {error}")
                if error.code is None:  # the service is down, so the rest would fail too
                    break
    return problems
