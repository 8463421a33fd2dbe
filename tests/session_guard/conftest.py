import json
import shutil
from dataclasses import dataclass

import pytest

from nukez_session_guard.cli.app import run
from nukez_session_guard.status import project as project_status
from support import samples
from support.liar import Liar
from support.machines import Machine
from support.service import Service


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)

    def checks(self, status):
        """The details of the checks with this status, by name. Needs --json."""
        return {
            check["name"]: check["detail"] for check in self.json()["checks"] if check["status"] == status
        }


@pytest.fixture
def cli(capsys):
    """`nukez` in this process, which spares a second of imports a call."""

    def call(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            run([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return call


@pytest.fixture
def liar(service, monkeypatch):
    """The configured service: the real one, behind a proxy that tells the truth until told otherwise."""
    with Liar(service.url) as proxy:
        monkeypatch.setenv("NUKEZ_URL", proxy.url)
        yield proxy


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """A loaded machine must not pass for a service that is down."""
    monkeypatch.setattr(project_status, "REFRESH_SECONDS", 120.0)


@pytest.fixture
def alone(scratch):
    """A machine with no service."""
    return Machine(scratch / "nukez")


@pytest.fixture
def machine(scratch, liar):
    """A machine that reaches the real service through the liar, which begins honest."""
    return Machine(scratch / "nukez", liar.url)


@dataclass
class Twins:
    one: Service
    other: Service
    shared: dict
    """An anchored receipt from before they parted."""

    def grow(self, *, one, other):
        """Bring each to that many entries more than the larger has. Returns a new receipt of `one`."""
        base = max(self.one.size, self.other.size)
        for service, more in ((self.one, one), (self.other, other)):
            results = service.attest_batch([samples.submission() for _ in range(base + more - service.size)])
            if service is self.one:
                newest = results[-1]["receipt_id"]
        return self.one.receipt(newest)


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """Two real services with the same keys and the same past: an operator who signs two histories."""
    first, second = tmp_path_factory.mktemp("one"), tmp_path_factory.mktemp("other")
    with Service(first) as one:
        shared = one.anchored(one.attest()["receipt_id"])
        one.stop()
        shutil.copytree(one.data_dir, second / "data")
        with Service(second) as other:
            one.start()
            yield Twins(one, other, shared)


@pytest.fixture
def two_faced(twins, monkeypatch):
    """One URL, configured, that shows `twins.one` until its `upstream` is changed."""
    with Liar(twins.one.url) as proxy:
        monkeypatch.setenv("NUKEZ_URL", proxy.url)
        yield proxy
