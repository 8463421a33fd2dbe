"""The 0.1.0 client against this service, and this client against the 0.1.0 service.

source/0.1.0.tar.xz is `git archive` of that release's six source folders. It runs on today's dependencies.
"""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from nukez_protocol import Receipt
from nukez_session_guard import Keypair
from support import records, samples
from support.machines import Machine, past
from support.release import FOLDER
from support.service import Service

# The 0.1.0 client's commands in one process, which spares each a start. Prints each one's status and output.
DRIVER = """
import contextlib, io, json, sys
from nukez_session_guard.cli import app
assert "source-0.1.0" in app.__file__
for line in sys.stdin:
    out = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    try:
        with contextlib.redirect_stdout(out):
            app.run(json.loads(line))
    except SystemExit as end:
        print(json.dumps([end.code or 0, out.buffer.getvalue().decode()]), flush=True)
"""


@pytest.fixture(scope="module")
def old_path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source-0.1.0")
    with tarfile.open(FOLDER / "source/0.1.0.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return os.pathsep.join(map(str, folder.iterdir()))


@pytest.fixture
def old_client(old_path, service, scratch):
    environment = os.environ | {"PYTHONPATH": old_path, "NUKEZ_URL": service.url}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", DRIVER], env=environment, **pipes) as process:

        def call(*arguments, status=0):
            print(json.dumps([*map(str, arguments), "--json"]), file=process.stdin, flush=True)
            ended, out = json.loads(process.stdout.readline())
            assert ended == status, out
            return json.loads(out or "null")

        yield call


def test_the_old_client_works_here_and_its_outbox_never_jams(old_client, service, scratch):
    def attest(status=0):
        return old_client("attest", "--sample", status=status)

    def post(record):
        service.http.post("/v1/records", json=record.to_dict()).raise_for_status()

    def refusals(*options):
        flushed = old_client("flush", *options, status=1)
        assert (flushed["waiting"], flushed["error"]) == (0, None)
        return flushed["delivered"], [each["reason"] for each in flushed["set_aside"]]

    first = attest()
    key = Keypair.from_file(scratch / "nukez/key.json")
    records.Team(key, send=post)  # a record among its snapshots, which it must never meet
    second = attest()
    assert old_client("verify", second["receipt_id"], "--wait", 60)["result"] == "passed"
    assert old_client("export", Path("out"))["receipts"] == 2

    post(records.erase(key, [Receipt.from_dict(first).oev.entry]))
    delivered, [reason] = refusals("--all")
    assert (delivered, "erased" in reason) == (1, True)
    assert old_client("export", Path("out"), status=1)["withheld"] == [first["receipt_id"]]
    attest()

    assert service.run("block", key.identity).returncode == 0
    attest(status=1)
    post(records.retire(key))
    attest(status=1)
    delivered, reasons = refusals("--all")
    assert (delivered, len(reasons)) == (2, 3)
    assert all("retired" in reason for reason in reasons[1:])
    assert old_client("monitor", "--once")["result"] == "passed"


def test_this_client_works_with_the_old_service(old_path, tmp_path):
    command = [sys.executable, "-m", "nukez_agent"]
    with Service(tmp_path / "service", {"PYTHONPATH": old_path}, command=command) as service:
        machine = Machine(tmp_path / "home", service.url)
        key, [first, *_] = machine.key, machine.attest(past(count=3))
        twin = machine.twin(tmp_path / "twin")
        assert (twin.refresh().troubles, len(twin.baseline().sessions)) == ((), 3)
        assert machine.nukez("verify", first, "--wait", 60).status == 0
        assert machine.nukez("export", tmp_path / "out", "--json").json["receipts"] == 3
        assert machine.nukez("monitor", "--once").status == 0
        assert machine.nukez("fleet", "--json").err == ""

        for needs_records in (
            ("erase", "--all", "--yes"),
            ("key", "rotate", "--yes"),
            ("key", "retire", "--yes"),
            ("team", "create", "Orchard"),
        ):
            ran = machine.nukez(*needs_records)
            assert (ran.status, "upgrade from 0.1.0" in ran.err) == (2, True), ran

        # None of those changed anything.
        machine.sign([samples.snapshot()])
        flushed = machine.nukez("flush", "--all", "--json")
        assert (flushed.status, flushed.json["delivered"], machine.key.identity) == (0, 4, key.identity)
