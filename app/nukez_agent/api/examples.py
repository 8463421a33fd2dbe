"""The examples of the OpenAPI document. They are signed and proved for real, with a key of no value."""

from typing import Any

from msgspec.structs import astuple

from nukez_protocol import documents, sign_snapshot
from nukez_protocol.checkpoint import LogSigner
from nukez_protocol.marks import session_mark
from nukez_protocol.merkle import Tree, prove_consistency, prove_inclusion
from nukez_protocol.receipt import Anchor, ProvenAnchor, Receipt, RecordReceipt
from nukez_protocol.records import Found, sign_record
from nukez_protocol.signatures import Ed25519Key
from nukez_protocol.tokens import sign_revocation

from ..log.proofs import make_receipt
from ..log.status import AnchorStatus
from ..storage.head import Head
from .shapes import BatchRequest, Liveness, Readiness, RecordRequest, SubmissionRequest, published_limits

_TIME = 1790000000
_CHAIN = "solana:EtWTRABZaYq6iMfeYKouRu166VU2xqa1"
_SNAPSHOT = {
    "session_id": "3f6c1e0a-first-session",
    "project_id": "orchard",
    "timestamp": _TIME + 0.5,
    "total_reads": 24,
    "total_edits": 4,
    "total_writes": 1,
    "total_greps": 6,
    "read_edit_ratio": 6.0,
    "research_mutation_ratio": 6.0,
    "edits_without_prior_read": 0,
    "blind_edit_rate": 0.0,
    "write_pct_of_mutations": 0.2,
    "files_edited_3plus_times": 1,
    "thrash_rate": 0.3333,
    "total_interrupts": 0,
    "interrupt_rate_per_1k": 0.0,
    "total_tool_calls": 41,
    "session_duration_seconds": 912.5,
}


def build_examples() -> dict[type, Any]:
    """One example for each type that a route takes or gives."""
    signer, payer = Ed25519Key(b"\x0a" * 32), Ed25519Key(b"\x0b" * 32)
    log = LogSigner("nukez.example/log", b"\x0c" * 32)
    submission = sign_snapshot(_SNAPSHOT, signer)
    record = sign_record(Found("https://nukez.example", "Orchard", "lead", ("orchard",), "5c1e0a"), signer)

    tree = Tree()
    tree.append(submission.oev.entry)
    tree.append(record.oev.entry)
    anchor = Anchor(_CHAIN, payer.identity, payer.sign(b""), 412_000_000, _TIME + 20, 2, tree.root().hex())
    tree.append(bytes(32))
    head = Head(str(log.key), tree.size, tree.frontier(), log.sign(tree.size, tree.root()))
    consistency = prove_consistency(2, tree.size, tree.hashes)
    proven = ProvenAnchor(*astuple(anchor), prove_inclusion(0, 2, tree.hashes), consistency)  # type: ignore[call-arg]
    receipt = make_receipt(submission.signed_text, submission.oev, 0, head, tree.hashes, [proven])
    record_receipt = make_receipt(record.signed_text, record.oev, 1, head, tree.hashes)
    assert isinstance(receipt, Receipt)
    assert isinstance(record_receipt, RecordReceipt)

    refusal = documents.Refusal("invalid_request", "the snapshot's total_reads must be an integer")
    results = [documents.BatchResult(receipt.receipt_id, 0, True), documents.BatchResult(error=refusal)]
    request = SubmissionRequest(_SNAPSHOT, submission.oev)
    chain = documents.ChainInfo(_CHAIN, payer.identity, active=True, local=False)
    mark = session_mark("orchard", submission.snapshot["session_id"])
    inherited = documents.Inherited(submission.oev.entry.hex(), 0, "orchard", _TIME + 0.5, mark)
    examples = [
        request,
        BatchRequest([request]),
        sign_revocation(signer, "https://nukez.example", _TIME),
        receipt,
        RecordRequest(record.signed_text, record.oev),
        record_receipt,
        documents.RecordPage([record_receipt], None),
        documents.BatchAnswer(head.checkpoint, results),
        documents.ReceiptPage([receipt], None),
        documents.InheritedPage([inherited], None),
        documents.AnchorPage([anchor], None),
        documents.ProjectList([documents.Project("orchard", 1, 1, _TIME + 0.5)]),
        documents.ConsistencyProof(consistency),
        documents.WellKnown(
            1, documents.LogInfo(head.origin, head.log_key), [], [chain], published_limits(100)
        ),
        Liveness("ok"),
        Readiness("ok", tree.size, [AnchorStatus(_CHAIN, 2, 4.2, 0.98, "on_time")], []),
    ]
    return {type(example): example for example in examples} | {Head: head}
