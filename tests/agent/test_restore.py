"""A database that has gone back in time is never extended under its old origin."""

import asyncio
import json

import pytest

from nukez_agent.errors import LogConflict
from nukez_agent.log.continuity import Published
from nukez_agent.storage.database import Database
from nukez_protocol import LogKey
from support.checks import check_receipt, problem_of
from support.logs import Log, submissions
from support.samples import submission


def on_another_host(log, folder):
    other = Log(folder, {})
    changes = {"data_dir": folder, "log_key_file": log.settings.data_dir / "log-key.json"}
    other.settings = log.settings.model_copy(
        update=changes
        | {"database_url": log.settings.database_url or f"sqlite:///{log.settings.data_dir}/nukez.db"}
    )
    return other


def test_a_lost_tail_stops_every_host(log, tmp_path):
    log.append(submissions(3))
    restore = log.back_up()
    log.append(submissions(2))
    restore()
    for host in (log, on_another_host(log, tmp_path / "other")):
        with pytest.raises(LogConflict, match="holds 3 entries, but 5 were published"):
            host.append(submissions(1))


@pytest.mark.parametrize("regrown", [2, 6])
def test_a_tail_that_another_host_has_written_anew(log, tmp_path, regrown):
    log.append(submissions(3))
    restore = log.back_up()
    log.append(submissions(2))
    restore()
    on_another_host(log, tmp_path / "other").append(submissions(regrown))
    with pytest.raises(LogConflict, match="does not begin with the 5 entries published"):
        log.append(submissions(1))


def test_a_read_does_not_make_a_host_forget_what_it_published(log, tmp_path):
    log.append(submissions(3))
    restore = log.back_up()
    key = LogKey.parse(log.append(submissions(2)).head.log_key)
    restore()
    on_another_host(log, tmp_path / "other").append(submissions(6))

    async def read():
        async with Database(log.settings) as database, database.reading() as connection:
            return await Published(log.settings.data_dir, key).read_head(connection)

    assert asyncio.run(read()).size == 9
    with pytest.raises(LogConflict, match="does not begin with the 5 entries published"):
        log.append(submissions(1))


def test_a_restore_under_a_running_process(log):
    async def run():
        async with log.sequencer() as sequencer:
            await sequencer.append(submissions(3))
            log.sql("CREATE TABLE old_head AS SELECT * FROM head")
            await sequencer.append(submissions(2))
            log.sql("DELETE FROM head; INSERT INTO head SELECT * FROM old_head")
            log.sql("DELETE FROM entries WHERE log_index > 2")
            await sequencer.append(submissions(1))

    with pytest.raises(LogConflict, match="5 were published"):
        asyncio.run(run())


@pytest.mark.parametrize(
    ("database", "witness"), [("sqlite", "anchored"), ("postgres", "published")], indirect=["database"]
)
def test_the_way_on_is_a_new_origin_with_the_same_receipt_ids(request, start_service, database, witness):
    service = start_service(**database)
    log = Log(service.data_dir, database, request.getfixturevalue("postgres") if database else None)
    kept, old_log = service.attest(), service.well_known["log"]
    service.stop()
    restore = log.back_up()
    body = submission()
    lost = service.anchored(service.start().attest_batch([body])[0]["receipt_id"])
    service.stop()
    restore()
    if witness == "anchored":  # the whole host was restored, and only the chain remembers
        next(service.data_dir.glob("published-*.txt")).unlink()

    service.start()
    assert "Writes are stopped" in service.banner
    for refused in (service.http.post("/v1/snapshots", json=submission()), service.http.get("/readyz")):
        assert problem_of(refused) == (503, "unavailable")
        assert "holds 1 entry, but 2 were" in refused.json()["detail"]
    check_receipt(service, service.receipt(kept["receipt_id"]))
    assert service.run("audit").returncode == 1
    service.stop()

    assert json.loads(service.run("new-origin", "--json").stdout)["retired"] == old_log["origin"]
    assert service.start().well_known["retired_logs"] == [old_log]
    assert service.attest_batch([body]) == [{"receipt_id": lost["receipt_id"], "index": 1, "created": True}]
    for receipt in (kept, lost):
        check_receipt(service, service.anchored(receipt["receipt_id"]))
    assert service.audit()["entries"] == 2

    service.env["NUKEZ_LOG_ORIGIN"] = old_log["origin"]
    assert "has been used" in service.run("new-origin").stderr
