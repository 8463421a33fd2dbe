"""The layer that looks at this machine: its connection, its memory and its replay store."""

from typing import Any

import psutil

from .layers import BaseLayer, Reading
from .sources import Findings, Source

SLOW_SECONDS = 3.0
FULL_MEMORY_PERCENT = 90.0


class InternalSanity(BaseLayer):
    name = "internal_sanity"

    def __init__(self, probe: Source[Any]) -> None:
        self._probe = probe
        self._memory = Source("memory", lambda _: psutil.virtual_memory().percent, expected=(OSError,))
        self.sources = [self._probe, self._memory]

    def read(self, findings: Findings) -> Reading:
        probe, memory = findings[self._probe], findings[self._memory]
        faults = []
        if probe.error:
            faults.append((50, f"{self._probe.name}: {probe.error}"))
        elif probe.seconds > SLOW_SECONDS:
            faults.append((20, f"{self._probe.name} took {probe.seconds:.1f} s"))
        if memory.value is None:
            faults.append((25, f"memory: {memory.error}"))
        elif memory.value > FULL_MEMORY_PERCENT:
            faults.append((25, f"memory is {memory.value:g}% used"))
        if findings.tracked_jobs.error:
            faults.append((50, f"anti-replay: {findings.tracked_jobs.error}"))
        signals = {
            "latencyMs": None if probe.error else probe.milliseconds,
            "memoryPercent": memory.value,
            "replayStoreUsable": not findings.tracked_jobs.error,
        }
        score = max(0, 100 - sum(penalty for penalty, _ in faults))
        return Reading(score, "; ".join(reason for _, reason in faults), signals)
