"""Go's sumdb/note and sumdb/tlog accept our checkpoints, proofs and tiles."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from support.programs import missing, need
from support.samples import submission

GOPATH = Path("/usr/share/gocode")  # where Debian's golang-golang-x-mod-dev goes


@pytest.fixture(scope="module")
def sumdb(tmp_path_factory, service):
    if not (GOPATH / "src/golang.org/x/mod/sumdb").exists():
        missing("golang-golang-x-mod-dev")
    folder = tmp_path_factory.mktemp("go")
    env = {**os.environ, "GO111MODULE": "off", "GOPATH": str(GOPATH), "GOCACHE": str(folder / "cache")}
    source = Path(__file__).with_name("sumdb.go")
    subprocess.run([need("go"), "build", "-o", folder / "sumdb", source], env=env, check=True)

    def run(url, receipts):
        command = [folder / "sumdb", url, service.well_known["log"]["key"]]
        return subprocess.run(
            command, input=json.dumps(receipts), capture_output=True, text=True, timeout=120
        )

    return run


@pytest.fixture(scope="module")
def receipts(service):
    """From before and after two tiles were filled."""
    first = service.attest()
    ids = [each["receipt_id"] for each in service.attest_batch([submission() for _ in range(520)])]
    service.anchored(ids[-1])
    service.attest()
    return [first, *map(service.receipt, [first["receipt_id"], *ids[::40]])]


def test_go_accepts_the_log(sumdb, service, receipts):
    result = sumdb(service.url, receipts)
    anchors = sum(len(receipt["anchors"]) for receipt in receipts)
    assert anchors >= 14
    assert result.stdout == f"{service.size} entries, 15 receipts, {anchors} anchors\n", result.stderr


@pytest.mark.parametrize(
    ("path", "complaint"),
    [
        ("/checkpoint", "invalid signature"),
        ("/tile/0/000", "inconsistent tile|is not its leaf"),
        ("/tile/entries/001", "is not its leaf"),
    ],
)
def test_go_would_notice_a_wrong_byte(sumdb, liar, receipts, path, complaint):
    def flip(request, response):
        body = response.body
        return body[:5] + bytes([body[5] ^ 1]) + body[6:] if request.path.endswith(path) else None

    liar.rewrite = flip
    result = sumdb(liar.url, receipts)
    assert result.returncode == 1
    assert re.search(complaint, result.stderr)
