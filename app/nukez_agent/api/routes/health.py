"""What an operator's tools ask."""

import time

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from ...errors import StorageError
from ...log.status import read_anchor_status, read_silent_chains
from ...storage.head import read_head
from ..bodies import json_response
from ..context import context_of
from ..openapi import gives, gives_text, refuses
from ..scrape import render
from ..shapes import Liveness, Readiness

router = APIRouter(tags=["Operations"], default_response_class=Response)


@router.get("/healthz", responses={200: gives(Liveness, "The process answers.")})
async def check_alive() -> Response:
    """Ask whether the process is alive. It says nothing of the database or the chains."""
    return json_response(Liveness("ok"))


@router.get("/readyz", responses={200: gives(Readiness, "It can write."), **refuses("unavailable")})
async def check_ready(request: Request) -> Response:
    """Ask whether the service can write, and how far its anchors lag."""
    context = context_of(request)
    with context.admission.queued(1):
        head = (await context.sequencer.append([])).head  # takes the lock and runs a write's checks
    intervals = context.settings.anchor_intervals
    async with context.database.reading() as connection:
        anchors = await read_anchor_status(connection, head, time.time(), intervals)
        silent = await read_silent_chains(connection, time.time(), intervals)
    return json_response(Readiness("ok", head.size, anchors, silent))


@router.get("/metrics", responses={200: gives_text("Prometheus's text format.", "nukez_log_size 3.0\n")})
async def get_metrics(request: Request) -> Response:
    """Scrape request times, the log's size, anchor lag and payer balance."""
    context = context_of(request)
    try:
        async with context.database.reading() as connection:
            head = await read_head(connection)
            intervals = context.settings.anchor_intervals
            scrape = render(head, await read_anchor_status(connection, head, time.time(), intervals))
    except StorageError:
        scrape = render(None, [])
    return Response(scrape, media_type=CONTENT_TYPE_PLAIN_0_0_4)
