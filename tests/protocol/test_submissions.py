import base64
import json
import math

import pytest
from solders.pubkey import Pubkey
from solders.signature import Signature

from nukez_protocol import ProtocolError, check_submission, sign_snapshot
from nukez_protocol.snapshot import COUNT_FIELDS, NAME_FIELDS, NUMBER_FIELDS
from support.samples import Key, snapshot
from support.vectors import EvmKey, signed

KEY, EVM_KEY = Key(), EvmKey(b"\x07" * 32)


def refusal(body):
    with pytest.raises(ProtocolError) as caught:
        check_submission(body)
    return caught.value


def respelled(body, **oev):
    return check_submission({**body, "oev": body["oev"] | oev}).oev


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


def test_every_accepted_ed25519_spelling_is_one_statement():
    body = signed(KEY, snapshot())
    normal = check_submission(body).oev
    key, signature = bytes(Pubkey.from_string(KEY.identity)), bytes(Signature.from_string(normal.signature))
    assert respelled(body, content_hash=normal.content_hash.upper()) == normal
    assert respelled(body, content_hash=f"sha256:{normal.content_hash}") == normal
    assert respelled(body, signer_identity=key.hex().upper()) == normal
    assert respelled(body, signature=signature.hex()) == normal
    assert respelled(body, signature=base64.b64encode(signature).decode()) == normal


def test_every_accepted_secp256k1_spelling_is_one_statement():
    body = signed(EVM_KEY, snapshot())
    normal = check_submission(body).oev
    low_v = f"{normal.signature[:-2]}{int(normal.signature[-2:], 16) - 27:02x}"
    assert respelled(body, signer_identity="0x" + EVM_KEY.identity[2:].upper()) == normal
    assert respelled(body, signature=normal.signature[2:].upper()) == normal
    assert respelled(body, signature=low_v) == normal


@pytest.mark.parametrize(
    "signature", ["", "0x" + "00" * 64 + "1b", "0x" + "ff" * 32 + "01" * 32 + "1b", "0x" + "01" * 65 + "\n"]
)
@pytest.mark.parametrize("key", [KEY, EVM_KEY], ids=["ed25519", "secp256k1"])
def test_a_signature_that_is_none(key, signature):
    assert refusal(signed(key, snapshot(), signature=signature)).code == "invalid_signature"


@pytest.mark.parametrize("field", [*NAME_FIELDS, *COUNT_FIELDS, *NUMBER_FIELDS])
def test_each_field_is_required(field):
    content = snapshot()
    del content[field]
    assert f"has no {field}" in str(refusal(signed(KEY, content)))


@pytest.mark.parametrize("form", [dict, json.dumps], ids=["object", "string"])
@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("project_id", name) for name in ("", "x" * 201, "a\n", "a\x7f", "a\x85", "\ud800", 7, None)),
        *(("total_reads", count) for count in (-1, 2**53, 1.0, "1", True)),
        *(("timestamp", number) for number in (-0.5, math.nan, math.inf, 10**400, "1", False)),
    ],
)
def test_a_wrong_value_names_its_field(form, field, value):
    error = refusal(signed(KEY, form(snapshot(**{field: value}))))
    assert (error.code, field in str(error)) == ("invalid_request", True)


@pytest.mark.parametrize("form", [dict, json.dumps], ids=["object", "string"])
def test_limits_are_exact(form):
    edge = snapshot(project_id="é" * 200, total_reads=2**53 - 1, extra=nested(15), odd="\x00\ud800")
    assert check_submission(signed(KEY, form(edge))).snapshot == edge
    assert "nested" in str(refusal(signed(KEY, form(snapshot(extra=nested(16))))))
    assert "NaN" in str(refusal(signed(KEY, form(snapshot(extra={"a": [math.nan]})))))

    room = 16 * 1024 - len(check_submission(signed(KEY, form(snapshot(pad="")))).signed_text)
    check_submission(signed(KEY, form(snapshot(pad="x" * room))))
    assert refusal(signed(KEY, form(snapshot(pad="x" * (room + 1))))).code == "too_large"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        "null",
        '{"a":',
        "\ufeff" + json.dumps(snapshot()),
        json.dumps(snapshot())[:-1] + ',"x":{"a":1,"a":2}}',
    ],
)
def test_a_signed_text_that_is_no_snapshot(text):
    assert refusal(signed(KEY, text)).code == "invalid_request"


def test_ignored_members_may_be_added_but_not_nested_deeply():
    body = signed(KEY, snapshot())
    assert check_submission(body | {"note": nested(3)}) == check_submission(body)
    assert "nested" in str(refusal(body | {"note": nested(20)}))


@pytest.mark.parametrize("wrap", [lambda inner: [inner], lambda inner: (inner,), lambda inner: {"a": inner}])
def test_signing_refuses_endless_nesting_with_our_own_error(wrap):
    deep, circle = None, []
    for _ in range(5000):
        deep = wrap(deep)
    circle.append(wrap(circle))
    for value in (deep, circle):
        with pytest.raises(ProtocolError, match="nested more than 16 deep"):
            sign_snapshot(snapshot(extra=value), Key())


def test_signing_catches_a_signer_whose_halves_differ():
    key = Key()
    key.identity = Key().identity
    with pytest.raises(ProtocolError, match="not signer_identity's"):
        sign_snapshot(snapshot(), key)
