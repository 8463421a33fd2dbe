"""`allow`, `block`, `access` and `erase`, on a running service, and the daily quota."""

import json
import socket
import sqlite3
import time
from contextlib import closing

import msgspec
import pytest
from typer.testing import CliRunner

from nukez_agent import cli
from nukez_agent.api.admission import Admission, DailyQuota
from nukez_agent.errors import SetupError
from nukez_agent.server.serve import require_writers_chosen
from nukez_agent.settings import Settings
from nukez_protocol import Receipt
from nukez_protocol.signatures import Ed25519Key
from nukez_protocol.tokens import sign_revocation
from nukez_session_guard.locker.streams import Streams
from support import records, samples
from support.machines import Machine
from support.programs import run
from support.samples import Key
from support.service import Service

OWNER = Key()


@pytest.fixture(scope="module")
def closed(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service"), {"NUKEZ_ALLOWED_SIGNERS": OWNER.identity}) as running:
        yield running
        running.audit("--offline")


def operate(service, *arguments):
    """The operator's command, in this process."""
    return CliRunner().invoke(cli.app, arguments, env=service.env, catch_exceptions=False).stdout


def submit(service, key, **changes):
    return service.http.post("/v1/snapshots", json=samples.submission(key, **changes))


def post(service, record):
    return service.http.post("/v1/records", json=record.to_dict())


def revoke(service, key):
    body = msgspec.json.encode(sign_revocation(key, service.url, int(time.time()) - 60))
    return service.http.post(f"/v1/lockers/{key.locker_id}/revocations", content=body)


def test_allow_and_block_take_effect_at_the_next_write(closed):
    key = Key()
    assert "nukez-agent allow" in submit(closed, key).json()["detail"]
    operate(closed, "allow", key.identity)
    assert submit(closed, key).status_code == 201
    operate(closed, "block", f" {key.identity}\n")
    refusal = submit(closed, key).json()
    assert (refusal["code"], refusal["reason"]) == ("signer_not_allowed", "blocked")

    listed = operate(closed, "access")
    assert f"blocked  {key.identity}" in listed
    assert f"allowed  {OWNER.identity}" in listed
    assert json.loads(operate(closed, "access", "--json"))["closed"]
    with pytest.raises(SetupError, match="a team's id"):
        operate(closed, "allow", "team_12")


def test_a_key_with_no_locker_stores_nothing(closed):
    def stored():
        with closing(sqlite3.connect(closed.data_dir / "nukez.db")) as connection:
            tables = ("entries", "revocations", "records", "retired_keys")
            return [connection.execute(f"SELECT count(*) FROM {name}").fetchone() for name in tables]

    key, before = Key(), stored()
    attempts = (*records.Team(key).records, records.retire(key), records.erase(key, [bytes(32)]))
    answers = [submit(closed, key), revoke(closed, key), *(post(closed, each) for each in attempts)]
    assert {each.json()["code"] for each in answers} == {"signer_not_allowed"}
    assert stored() == before


def test_only_an_allowed_team_admits_others(closed):
    team = records.Team(OWNER, send=lambda record: post(closed, record).raise_for_status())
    key, one_time = Key(), Ed25519Key()
    team.add(team.invite(one_time))
    assert post(closed, team.join(key, one_time)).json()["code"] == "signer_not_allowed"
    operate(closed, "allow", team.id)
    team.add(team.join(key, one_time))
    assert submit(closed, key).status_code == 201

    stays = team.admit()
    team.add(team.remove(key))
    assert [submit(closed, each).status_code for each in (key, stays)] == [403, 201]
    assert revoke(closed, key).status_code == 204  # it has a locker
    operate(closed, "block", team.id)
    assert submit(closed, stays).status_code == 403
    assert post(closed, team.invite(Ed25519Key())).json()["reason"] == "blocked"


def test_a_takedown_blocks_the_key_and_blanks_its_snapshots(any_service):
    key = Key()
    submission = samples.submission(key)
    [taken], other = any_service.attest_batch([submission]), any_service.attest()

    unasked = run("nukez-agent", "erase", "--signer", key.identity, env=any_service.env, input="y\n")
    assert (unasked.returncode, "holds 1 snapshot" in unasked.stderr) == (1, True)
    assert (
        json.loads(operate(any_service, "erase", "--signer", key.identity, "--yes", "--json"))["erased"] == 1
    )

    answer = any_service.http.get(f"/v1/receipts/{taken['receipt_id']}")
    assert (answer.status_code, answer.json()["code"]) == (410, "removed")
    assert any_service.attest_batch([submission])[0]["error"]["reason"] == "removed"
    assert submit(any_service, key).json()["reason"] == "blocked"
    assert any_service.receipt(other["receipt_id"])["signed_snapshot"] == other["signed_snapshot"]
    operate(any_service, "allow", key.identity)  # and the audit, at the end, still accepts the blank
    assert submit(any_service, key).status_code == 201


def test_the_quota_refills_evenly_for_each_address():
    now = 0.0
    quota = DailyQuota(86_400, lambda: now)
    quota.charge("2001:db8::1", 86_400 + 59)
    assert quota.refusal("2001:db8::2").retry_after == 60
    assert quota.refusal("2001:db8:1::1") is None
    now = 60.0
    assert quota.refusal("2001:db8::1") is None


def test_over_the_quota_the_client_keeps_its_outbox_until_it_is_allowed(start_service, tmp_path):
    service, key = start_service(NUKEZ_RATE_LIMIT="100", NUKEZ_DAILY_QUOTA="5000"), Key()
    first = samples.submission(key)
    assert {service.http.post("/v1/snapshots", json=first).is_success for _ in range(10)} == {
        True
    }  # stored once
    answers = [submit(service, key) for _ in range(8)]
    assert (answers[0].status_code, answers[-1].status_code) == (201, 429)
    assert int(answers[-1].headers["retry-after"]) > 0
    assert revoke(service, Key()).status_code == 429
    erasure = records.erase(key, [Receipt.from_dict(answers[0].json()).oev.entry])
    assert post(service, erasure).status_code == 201

    machine = Machine(tmp_path / "home", service.url)
    Streams(machine.settings).queue_many([samples.snapshot(), samples.snapshot()], machine.key)
    flushed = machine.nukez("flush", "--json")
    assert (flushed.status, flushed.json["waiting"], flushed.json["set_aside"]) == (3, 2, [])
    assert "quota" in flushed.json["error"]
    operate(service, "allow", machine.key.identity)
    assert machine.nukez("flush", "--json").json["delivered"] == 2


def test_no_rate_limit_means_no_quota():
    assert Admission(Settings()).quota
    assert Admission(Settings(rate_limit=0)).quota is None


@pytest.mark.parametrize(
    ("host", "settings"),
    [
        ("0.0.0.0", {}),
        ("::", {}),
        ("", {}),
        ("127.0.0.1", {"public_url": "https://behind-a-proxy.example"}),
        ("0.0.0.0", {"public_url": "https://nukez.example", "published_on": "127.0.0.1"}),
        ("0.0.0.0", {"published_on": "0.0.0.0"}),
    ],
)
def test_a_service_for_other_machines_starts_once_the_operator_says_who_may_write(host, settings):
    with pytest.raises(SetupError, match="say who may write"):
        require_writers_chosen(Settings(**settings), host)
    for allowed, named in (("Anyone", None), (OWNER.identity, {OWNER.identity})):
        chosen = Settings(allowed_signers=allowed, **settings)
        require_writers_chosen(chosen, host)
        assert chosen.named_signers == named


def test_serve_refuses_before_it_listens_or_stores_anything(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:  # so that it can't listen beyond loopback
        options = ("--host", "0.0.0.0", "--port", taken.getsockname()[1])
        refused = run("nukez-agent", "serve", *options, env={"NUKEZ_DATA_DIR": str(tmp_path / "data")})
    assert (refused.returncode, "say who may write" in refused.stderr) == (2, True)
    assert not (tmp_path / "data").exists()
    for host in ("127.0.0.1", "::1", "localhost"):
        require_writers_chosen(Settings(), host)
