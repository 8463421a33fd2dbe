"""What the routes of one worker process share."""

from dataclasses import dataclass, field

from fastapi import Request

from ..log.continuity import Published
from ..log.sequencer import Sequencer
from ..log.summarizer import Summarizer
from ..settings import Settings
from ..storage.database import Database
from .admission import Admission
from .turns import ListingTurns


@dataclass(frozen=True)
class Context:
    settings: Settings
    database: Database
    published: Published
    sequencer: Sequencer
    summarizer: Summarizer
    admission: Admission
    listings: ListingTurns = field(default_factory=ListingTurns)
    dashboards: ListingTurns = field(default_factory=lambda: ListingTurns(seconds=60))


def context_of(request: Request) -> Context:
    # Not a FastAPI dependency: resolving one costs about as much as checking a signature.
    context: Context = request.scope["state"]["context"]
    return context


def client_address(request: Request) -> str:
    client = request.scope.get("client")
    return str(client[0]) if client else ""
