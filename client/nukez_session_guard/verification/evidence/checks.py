"""The checks of an evidence file's receipts, which docs/reference/evidence.md lists."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

from nukez_protocol import LogKey, ProtocolError, Receipt, check_checkpoint
from nukez_protocol.checkpoint import read_checkpoint
from nukez_protocol.receipt import AnyReceipt, RecordReceipt

from ...errors import NotInstalledError, VerificationError
from .. import proofs
from ..anchors import Chains, ConfirmedAnchor, chain_name
from ..report import Checklist, NotChecked, earliest_time
from ..steps import Consistency, trusted_log_key
from ..trusted_keys import TrustedKeys
from .answer import SignedSession


@dataclass
class Held:
    """A receipt whose signature and proofs hold."""

    name: str
    receipt: AnyReceipt
    content: dict[str, Any]
    key: LogKey | None
    """None if no key is trusted for its log."""
    anchors: Sequence[ConfirmedAnchor] = ()

    @property
    def signer(self) -> str:
        return self.receipt.oev.signer_identity

    @property
    def anchored_at(self) -> int | None:
        return earliest_time(self.anchors)

    def session(self) -> SignedSession:
        witnessed_at = earliest_time([each for each in self.anchors if each.independent])
        return SignedSession(
            self.signer, self.content, self.receipt.log.index, self.anchored_at, witnessed_at
        )


@dataclass
class Checked:
    signers_named: bool
    checks: Checklist = field(default_factory=Checklist)
    held: list[Held] = field(default_factory=list)
    """Empty if any receipt failed."""
    remarks: list[str] = field(default_factory=list)

    @cached_property
    def sessions(self) -> list[SignedSession]:
        return [each.session() for each in self.held if isinstance(each.receipt, Receipt)]

    @property
    def anchors(self) -> list[ConfirmedAnchor]:
        return list({id(anchor): anchor for each in self.held for anchor in each.anchors}.values())

    def require_receipts(self) -> None:
        if not self.held:
            raise NotChecked("it needs receipts that hold")

    def is_one_author(self, author: str) -> bool:
        """Whether all of it is by that key's holder. Only the reader can call two keys one person's."""
        return self.signers_named or all(each.signer == author for each in self.held)


@dataclass(frozen=True)
class Checker:
    trusted: TrustedKeys
    chains: Chains | None
    """None when offline."""
    consistency: Consistency | None

    def check(
        self,
        snapshots: Sequence[object],
        plan: Sequence[object] = (),
        also: Callable[[Sequence[Held]], None] = lambda _: None,
    ) -> Checked:
        """Check receipts that are parsed JSON, a `plan` record's first. `also` raises if two conflict."""
        documents: list[_Document] = [("the plan's receipt", RecordReceipt, each) for each in plan]
        documents += [(f"receipt {place}", Receipt, each) for place, each in enumerate(snapshots, 1)]
        checked = Checked(bool(self.trusted.signers))
        with checked.checks.step("receipts") as passed:
            held, untrusted = self._check_receipts(documents)
            also(held)
            checked.held = held
            if untrusted:
                raise untrusted
            passed(f"all {len(held):,} are signed and in the log")
        if self.consistency:
            with checked.checks.step("consistency") as passed:
                checked.require_receipts()
                passed(_check_history(checked.held, self.consistency))
        with checked.checks.step("anchor", only_failure=not self.chains) as passed:
            checked.require_receipts()
            _check_anchor_proofs(checked.held)
            if self.chains:
                doubts = _confirm_anchors(checked.held, self.chains)
                checked.remarks += [f"Another anchor was not checked. {doubt}." for doubt in doubts]
                passed(_describe_anchors(checked.held))
        for key in dict.fromkeys(each.key for each in checked.held if each.key):
            checked.remarks += self.trusted.first_uses(key, [each.anchor for each in checked.anchors])
        return checked

    def _check_receipts(self, documents: Sequence["_Document"]) -> tuple[list[Held], NotChecked | None]:
        """Steps 1 to 5 of each. Also returns why some log's signature could not be checked."""
        keys: list[LogKey] = []
        untrusted: NotChecked | None = None
        not_installed: NotInstalledError | None = None

        @cache
        def key_of(note: str) -> LogKey | None:
            nonlocal untrusted
            with suppress(ProtocolError):  # most are of one log, whose key need not be looked up again
                return check_checkpoint(note, keys)[1]
            if self.chains and not self.trusted.service:
                self.trusted.meet_for_file(note)
            try:
                keys.append(trusted_log_key(note, self.trusted))
            except NotChecked as error:
                untrusted = error
                return None
            return keys[-1]

        held = []
        for name, kind, document in documents:
            with naming(name):
                receipt = _read_receipt(kind, document)
                content = proofs.check_content(receipt)
                try:
                    proofs.check_signer(receipt, self.trusted.signers)
                except NotInstalledError as error:  # a later receipt may still fail, which says more
                    not_installed = error
                proofs.check_ids(receipt, None)
                key = key_of(receipt.log.checkpoint)
                proofs.check_entry(receipt)
            held.append(Held(name, receipt, content, key))
        if not_installed:
            raise not_installed
        return held, untrusted


_Document = tuple[str, type[Receipt] | type[RecordReceipt], object]


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Say which receipt failed, and which of its own checks."""
    try:
        yield
    except VerificationError as error:
        raise VerificationError(error.check, f"in {name}, {error}") from None


def _read_receipt(kind: type[Receipt] | type[RecordReceipt], document: object) -> AnyReceipt:
    try:
        return kind.from_dict(document)
    except ProtocolError as error:
        raise VerificationError("content_hash", str(error)[:300]) from None


def _check_history(held: Sequence[Held], consistency: Consistency) -> str:
    notes: dict[LogKey, set[str]] = defaultdict(set)
    for each in held:
        if not each.key:
            raise NotChecked("it needs checkpoints that a trusted key signed")
        notes[each.key].add(each.receipt.log.checkpoint)
    return "; ".join(consistency(key, signed) for key, signed in notes.items())


def _check_anchor_proofs(held: Sequence[Held]) -> None:
    read = cache(read_checkpoint)
    for each in held:
        with naming(each.name):
            proofs.check_anchor_proofs(each.receipt, read(each.receipt.log.checkpoint))


def _confirm_anchors(held: Sequence[Held], chains: Chains) -> list[str]:
    """Raises unless each receipt has an anchor that passes. Returns why others were not checked."""
    spare, lacking = dict[str, None](), dict[str, None]()
    chains.expect(anchor for each in held for anchor in each.receipt.anchors)
    for each in held:
        with naming(each.name):
            each.anchors, doubts = chains.confirm_anchors(each.receipt, each.key)
        if each.anchors:
            spare |= dict.fromkeys(doubts)
        else:
            lacking |= dict.fromkeys(doubts or ["not anchored when the file was made"])
    if lacking:
        count = sum(not each.anchors for each in held)
        raise NotChecked(
            f"{count:,} of {len(held):,} have no anchor that passed: {'; '.join([*lacking][:3])}"
        )
    return [*spare][:3]


def _describe_anchors(held: Sequence[Held]) -> str:
    found = {(one.anchor.chain, one.anchor.transaction) for each in held for one in each.anchors}
    names = " and ".join(sorted({chain_name(chain) for chain, _ in found}))
    return f"each is under a finalized transaction on {names}: {len(found):,} in all"
