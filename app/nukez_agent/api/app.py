"""The application that each worker process serves."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, partial
from importlib.metadata import version

from fastapi import FastAPI
from starlette.types import ASGIApp

from nukez_protocol.checkpoint import LogSigner

from .. import pages
from ..log.continuity import Published
from ..log.sequencer import Sequencer
from ..log.summarizer import Summarizer
from ..settings import Settings
from ..storage.database import Database
from .admission import Admission
from .context import Context
from .middleware import Answers, Shortcut
from .openapi import build_document
from .problems import handle_problems
from .routes import dashboard, health, lockers, log, records, retirements, snapshots, teams

_DESCRIPTION = """\
Send a signed snapshot of a coding agent's metrics, and get a receipt that anyone can verify without
trusting this service. Each snapshot is stored in its signer's locker and added to one merkle log,
whose root is anchored on a chain. Errors are RFC 9457 problem documents with a stable `code`."""


def create_app(settings: Settings, signer: LogSigner) -> ASGIApp:
    """The database must already be migrated, and hold the log of `signer`."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Context]]:
        async with Database(settings) as database:
            published = Published(settings.data_dir, signer.key)
            summarizer, admission = Summarizer(database), Admission(settings)
            sequencer = Sequencer(settings, database, signer, published, time.time, summarizer.note_writes)
            yield {"context": Context(settings, database, published, sequencer, summarizer, admission)}
            await sequencer.drain()
            await summarizer.stop()

    app = FastAPI(
        title="NukezAgent",
        version=version("nukez-agent"),
        description=_DESCRIPTION,
        lifespan=lifespan,
        docs_url=None,  # FastAPI's own pages load scripts from another host
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # a span would hold a receipt's path
        generate_unique_id_function=lambda route: route.name,
    )
    for routes in (snapshots, lockers, records, teams, log, health, dashboard, retirements, pages):
        app.include_router(routes.router)
    handle_problems(app)
    app.openapi = cache(partial(build_document, app))  # type: ignore[method-assign]
    return Answers(Shortcut(app, "/v1/snapshots", snapshots.submit_snapshot))
