"""From a submission to `nukez verify` and `nukez-agent doctor`, on each kind of node."""

import json
import shutil
import socket
import sqlite3
from contextlib import closing

from nukez_agent.anchoring import start_anchoring
from nukez_agent.doctor import diagnose
from nukez_agent.settings import Settings
from support import samples
from support.anchoring import anchors_of, audit, settings_of
from support.chains import fund
from support.programs import nukez, run
from support.proxy import API_KEY, hang_up
from support.waiting import wait_for


def verify(service, receipt_id, *options):
    result = nukez("verify", receipt_id, "--url", service.url, "--json", *options)
    checks = {check["name"]: check["status"] for check in json.loads(result.stdout)["checks"]}
    return result.returncode, checks["anchor"]


def statuses(service):
    return {check.name: check.status for check in diagnose(settings_of(service))}


def test_a_service_that_moves_to_another_node_anchors_its_whole_history_there(start_service, surfpool):
    service = start_service()
    receipt_id = service.attest()["receipt_id"]
    (first,) = service.anchored(receipt_id)["anchors"]
    assert verify(service, receipt_id) == (0, "passed")
    service.kill()
    assert audit(settings_of(service)).anchors_confirmed == 1, "the embedded chain is read from its folder"

    service.env["NUKEZ_SOLANA_RPC_URL"] = surfpool.url
    service.start()
    assert first in service.anchored(receipt_id, chains=2)["anchors"]
    new, old = service.well_known["chains"]
    assert (new["active"], new["local"], old["active"], old["local"]) == (True, False, False, True)
    assert "rpc_url" not in new | old
    assert verify(service, receipt_id, "--rpc", surfpool.url) == (3, "not_checked")
    assert nukez("trust", service.url).returncode == 0
    assert verify(service, receipt_id, "--rpc", surfpool.url) == (0, "passed")
    assert service.audit()["anchors_confirmed"] == 1


def test_monad_and_solana_do_not_wait_for_each_other(start_service, embedded_chain, anvil, proxy_to):
    solana, monad = proxy_to(embedded_chain.url), proxy_to(anvil.url)
    service = start_service(
        NUKEZ_SOLANA_RPC_URL=solana.url, NUKEZ_MONAD_RPC_URL=monad.url, NUKEZ_ANCHOR_INTERVAL=0.4
    )
    payer = next(info["signer"] for info in service.well_known["chains"] if info["chain"] == "eip155:10143")
    assert statuses(service)["monad_payer"] == "failed"
    assert f"send MON to {payer} on Monad testnet" in service.log
    fund(anvil.url, payer)

    for stalled, other in [(solana, "eip155:10143"), (monad, embedded_chain.chain)]:
        stalled.faults["*"] = stalled.hang
        receipt_id = service.attest()["receipt_id"]
        assert [anchor["chain"] for anchor in service.anchored(receipt_id)["anchors"]] == [other]
        stalled.faults.clear()
        stalled.release()
        service.anchored(receipt_id, chains=2)
    assert verify(service, receipt_id, "--rpc", anvil.url) == (0, "passed")

    monad.faults["eth_sendRawTransaction"] = hang_up
    receipt_id = service.attest()["receipt_id"]
    wait_for(lambda: len(monad.calls("eth_sendRawTransaction")) > len(anchors_of(service)))
    service.kill()
    monad.faults.clear()
    service.start().anchored(receipt_id, chains=2)
    assert len({raw for (raw,) in monad.calls("eth_sendRawTransaction")}) == 3
    report = audit(settings_of(service))
    assert report.anchors == report.anchors_confirmed == 6

    doctor = service.run("doctor", "--json")
    assert doctor.returncode == 0, doctor.stdout
    payers = {check["name"]: check.get("payer") for check in json.loads(doctor.stdout)["checks"]}
    assert payers["monad_payer"]["signer"] == payer
    assert payers["solana_payer"]["anchors_left"] == (10**9 - 890_880) // 5000 - 3
    assert payers["solana_payer"]["days_left"] == 0.9
    assert API_KEY not in doctor.stdout + doctor.stderr + service.log

    assert service.stop() == 0
    del service.env["NUKEZ_MONAD_RPC_URL"]
    with (
        start_anchoring(settings_of(service), 0),
        closing(sqlite3.connect(service.data_dir / "nukez.db")) as db,
    ):
        assert dict(db.execute("SELECT chain, active FROM chains")) == {
            embedded_chain.chain: 1,
            "eip155:10143": 0,
        }


def test_on_a_new_host_only_the_chain_shows_that_a_backup_is_old(start_service, embedded_chain, tmp_path):
    service = start_service(NUKEZ_SOLANA_RPC_URL=embedded_chain.url, NUKEZ_ANCHOR_INTERVAL=0.4)
    service.anchored(service.attest()["receipt_id"])
    with (
        closing(sqlite3.connect(service.data_dir / "nukez.db")) as live,
        closing(sqlite3.connect(tmp_path / "nukez.db")) as backup,
    ):
        live.backup(backup)
    for key in ("log-key.json", "solana-payer.json"):
        shutil.copy(service.data_dir / key, tmp_path)
    service.anchored(service.attest()["receipt_id"])
    service.kill()

    service.env["NUKEZ_DATA_DIR"] = tmp_path
    service.start()
    assert "Writes are stopped, because the database holds 1 entry, but 2 were anchored" in service.banner
    assert service.http.post("/v1/snapshots", json=samples.submission()).status_code == 503
    assert statuses(service)["log"] == "failed"


def test_doctor_reads_a_running_or_stopped_service_and_notices_lag(start_service):
    service = start_service(NUKEZ_ANCHOR_INTERVAL=3600)
    service.anchored(service.attest()["receipt_id"])
    service.attest()
    assert statuses(service) == dict.fromkeys(["database", "log", "solana_payer", "solana_anchors"], "ok")
    service.kill()
    with closing(sqlite3.connect(service.data_dir / "nukez.db")) as database, database:
        database.execute("UPDATE entries SET logged_at = logged_at - 7200")
    doctor = service.run("doctor")
    assert doctor.returncode == 1
    assert "anchors cover 1 of 2 entries" in doctor.stdout.splitlines()[-1]
    assert "days at one every 3600 s" in doctor.stdout


def test_doctor_reports_every_failure_and_makes_no_key(tmp_path):
    dead = f"http://127.0.0.1:1/{API_KEY}"
    (tmp_path / "key").write_text("11" * 32)
    settings = Settings(
        data_dir=tmp_path / "data",
        database_url=f"postgresql://user:{API_KEY}@127.0.0.1:1/name",
        solana_rpc_url=dead,
        monad_rpc_url=dead,
        monad_key_file=tmp_path / "key",
    )
    checks = diagnose(settings)
    assert [(check.name, check.status) for check in checks] == [
        ("database", "failed"),
        ("solana_payer", "failed"),
        ("monad_payer", "failed"),
    ]
    assert API_KEY not in repr(checks)
    assert not (tmp_path / "data").exists()


def test_a_busy_chain_port_is_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        result = run(
            "nukez-agent", "serve", "--port", 0, "--chain-port", port, env={"NUKEZ_DATA_DIR": str(tmp_path)}
        )
    assert result.returncode == 2
    assert result.stderr.splitlines()[-1].endswith("is in use: pass --chain-port 0 to pick a free one")
