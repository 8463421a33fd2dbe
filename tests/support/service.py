"""The real service, as a process on loopback."""

import json
import os
import re
import signal
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil
import pytest

from nukez_protocol import sign_read_token

from . import samples
from .forked import ForkedAgent
from .programs import script
from .waiting import wait_for


class Service:
    """`nukez-agent serve` with its data in `folder`. It keeps its port across restarts.

    `env` holds its settings, and may be changed between starts.
    """

    forks = False
    """Whether to spare the imports, where there is no `command` and one worker. Benchmarks never do."""

    def __init__(self, folder, env=None, args=(), command=None, verify=True, kill_children=False):
        self.folder = folder
        self.data_dir = folder / "data"
        self.env = {"NUKEZ_DATA_DIR": str(self.data_dir), "NUKEZ_RATE_LIMIT": "0", **(env or {})}
        self.args = [str(argument) for argument in args]
        self.command = command
        self.url = self.process = None
        self.http = httpx.Client(timeout=60, verify=verify, trust_env=False)
        self._port = 0
        self._kill_children = kill_children
        folder.mkdir(parents=True, exist_ok=True)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        self.kill()
        self.http.close()

    def start(self):
        banner = self.folder / "stdout"
        banner.unlink(missing_ok=True)
        arguments = ["serve", "--port", self._port, "--chain-port", 0, *self.args]
        self.process = self._launch(arguments, self.folder, [banner, self.folder / "stderr"], self.command)

        def announced():
            assert self.process.poll() is None, f"the service exited:\n{self.log}"
            return re.search(r"serving at (\S+:(\d+))\n", banner.read_text())

        self.url, self._port = wait_for(announced, "the service's first words", timeout=120).groups()
        self.http.base_url = self.url
        self.http.get("/healthz").raise_for_status()  # the socket listens already, so this waits
        return self

    def _launch(self, arguments, cwd, output, command=None):
        arguments = [str(argument) for argument in arguments]
        env = {**os.environ, **{name: str(value) for name, value in self.env.items()}}
        with output[0].open("ab") as stdout, output[1].open("ab") as stderr:
            if self.forks and not command and "--workers" not in arguments:
                return ForkedAgent(arguments, env, cwd, output)
            streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
            command = command or [script("nukez-agent")]
            return subprocess.Popen([*command, *arguments], env=env, cwd=cwd, **streams)

    def stop(self):
        """SIGTERM. Returns the exit status."""
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(timeout=60)

    def kill(self):
        """SIGKILL, to the parent alone. Returns once its workers have followed it."""
        if self.process is None or self.process.poll() is not None:
            return
        workers = psutil.Process(self.process.pid).children(recursive=True)
        self.process.kill()
        self.process.wait()
        for worker in workers if self._kill_children else ():
            worker.kill()
        wait_for(lambda: not any(map(_running, workers)), "the workers to exit")

    @property
    def banner(self):
        return (self.folder / "stdout").read_text()

    @property
    def log(self):
        return (self.folder / "stderr").read_text()

    @property
    def well_known(self):
        return self.http.get("/.well-known/nukez.json").raise_for_status().json()

    @property
    def chain_url(self):
        """The embedded chain's, which changes at each start."""
        return next(
            chain["rpc_url"] for chain in self.well_known["chains"] if chain["active"] and chain["local"]
        )

    @property
    def size(self):
        return int(self.http.get("/v1/log/checkpoint").raise_for_status().text.split("\n")[1])

    def attest(self, key=None, **changes):
        """Sign and send a new snapshot, and return its receipt."""
        return (
            self.http.post("/v1/snapshots", json=samples.submission(key, **changes)).raise_for_status().json()
        )

    def attest_batch(self, submissions):
        answer = self.http.post("/v1/snapshots/batch", json={"submissions": submissions})
        return answer.raise_for_status().json()["results"]

    def receipt(self, receipt_id):
        return self.http.get(f"/v1/receipts/{receipt_id}").raise_for_status().json()

    def anchored(self, receipt_id, chains=1):
        """The receipt, once it has anchors on that many chains."""

        def ready():
            receipt = self.receipt(receipt_id)
            return len({anchor["chain"] for anchor in receipt["anchors"]}) >= chains and receipt

        return wait_for(ready, "an anchor", every=0.1)

    def bearer(self, key, issued=0, lasts=3600):
        """Headers with a read token, issued that many seconds from now."""
        issued_at = int(time.time()) + issued
        return {"Authorization": f"Bearer {sign_read_token(key, self.url, issued_at, issued_at + lasts)}"}

    def run(self, *arguments):
        """Another `nukez-agent` command, with the same settings."""
        with TemporaryDirectory() as folder:
            output = [Path(folder, name) for name in ("stdout", "stderr")]
            process = self._launch(arguments, Path.cwd(), output)
            try:
                status = process.wait(timeout=120)
            finally:
                process.kill()
            return subprocess.CompletedProcess(
                arguments, status, *(each.read_text("utf-8") for each in output)
            )

    def audit(self, *arguments):
        """Run the full audit, which must pass, and return its report."""
        result = self.run("audit", "--json", *arguments)
        assert result.returncode == 0, result.stdout + result.stderr
        return json.loads(result.stdout)


def _running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture(scope="session", autouse=True)
def _services_fork():
    Service.forks = True


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """One service on SQLite and the embedded chain, shared by many tests. Use keys of your own.

    It starts as a user's does, and not as a fork.
    """
    with Service(tmp_path_factory.mktemp("service"), command=[script("nukez-agent")]) as running:
        yield running


@pytest.fixture
def start_service(tmp_path_factory):
    """`start_service(*arguments, NUKEZ_X=…)` starts a service for this test alone."""
    with ExitStack() as stack:
        yield lambda *args, **env: stack.enter_context(Service(tmp_path_factory.mktemp("service"), env, args))


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def any_service(request, tmp_path_factory):
    """A shared service on each database in turn. The log passes a full audit after all that tests did.

    It ends with the module, since it polls its chain so often that it costs time even when idle.
    """
    env = {"NUKEZ_ANCHOR_INTERVAL": "0.2"}
    if request.param == "postgres":
        env["NUKEZ_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    with Service(tmp_path_factory.mktemp("service"), env) as running:
        yield running
        running.audit()


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    """The settings for an empty database of each kind in turn."""
    if request.param == "sqlite":
        return {}
    return {"NUKEZ_DATABASE_URL": request.getfixturevalue("postgres").new_database()}
