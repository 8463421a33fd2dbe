import json
from pathlib import Path

import pytest

from nukez_protocol.checkpoint import LogSigner
from nukez_protocol.documents import ChainInfo, LogInfo, WellKnown
from nukez_session_guard import SigningHandler
from nukez_session_guard.errors import VerificationError
from nukez_session_guard.home.settings import load_settings
from nukez_session_guard.locker.delivery import deliver
from nukez_session_guard.locker.reading import read_locker
from nukez_session_guard.locker.streams import Streams
from nukez_session_guard.service.client import ServiceClient
from nukez_session_guard.verification.trust import Pins
from support.liar import Liar, Response
from support.samples import Key, snapshot

UNKNOWN = Response(404, b'{"code": "unknown_receipt", "detail": "never heard of it"}')
SPLITS = pytest.mark.parametrize(
    ("other", "finding"),
    [(1, "went backwards"), (2, "has forked"), (5, "has forked")],
    ids=["shorter", "equal", "longer"],
)


@SPLITS
def test_a_second_history_fails_against_the_one_seen_before(cli, twins, two_faced, other, finding):
    twins.grow(one=2, other=other)
    assert cli("verify", twins.shared["receipt_id"]).status == 0
    two_faced.upstream = twins.other.url
    result = cli("verify", twins.shared["receipt_id"], "--json")
    assert (result.status, list(result.checks("failed"))) == (1, ["consistency"])
    assert finding in result.checks("failed")["consistency"]

    cli("trust")  # which is about keys, and forgives no fork
    Streams(load_settings()).queue(snapshot(), Key())
    flushed = cli("flush", "--json")
    assert (flushed.status, flushed.json()["waiting"]) == (1, 1)


@SPLITS
def test_a_saved_receipt_shows_a_stranger_the_second_history(cli, twins, other, finding):
    Path("receipt.json").write_text(json.dumps(twins.grow(one=2, other=other)))
    result = cli("verify", "receipt.json", "--url", twins.other.url, "--json")
    assert result.status == 1
    assert finding in result.checks("failed")["consistency"]


def test_a_true_but_old_checkpoint_is_a_rollback(cli, liar, service):
    old = service.attest()
    service.attest()
    cli("verify", old["receipt_id"])
    answers = {"/v1/log/checkpoint": old["log"]["checkpoint"], f"/v1/receipts/{old['receipt_id']}": old}
    liar.rewrite = lambda request, _: answers.get(request.path)
    assert "went backwards" in cli("verify", old["receipt_id"], "--json").checks("failed")["consistency"]


def test_a_fork_that_another_process_records_meanwhile_is_caught(cli, twins, two_faced):
    twins.grow(one=2, other=2)
    pins, other = Pins(load_settings()), twins.other.http.get("/v1/log/checkpoint").text

    def meanwhile(request, _):
        if request.path == "/v1/log/checkpoint":
            pins.advance(pins.log_keys()[0], None, other)

    two_faced.rewrite = meanwhile
    assert "has forked" in cli("verify", twins.shared["receipt_id"], "--json").checks("failed")["consistency"]


def test_a_swapped_receipt_fails(cli, liar, service):
    wanted, given = service.attest()["receipt_id"], service.attest()
    liar.rewrite = lambda request, _: given if wanted in request.path else None
    result = cli("verify", wanted, "--json")
    assert (result.status, list(result.checks("failed"))) == (1, ["receipt_id"])
    fetched = cli("receipt", wanted)
    assert (fetched.status, fetched.out) == (1, "")


def test_a_receipt_of_another_version_is_never_a_pass(cli, liar, service):
    receipt_id = service.attest()["receipt_id"]
    liar.rewrite = lambda request, real: {**real.json(), "version": 2} if receipt_id in request.path else None
    assert "upgrade" in cli("verify", receipt_id, "--json").checks("not_checked")["signature"]


def test_a_withheld_proof_is_never_a_pass(cli, liar, service):
    Path("receipt.json").write_text(json.dumps(service.anchored(service.attest()["receipt_id"])))
    service.attest()
    liar.rewrite = lambda request, _: Response(500, b"") if "consistency" in request.path else None
    result = cli("verify", "receipt.json", "--url", liar.url, "--json")
    assert (result.status, list(result.checks("not_checked"))) == (3, ["consistency"])


def test_denying_a_receipt_that_it_gave_fails(cli, liar):
    receipt_id = cli("attest", "--sample", "--json").json()["receipt_id"]
    liar.rewrite = lambda request, _: UNKNOWN if receipt_id in request.path else None
    assert "denies a receipt" in cli("verify", receipt_id, "--json").checks("failed")["consistency"]


def test_changed_keys_need_trust_and_old_pins_stay(cli, liar, service, twins):
    old = service.anchored(cli("attest", "--sample", "--json").json()["receipt_id"])
    Path("old.json").write_text(json.dumps(old))
    liar.upstream, new = twins.one.url, twins.shared["receipt_id"]
    for _ in range(2):
        result = cli("verify", new, "--json")
        assert result.status == 1
        assert f"nukez trust {liar.url}" in result.checks("failed")["checkpoint"]
    assert f"nukez trust {liar.url}" in cli("attest", "--sample").err

    assert cli("trust", liar.url, "--log-key", service.well_known["log"]["key"]).status == 1
    assert cli("verify", new).status == 1
    pins = cli("trust", liar.url, "--json").json()["pins"]
    assert [pin["new"] for pin in pins if pin["kind"] == "log_key"] == [False, True]
    assert [cli(*words).status for words in (["verify", new], ["verify", "old.json"], ["flush"])] == [0, 0, 0]


def test_a_new_service_cannot_take_a_known_logs_name_on_first_use(cli, service, twins):
    cli("trust", service.url)
    impostor = LogSigner(service.well_known["log"]["origin"], bytes(32)).key
    with Liar(twins.one.url) as liar:
        document = {
            **twins.one.well_known,
            "retired_logs": [{"origin": impostor.origin, "key": str(impostor)}],
        }
        liar.rewrite = lambda request, _: document if "well-known" in request.path else None
        assert cli("verify", f"{liar.url}/r/{twins.shared['receipt_id']}").status == 3
    assert impostor not in Pins(load_settings()).log_keys()


@pytest.mark.parametrize(
    ("url", "node", "used"),
    [
        ("http://127.0.0.1:1", "http://localhost:2", True),
        ("http://127.0.0.1:1", "https://node.example", False),
        ("https://nukez.example", "http://localhost:2", False),
    ],
)
def test_an_advertised_node_is_used_only_on_loopback(service, url, node, used):
    pins, log = Pins(load_settings()), LogInfo(**service.well_known["log"])
    pins.accept(url, WellKnown(1, log, [], [ChainInfo("solana:x", Key().identity, True, True, node)], {}))
    assert [pin.rpc_url for pin in pins.signer_pins(url)] == [node if used else None]


@pytest.mark.parametrize("planted", ["signer", "project"])
def test_a_locker_holds_only_its_signers_snapshots_of_the_project(liar, service, planted):
    key = Key()
    receipt = service.attest() if planted == "signer" else service.attest(key, project_id="another")
    page = {"receipts": [receipt], "next_cursor": None}
    liar.rewrite = lambda request, _: page if "lockers" in request.path else None
    token = SigningHandler(key).read_token(liar.url)
    with ServiceClient(liar.url) as client, pytest.raises(VerificationError, match=planted):
        list(read_locker(client, load_settings(), token, project="orchard"))


def test_export_reports_what_the_service_withholds(cli, liar, scratch, monkeypatch):
    key, outbox = Key(), Streams(load_settings())
    ids = [outbox.queue(snapshot(session_id="s", total_tool_calls=n), key).receipt_id for n in range(3)]
    deliver(load_settings(), 60)

    def without_the_middle(request, response):
        if "lockers" not in request.path:
            return None
        page = response.json()
        return {**page, "receipts": [each for each in page["receipts"] if each["receipt_id"] != ids[1]]}

    liar.rewrite = without_the_middle
    token = SigningHandler(key).read_token(liar.url)
    own = cli("export", "own", "--token", token, "--json")
    assert (own.status, own.json()["withheld"], own.json()["receipts"]) == (1, [ids[1]], 3)
    monkeypatch.setenv("NUKEZ_HOME", str(scratch / "teammate"))
    shared = cli("export", "shared", "--token", token)
    assert "A snapshot of session s is missing" in shared.err


def test_exporting_again_never_destroys_an_anchor_that_the_service_has_dropped(cli, liar, service, scratch):
    receipt_id = cli("attest", "--sample", "--json").json()["receipt_id"]
    service.anchored(receipt_id)
    folder = scratch / "receipts"
    assert cli("export", folder).status == 0
    service.anchored(service.attest()["receipt_id"])  # the newest anchor changes, and the first stays
    assert cli("export", folder).status == 0
    [first] = [path.read_bytes() for path in folder.glob("*.json")]

    liar.rewrite = lambda request, _: (
        {"receipts": [], "next_cursor": None} if "lockers" in request.path else None
    )
    assert cli("export", folder).status == 1
    [kept] = folder.glob(f"{receipt_id}.*.json")
    assert kept.read_bytes() == first
    assert (folder / "keys.txt").read_text().count("nukez verify") == 1
