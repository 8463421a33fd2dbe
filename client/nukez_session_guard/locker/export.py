"""Taking receipts out of the service, as files that verify when it is gone."""

import json
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from nukez_protocol import LogKey, ProtocolError, Receipt
from nukez_protocol.receipt import AnyReceipt
from nukez_protocol.tokens import parse_read_token

from ..errors import InputError, ServiceError
from ..home.files import write_file
from ..home.settings import Settings
from ..service.client import ServiceClient
from ..service.patient import open_service
from ..verification import proofs
from ..verification.history import check_history
from ..verification.proofs import Attested
from ..verification.sources import Address
from ..verification.trust import Pins
from .erasures import Erasures
from .former_keys import FormerKeys
from .outbox import Outbox
from .reading import read_locker
from .receipts import Receipts
from .records import SignedRecords
from .verifying import why_unknown

KEYS_FILE = "keys.txt"
_KEYS_HEADING = b"# The keys that the exporter trusted. Confirm them with someone you trust, then:"


@dataclass
class Export:
    receipts: int = 0
    unanchored: int = 0
    from_other_logs: int = 0
    """Saved receipts of a retired log or of another service, which this one has no copy of."""
    of_former_keys: int = 0
    """Saved receipts of your retired keys, whose lockers can't be read any more."""
    withheld: list[str] = field(default_factory=list)
    """Receipts that this very log gave, and the service left out. Their saved copies are exported."""
    gaps: list[str] = field(default_factory=list)
    """Sessions in which a snapshot's predecessor is missing."""


def fetch_receipt(settings: Settings, address: Address) -> tuple[AnyReceipt, ServiceError | None]:
    """The service's copy, if it is the statement that the id names; else the saved one, and why."""
    if Outbox(settings).state(address.receipt_id) == "erased":
        raise InputError(why_unknown(settings, address.receipt_id))
    try:
        with ServiceClient(settings.service_url(), patience=10) as client:
            Pins(settings).meet(client)  # so that the file verifies later, with no service to ask
            receipt = client.any_receipt(address.receipt_id)
    except ServiceError as error:
        if saved := Receipts(settings).get(address.receipt_id):
            return saved.receipt, error
        if error.code == "unknown_receipt":
            raise InputError(why_unknown(settings, address.receipt_id)) from None
        raise
    proofs.check_content(receipt)
    proofs.check_signer(receipt)
    proofs.check_ids(receipt, address.receipt_id)
    return receipt, None


def receipt_file(receipt: AnyReceipt) -> bytes:
    return json.dumps(receipt.to_dict(), indent=2).encode() + b"\n"


def export_locker(
    settings: Settings,
    token: str,
    folder: Path,
    *,
    project: str | None = None,
    progress: Callable[[int], None] | None = None,
) -> Export:
    """Write each verified receipt of the locker that `token` opens to `folder`, named by its id."""
    signer = parse_read_token(token).signer_identity
    pins, saved, writer = Pins(settings), Receipts(settings), _Writer(folder, progress)
    # Read first: what is delivered while we list may rightly be missing from the list.
    expected, erased = saved.ids(signer, project), saved.erased_ids()
    retired = FormerKeys(settings.home).of(signer)
    with open_service(settings) as client:
        key = pins.current_key(client)
        try:
            for attested in read_locker(client, settings, token, project=project):
                if attested.receipt.receipt_id not in erased:  # a restored backup lists them again
                    writer.add(attested)
            if not writer.written.issuperset(expected):
                Erasures(settings).learn_entries(client, token)
        except ServiceError as error:
            if error.code != "key_retired" or not SignedRecords(settings).retired_at(signer):
                raise
            expected, retired = [], [*retired, signer]
        settled = writer.written | saved.erased_ids()
        for kept in filter(None, (saved.get(each) for each in expected if each not in settled)):
            writer.add(kept)
            if kept.log_key == key:
                writer.export.withheld.append(kept.receipt.receipt_id)
            else:
                writer.export.from_other_logs += 1
        for former in retired:
            for kept in filter(None, map(saved.get, saved.ids(former, project))):
                writer.add(_with_anchor(client, pins, kept) if kept.log_key == key else kept)
                writer.export.of_former_keys += 1
    return writer.finish(pins)


def _with_anchor(client: ServiceClient, pins: Pins, kept: Attested) -> Attested:
    """A retired key can't list its locker, but each receipt can still be fetched by its id."""
    if kept.receipt.anchors:
        return kept
    try:
        receipt = client.receipt(kept.receipt.receipt_id)
    except ServiceError:
        return kept
    fetched = proofs.check_receipt(receipt, [kept.log_key], asked_for=kept.receipt.receipt_id)
    check_history(client, pins, kept.log_key, [receipt.log.checkpoint])
    return fetched


class _Writer:
    def __init__(self, folder: Path, progress: Callable[[int], None] | None) -> None:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file: name a folder for the receipts")
        self.export = Export()
        self.written: set[str] = set()
        self._folder = folder
        self._progress = progress
        self._keys: set[tuple[LogKey, str]] = set()
        self._hashes: set[str] = set()
        self._predecessors: dict[str, str] = {}

    def add(self, attested: Attested) -> None:
        receipt, snapshot = attested.receipt, attested.snapshot
        path = self._folder / f"{receipt.receipt_id}.json"
        _keep_if_better(path, receipt)
        write_file(path, receipt_file(receipt))
        self.written.add(receipt.receipt_id)
        self._keys.add((attested.log_key, receipt.oev.signer_identity))
        self._hashes.add(receipt.oev.content_hash)
        if isinstance(previous := snapshot.get("previous_hash"), str):
            self._predecessors[previous] = snapshot["session_id"]
        self.export.receipts += 1
        self.export.unanchored += not receipt.anchors
        if self._progress:
            self._progress(self.export.receipts)

    def finish(self, pins: Pins) -> Export:
        missing = self._predecessors.keys() - self._hashes
        self.export.gaps = sorted({self._predecessors[digest] for digest in missing})
        if self._keys:
            path = self._folder / KEYS_FILE
            lines = [_KEYS_HEADING]
            lines += [
                shlex.join(["nukez", "verify", "FILE", *key_options(pins, key, [signer])]).encode()
                for key, signer in sorted(self._keys, key=str)
            ]
            lines += path.read_bytes().splitlines() if path.exists() else []  # for earlier exports' files
            write_file(path, b"\n".join(dict.fromkeys(lines)) + b"\n")
        return self.export


def _keep_if_better(path: Path, new: Receipt) -> None:
    """An earlier export may be the only proof left of a first anchor. If so, copy it to another name."""
    try:
        data = path.read_bytes()
        old = Receipt.from_json(data)
    except (FileNotFoundError, ProtocolError):
        return
    firsts = {anchor.chain: anchor.transaction for anchor in reversed(old.anchors)}
    if set(firsts.values()) - {anchor.transaction for anchor in new.anchors}:
        write_file(path.with_suffix(f".{sha256(data).hexdigest()[:8]}.json"), data)


def key_options(pins: Pins, key: LogKey, signers: Iterable[str]) -> list[str]:
    """The options with which `nukez verify` trusts what this machine does, for the log of `key`."""
    services = [pin.service for pin in pins.log_pins() if pin.key == key]
    payers = [pin for service in services for pin in pins.signer_pins(service)]
    options = [("--signer", signer) for signer in signers] + [("--log-key", str(key))]
    options += [("--anchor-signer", pin.signer) for pin in payers]
    return [word for option in dict.fromkeys(options) for word in option]
