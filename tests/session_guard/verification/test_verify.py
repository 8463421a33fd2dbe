import base64
import copy
import json
import os
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest

from nukez_protocol import anchor_text
from nukez_protocol.checkpoint import LogSigner, read_checkpoint
from nukez_protocol.merkle import Tree, prove_inclusion
from nukez_protocol.submission import Oev
from nukez_session_guard import NukezError, verify
from support.chains import Payer
from support.reference import reference
from support.samples import Key, submission

ALL = ["content_hash", "signature", "receipt_id", "checkpoint", "inclusion", "consistency", "anchor"]
DOWN = "http://127.0.0.1:1"


@pytest.fixture(scope="module")
def genuine(service):
    """An anchored receipt in which no proof is empty, with one anchor."""
    batch = service.attest_batch([submission() for _ in range(3)])
    service.anchored(batch[1]["receipt_id"])
    service.attest()
    receipt = service.receipt(batch[1]["receipt_id"])
    return {**receipt, "anchors": receipt["anchors"][:1]}


@pytest.fixture
def check(cli, service, monkeypatch):
    """Verify a document as a file."""
    monkeypatch.setenv("NUKEZ_URL", service.url)

    def run(receipt, *flags):
        Path("receipt.json").write_text(json.dumps(receipt))
        return cli("verify", "receipt.json", "--json", *flags)

    return run


def changed(receipt, path, change):
    receipt = copy.deepcopy(receipt)
    *parents, last = (int(part) if part.isdigit() else part for part in path.split("."))
    holder = reduce(getitem, parents, receipt)
    holder[last] = change(holder[last])
    return receipt


def last_digit(text):
    return text[:-1] + ("2" if text[-1] == "1" else "1")


def random_hash(_=None):
    return base64.b64encode(os.urandom(32)).decode()


def line(number, change):
    return lambda note: "\n".join(
        change(text) if n == number else text for n, text in enumerate(note.split("\n"))
    )


def letter(at):
    return lambda text: text[:at] + ("B" if text[at] == "A" else "A") + text[at + 1 :]


@pytest.mark.parametrize("form", ["{id}", "{url}/v1/receipts/{id}", "{url}/r/{id}#proof", "receipt.json"])
def test_a_stranger_verifies_with_an_empty_home(cli, service, genuine, monkeypatch, form):
    Path("receipt.json").write_bytes(json.dumps(genuine, indent=2).replace("\n", "\r\n").encode("utf-8-sig"))
    if "url" not in form:
        monkeypatch.setenv("NUKEZ_URL", service.url)
    result = cli("verify", form.format(id=genuine["receipt_id"], url=service.url), "--json")
    assert (result.status, result.json()["result"]) == (0, "passed")
    assert list(result.checks("passed")) == [name for name in ALL if "id" in form or name != "consistency"]


TAMPERINGS = [
    ("signed_snapshot", lambda text: text.replace('"total_reads":30', '"total_reads":31'), "content_hash"),
    ("signed_snapshot", lambda text: text + " ", "signature"),
    ("signed_snapshot", lambda _: None, "content_hash"),
    ("oev.content_hash", last_digit, "content_hash"),
    ("oev.signer_identity", lambda _: Key().identity, "signature"),
    ("oev.signer_identity", lambda _: "\x1b[2J", "signature"),
    ("oev.signature", last_digit, "signature"),
    ("oev.signature", lambda _: 7, "signature"),
    ("receipt_id", last_digit, "receipt_id"),
    ("locker_id", last_digit, "receipt_id"),
    ("log.index", lambda index: index - 1, "inclusion"),
    ("log.index", lambda _: 2**62, "inclusion"),
    ("log.index", lambda _: -1, "inclusion"),
    ("log.inclusion.0", random_hash, "inclusion"),
    ("log.inclusion.0", lambda _: "!", "inclusion"),
    ("log.inclusion", lambda proof: proof[:-1], "inclusion"),
    ("log.inclusion", lambda proof: [*proof, proof[0]], "inclusion"),
    ("log.checkpoint", line(0, last_digit), "checkpoint"),
    ("log.checkpoint", line(1, lambda size: str(int(size) + 1)), "checkpoint"),
    ("log.checkpoint", line(2, random_hash), "checkpoint"),
    ("log.checkpoint", line(4, letter(-20)), "checkpoint"),
    ("log.checkpoint", line(4, letter(-91)), "checkpoint"),  # in the key id
    ("log.checkpoint", lambda note: note.partition("—")[0], "checkpoint"),
    ("anchors.0.root", last_digit, "anchor"),
    ("anchors.0.root", lambda _: "no hex", "anchor"),
    ("anchors.0.tree_size", lambda size: size + 1, "anchor"),
    ("anchors.0.tree_size", lambda _: 0, "anchor"),
    ("anchors.0.inclusion.0", random_hash, "anchor"),
    ("anchors.0.consistency.0", random_hash, "anchor"),
    ("anchors.0.consistency", lambda _: [], "anchor"),
    ("anchors.0.signer", lambda _: Key().identity, "anchor"),
    ("anchors.0.block", lambda block: block - 1, "anchor"),
    ("anchors.0.block", str, "anchor"),
    ("anchors.0.block_time", lambda time: time - 1, "anchor"),
    ("anchors", lambda anchors: [*anchors, {**anchors[0], "block": 0}], "anchor"),
]


@pytest.mark.parametrize(("path", "change", "name"), TAMPERINGS, ids=[each[0] for each in TAMPERINGS])
def test_a_tampered_field_exits_1_and_names_the_check(check, genuine, path, change, name):
    result = check(changed(genuine, path, change))
    assert (result.status, result.json()["result"]) == (1, "failed")
    assert name in result.checks("failed")
    assert (result.json()["signer"], result.json()["notes"]) == (None, [])


def test_an_anchor_from_a_different_tree_fails(check, genuine, service):
    """Its root holds the entry, and the chain holds its text. But the log never had that root."""
    tree, index = Tree(), genuine["log"]["index"]
    for position in range(genuine["anchors"][0]["tree_size"]):
        tree.append(Oev(**genuine["oev"]).entry if position == index else os.urandom(32))
    payer, origin = Payer(service.chain_url), service.well_known["log"]["origin"]
    landed = payer.anchor(anchor_text(origin, tree.size, tree.root()))
    proof = [base64.b64encode(each).decode() for each in prove_inclusion(index, tree.size, tree.hashes)]
    place = {"signer": payer.signer, "transaction": landed.id, "block": landed.block, "block_time": None}
    anchor = {**genuine["anchors"][0], **place}

    foreign = {**genuine, "anchors": [{**anchor, "root": tree.root().hex(), "inclusion": proof}]}
    for flags in (["--anchor-signer", payer.signer], ["--offline"]):
        result = check(foreign, *flags)
        assert (result.status, list(result.checks("failed"))) == (1, ["anchor"])
        assert "is not the start of" in result.checks("failed")["anchor"]
    borrowed = check({**genuine, "anchors": [anchor]}, "--anchor-signer", payer.signer)
    assert "doesn't hold this anchor's text" in borrowed.checks("failed")["anchor"]


def test_a_strangers_true_anchor_counts_only_if_the_user_names_its_signer(check, genuine, service):
    anchor, payer = genuine["anchors"][0], Payer(service.chain_url)
    origin = service.well_known["log"]["origin"]
    landed = payer.anchor(anchor_text(origin, anchor["tree_size"], bytes.fromhex(anchor["root"])))
    place = {"signer": payer.signer, "transaction": landed.id, "block": landed.block, "block_time": None}
    receipt = {**genuine, "anchors": [{**anchor, **place}]}
    assert "is not trusted" in check(receipt).checks("not_checked")["anchor"]
    named = check(receipt, "--anchor-signer", payer.signer)
    assert (named.status, named.json()["anchored_at"]) == (0, landed.block_time)
    assert check(genuine, "--anchor-signer", payer.signer).status == 3


@pytest.mark.parametrize(
    ("path", "value", "flags", "reason"),
    [
        ("anchors", [], [], "not anchored yet"),
        ("anchors.0.transaction", Key().sign(b"never sent"), [], "doesn't know the transaction"),
        ("anchors.0.chain", "solana:" + "1" * 32, [], "is not trusted"),
        ("status", "anchored", ["--rpc", DOWN], "can't be reached"),
    ],
    ids=["not anchored", "unknown transaction", "unknown chain", "node down"],
)
def test_what_cannot_be_checked_exits_3(check, genuine, path, value, flags, reason):
    result = check(changed(genuine, path, lambda _: value), *flags)
    assert (result.status, list(result.checks("not_checked"))) == (3, ["anchor"])
    assert reason in result.checks("not_checked")["anchor"]
    assert result.json()["anchored_at"] is None


def test_one_anchor_that_passes_is_enough_and_status_is_ignored(check, genuine):
    pruned = {**genuine["anchors"][0], "transaction": Key().sign(b"pruned")}
    result = check({**genuine, "status": None, "anchors": [pruned, *genuine["anchors"]]})
    assert result.status == 0
    assert any("Another anchor was not checked" in note for note in result.json()["notes"])


def test_trust_never_comes_from_the_receipt(check, genuine, service):
    head = read_checkpoint(genuine["log"]["checkpoint"])

    def forged(origin):
        note = LogSigner(origin, os.urandom(32)).sign(head.size, head.root)
        return changed({**genuine, "anchors": []}, "log.checkpoint", lambda _: note)

    assert "checkpoint" in check(forged(head.origin)).checks("failed")
    assert "no key is trusted" in check(forged("elsewhere/log")).checks("not_checked")["checkpoint"]
    for flags in (["--url", service.url], ["--log-key", service.well_known["log"]["key"]]):
        assert "checkpoint" in check(forged("elsewhere/log"), *flags).checks("failed")


def test_the_expected_signer_must_have_signed(check, genuine):
    assert list(check(genuine, "--signer", Key().identity).checks("failed")) == ["signature"]
    named = check(genuine, "--signer", genuine["oev"]["signer_identity"])
    assert named.status == 0
    assert "Anyone can make a key" not in named.out


def test_the_report_says_what_was_not_proved(cli, service):
    receipt = service.attest(backfilled=True, timestamp=1e300, session_id="a\u202eb")
    result = cli("verify", receipt["receipt_id"], "--url", service.url, "--wait", 120)
    assert result.status == 0
    for words in (
        "Anyone can make a key",
        "session a\\u202eb",
        "The chain shows it existed by 20",
        "later than the chain's",
        "backfilled",
        "may be partial",
        "no independent witness",
        f"The log key {service.well_known['log']['key']} was trusted on first use",
        "The anchor signer",
    ):
        assert words in result.out
    cli("trust", service.url)
    assert "first use" not in cli("verify", receipt["receipt_id"], "--url", service.url).out


def test_offline_uses_no_network(cli, liar, genuine):
    Path("receipt.json").write_text(json.dumps(genuine))
    assert list(cli("verify", "receipt.json", "--offline", "--json").checks("not_checked")) == ["checkpoint"]
    assert not liar.requests
    cli("trust")
    liar.requests.clear()
    result = cli("verify", "receipt.json", "--offline", "--url", liar.url, "--rpc", liar.url, "--json")
    assert (result.status, list(result.checks("passed")), liar.requests) == (0, ALL[:5], [])


def test_the_reference_receipt_verifies_offline(scratch):
    vectors = json.loads(reference("vectors/nukez_v1.json").read_text())
    verification = verify(vectors["receipt"], log_key=vectors["log_key"], offline=True)
    assert verification
    assert [each.name for each in verification.checks] == ALL[:5]
    assert verification.snapshot["total_reads"] == 47
    assert not verify(vectors["receipt"], offline=True)
    assert not (scratch / "nukez").exists()


def test_with_the_service_down_an_id_is_not_checked(cli, genuine):
    result = cli("verify", genuine["receipt_id"], "--json")
    assert (result.status, list(result.checks("not_checked"))) == (3, ALL)


@pytest.mark.parametrize(
    ("arguments", "content", "complaint"),
    [
        (["rcpt_123"], "", "copy it whole"),
        (["rcpt_" + "0" * 40], "", "has no receipt with that id"),
        (["rcpt_" + "0" * 40, "--offline"], "", "is saved here"),
        ([f"{DOWN}/docs"], "", "ends in /v1/receipts/ID"),
        ([f"{DOWN}/r/rcpt_{'0' * 40}", "--url", "http://127.0.0.1:2"], "", "leave out --url"),
        (["missing.json"], "", "can't read missing.json"),
        (["."], "", "can't read ."),
        (["file"], "", "file is empty"),
        (["file"], '{"log": ', "not valid JSON"),
        (["file"], "[" * 100_000, "not valid JSON"),
        (["file"], " " * 2**21, "over 1 MiB"),
        (["file"], '{"session_id": "s"}', "`nukez attest` takes a snapshot"),
        (["file"], '{"version": 2, "log": {}}', "upgrade it"),
        (["file", "--signer", ""], "", "--signer must be"),
        (["file", "--log-key", ""], "", "--log-key"),
        (["file", "--rpc", "localhost"], "", "--rpc can't be used"),
    ],
    ids=range(16),
)
def test_a_mistake_gets_one_line(cli, liar, arguments, content, complaint):
    Path("file").write_text(content)
    result = cli("verify", *arguments)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert complaint in result.err


def test_the_python_function_raises_only_for_its_arguments(service, genuine):
    assert verify(genuine, url=service.url).signer == genuine["oev"]["signer_identity"]
    assert verify({**genuine, "oev": None}, url=service.url).result == "failed"
    with pytest.raises(NukezError, match="not a receipt"):
        verify({})
