"""Crowds that misbehave, each against a newly started service with default settings and 1,024 open files."""

import re
import resource
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx

from nukez_protocol.limits import MAX_BATCH_BYTES
from support.crowds import (
    WRITER,
    Crowd,
    client_at,
    fill_locker,
    listing_path,
    request,
    tls_arguments,
    unfinished_batch,
)
from support.programs import script
from support.samples import Key, submission
from support.service import Service

_OWNER = Key()
_USUAL_FILE_LIMIT = ["sh", "-c", 'ulimit -Sn 1024 && exec "$0" "$@"', script("nukez-agent")]
_PATIENCE_SECONDS = 15


class Outcome(NamedTuple):
    growth: int
    slowest_readyz: float
    writes: int
    failed_writes: int


def _listing(service):
    return request("GET", listing_path(_OWNER), service.bearer(_OWNER))


def _read_listings(service, crowd):
    def read(connection):
        with suppress(OSError):
            while connection.recv(1 << 20):
                pass

    once = request("GET", listing_path(_OWNER), {**service.bearer(_OWNER), "Connection": "close"})
    with ThreadPoolExecutor(40) as threads:
        threads.map(read, crowd.sending(40, once))


def _ignore_listings(service, crowd):
    for connection in crowd.sending(50, _listing(service)):
        with suppress(OSError):
            connection.recv(1)  # so that the measurement lasts until every page has been made


LOADS = {
    "1,100 silent connections": lambda _, crowd: crowd.silent(1100),
    "100 batches, ten bytes short": lambda _, crowd: crowd.sending(100, unfinished_batch(MAX_BATCH_BYTES)),
    "20 x 7,000 pipelined, unread": lambda _, crowd: crowd.sending(20, request("GET", "/healthz") * 7000),
    "50 listings of 9 MB, unread": _ignore_listings,
    "40 readers of one locker": _read_listings,
}


@contextmanager
def big_locker(folder, database, with_tls):
    """A stopped service whose log has one locker of 500 snapshots, each near the largest size."""
    folder.mkdir()
    arguments, tls = tls_arguments(folder) if with_tls else ([], None)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # for the crowd's own sockets
    env = {"NUKEZ_DATABASE_URL": database, "NUKEZ_RATE_LIMIT": ""}
    with Service(folder, env, arguments, _USUAL_FILE_LIMIT, verify=tls or True) as service:
        fill_locker(service, _OWNER, 500, padding=15_500)
        service.anchored(service.attest()["receipt_id"])
        service.kill()
        yield service, tls


def withstand(service, tls, load, addresses):
    """Run one load, while a client at another address asks /readyz and writes, over and over."""
    service.start()
    before = _memory(service, "VmRSS")
    waits, written, done = [], [], threading.Event()

    def behave():
        with client_at(WRITER, service, tls, _PATIENCE_SECONDS) as client:
            while not done.wait(0.1):
                started = time.perf_counter()
                ready = _succeeds(client.get, "/readyz")
                waits.append(time.perf_counter() - started if ready else float("inf"))
                written.append(_succeeds(client.post, "/v1/snapshots", json=submission()))
                batch = {"submissions": [submission() for _ in range(50)]}
                written.append(_succeeds(client.post, "/v1/snapshots/batch", json=batch))

    with ThreadPoolExecutor(1) as thread, Crowd(service, addresses, tls) as crowd:
        behaving = thread.submit(behave)
        try:
            load(service, crowd)
            time.sleep(1.5)
        finally:
            done.set()
        behaving.result()
    growth = _memory(service, "VmHWM") - before
    service.kill()
    return Outcome(growth, max(waits), len(written), written.count(False))


def _succeeds(send, *arguments, **options):
    try:
        return send(*arguments, **options).is_success
    except httpx.HTTPError:
        return False


def _memory(service, field):
    """Linux keeps the peak, VmHWM, which sampling could miss."""
    status = Path(f"/proc/{service.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+) kB", status)[1]) * 1024
