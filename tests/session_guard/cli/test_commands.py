import json
import re
import shlex
import shutil
import ssl
from pathlib import Path

import pytest
import trustme

from nukez_protocol import check_submission
from nukez_session_guard.home.settings import load_settings
from nukez_session_guard.signing.keys import load_key
from support.programs import nukez
from support.samples import Key, snapshot, submission
from support.service import Service


def test_attest_prints_the_command_that_verifies_it(service):
    attested = nukez("attest", "-", "--url", service.url, input=json.dumps(snapshot()))
    assert attested.returncode == 0, attested.stderr
    program, *arguments = shlex.split(attested.stdout.splitlines()[-1])
    verified = nukez(*arguments)
    assert (program, verified.returncode, verified.stdout.count("passed")) == ("nukez", 0, 7)


def test_one_snapshot_has_one_id_however_its_file_was_saved(cli, liar):
    text = json.dumps(snapshot(project_id="naïve"), indent=2, ensure_ascii=False)
    ids = set()
    for data in (
        text.encode(),
        f"\n{text}\n\n".replace("\n", "\r\n").encode("utf-8-sig"),
        text.encode("utf-16"),
    ):
        Path("snapshot.json").write_bytes(data)
        ids.add(cli("attest", "snapshot.json", "--json").json()["receipt_id"])
    assert len(ids) == 1


def test_a_signed_submission_is_sent_as_it_is(cli, liar, scratch):
    body = submission()
    Path("signed.json").write_text(json.dumps(body))
    assert cli("attest", "signed.json", "--json").json()["oev"] == body["oev"]
    assert not (scratch / "nukez/key.json").exists()


@pytest.mark.parametrize(
    ("document", "complaint"),
    [
        ([snapshot()], "one JSON object"),
        (snapshot(total_reads="30"), "total_reads must be an integer"),
        (snapshot(extra=float("nan")), "NaN"),
        ({**submission(), "oev": submission()["oev"]}, "not the SHA-256"),
        ({"signed_snapshot": "", "oev": {}}, "is a receipt"),
    ],
    ids=range(5),
)
def test_a_bad_file_gets_one_line_and_leaves_nothing(cli, liar, scratch, document, complaint):
    Path("bad.json").write_text(json.dumps(document))
    result = cli("attest", "bad.json")
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert re.search(f"bad.json.*{complaint}", result.err)
    assert not liar.requests
    assert not (scratch / "nukez").exists()


@pytest.mark.parametrize("make", [snapshot, submission])
@pytest.mark.parametrize("timestamp", [1789376400000, 1e11, 1e308])
def test_a_timestamp_too_large_for_seconds_is_not_attested(cli, scratch, make, timestamp):
    Path("late.json").write_text(json.dumps(make(timestamp=timestamp)))
    result = cli("attest", "late.json")
    assert result.status == 2
    assert "timestamp must be in seconds" in result.err
    assert not (scratch / "nukez").exists()


def test_attest_with_the_service_down_loses_nothing(cli, liar):
    body = submission()
    receipt_id = check_submission(body).oev.receipt_id
    Path("signed.json").write_text(json.dumps(body))
    liar.down = True
    result = cli("attest", "signed.json")
    assert (result.status, result.out, result.err.count("\n")) == (3, "", 1)
    assert cli("flush").status == 3
    liar.down = False
    assert "still waits in the outbox" in cli("verify", receipt_id).err
    assert cli("flush").status == 0
    assert cli("receipt", receipt_id).json()["oev"] == body["oev"]
    liar.down = True
    assert "saved copy" in cli("receipt", receipt_id, "-o", "receipt.json").err
    assert cli("verify", "receipt.json", "--offline").status == 0


def test_attest_sends_nothing_else_from_the_outbox(cli, service):
    assert cli("attest", "--sample").status == 3
    assert cli("attest", "--sample", "--url", service.url).status == 0
    assert cli("flush", "--json").json()["waiting"] == 1


def test_a_secp256k1_key_attests_and_exports(cli, liar, monkeypatch):
    monkeypatch.setenv("NUKEZ_KEY", "0x" + check_submission(submission()).oev.content_hash)
    receipt = cli("attest", "--sample", "--json").json()
    signer = "0x" + receipt["oev"]["signer_identity"][2:].upper()
    assert cli("export", "--json").json()["receipts"] == 1
    assert (
        cli("verify", f"receipts/{receipt['receipt_id']}.json", "--offline", "--signer", signer).status == 0
    )


def test_an_export_verifies_for_a_stranger_with_the_service_gone(cli, liar, service, scratch):
    key = load_key(load_settings())
    results = service.attest_batch(
        [submission(key) for _ in range(501)] + [submission(key, project_id="a&b")]
    )
    service.attest(Key())
    service.anchored(results[-1]["receipt_id"])
    assert cli("export", "one", "--project", "a&b", "--json").json()["receipts"] == 1
    assert cli("export", "all").status == 0
    files = sorted(Path("all").glob("*.json"))
    assert [file.stem for file in files] == sorted(each["receipt_id"] for each in results)

    liar.down = True
    shutil.rmtree(scratch / "nukez")
    _, _, _, *flags = shlex.split(Path("all/keys.txt").read_text(), comments=True)
    for file in files[::100]:
        result = cli("verify", file, *flags, "--rpc", service.chain_url, "--json")
        assert result.status == 0
        assert "anchor" in result.checks("passed")


def test_https_with_a_private_ca(cli, tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "tls.pem")
    arguments = ["--tls-cert", tmp_path / "tls.pem", "--tls-key", tmp_path / "tls.pem"]
    context = ssl.create_default_context(cafile=tmp_path / "ca.pem")
    with Service(tmp_path / "service", args=arguments, verify=context) as secure:
        assert secure.url.startswith("https://")
        monkeypatch.setenv("NUKEZ_URL", secure.url)
        refused = cli("attest", "--sample")
        assert refused.status == 3
        assert "name its certificate in SSL_CERT_FILE" in refused.err
        monkeypatch.setenv("SSL_CERT_FILE", "mistyped.pem")
        assert "can't load SSL_CERT_FILE" in cli("trust").err

        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        receipt_id = cli("attest", "--sample", "--json").json()["receipt_id"]
        assert cli("verify", receipt_id, "--wait", 120).status == 0
        assert cli("export", "--json").json()["receipts"] == 1
