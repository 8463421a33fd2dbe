"""Prometheus metrics. No label holds an id, a name or an address."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from .log.status import AnchorStatus
from .storage.head import Head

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


@dataclass
class _Gauges:
    head: Head | None
    anchors: Sequence[AnchorStatus]

    def collect(self) -> Iterable[Metric]:
        yield GaugeMetricFamily("nukez_database_up", "1 if the database answers.", self.head is not None)
        if self.head is None:
            return
        yield GaugeMetricFamily("nukez_log_size", "Entries in the log.", self.head.size)
        stopped = self.head.conflict is not None
        yield GaugeMetricFamily("nukez_log_conflict", "1 if a conflict has stopped writes.", stopped)
        for name, description, field in (
            ("nukez_anchored_size", "Entries that a finalized anchor covers.", "tree_size"),
            ("nukez_anchor_lag_seconds", "Age of the oldest entry that is not anchored.", "lag_seconds"),
            ("nukez_payer_balance", "The anchor signer's balance, in the chain's coin.", "payer_balance"),
        ):
            gauge = GaugeMetricFamily(name, description, labels=["chain"])
            for status in self.anchors:
                if (value := getattr(status, field)) is not None:
                    gauge.add_metric([status.chain], value)
            yield gauge


def render(head: Head | None, anchors: Sequence[AnchorStatus]) -> bytes:
    """The whole scrape. `head` is None when the database is down."""
    counted = _REGISTRY
    if SHARED_FOLDER_VARIABLE in os.environ:
        counted = CollectorRegistry()
        MultiProcessCollector(counted)  # type: ignore[no-untyped-call]
    return generate_latest(counted) + generate_latest(_Gauges(head, anchors))
