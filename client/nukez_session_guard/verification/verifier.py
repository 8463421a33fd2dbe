"""Finding a receipt and its service's keys, so that the checks can run."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

from nukez_protocol import LogKey
from nukez_protocol.receipt import AnyReceipt

from ..errors import ServiceError, VerificationError
from ..home.settings import Settings
from ..service.client import ServiceClient
from ..service.waiting import pauses
from .anchors import Chains
from .evidence.checks import Checker
from .evidence.comparison import check_comparison
from .evidence.file import AnyEvidence, TrialEvidence
from .evidence.trial import check_trial
from .history import check_history
from .nodes import check_node_urls
from .proofs import Attested
from .report import CHECKS, Check, Verification
from .sources import Address, Verifiable, read_subject
from .steps import Consistency, run_checks
from .trust import advertised_keys
from .trusted_keys import TrustedKeys

_Document = AnyReceipt | AnyEvidence

_DENIALS = {
    "unknown_receipt": "denies a receipt that it gave before",
    "erased": "withholds this snapshot: it answers `erased`, but shows no erase record of the signer's",
    "removed": "withholds this snapshot: it answers that its operator has taken it down",
}


class UnknownReceipt(Exception):
    """Neither the service nor this client has the receipt. The message is its id."""


class Verifier:
    """`saved` looks up a receipt that this client has verified before, by its id.

    `is_erased` tells whether such a receipt's signer is known to have erased it. It may ask the service.
    """

    def __init__(
        self,
        settings: Settings,
        trusted: TrustedKeys,
        saved: Callable[[str], Attested | None],
        rpc: Sequence[str],
        *,
        offline: bool,
        is_erased: Callable[[ServiceClient, AnyReceipt], bool],
    ) -> None:
        check_node_urls(rpc)
        self._settings = settings
        self._trusted = trusted
        self._saved = saved
        self._is_erased = is_erased
        self._chains = None if offline else Chains(trusted, rpc)
        self._asks_service = bool(trusted.service) and not offline

    def verify(self, source: Address | Verifiable, wait: float = 0.0) -> Verification:
        """Check a receipt or evidence, and try again for `wait` seconds while a check can't be made."""
        try:
            subject = source if isinstance(source, Address) else read_subject(source)
        except VerificationError as error:
            return self._nothing_checked("the receipt is damaged", Check(error.check, "failed", error.detail))
        waiting = pauses(wait if self._chains is not None else 0.0)
        while True:
            try:
                verification = self._attempt(subject)
                if not (_may_change(verification) and next(waiting, False)):
                    return verification
            except UnknownReceipt:  # its delivery may be under way
                if not next(waiting, False):
                    raise
            self.close()  # so that the nodes are asked afresh

    def _attempt(self, subject: Address | _Document) -> Verification:
        check = partial(self._check, asked_for=subject.receipt_id if isinstance(subject, Address) else None)
        if not self._asks_service:
            return check(self._local_copy(subject))
        with ServiceClient(self._settings.service_url(), patience=10) as client:
            try:
                current_key = advertised_keys(client.url, self._trusted.pins.meet(client))[0]
                found, denial = self._fetch(client, subject)
            except ServiceError as error:
                try:
                    return check(self._local_copy(subject), partial(_raise, error))
                except UnknownReceipt:
                    return self._nothing_checked(str(error))
            return check(found, partial(self._consistency, client, current_key, found, denial))

    def _check(
        self, document: _Document, consistency: Consistency | None = None, *, asked_for: str | None
    ) -> Verification:
        if isinstance(document, AnyEvidence):
            checker = Checker(self._trusted, self._chains, consistency)
            if isinstance(document, TrialEvidence):
                return check_trial(document, checker)
            return check_comparison(document, checker)
        if self._chains and not self._trusted.service:
            self._trusted.meet_for_file(document.log.checkpoint)
        return run_checks(document, self._trusted, self._chains, asked_for, consistency)

    def _fetch(self, client: ServiceClient, subject: Address | _Document) -> tuple[_Document, str | None]:
        """The document. If it is a saved receipt that the service won't give, also that answer's code."""
        if not isinstance(subject, Address):
            return subject, None
        try:
            return client.any_receipt(subject.receipt_id), None
        except ServiceError as error:
            is_gone = error.code in _DENIALS and self._saved(subject.receipt_id)
            if error.code != "unknown_receipt" and not is_gone:
                raise
            return self._local_copy(subject), error.code

    def _local_copy(self, subject: Address | _Document) -> _Document:
        if not isinstance(subject, Address):
            return subject
        saved = self._saved(subject.receipt_id)
        if saved and (not self._trusted.service or saved.log_key in self._trusted.log_keys()):
            return saved.receipt
        raise UnknownReceipt(subject.receipt_id)

    def _consistency(
        self,
        client: ServiceClient,
        current_key: LogKey,
        found: _Document,
        denial: str | None,
        key: LogKey,
        notes: Collection[str],
    ) -> str:
        if key != current_key:
            raise ServiceError(
                f"{client.url} no longer keeps the log {key.origin}: verify a saved copy without --url, "
                f"or run `nukez trust {client.url}` and `nukez flush --all`"
            )
        current = check_history(client, self._trusted.pins, key, notes)
        if denial == "erased" and isinstance(found, AnyReceipt) and self._is_erased(client, found):
            return "its signer has erased it from the service, whose log still holds this saved copy's entry"
        if denial:
            raise VerificationError("consistency", f"{client.url} {_DENIALS[denial]}")
        return f"one history with the service's log, now of size {current.size}, and with all seen before"

    def _nothing_checked(self, reason: str, *found: Check) -> Verification:
        applies = {"consistency": self._asks_service, "anchor": self._chains is not None}
        known = {name: Check(name, "not_checked", reason) for name in CHECKS if applies.get(name, True)}
        known |= {check.name: check for check in found}
        return Verification(tuple(known[name] for name in CHECKS if name in known))

    def close(self) -> None:
        self._trusted.met.clear()
        if self._chains:
            self._chains.close()


def _may_change(verification: Verification) -> bool:
    """Whether waiting could help. It fills no gap in a file."""
    unchecked = {check.name for check in verification.checks if check.status == "not_checked"}
    return verification.result != "failed" and bool(unchecked - {"completeness", "method", "plan", "runs"})


def _raise(error: ServiceError, *_: object) -> str:
    raise error
