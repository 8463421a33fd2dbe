"""The steps that need no network, for the receipt of a record."""

from collections.abc import Sequence

from nukez_protocol import LogKey
from nukez_protocol.receipt import RecordReceipt
from nukez_protocol.records import open_record
from nukez_protocol.roster import LoggedRecord

from ..errors import VerificationError
from .proofs import check_entry, check_ids, check_log_signature, failing


def check_record_receipt(receipt: RecordReceipt, keys: Sequence[LogKey]) -> LoggedRecord:
    """Its signer signed the record, and it is at its index in a checkpoint that one of `keys` signed."""
    with failing("signature"):
        record = open_record(receipt.signed_record, receipt.oev)
    if record.oev != receipt.oev:  # another spelling would give one statement two entries
        raise VerificationError("signature", "the signer or the signature is not in normal form")
    check_ids(receipt, None)
    check_log_signature(receipt.log.checkpoint, keys)
    check_entry(receipt)
    return LoggedRecord(record, receipt.log.index)
