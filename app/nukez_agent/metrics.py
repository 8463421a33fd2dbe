"""Prometheus metrics. No label holds an id, a name or an address."""

import os

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

# With several workers, each counts in a file in this folder, and a scrape adds them up.
SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"

_REGISTRY = CollectorRegistry()

REQUESTS = Histogram(
    "nukez_request_seconds",
    "Time to answer a request.",
    ["method", "route", "status"],
    buckets=(0.005, 0.02, 0.1, 0.5, 2, 10),
    registry=_REGISTRY,
)
GROUP_SIZE = Histogram(
    "nukez_commit_entries",
    "New entries in one commit.",
    buckets=(1, 4, 16, 64, 256, 1024, 4096),
    registry=_REGISTRY,
)
TURNED_AWAY = Counter(
    "nukez_turned_away",
    "Connections and requests that were ended because a limit was reached.",
    ["limit"],
    registry=_REGISTRY,
)


def render_counts() -> bytes:
    """What every worker has counted, in Prometheus's text format."""
    counted = _REGISTRY
    if SHARED_FOLDER_VARIABLE in os.environ:
        counted = CollectorRegistry()
        MultiProcessCollector(counted)  # type: ignore[no-untyped-call]
    return generate_latest(counted)
