"""Which endpoints answer, with no verdict."""

import time
from collections.abc import Iterable
from typing import Any

import msgspec

from .engine import DEFAULT_TIMEOUT, gather
from .layers import BaseLayer
from .replay import anti_replay
from .sources import Answer, Source


def diagnose(layers: Iterable[BaseLayer], *, timeout: float = DEFAULT_TIMEOUT) -> dict[str, Any]:
    """`overall` is `ok` when all is well, `down` when no endpoint answers, and otherwise `degraded`."""
    layers = list(layers)
    findings = gather(layers, timeout, None, time.time)
    jobs = findings.tracked_jobs
    endpoints = {
        source.name: _endpoint(source, findings[source])
        for layer in layers
        for source in layer.sources
        if source.location
    }
    statuses = {endpoint["status"] for endpoint in endpoints.values()}
    well = statuses == {"ok"} and not jobs.error
    return {
        "overall": "ok" if well else "down" if statuses == {"down"} else "degraded",
        "network": next(filter(None, (layer.network(findings) for layer in layers)), None),
        "endpoints": endpoints,
        "antiReplay": anti_replay(jobs.value) | ({"error": jobs.error} if jobs.error else {}),
    }


def _endpoint(source: Source[Any], answer: Answer[Any]) -> dict[str, Any]:
    error = answer.error or source.complaint(answer.value)
    return {
        "status": "down" if answer.error else "degraded" if error else "ok",
        "location": source.location,
        "latencyMs": answer.milliseconds,
        "answer": msgspec.to_builtins(answer.value),
        "error": error,
    }
