"""The answer of `/metrics`: what the processes have counted, and gauges read from the database."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from prometheus_client import Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily

from ..log.status import AnchorStatus
from ..metrics import render_counts
from ..storage.head import Head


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
    return render_counts() + generate_latest(_Gauges(head, anchors))
