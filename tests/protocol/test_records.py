"""The bytes of records, team tokens and invite codes, and what is refused."""

import base64
import json
from hashlib import sha256

import pytest
from msgspec.structs import replace

from nukez_protocol import ProtocolError, check_submission, sign_read_token
from nukez_protocol.checkpoint import LogSigner
from nukez_protocol.errors import InvalidRequest, InvalidToken
from nukez_protocol.invites import InviteCode
from nukez_protocol.receipt import Receipt, RecordReceipt, read_receipt
from nukez_protocol.records import RECORD_PREFIX, check_record
from nukez_protocol.signatures import Ed25519Key
from nukez_protocol.submission import content_hash
from nukez_protocol.tokens import Grant, check_read_token, check_team_token, sign_team_token
from support import vectors
from support.records import AUDIENCE, Team
from support.samples import Key

KEY = Key()
TEAM = "team_" + "a" * 32
FOUND = {"kind": "found", "audience": AUDIENCE, "name": "n", "member": "m", "projects": "all", "nonce": "1"}
LATER = {"audience": AUDIENCE, "team": TEAM, "previous": "b" * 64}
INVITE = LATER | {"kind": "invite", "key": KEY.identity, "member": "m", "role": "member", "expires_at": 1}
ERASE = {"kind": "erase", "audience": AUDIENCE}
CODE = InviteCode("https://nukez.example", str(LogSigner("log", bytes(32)).key), TEAM, b"s" * 32, ("größe",))


def body(content):
    text = content if isinstance(content, str) else RECORD_PREFIX + json.dumps(content)
    oev = {"content_hash": content_hash(text), "signer_identity": KEY.identity}
    return {"record": text, "oev": oev | {"signature": KEY.sign(text.encode())}}


def test_the_team_id_and_the_join_proof_are_derived_as_the_protocol_says():
    team, one_time = Team(), Ed25519Key()
    oev = team.records[0].oev
    statement = f"{oev.signer_identity}\n{oev.content_hash}\n{oev.signature}"
    assert team.id == "team_" + sha256(f"nukez/team/v1\n{statement}".encode()).hexdigest()[:32]
    proof = one_time.sign(f"nukez/join/v1\n{team.id}\n{KEY.identity}\n".encode())
    assert team.join(KEY, one_time).act.proof == proof


@pytest.mark.parametrize("content", [FOUND, INVITE, ERASE | {"entries": ["c" * 64] * 200}])
def test_a_text_is_taken_as_it_was_signed(content):
    record = check_record(body(content))
    assert (record.act.kind, record.to_dict()) == (content["kind"], body(content))


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(FOUND),
        RECORD_PREFIX + "[]",
        RECORD_PREFIX + json.dumps(FOUND) + "{}",
        RECORD_PREFIX + json.dumps(FOUND)[:-1] + ', "name": "again"}',
        RECORD_PREFIX + "[" * 5000,
        FOUND | {"kind": "merge"},
        FOUND | {"\x1b[2J\ud800": 1},
        FOUND | {"\x1b[2J": 1},
        FOUND | {"team": TEAM},
        FOUND | {"name": ""},
        FOUND | {"member": "a\nb"},
        FOUND | {"nonce": 1},
        FOUND | {"projects": "some"},
        FOUND | {"projects": ["\ud800"]},
        INVITE | {"role": "owner"},
        INVITE | {"expires_at": 1.0},
        INVITE | {"expires_at": True},
        INVITE | {"key": "11" * 32},
        INVITE | {"key": "0x" + "11" * 20},
        INVITE | {"previous": "b" * 64 + "\n"},
        INVITE | {"team": "team_1"},
        LATER | {"kind": "remove", "key": KEY.identity},
        ERASE | {"entries": []},
        ERASE | {"entries": ["C" * 64]},
        ERASE | {"entries": ["c" * 64] * 201},
    ],
)
def test_a_malformed_record_is_refused_in_printable_words(content):
    with pytest.raises(ProtocolError) as refusal:
        check_record(body(content))
    assert refusal.value.code == "invalid_record"
    assert str(refusal.value).isprintable()


@pytest.mark.parametrize(
    ("sent", "code"),
    [
        ({"record": FOUND, "oev": body(FOUND)["oev"]}, "invalid_request"),
        (body(FOUND) | {"record": "\ud800"}, "invalid_record"),
        (body(FOUND) | {"record": body(INVITE)["record"]}, "content_hash_mismatch"),
        (body("x") | {"oev": body("x")["oev"] | {"signer_identity": Key().identity}}, "invalid_signature"),
        (body(FOUND | {"projects": ["p" * 200] * 90}), "too_large"),
    ],
)
def test_the_signature_and_the_size_are_checked(sent, code):
    with pytest.raises(ProtocolError) as refusal:
        check_record(sent)
    assert refusal.value.code == code


def test_a_record_is_no_snapshot():
    with pytest.raises(InvalidRequest):
        check_submission({"behavioral_snapshot": body(FOUND)["record"], "oev": body(FOUND)["oev"]})


def test_a_receipt_is_of_one_kind():
    of_snapshot = json.loads(vectors.PATH.read_text())["receipt"]
    both = of_snapshot | {"signed_record": "text"}
    of_record = {name: value for name, value in both.items() if name != "signed_snapshot"}
    assert [type(read_receipt(each)) for each in (of_snapshot, of_record)] == [Receipt, RecordReceipt]
    assert read_receipt(of_record).to_dict() == of_record
    with pytest.raises(InvalidRequest, match="both"):
        read_receipt(both)


def test_a_team_token_opens_its_own_team_and_no_locker():
    token, accepts = sign_team_token(KEY, AUDIENCE, TEAM, 10, 20), AUDIENCE.__eq__
    text = base64.urlsafe_b64decode(token.partition(".")[0] + "===").decode()
    assert text == f"nukez/team-read/v1\n{AUDIENCE}\n{TEAM}\n{KEY.identity}\n10\n20\n"
    assert check_team_token(token, TEAM, accepts, 15) == Grant(AUDIENCE, KEY.identity, 10, 20, TEAM)
    with pytest.raises(InvalidToken, match="not a read token"):
        check_read_token(token, accepts, 15)
    with pytest.raises(InvalidToken, match="not a team token"):
        check_team_token(sign_read_token(KEY, AUDIENCE, 10, 20), TEAM, accepts, 15)
    with pytest.raises(InvalidToken, match="is for team_a"):
        check_team_token(token, "team_" + "b" * 32, accepts, 15)
    with pytest.raises(InvalidToken, match="expired"):
        check_team_token(token, TEAM, accepts, 20)


def test_an_invite_code_is_one_word_that_survives_being_wrapped():
    word = CODE.encode()
    assert word.split() == [word]
    assert InviteCode.parse(f" {word[:70]}\r\n{word[70:]}\n") == CODE
    assert "sss" not in repr(CODE)


@pytest.mark.parametrize(
    "word",
    [
        "",
        "größe",
        CODE.encode()[:-9],
        CODE.encode().removeprefix("invite_"),
        replace(CODE, url="file:///etc").encode(),
        replace(CODE, url="https://nukez.example/\x1b[2J").encode(),
        replace(CODE, log_key="log").encode(),
        replace(CODE, team="../..").encode(),
        replace(CODE, secret=b"short").encode(),
        replace(CODE, projects=("\x1b",)).encode(),
    ],
    ids=range(10),
)
def test_a_damaged_invite_code_is_refused(word):
    with pytest.raises(InvalidRequest, match="not an invite code"):
        InviteCode.parse(word)
