"""Emptying the outbox. Sending twice makes one entry, so a crash or a second process does no harm."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from nukez_analysis.words import count
from nukez_protocol import LogKey, Receipt, Signer, Submission, locker_id
from nukez_protocol.merkle import prove_inclusion
from nukez_protocol.receipt import RECEIPT_VERSION, LogProof

from ..errors import InputError, NukezError, ServiceError, VerificationError, ignoring
from ..home.settings import Settings
from ..service.client import ServiceClient
from ..service.waiting import patiently
from ..signing.keys import find_key
from ..verification.history import check_history
from ..verification.proofs import Attested, check_log_signature, check_receipt, failing
from ..verification.tiles import TileHashes
from ..verification.trust import Pins
from .erasures import HELD_BACK, Erasures
from .outbox import Outbox, SetAside, Trouble
from .receipts import Receipts

# 400 usual snapshots fit in the 1 MiB that proxies allow by default, and 400 of the largest in 8 MiB.
_BATCH = 400
_REQUEST_SECONDS = 30.0
_REFUSALS_SHOWN = 10

# The codes with which a service refuses a snapshot for good. After any other error, such as a proxy's 403,
# the snapshot stays in the outbox.
_FOR_GOOD = {
    "malformed_json",
    "invalid_request",
    "too_large",
    "content_hash_mismatch",
    "invalid_signature",
    "signer_not_allowed",
}


@dataclass
class Delivery:
    """What one call of `deliver` did."""

    delivered: int = 0
    refused: list[SetAside] = field(default_factory=list)
    waiting: int = 0
    error: NukezError | None = None
    """Why some still wait."""
    held: int = 0
    """Set aside until the user says that they are not of erased sessions."""

    @property
    def all_refused(self) -> bool:
        """Whether the service answered, and took nothing. One that is down has refused nothing."""
        forbidden = isinstance(self.error, ServiceError) and self.error.status in (401, 403)
        return not self.delivered and (
            bool(self.refused) or forbidden or isinstance(self.error, VerificationError)
        )

    def lines(self) -> list[str]:
        """The outcome, for people."""
        lines = [f"Delivered {count(self.delivered, 'snapshot')}."] if self.delivered else []
        for each in self.refused[:_REFUSALS_SHOWN]:
            lines.append(f"Set aside {each.receipt_id} (session {each.session}): {each.reason}")
        if len(self.refused) > _REFUSALS_SHOWN:
            lines.append(
                f"Set aside {len(self.refused) - _REFUSALS_SHOWN} more, which `nukez flush --json` lists."
            )
        if self.held:
            lines.append(f"Held back {count(self.held, 'snapshot')}. Of each, {HELD_BACK}.")
        if self.waiting:
            cause = f": {self.error}" if self.error else ""
            lines.append(f"{count(self.waiting, 'snapshot')} waiting in the outbox for `nukez flush`{cause}")
        return lines


def deliver(
    settings: Settings,
    seconds: float = 10.0,
    *,
    only: str | None = None,
    progress: Callable[[int], None] | None = None,
    signer: Signer | None = None,
) -> Delivery:
    """Send what waits for `settings.url`, oldest first, for at most `seconds`.

    No trouble with the service raises: it is in the result, and `Outbox.trouble` keeps it.
    `only` names the one receipt id to send. `progress` is told how many have been delivered so far.
    Nothing goes until the erasures of `signer`, by default the configured key, have been read: this home may
    be new, or restored from before one, and can't tell.
    """
    outbox, result = Outbox(settings), Delivery()
    if not outbox.waiting(1, only):
        return Delivery(waiting=outbox.count("waiting", any_service=False))
    earlier = outbox.trouble()
    # A clock that was set back must not stretch the pause.
    pause = earlier.until - time.time() if earlier and earlier.at <= time.time() else 0.0
    if earlier and pause >= seconds:
        result.error = ServiceError(f"{earlier.error} (it asked for a pause: {pause:.0f} s are left)")
    else:
        try:
            with ServiceClient(
                settings.service_url(), timeout=_REQUEST_SECONDS, within=seconds, patience=seconds
            ) as client:
                time.sleep(max(pause, 0.0))
                sender, key = _Sender(client, settings, outbox, result), signer or find_key(settings)
                patiently(lambda: sender.run(key, only, progress), client.seconds_left())
        except (ServiceError, VerificationError, InputError) as error:
            result.error = error
        if earlier or result.error:
            outbox.note_trouble(_trouble(result.error) if result.error else None)
    result.waiting = outbox.count("waiting", any_service=False) or len(outbox.waiting(1, only))
    return result


def _trouble(error: NukezError) -> Trouble:
    now = time.time()
    return Trouble(str(error), now, now + ((isinstance(error, ServiceError) and error.retry_after) or 0.0))


class _Sender:
    """Sends batches, verifies and saves their receipts, and adds what happened to `result`."""

    def __init__(self, client: ServiceClient, settings: Settings, outbox: Outbox, result: Delivery) -> None:
        self._client = client
        self._pins = Pins(settings)
        self._receipts = Receipts(settings)
        self._erasures = Erasures(settings)
        self._outbox = outbox
        self._result = result
        self._size = _BATCH
        self._key: LogKey | None = None

    def run(self, signer: Signer | None, only: str | None, progress: Callable[[int], None] | None) -> None:
        """After a failure, another call goes on where this one stopped."""
        while batch := self._outbox.waiting(self._size, only):
            try:
                key = self._key = self._key or self._meet(signer)
                if batch := self._screen(batch, named=only is not None):
                    self._send(batch, key)
            except ServiceError as error:
                if self._key and len(batch) > 1 and (error.status == 413 or error.code in _FOR_GOOD):
                    self._size = len(batch) // 2  # halving finds the snapshot that is at fault
                else:
                    raise
            if progress:
                progress(self._result.delivered)
        if signer and self._result.delivered:
            with suppress(ServiceError):  # the next delivery tries again
                self._erasures.tell(self._client, signer)

    def _meet(self, signer: Signer | None) -> LogKey:
        key = self._pins.current_key(self._client)
        if signer:
            with ignoring("key_retired"):  # then the service takes nothing of that key's
                self._erasures.learn(self._client, signer, key)
        return key

    def _screen(self, batch: list[Submission], *, named: bool) -> list[Submission]:
        """To name one snapshot is to answer the question whether it may be sent."""
        clear, doubtful = self._erasures.screen(batch)
        if doubtful and not named:
            self._outbox.set_aside({each.oev.receipt_id: HELD_BACK for each in doubtful})
            self._result.held += len(doubtful)
        return clear + doubtful * named

    def _send(self, batch: list[Submission], key: LogKey) -> None:
        receipts, errors = self._send_one(batch[0], key) if len(batch) == 1 else self._send_many(batch, key)
        if receipts:
            check_history(self._client, self._pins, key, {each.receipt.log.checkpoint for each in receipts})
            self._receipts.save(receipts)
            self._result.delivered += len(receipts)
        refused = [
            SetAside(
                sent.oev.receipt_id, sent.snapshot["project_id"], sent.snapshot["session_id"], str(error)
            )
            for sent, error in errors
            if error.code in _FOR_GOOD
        ]
        if refused:
            self._outbox.set_aside({each.receipt_id: each.reason for each in refused})
            self._result.refused += refused
        for _, error in errors:
            if error.code not in _FOR_GOOD:
                raise error

    def _send_one(self, submission: Submission, key: LogKey) -> "_Outcome":
        try:
            receipt = self._client.submit(submission)
        except ServiceError as error:
            return [], [(submission, error)]
        return [check_receipt(receipt, [key], asked_for=submission.oev.receipt_id)], []

    def _send_many(self, batch: list[Submission], key: LogKey) -> "_Outcome":
        """A batch's answer holds no proofs. The log's tiles give them all in a few requests."""
        answer = self._client.submit_batch(batch)
        checkpoint, _ = check_log_signature(answer.checkpoint, [key])
        hashes = TileHashes(self._client, key, checkpoint.size)
        receipts, errors = [], []
        for submission, result in zip(batch, answer.results, strict=True):
            if result.error:
                errors.append((submission, self._client.refusal(result.error, retry_after=1.0)))
            elif result.index is None:
                raise ServiceError(f"{self._client.url} neither logged nor refused a submission")
            else:
                with failing("inclusion"):
                    proof = prove_inclusion(result.index, checkpoint.size, hashes)
                receipt = _receipt(submission, LogProof(result.index, answer.checkpoint, proof))
                receipts.append(check_receipt(receipt, [key]))
        return receipts, errors


_Outcome = tuple[list[Attested], list[tuple[Submission, ServiceError]]]


def _receipt(submission: Submission, log: LogProof) -> Receipt:
    oev = submission.oev
    locker = locker_id(oev.signer_identity)
    return Receipt(RECEIPT_VERSION, oev.receipt_id, locker, "logged", submission.signed_text, oev, log, [])
