"""The steps that need no network. Each raises `VerificationError` under the name of its check."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import msgspec

from nukez_protocol import (
    Checkpoint,
    LogKey,
    ProtocolError,
    Receipt,
    check_checkpoint,
    check_consistency,
    locker_id,
)
from nukez_protocol.checkpoint import read_checkpoint
from nukez_protocol.merkle import check_inclusion, leaf_hash
from nukez_protocol.receipt import Anchor, AnyReceipt, RecordReceipt
from nukez_protocol.records import open_record, parse_record
from nukez_protocol.roster import LoggedRecord
from nukez_protocol.signatures import check_signature
from nukez_protocol.snapshot import parse_signed_text
from nukez_protocol.submission import content_hash

from ..errors import VerificationError


@dataclass(frozen=True)
class Attested:
    """A receipt that this client has verified, with the snapshot in it and the key of its log."""

    receipt: Receipt
    snapshot: dict[str, Any]
    log_key: LogKey


def check_receipt(
    receipt: Receipt, keys: Sequence[LogKey], *, signer: str | None = None, asked_for: str | None = None
) -> Attested:
    """Steps 1 to 5, and the proofs of step 7. `signer` is in normal form."""
    snapshot = check_content(receipt)
    check_signer(receipt, [signer] if signer else ())
    return Attested(receipt, snapshot, check_logged(receipt, keys, asked_for))


def check_record_receipt(receipt: RecordReceipt, keys: Sequence[LogKey]) -> LoggedRecord:
    """The same for the receipt of a record."""
    with failing("signature"):
        record = open_record(receipt.signed_record, receipt.oev)
    if record.oev != receipt.oev:  # another spelling would give one statement two entries
        raise VerificationError("signature", "the signer or the signature is not in normal form")
    check_logged(receipt, keys)
    return LoggedRecord(record, receipt.log.index)


def check_logged(receipt: AnyReceipt, keys: Sequence[LogKey], asked_for: str | None = None) -> LogKey:
    """Steps 3 to 5, and the proofs of step 7. Returns the key of its log."""
    check_ids(receipt, asked_for)
    _, key = check_log_signature(receipt.log.checkpoint, keys)
    check_anchor_proofs(receipt, check_entry(receipt))
    return key


def check_content(receipt: AnyReceipt) -> dict[str, Any]:
    """1. The content hash is that of the signed text. Returns the snapshot or the record in that text."""
    if content_hash(receipt.signed_text) != receipt.oev.content_hash:
        raise VerificationError("content_hash", "the content hash is not the SHA-256 of the signed text")
    with failing("content_hash"):
        if isinstance(receipt, Receipt):
            return parse_signed_text(receipt.signed_text)
        return dict(msgspec.to_builtins(parse_record(receipt.signed_text)))


def check_signer(receipt: AnyReceipt, expected: Sequence[str] = ()) -> None:
    """2. The signer signed that text, and is one of those expected, if any are."""
    identity, signature = receipt.oev.signer_identity, receipt.oev.signature
    if expected and identity not in expected:
        raise VerificationError("signature", f"the signer is {identity[:64]}, not {' or '.join(expected)}")
    try:
        normal = check_signature(identity, receipt.signed_text.encode(), signature)
    except ProtocolError:
        raise VerificationError("signature", f"{identity[:64]} did not sign this text") from None
    except ImportError:
        from ..home.installation import without_secp256k1

        raise without_secp256k1() from None
    if normal != (identity, signature):  # another spelling would give one statement two ids
        raise VerificationError("signature", "the signer or the signature is not in normal form")


def check_ids(receipt: AnyReceipt, asked_for: str | None) -> None:
    """3. Both ids are derived from the statement, and this is the receipt that was asked for."""
    if receipt.receipt_id != receipt.oev.receipt_id:
        raise VerificationError("receipt_id", "the receipt id is not derived from this statement")
    if receipt.locker_id != locker_id(receipt.oev.signer_identity):
        raise VerificationError("receipt_id", "the locker id is not this signer's")
    if asked_for not in (None, receipt.receipt_id):
        raise VerificationError("receipt_id", "this is another receipt than the one asked for")


def check_log_signature(note: str, keys: Sequence[LogKey]) -> tuple[Checkpoint, LogKey]:
    """4. A trusted log key signed the checkpoint."""
    with failing("checkpoint"):
        return check_checkpoint(note, keys)


def check_entry(receipt: AnyReceipt) -> Checkpoint:
    """5. The recomputed entry is at its index in the checkpoint's tree."""
    log = receipt.log
    with failing("inclusion"):
        checkpoint = read_checkpoint(log.checkpoint)
        check_inclusion(
            leaf_hash(receipt.oev.entry), log.index, checkpoint.size, log.inclusion, checkpoint.root
        )
    return checkpoint


def check_anchor_proofs(receipt: AnyReceipt, checkpoint: Checkpoint) -> None:
    """7, offline. The entry is under each anchor's root, and the checkpoint's tree grew from that root."""
    for anchor in receipt.anchors:
        root, size = anchor_root(anchor), anchor.tree_size
        with failing("anchor"):
            check_inclusion(leaf_hash(receipt.oev.entry), receipt.log.index, size, anchor.inclusion, root)
            check_consistency(size, checkpoint.size, root, checkpoint.root, anchor.consistency)


def anchor_root(anchor: Anchor) -> bytes:
    if not re.fullmatch("[0-9a-f]{64}", anchor.root):
        raise VerificationError("anchor", "the anchor's root is not 64 lower-case hex digits")
    return bytes.fromhex(anchor.root)


@contextmanager
def failing(check: str) -> Iterator[None]:
    """Report what the protocol refuses as the failure of one check."""
    try:
        yield
    except ProtocolError as error:
        raise VerificationError(check, str(error)) from None
