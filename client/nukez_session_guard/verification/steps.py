"""The seven checks of a receipt, in the order and with the numbers of docs/reference/verifying.md."""

from collections.abc import Callable
from functools import partial
from typing import Any

from nukez_protocol import LogKey, ProtocolError, Receipt
from nukez_protocol.checkpoint import read_checkpoint

from ..errors import ServiceError, VerificationError
from . import proofs
from .anchors import Witness, chain_name, consult_chains
from .grounds import Grounds
from .nodes import Nodes
from .report import Check, Verification, describe, earliest_time, overall


class _Unchecked(Exception):
    """A check that can't be made."""


class Steps:
    """Every step runs whatever the others found, and returns what it established."""

    def __init__(self, grounds: Grounds, receipt: Receipt, asked_for: str | None = None) -> None:
        self._grounds = grounds
        self._receipt = receipt
        self._asked_for = asked_for
        self._snapshot: dict[str, Any] = {}
        self._key: LogKey | None = None
        self._witnesses: list[Witness] = []
        self._doubts: list[str] = []

    def run(self, consistency: Callable[[LogKey, str], str] | None = None) -> Verification:
        checks = [
            _check("content_hash", self._content_hash),  # 1
            _check("signature", self._signature),  # 2
            _check("receipt_id", self._receipt_id),  # 3
            _check("checkpoint", self._checkpoint),  # 4
            _check("inclusion", self._inclusion),  # 5
        ]
        if consistency:
            checks.append(_check("consistency", partial(self._consistency, consistency)))  # 6
        anchor = _check("anchor", self._anchor)  # 7
        if not self._grounds.offline or anchor.status == "failed":
            checks.append(anchor)
        if overall(checks) == "failed":
            return Verification(tuple(checks))
        signer = self._receipt.oev.signer_identity
        notes = tuple(dict.fromkeys(self._notes(signer)))
        return Verification(tuple(checks), notes, signer, self._snapshot, earliest_time(self._witnesses))

    def _content_hash(self) -> str:
        self._snapshot = proofs.check_content(self._receipt)
        return f"the signed text hashes to {self._receipt.oev.content_hash}"

    def _signature(self) -> str:
        proofs.check_signer(self._receipt, self._grounds.signer)
        return f"signed by {self._receipt.oev.signer_identity}"

    def _receipt_id(self) -> str:
        proofs.check_ids(self._receipt, self._asked_for)
        return f"{self._receipt.receipt_id} is derived from this statement"

    def _checkpoint(self) -> str:
        note, grounds = self._receipt.log.checkpoint, self._grounds
        with proofs.failing("checkpoint"):
            origin = read_checkpoint(note).origin
        if not grounds.knows_log(note):
            fix = f"run `nukez trust {grounds.service}`" if grounds.service else "its service's --url"
            raise _Unchecked(f"no key is trusted for the log {origin}: give --log-key, or {fix}")
        try:
            _, self._key = proofs.check_log_signature(note, grounds.log_keys())
        except VerificationError as error:
            if grounds.pins.named_key or not grounds.service:
                raise
            fix = f"if the operator confirms a new key, run `nukez trust {grounds.service}`"
            raise VerificationError("checkpoint", f"{error.detail}: {fix}") from None
        return f"signed by the log {origin}"

    def _inclusion(self) -> str:
        return f"at index {self._receipt.log.index} of {proofs.check_entry(self._receipt).size} entries"

    def _consistency(self, consistency: Callable[[LogKey, str], str]) -> str:
        if not self._key:
            raise _Unchecked("it needs a checkpoint that a trusted key signed")
        return consistency(self._key, self._receipt.log.checkpoint)

    def _anchor(self) -> str:
        receipt, grounds, key = self._receipt, self._grounds, self._key
        try:
            checkpoint = read_checkpoint(receipt.log.checkpoint)
        except ProtocolError:
            raise _Unchecked("it needs a checkpoint") from None
        for anchor in receipt.anchors:
            proofs.check_anchor_proofs(receipt, anchor, checkpoint)
        if not receipt.anchors or self._grounds.offline:
            fix = (
                "add --wait SECONDS" if self._asked_for else "this copy has no anchor, so verify it by its id"
            )
            raise _Unchecked(f"not anchored yet: {fix}")
        with Nodes(self._grounds.rpc, grounds.signer_pins(key)) as nodes:
            trusts = partial(grounds.trusts, key)
            self._witnesses, self._doubts = consult_chains(receipt, nodes, trusts, grounds.how_to_trust(key))
        if not self._witnesses:
            raise _Unchecked("; ".join(self._doubts))
        first = self._witnesses[0].anchor
        return f"finalized in block {first.block} of {chain_name(first.chain)}"

    def _notes(self, signer: str) -> list[str]:
        notes = list(describe(signer, bool(self._grounds.signer), self._snapshot, self._witnesses))
        if self._witnesses:
            notes += [f"Another anchor was not checked. {doubt}." for doubt in self._doubts]
        if self._key:
            notes += self._grounds.first_uses(self._key, [each.anchor for each in self._witnesses])
        return notes


def _check(name: str, step: Callable[[], str]) -> Check:
    try:
        return Check(name, "passed", step())
    except VerificationError as error:
        return Check(name, "failed", error.detail)
    except (_Unchecked, ServiceError) as error:
        return Check(name, "not_checked", str(error))
