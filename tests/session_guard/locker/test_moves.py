"""What users do when the operator changes chain or origin."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from nukez_protocol import anchor_text
from support.chains import Payer
from support.samples import submission


def attest(cli):
    return cli("attest", "--sample", "--json").json()["receipt_id"]


def test_old_receipts_verify_after_a_move_to_another_node(cli, start_service, surfpool, monkeypatch):
    service = start_service()
    monkeypatch.setenv("NUKEZ_URL", service.url)
    receipt_id = attest(cli)
    assert cli("verify", receipt_id, "--wait", 120).status == 0

    service.stop()
    service.env |= {"NUKEZ_SOLANA_RPC_URL": surfpool.url, "NUKEZ_ANCHOR_INTERVAL": "0.2"}
    service.start()
    service.anchored(receipt_id, chains=2)
    moved = ["--rpc", surfpool.url, "--json"]
    for command in (["verify", receipt_id], ["monitor", "--once"]):
        before = cli(*command, *moved)
        assert before.status == 3
        assert f"nukez trust {service.url}" in before.checks("not_checked")["anchor"]

    assert cli("trust", service.url).status == 0
    assert cli("verify", receipt_id, *moved).status == 0
    assert cli("monitor", "--once", *moved).status == 0
    assert "name one with --rpc" in cli("verify", receipt_id).out


def test_after_a_restore_clients_send_again_under_the_same_ids(cli, start_service, monkeypatch, tmp_path):
    service = start_service()
    monkeypatch.setenv("NUKEZ_URL", service.url)
    kept = attest(cli)
    with closing(sqlite3.connect(service.data_dir / "nukez.db")) as live:
        live.execute("VACUUM INTO ?", [str(tmp_path / "backup.db")])
    lost = [attest(cli), attest(cli)]
    service.anchored(lost[-1])
    cli("receipt", lost[-1], "-o", "before.json")
    assert cli("monitor", "--once").status == 0

    service.stop()
    for file in service.data_dir.glob("nukez.db*"):
        file.unlink()
    shutil.copy(tmp_path / "backup.db", service.data_dir / "nukez.db")
    assert service.run("new-origin").returncode == 0
    service.start()
    service.attest_batch([submission()])

    refused = cli("flush", "--all")
    assert refused.status == 1
    assert f"nukez trust {service.url}" in refused.out
    assert cli("monitor", "--once").status == 1
    assert cli("trust", service.url).status == 0
    assert "flush --all" in cli("verify", lost[0], "--json").checks("not_checked")["consistency"]
    assert cli("flush", "--all", "--json").json()["delivered"] == 3

    origin = service.well_known["log"]["origin"]
    for receipt_id in (kept, *lost):
        result = cli("verify", receipt_id, "--wait", 120, "--json")
        assert result.status == 0
        assert origin in result.checks("passed")["checkpoint"]
    assert origin not in Path("before.json").read_text()
    assert cli("verify", "before.json").status == 0
    assert cli("monitor", "--once").status == 0
    assert service.size == 4
    service.audit()


def test_a_known_log_gets_no_new_anchor_signer_by_moving_to_another_url(cli, service, liar):
    receipt = service.anchored(service.attest()["receipt_id"])
    assert cli("verify", receipt["receipt_id"], "--url", service.url).status == 0

    document, payer, anchor = service.well_known, Payer(service.chain_url), receipt["anchors"][0]
    sent = payer.anchor(
        anchor_text(document["log"]["origin"], anchor["tree_size"], bytes.fromhex(anchor["root"]))
    )
    anchor |= {"signer": payer.signer, "transaction": sent.id, "block": sent.block, "block_time": None}
    Path("receipt.json").write_text(json.dumps(receipt | {"anchors": [anchor]}))
    document["chains"].append(document["chains"][0] | {"signer": payer.signer})
    liar.rewrite = lambda request, _: document if request.path.startswith("/.well-known") else None

    assert cli("verify", receipt["receipt_id"], "--url", liar.url).status == 0
    for flags in (["--url", liar.url], []):
        assert (
            "is not trusted"
            in cli("verify", "receipt.json", "--json", *flags).checks("not_checked")["anchor"]
        )
    assert cli("trust", liar.url).status == 0
    assert cli("verify", "receipt.json").status == 0
