"""Whatever is done to the stored rows, the audit names the first that is wrong."""

import json

import pytest

from nukez_agent.errors import AuditFailure
from support.logs import Log, submissions
from support.programs import run

SWAP = (
    "UPDATE entries SET log_index = 99 WHERE log_index = 4;"
    "UPDATE entries SET log_index = 4 WHERE log_index = 8;"
    "UPDATE entries SET log_index = 8 WHERE log_index = 99;"
)
EDIT = "UPDATE entries SET signed_text = replace(signed_text, ':30,', ':31,') WHERE log_index >= 5"
FROM_NEIGHBOUR = "UPDATE entries SET {0} = (SELECT {0} FROM entries WHERE log_index = 2) WHERE log_index = 6"
DAMAGE = {
    EDIT: "entry 5 is not as",
    FROM_NEIGHBOUR.format("signature"): "entry 6 is not as",
    FROM_NEIGHBOUR.format("session"): "entry 6 .* session",
    FROM_NEIGHBOUR.format("entry"): "entry 6 .* entry",
    "UPDATE entries SET hashes = entry WHERE log_index = 6": "entry 6 .* hashes",
    "UPDATE entries SET locker = receipt WHERE log_index = 3": "entry 3 .* locker",
    "UPDATE entries SET total_tool_calls = 0 WHERE log_index = 3": "entry 3 .* total_tool_calls",
    "DELETE FROM entries WHERE log_index = 0": "entry 0 is missing",
    "DELETE FROM entries WHERE log_index = 7": "entry 7 is missing",
    "DELETE FROM entries WHERE log_index >= 9": "entry 9 is missing",
    SWAP: "entries 4 to 5 were changed or moved",
    "UPDATE head SET size = 10": "head's size",
    "UPDATE head SET frontier = (SELECT entry FROM entries WHERE log_index = 0)": "frontier",
    "UPDATE head SET checkpoint = replace(checkpoint, '\n11\n', '\n10\n'), size = 10": "checkpoint is bad",
    "DELETE FROM head": "head is missing",
}


def test_every_kind_of_damage(log):
    log.append(submissions(11))
    restore = log.back_up()
    for statement, finding in DAMAGE.items():
        log.sql(statement)
        with pytest.raises(AuditFailure, match=finding):
            log.audit()
        restore()
    assert log.audit().entries == 11


def test_a_row_beyond_the_head_and_a_tail_cut_off_with_its_head(log):
    log.append(submissions(4))
    log.sql("CREATE TABLE old_head AS SELECT * FROM head")
    log.append(submissions(2))
    log.sql("DELETE FROM head; INSERT INTO head SELECT * FROM old_head")
    with pytest.raises(AuditFailure, match="entry 5 is stored"):
        log.audit()
    log.sql("DELETE FROM entries WHERE log_index >= 4")
    with pytest.raises(AuditFailure, match="holds 4 entries, but 6 were published"):
        log.audit()


def test_a_log_of_several_pages(tmp_path):
    log = Log(tmp_path, {})
    log.append(submissions(4500))
    assert log.audit().entries == 4500
    log.sql("DELETE FROM entries WHERE log_index = 4096")
    with pytest.raises(AuditFailure, match="entry 4096 is missing"):
        log.audit()


def test_the_command_checks_anchors_against_the_tree_and_the_chain(start_service):
    service = start_service()
    log = Log(service.data_dir, {})
    service.anchored(service.attest()["receipt_id"])
    log.sql("CREATE TABLE old_head AS SELECT * FROM head")
    service.anchored(service.attest()["receipt_id"])
    service.stop()
    report = service.audit()
    assert (report["entries"], report["anchors"], report["anchors_confirmed"]) == (2, 2, 2)

    next(service.data_dir.glob("published-*.txt")).unlink()  # only the chain remembers
    cut = "DELETE FROM head; INSERT INTO head SELECT * FROM old_head; DELETE FROM entries WHERE log_index = 1"
    restore = log.back_up()
    for statement, finding in (
        ("UPDATE anchors SET root = '00' WHERE id = 1", "another root"),
        ("UPDATE anchors SET signer = 'someone' WHERE id = 1", "was not signed by someone"),
        ("UPDATE anchors SET block_time = 1 WHERE id = 1", "names a transaction that has the time"),
        ("DELETE FROM anchors WHERE id = 1", "anchor of 1 entry on .* is missing"),
        (f"{cut}; DELETE FROM anchors WHERE id = 2", "holds 1 entry, but 2 were anchored"),
    ):
        log.sql(statement)
        with pytest.raises(AuditFailure, match=finding):
            log.audit(ask_chains=True)
        restore()
    log.sql("DELETE FROM entries WHERE log_index = 1")
    result = service.run("audit", "--json")
    assert result.returncode == 1
    assert json.loads(result.stdout)["detail"].startswith("entry 1 is missing")


@pytest.mark.parametrize(("command", "status"), [("audit", 2), ("new-origin", 2), ("doctor", 1)])
def test_a_tool_in_the_wrong_folder_fails_and_leaves_nothing_there(tmp_path, command, status):
    result = run("nukez-agent", command, env={"NUKEZ_DATA_DIR": str(tmp_path / "typo")})
    assert (result.returncode, "holds no log" in result.stdout + result.stderr) == (status, True)
    assert not (tmp_path / "typo").exists()
