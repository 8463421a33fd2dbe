"""Seeded properties of every parser: what we write reads back, and nothing else crashes or passes."""

import json
from contextlib import suppress

import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

from nukez_protocol import (
    Checkpoint,
    LogKey,
    ProtocolError,
    Receipt,
    anchor_text,
    check_checkpoint,
    check_submission,
)
from nukez_protocol.anchor import parse_anchor_text
from nukez_protocol.checkpoint import ORIGIN, LogSigner
from nukez_protocol.errors import InvalidCheckpoint, InvalidToken, MalformedJson
from nukez_protocol.jsontext import parse_json, text_depth
from nukez_protocol.snapshot import parse_signed_text, signed_text, signed_text_of_parsed
from nukez_protocol.tiles import Tile, pack_entries, unpack_entries
from nukez_protocol.tokens import Grant, audience, check_read_token, parse_read_token, sign_read_token
from support import vectors
from support.samples import Key, snapshot

KNOWN = json.loads(vectors.PATH.read_text())
KEY = Key(b"\x21" * 32)

origins = st.from_regex(ORIGIN, fullmatch=True)
digests = st.binary(min_size=32, max_size=32)
sizes = st.integers(0, 2**63 - 1)
any_text = st.text(st.characters() | st.sampled_from('\\"[]{}\n\ud800'), max_size=12)
documents = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | any_text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(any_text, inner, max_size=3),
    max_leaves=12,
)


@st.composite
def edited(draw, text):
    start = draw(st.integers(0, len(text)))
    result = text[:start] + draw(any_text) + text[start + draw(st.integers(0, 3)) :]
    assume(result != text)
    return result


@st.composite
def with_one_value_replaced(draw, document):
    if not isinstance(document, dict | list) or not document or draw(st.integers(0, 5)) == 0:
        return draw(documents)
    copy = document.copy()
    key = draw(st.sampled_from(list(copy) if isinstance(copy, dict) else range(len(copy))))
    copy[key] = draw(with_one_value_replaced(copy[key]))
    return copy


def depth(value):
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(depth, value.values() if isinstance(value, dict) else value), default=0)


@given(origins, digests, sizes, digests)
def test_notes_keys_and_anchors_read_back(origin, seed, size, root):
    signer = LogSigner(origin, seed)
    key = LogKey.parse(str(signer.key))
    assert check_checkpoint(signer.sign(size, root), [key]) == (Checkpoint(origin, size, root), signer.key)
    assert parse_anchor_text(anchor_text(origin, size, root)) == Checkpoint(origin, size, root)


@given(edited(KNOWN["checkpoint_of_accepted"]))
def test_an_edited_note_is_refused(note):
    with pytest.raises(InvalidCheckpoint):
        check_checkpoint(note, [LogKey.parse(KNOWN["log_key"])])


@given(edited(KNOWN["log_key"]))
def test_an_edited_log_key_is_refused(text):
    assume(text.strip().lower() != KNOWN["log_key"].lower())
    with pytest.raises(InvalidCheckpoint):
        LogKey.parse(text)


def test_every_signature_of_a_known_key_must_hold():
    log = LogSigner("log", b"\x01" * 32)
    note, wrong = log.sign(1, bytes(32)), log.sign(2, bytes(32)).splitlines()[-1]
    assert check_checkpoint(note + note.splitlines(keepends=True)[-1], [log.key])[1] == log.key
    with pytest.raises(InvalidCheckpoint, match="does not match"):
        check_checkpoint(f"{note}{wrong}\n", [log.key])


def test_a_note_may_carry_strangers_signatures_but_needs_ours():
    ours, witness = LogSigner("log", b"\x01" * 32), LogSigner("witness", b"\x02" * 32)
    text, line = ours.sign(1, bytes(32)).split("\n\n")
    cosigned = f"{text}\n\n{witness.sign(1, bytes(32)).splitlines()[-1]}\n{line}"
    assert check_checkpoint(cosigned, [witness.key, ours.key])[1] == ours.key
    with pytest.raises(InvalidCheckpoint, match="no trusted"):
        check_checkpoint(cosigned, [witness.key, LogSigner("log", b"\x03" * 32).key])


@given(st.integers(0, 2**40), st.integers(0, 10**7))
def test_tokens_read_back(issued, lasts):
    token = sign_read_token(KEY, "HTTPS://Nukez.Example:443/", issued, issued + lasts)
    assert parse_read_token(token) == Grant("https://nukez.example", KEY.identity, issued, issued + lasts)


@given(edited(KNOWN["read_token"]["token"]) | any_text)
def test_an_edited_token_is_refused(token):
    with pytest.raises(InvalidToken):
        parse_read_token(token)


@pytest.mark.parametrize(
    ("issued", "expires", "reason"),
    [(0, 0, "expired"), (301, 400, "future"), (0, 90 * 86400 + 1, "90 days"), (200, 100, "90 days")],
)
def test_a_token_out_of_its_time(issued, expires, reason):
    now = 1790000000
    check_read_token(sign_read_token(KEY, "http://a", now + 300, now + 300 + 90 * 86400), bool, now)
    with pytest.raises(InvalidToken, match=reason):
        check_read_token(sign_read_token(KEY, "http://a", now + issued, now + expires), bool, now)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("http://LocalHost:80/", "http://localhost"),
        ("https://a.example:8443/Nukez/", "https://a.example:8443/Nukez"),
        ("http://[::1]:8000", "http://[::1]:8000"),
        ("https://bücher.example", "https://xn--bcher-kva.example"),
    ],
)
def test_audience(url, expected):
    assert audience(url) == expected


@given(with_one_value_replaced(KNOWN["receipt"]))
def test_a_damaged_receipt_is_refused_or_reads_back(document):
    with suppress(ProtocolError):
        receipt = Receipt.from_json(json.dumps(document).encode())
        assert Receipt.from_json(receipt.to_json()) == receipt


@given(with_one_value_replaced(KNOWN["accepted"][1]["submission"]))
def test_a_damaged_submission_is_refused_or_unchanged(body):
    with suppress(ProtocolError):
        assert check_submission(body).oev.receipt_id == KNOWN["accepted"][1]["receipt_id"]


@given(documents)
def test_json_reads_back_and_its_depth_is_known(document):
    text = json.dumps(document).encode()
    assert parse_json(b"\xef\xbb\xbf" + text) == json.loads(text)
    assert text_depth(text) == depth(json.loads(text))


@given(documents, st.sampled_from([("[", "]"), ('{"]\\"":[', ',"["]}')]), st.integers(65, 3000))
def test_endless_nesting_spoils_only_its_own_value(neighbour, brackets, levels):
    deep = brackets[0] * levels + "0" + brackets[1] * levels
    plain = json.dumps(neighbour)
    before, cut, after = parse_json(f"[{plain},{deep},{plain}]".encode())
    assert before == after == json.loads(plain)
    assert depth(cut) == 63


@pytest.mark.parametrize(
    "data", [b"", b'{"a":', b"\xff\xfe{\x00", b'"\x00"', b"[" * 200_000, b"1" * 5000 + b"]"]
)
def test_what_is_not_json(data):
    with pytest.raises(MalformedJson):
        parse_json(data)


@given(st.none() | st.integers(0, 7), st.integers(0, 10**17), st.integers(1, 256), st.lists(digests))
def test_tiles_read_back(level, index, width, entries):
    assert Tile.parse(Tile(level, index, width).path) == Tile(level, index, width)
    assert unpack_entries(pack_entries(entries)) == entries


@pytest.mark.parametrize(
    "path", ["0/1", "0/x000/001", "0/000.p/0", "0/000.p/256", "0/000.p/01", "8/000", "00/000"]
)
def test_a_tile_has_one_path(path):
    assert Tile.parse(f"tile/{path}") is None


def outcome(function, argument):
    try:
        return function(argument)
    except ProtocolError as error:
        return str(error)


@given(documents | st.floats() | st.text(st.characters(max_codepoint=0x80)))
@example({"b": 1, "B": [], "a": {"b": 2**70, "": -0.0}})
@example(float("nan"))
@example("\x7f")
@example("x" * 20_000)
@example(json.loads("[" * 16 + "]" * 16))
def test_the_fast_canonical_text_is_the_canonical_text(extra):
    content = snapshot(extra=extra)
    assert outcome(signed_text_of_parsed, content) == outcome(signed_text, content)


def test_numbers_of_every_size_have_one_canonical_text():
    for power in range(-30, 30):
        for number in (float(f"1e{power}"), float(f"-9.87654321987654321e{power}")):
            for content in (snapshot(a=number), snapshot(z=number), snapshot(a=[number])):
                assert signed_text_of_parsed(content) == signed_text(content)


@pytest.mark.parametrize("ending", ['"a":1,"a":1}', '"a":{"b":1,"b":2}}', '"a":NaN}', '"a":1e999}'])
def test_a_compact_text_gets_every_check(ending):
    start = signed_text(snapshot())[:-1] + ","
    assert parse_signed_text(start + '"a":1}') == json.loads(start + '"a":1}')
    with pytest.raises(ProtocolError, match=r"repeats|NaN"):
        parse_signed_text(start + ending)
