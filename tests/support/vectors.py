"""Writes docs/vectors.json, for other implementers: `PYTHONPATH=tests python -m support.vectors`."""

import base64
import json

import msgspec
from eth_keys import keys

from nukez_protocol import anchor_text, check_submission, locker_id, merkle, sign_read_token
from nukez_protocol.checkpoint import LogSigner
from nukez_protocol.heirs import sign_will
from nukez_protocol.invites import InviteCode
from nukez_protocol.marks import MarkSeal, session_mark
from nukez_protocol.records import Inherit, sign_record
from nukez_protocol.signatures import Ed25519Key, ed25519_identity, ed25519_signature
from nukez_protocol.submission import content_hash
from nukez_protocol.tokens import sign_revocation, sign_team_token

from . import records
from .programs import ROOT
from .samples import Key, snapshot

PATH = ROOT / "docs" / "vectors.json"
TIME = 1790000000
ORDER = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141


class EvmKey:
    def __init__(self, secret):
        self._key = keys.PrivateKey(secret)
        self.identity = self._key.public_key.to_address()

    def sign(self, message):
        raw = self._key.sign_msg(b"\x19Ethereum Signed Message:\n%d%b" % (len(message), message)).to_bytes()
        return "0x" + (raw[:64] + bytes([raw[64] + 27])).hex()


def signed(key, content, **oev):
    """A submission of any content, valid or not: an object, or a text to send as it stands."""
    text = content if isinstance(content, str) else json.dumps(content, sort_keys=True, separators=(",", ":"))
    own = {
        "content_hash": content_hash(text),
        "signer_identity": key.identity,
        "signature": key.sign(text.encode()),
    }
    return {"behavioral_snapshot": content, "oev": own | oev}


def high_s(signature):
    raw = bytes.fromhex(signature[2:])
    return "0x" + (raw[:32] + (ORDER - int.from_bytes(raw[32:64])).to_bytes(32) + bytes([55 - raw[64]])).hex()


def submissions(key, evm):
    plain = snapshot(session_id="first")
    wide = snapshot(
        session_id="second", project_id="größe-木-🌱", thrash_rate=2e-05, tags={"z": [None], "a": 1}
    )
    spaced = json.dumps(snapshot(session_id="third", project_id="größe"), ensure_ascii=False, indent=1)
    accepted = {
        "a plain snapshot": signed(key, plain),
        "other scripts, an exponent and an extra field": signed(key, wide),
        "the string form, unsorted and with spaces": signed(key, spaced),
        "secp256k1": signed(evm, plain),
        "a later snapshot of the first session": signed(key, plain | {"total_tool_calls": 80}),
    }
    good, good_evm = signed(key, plain), signed(evm, plain)
    identity_point = b"\x01" + bytes(31)
    forged = {
        "signer_identity": ed25519_identity(identity_point),
        "signature": ed25519_signature(identity_point + bytes(32)),
    }
    over_hash = key.sign(good["oev"]["content_hash"].encode())
    refused = [
        (
            "edited after signing",
            good | {"behavioral_snapshot": plain | {"total_reads": 31}},
            "content_hash_mismatch",
        ),
        (
            "another signer",
            signed(key, plain, signer_identity=Key(b"\x15" * 32).identity),
            "invalid_signature",
        ),
        (
            "the hash signed in place of the text",
            signed(key, plain, signature=over_hash),
            "invalid_signature",
        ),
        ("a key of small order", signed(key, plain, **forged), "invalid_signature"),
        ("high s", signed(evm, plain, signature=high_s(good_evm["oev"]["signature"])), "invalid_signature"),
        ("a key given twice", signed(key, json.dumps(plain)[:-1] + ', "total_edits": 0}'), "invalid_request"),
        ("a fraction as a count", signed(key, plain | {"total_edits": 9.5}), "invalid_request"),
        ("a control character in a name", signed(key, plain | {"project_id": "a\x00b"}), "invalid_request"),
    ]
    return accepted, refused


def encoded(proof):
    return [base64.b64encode(digest).decode() for digest in proof]


def proofs(tree):
    sizes = range(1, tree.size + 1)
    return {
        "roots_by_size": [merkle.tree_root(size, tree.hashes).hex() for size in range(tree.size + 1)],
        "inclusion": [
            {"index": index, "size": size, "proof": encoded(merkle.prove_inclusion(index, size, tree.hashes))}
            for size in sizes
            for index in range(size)
        ],
        "consistency": [
            {
                "old_size": old,
                "size": size,
                "proof": encoded(merkle.prove_consistency(old, size, tree.hashes)),
            }
            for size in sizes
            for old in range(1, size + 1)
        ],
    }


def record_vectors(admin, log_key, erased):
    """A team's records in order, then an erasure, a retirement, and what its heir may sign."""
    url, member, one_time = "https://nukez.example", Key(b"\x16" * 32), Ed25519Key(b"\x17" * 32)
    team = records.Team(admin, audience=url, nonce="0123456789abcdef")
    team.add(team.invite(one_time, "größe", expires_at=TIME + 3600))
    proof = team.add(team.join(member, one_time, ("orchard", "pears"))).act.proof
    team.add(team.share(member, ("orchard",)))
    team.add(team.remove(member))
    heir = Key(b"\x18" * 32)
    line, mark = (sign_will(admin, heir.identity),), session_mark("orchard", "größe")
    sealed = MarkSeal(heir).seal([mark], nonce=b"\x19" * 24)
    team.add(team.share(heir, (), *line))
    others = [
        records.erase(admin, [erased], url),
        records.retire(admin, url),
        records.retire(admin, url, heir=heir.identity),
        sign_record(Inherit(url, line), heir),
        records.erase(heir, [erased], url, sessions=sealed, line=line),
        records.erase(heir, [], url, sessions=sealed),
        records.plan(heir, 1, url),
    ]
    code = InviteCode(url, log_key, team.id, one_time.secret, ("orchard",))
    return {
        "records": [
            {
                "kind": each.act.kind,
                "body": each.to_dict(),
                "entry": each.oev.entry.hex(),
                "receipt_id": each.oev.receipt_id,
            }
            for each in (*team.records, *others)
        ],
        "team_id": team.id,
        "mark": {"project_id": "orchard", "session_id": "größe", "mark": mark.hex(), "sealed": sealed},
        "join_proof": {"invite": one_time.identity, "joining": member.identity, "proof": proof},
        "team_token": {
            "audience": url,
            "issued_at": TIME,
            "expires_at": TIME + 600,
            "token": sign_team_token(admin, url, team.id, TIME, TIME + 600),
        },
        "invite_code": {"fields": json.loads(msgspec.json.encode(code)), "code": code.encode()},
    }


def build():
    key, payer, log = Key(b"\x11" * 32), Key(b"\x14" * 32), LogSigner("nukez.example/vectors", b"\x12" * 32)
    accepted, refused = submissions(key, EvmKey(b"\x13" * 32))
    checked = [check_submission(body) for body in accepted.values()]
    tree = merkle.Tree()
    for each in checked:
        tree.append(each.oev.entry)
    checkpoint, root = log.sign(tree.size, tree.root()), merkle.tree_root(3, tree.hashes)
    revocation = sign_revocation(key, "https://nukez.example", TIME)
    return {
        "about": "Each secret is 32 equal bytes: signer 0x11, log 0x12, secp256k1 signer 0x13, anchor signer "
        "0x14, joining key 0x16, one-time key 0x17, heir 0x18. "
        "The tree holds the accepted entries in order. No chain "
        "has the anchor: verify offline.",
        "accepted": [
            {
                "name": name,
                "submission": body,
                "signed_text": each.signed_text,
                "entry": each.oev.entry.hex(),
                "receipt_id": each.oev.receipt_id,
                "locker_id": locker_id(each.oev.signer_identity),
            }
            for (name, body), each in zip(accepted.items(), checked, strict=True)
        ],
        "refused": [{"name": name, "submission": body, "code": code} for name, body, code in refused],
        "tree": proofs(tree),
        "log_key": str(log.key),
        "checkpoint_of_accepted": checkpoint,
        "anchor_text_at_size_3": anchor_text(log.key.origin, 3, root),
        "receipt": {
            "version": 1,
            "receipt_id": checked[0].oev.receipt_id,
            "locker_id": key.locker_id,
            "status": "anchored",
            "signed_snapshot": checked[0].signed_text,
            "oev": checked[0].to_dict()["oev"],
            "log": {
                "index": 0,
                "checkpoint": checkpoint,
                "inclusion": encoded(merkle.prove_inclusion(0, tree.size, tree.hashes)),
            },
            "anchors": [
                {
                    "chain": "solana:" + "1" * 32,
                    "signer": payer.identity,
                    "transaction": payer.sign(b""),
                    "block": 4242,
                    "block_time": TIME + 30,
                    "tree_size": 3,
                    "root": root.hex(),
                    "inclusion": encoded(merkle.prove_inclusion(0, 3, tree.hashes)),
                    "consistency": encoded(merkle.prove_consistency(3, tree.size, tree.hashes)),
                }
            ],
        },
        "read_token": {
            "audience": "https://nukez.example",
            "issued_at": TIME,
            "expires_at": TIME + 600,
            "token": sign_read_token(key, "https://nukez.example", TIME, TIME + 600),
        },
        "revocation": {
            "audience": "https://nukez.example",
            "before": TIME,
            "signature": revocation.signature,
        },
        **record_vectors(key, str(log.key), checked[0].oev.entry),
    }


if __name__ == "__main__":
    PATH.write_text(json.dumps(build(), indent=1) + "\n")
