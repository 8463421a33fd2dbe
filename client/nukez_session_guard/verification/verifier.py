"""`verify`: find a receipt and the keys to believe, then run the steps."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from nukez_protocol import LogKey, Receipt
from nukez_protocol.documents import WellKnown

from ..errors import InputError, ServiceError, VerificationError
from ..home.settings import Settings, load_settings
from ..locker.attestations import Attestations
from ..service.client import ServiceClient
from .grounds import Grounds, identities
from .history import check_history
from .nodes import check_node_urls
from .report import CHECKS, Check, Verification
from .sources import Address, parse_address, parse_receipt, read_document, unknown_receipt
from .steps import Steps
from .trust import Pins, advertised_keys


def verify(
    receipt: str | os.PathLike[str] | Mapping[str, Any],
    *,
    url: str | None = None,
    signer: str | None = None,
    log_key: str | None = None,
    anchor_signers: Sequence[str] = (),
    rpc: Sequence[str] = (),
    offline: bool = False,
    wait: float = 0.0,
) -> Verification:
    """Check a receipt, given its id, its URL, its file or its parsed JSON, as `nukez verify` does.

    A check that fails, or can't be made, is in the result. Only an unusable argument raises.
    """
    address = parse_address(receipt) if isinstance(receipt, str) else None
    settings = address.settings(url) if address else load_settings(url=url)
    named = bool(url or (address and (address.service or not offline)))
    grounds = Grounds(
        pins=Pins(settings, log_key),
        service=settings.url if named else None,
        signer=None if signer is None else identities([signer], "--signer")[0],
        named_signers=identities(_several(anchor_signers), "--anchor-signer"),
        rpc=_several(rpc),
        offline=offline,
    )
    check_node_urls(grounds.rpc)
    request = _Request(settings, grounds)
    try:
        subject = address or _read(receipt)
    except VerificationError as error:
        return request.nothing_checked("the receipt is damaged", Check(error.check, "failed", error.detail))
    return _until_settled(partial(request.attempt, subject), 0.0 if offline else wait)


def _until_settled(attempt: Callable[[], Verification], seconds: float) -> Verification:
    deadline, pause = time.monotonic() + seconds, 0.2
    while True:
        in_time = time.monotonic() < deadline
        try:
            verification = attempt()
        except _Unknown:  # its delivery may be under way
            if not in_time:
                raise
        else:
            if verification.result != "not_checked" or not in_time:
                return verification
        time.sleep(max(0.0, min(pause, deadline - time.monotonic())))
        pause = min(pause * 1.3, 5.0)


def _read(receipt: str | os.PathLike[str] | Mapping[str, Any]) -> Receipt:
    if isinstance(receipt, Mapping):
        return parse_receipt(receipt, "the document")
    return parse_receipt(read_document(receipt), "standard input" if receipt == "-" else receipt)


def _several(values: Sequence[str]) -> Sequence[str]:
    return [values] if isinstance(values, str) else values


class _Unknown(InputError):
    """Neither the service nor this client has the receipt."""


@dataclass(frozen=True)
class _Request:
    settings: Settings
    grounds: Grounds

    def attempt(self, subject: Address | Receipt) -> Verification:
        """Find the receipt and the service's keys, then check."""
        if self.grounds.offline or not self.grounds.service:
            if isinstance(subject, Address):
                return Steps(self.grounds, self._saved(subject), subject.receipt_id).run()
            if not self.grounds.offline:
                self.grounds.meet_for_file(self.settings, subject.log.checkpoint)
            return Steps(self.grounds, subject).run()
        with ServiceClient(self.settings.service_url(), patience=10) as client:
            try:
                return self._with_service(client, subject)
            except ServiceError as error:
                return self._without_service(subject, error)

    def _with_service(self, client: ServiceClient, subject: Address | Receipt) -> Verification:
        document = self.grounds.pins.meet(client)
        if isinstance(subject, Receipt):
            return Steps(self.grounds, subject).run(partial(self._consistency, client, document, False))
        try:
            receipt, lost = client.receipt(subject.receipt_id), False
        except ServiceError as error:
            if error.code != "unknown_receipt":
                raise
            receipt, lost = self._saved(subject), True
        return Steps(self.grounds, receipt, subject.receipt_id).run(
            partial(self._consistency, client, document, lost)
        )

    def _without_service(self, subject: Address | Receipt, error: ServiceError) -> Verification:
        def unchecked(*_: object) -> str:
            raise error

        if isinstance(subject, Receipt):
            return Steps(self.grounds, subject).run(unchecked)
        with suppress(_Unknown):
            return Steps(self.grounds, self._saved(subject), subject.receipt_id).run(unchecked)
        return self.nothing_checked(str(error))

    def _saved(self, address: Address) -> Receipt:
        saved = Attestations(self.settings.home).receipt(address.receipt_id)
        if saved and (not self.grounds.service or saved.log_key in self.grounds.log_keys()):
            return saved.receipt
        raise _Unknown(unknown_receipt(self.settings, address, self.grounds.offline))

    def _consistency(
        self, client: ServiceClient, document: WellKnown, lost: bool, key: LogKey, note: str
    ) -> str:
        if advertised_keys(client.url, document)[0] != key:
            raise ServiceError(
                f"{client.url} no longer keeps the log {key.origin}: verify a saved copy without --url, "
                f"or run `nukez trust {client.url}` and `nukez flush --all`"
            )
        current = check_history(client, self.grounds.pins, key, [note])
        if lost:
            raise VerificationError("consistency", f"{client.url} denies a receipt that it gave before")
        return f"one history with the service's current {current.size} entries, and with all seen before"

    def nothing_checked(self, reason: str, *found: Check) -> Verification:
        known = {name: Check(name, "not_checked", reason) for name in CHECKS}
        if self.grounds.offline or not self.grounds.service:
            del known["consistency"]
        if self.grounds.offline:
            del known["anchor"]
        known |= {check.name: check for check in found}
        return Verification(tuple(known[name] for name in CHECKS if name in known))
