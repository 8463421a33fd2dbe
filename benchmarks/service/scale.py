"""What it costs to use, start, store and audit a log of a given size."""

import json
import os
import random
import statistics
import subprocess
import time

import psutil

from support.programs import script

from .load import PROJECTS, SIGNERS, created_ids, send_batches, wrk

_FILL_STEP = 50_000


def fill(service, bodies, size):
    """Grow the log through the batch route. Returns a sample of the new receipts' ids."""
    sample = []
    while (missing := size - service.size) > 0:
        sample += created_ids(send_batches(service.url, bodies.batches(min(missing, _FILL_STEP))))[::37]
    service.anchored(sample[-1])
    return sample


def receipt_reads(service, receipt_ids, seconds):
    paths = [f"/v1/receipts/{receipt_id}" for receipt_id in random.sample(receipt_ids, len(receipt_ids))]
    return wrk(service.url, "GET", paths, 16, seconds).rate


def baseline_query(service):
    """Seconds to fetch the 50 newest sessions of one project, each with its proofs."""
    params, times = {"project_id": PROJECTS[0], "latest": "true", "limit": 50}, []
    for key in random.sample(SIGNERS, 40):
        answer = service.http.get(
            f"/v1/lockers/{key.locker_id}/snapshots", params=params, headers=service.bearer(key)
        )
        assert answer.raise_for_status().json()["receipts"]
        times.append(answer.elapsed.total_seconds())
    return statistics.median(times)


def start_up(service):
    service.stop()
    started = time.perf_counter()
    service.start().http.get("/readyz").raise_for_status()
    return time.perf_counter() - started


def memory(service):
    """Resident bytes of the service's processes."""
    parent = psutil.Process(service.process.pid)
    return sum(process.memory_info().rss for process in (parent, *parent.children(recursive=True)))


def disk(postgres, database):
    """Bytes for one snapshot with its indexes and its share of the summaries, and the bytes of its text."""
    tables = ("entries", "summaries", "summary_sessions", "summary_projects")
    size = " + ".join(f"pg_total_relation_size('{table}')" for table in tables)
    query = f"SELECT ({size}) / count(*), avg(octet_length(signed_text)) FROM entries"
    return [float(value) for value in postgres.sql(database, query).split("|")]


def audit(service):
    """Entries audited in a second, start-up included, and the audit's peak memory in bytes."""
    started, peak = time.perf_counter(), 0
    command = [script("nukez-agent"), "audit", "--json"]
    with psutil.Popen(
        command, env=os.environ | service.env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as run:
        while run.poll() is None:
            peak = max(peak, run.memory_info().rss)
            time.sleep(0.1)
        report = json.load(run.stdout)
    if report["result"] != "passed":
        raise SystemExit(f"the audit failed: {report['detail']}")
    return report["entries"] / (time.perf_counter() - started), peak
