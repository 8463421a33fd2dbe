"""The seven checks of a receipt, in the order and with the numbers of docs/reference/verifying.md."""

from collections.abc import Callable, Collection
from typing import Any

from nukez_protocol import LogKey, ProtocolError, Receipt
from nukez_protocol.checkpoint import read_checkpoint
from nukez_protocol.receipt import AnyReceipt

from ..errors import VerificationError
from . import proofs
from .anchors import Chains, ConfirmedAnchor, chain_name
from .notes import ANYONE_CAN_SIGN, NUMBERS_UNPROVED, chain_notes, describe_record, describe_snapshot
from .report import Checklist, NotChecked, Verification, earliest_time, overall
from .trusted_keys import TrustedKeys

Consistency = Callable[[LogKey, Collection[str]], str]
"""Given a log's key and checkpoints that it signed, raises or says what the service showed."""


def run_checks(
    receipt: AnyReceipt,
    trusted: TrustedKeys,
    chains: Chains | None,
    asked_for: str | None = None,
    consistency: Consistency | None = None,
) -> Verification:
    """Every check runs, whatever the others found. `chains` is None when offline."""
    checks, signer = Checklist(), receipt.oev.signer_identity
    content: dict[str, Any] = {}
    key: LogKey | None = None
    confirmed: list[ConfirmedAnchor] = []
    doubts: list[str] = []

    with checks.step("content_hash") as passed:  # 1
        content = proofs.check_content(receipt)
        passed(f"the signed text hashes to {receipt.oev.content_hash}")
    with checks.step("signature") as passed:  # 2
        proofs.check_signer(receipt, trusted.signers)
        passed(f"signed by {signer}")
    with checks.step("receipt_id") as passed:  # 3
        proofs.check_ids(receipt, asked_for)
        passed(f"{receipt.receipt_id} is derived from this statement")
    with checks.step("checkpoint") as passed:  # 4
        key = trusted_log_key(receipt.log.checkpoint, trusted)
        passed(f"signed by the log {key.origin}")
    with checks.step("inclusion") as passed:  # 5
        passed(f"at index {receipt.log.index} in a log of size {proofs.check_entry(receipt).size}")
    if consistency:
        with checks.step("consistency") as passed:  # 6
            if not key:
                raise NotChecked("it needs a checkpoint that a trusted key signed")
            passed(consistency(key, [receipt.log.checkpoint]))
    with checks.step("anchor", only_failure=not chains) as passed:  # 7
        _check_anchor_proofs(receipt)
        if not receipt.anchors or not chains:
            fix = "add --wait SECONDS" if asked_for else "this copy has no anchor, so verify it by its id"
            raise NotChecked(f"not anchored yet: {fix}")
        confirmed, doubts = chains.confirm_anchors(receipt, key)
        if not confirmed:
            raise NotChecked("; ".join(doubts))
        passed(f"finalized in block {confirmed[0].anchor.block} of {chain_name(confirmed[0].anchor.chain)}")

    if overall(checks) == "failed" or checks[1].status != "passed":  # then nobody is known to have signed
        return Verification(tuple(checks))
    snapshot, record = (content, None) if isinstance(receipt, Receipt) else (None, content)
    anchored_at = earliest_time(confirmed)
    facts = (describe_record if record else describe_snapshot)(signer, content, anchored_at)
    caveats = [] if trusted.signers else [ANYONE_CAN_SIGN]
    weak_chains = tuple(chain_notes(confirmed))
    caveats += weak_chains
    caveats += [f"Another anchor was not checked. {doubt}." for doubt in doubts if confirmed]
    caveats += trusted.first_uses(key, [each.anchor for each in confirmed]) if key else ()
    caveats += [NUMBERS_UNPROVED] if snapshot else ()
    notes = tuple(dict.fromkeys([*facts, *caveats]))
    return Verification(
        tuple(checks), notes, signer, snapshot, anchored_at, record, tuple(caveats), weak_chains
    )


def trusted_log_key(note: str, trusted: TrustedKeys) -> LogKey:
    """The trusted key that signed a checkpoint."""
    with proofs.failing("checkpoint"):
        origin = read_checkpoint(note).origin
    if not trusted.knows_log(note):
        fix = f"run `nukez trust {trusted.service}`" if trusted.service else "its service's --url"
        raise NotChecked(f"no key is trusted for the log {origin}: give --log-key, or {fix}")
    try:
        return proofs.check_log_signature(note, trusted.log_keys())[1]
    except VerificationError as error:
        if trusted.pins.named_key or not trusted.service:
            raise
        fix = f"if the operator confirms a new key, run `nukez trust {trusted.service}`"
        raise VerificationError("checkpoint", f"{error.detail}: {fix}") from None


def _check_anchor_proofs(receipt: AnyReceipt) -> None:
    try:
        checkpoint = read_checkpoint(receipt.log.checkpoint)
    except ProtocolError:
        raise NotChecked("it needs a checkpoint") from None
    proofs.check_anchor_proofs(receipt, checkpoint)
