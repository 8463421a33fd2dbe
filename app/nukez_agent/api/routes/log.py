"""The public log: its checkpoints, proofs, tiles, anchors and keys. None reveals an id or a snapshot."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import PlainTextResponse

from nukez_analysis.words import count
from nukez_protocol.documents import AnchorPage, ConsistencyProof, LogInfo, WellKnown
from nukez_protocol.errors import InvalidRequest
from nukez_protocol.tiles import Tile

from ...errors import Refused
from ...log.proofs import read_consistency, read_tile
from ...storage import anchors
from ...storage.head import Head, read_head, read_retired_logs
from ..bodies import json_response, listing_response
from ..context import context_of
from ..openapi import EXAMPLE_CHECKPOINT, gives, gives_text, refuses
from ..paging import DEFAULT_PAGE_SIZE, Cursor, Limit, next_cursor, position
from ..shapes import published_limits

router = APIRouter(tags=["Log"], default_response_class=Response)

KeyId = Annotated[str, Path(description="The log key's id, in hex. It keeps a cache from mixing two logs.")]

_CHECKPOINT = gives_text("A C2SP signed note.", EXAMPLE_CHECKPOINT)
_TILE = {
    "description": "32-byte hashes, or entries that are each behind a 16-bit length.",
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}
_FOREVER = {"Cache-Control": "public, max-age=31536000, immutable"}


@router.get("/v1/log/checkpoint", responses={200: _CHECKPOINT, **refuses("unavailable")})
async def get_checkpoint(request: Request) -> Response:
    """Fetch the log's newest signed head."""
    context = context_of(request)
    async with context.database.reading() as connection:
        return PlainTextResponse((await context.published.read_head(connection)).checkpoint)


@router.get(
    "/v1/log/consistency",
    responses={
        200: gives(ConsistencyProof, "RFC 6962's proof."),
        **refuses("invalid_request", "unavailable"),
    },
)
async def get_consistency_proof(
    request: Request,
    old_size: Annotated[int, Query(alias="from", ge=0, description="The smaller tree's size.", examples=[0])],
    size: Annotated[int, Query(alias="to", ge=0, description="The larger tree's size.", examples=[0])],
) -> Response:
    """Prove that one size of the log is the start of another."""
    async with context_of(request).database.reading() as connection:
        head = await read_head(connection)
        if not old_size <= size <= head.size:
            raise InvalidRequest(f"from must be at most to, and to at most the log's size, {head.size}")
        return json_response(ConsistencyProof(await read_consistency(connection, old_size, size)))


@router.get(
    "/v1/log/{key_id}/checkpoint", responses={200: _CHECKPOINT, **refuses("not_found", "unavailable")}
)
async def get_tiled_checkpoint(request: Request, key_id: KeyId) -> Response:
    """Fetch the same head, where C2SP tools look for it."""
    context = context_of(request)
    async with context.database.reading() as connection:
        head = await context.published.read_head(connection)
    _require_log(head, key_id)
    return PlainTextResponse(head.checkpoint)


@router.get(
    "/v1/log/{key_id}/tile/{path:path}", responses={200: _TILE, **refuses("not_found", "unavailable")}
)
async def get_tile(
    request: Request,
    key_id: KeyId,
    path: Annotated[str, Path(description="`<level>/<n>` or `entries/<n>`, then `.p/<width>` if partial.")],
) -> Response:
    """Fetch a C2SP tile. A tile never changes, so it may be cached for ever."""
    context = context_of(request)
    tile = Tile.parse(f"tile/{path}")
    if tile is None:
        raise Refused("not_found", "a tile's path is like tile/0/x001/234 or tile/entries/000.p/17")
    async with context.database.reading() as connection:
        head = await context.published.read_head(connection)
        _require_log(head, key_id)
        if tile.tree_size > head.size:
            raise Refused("not_found", f"the log has {count(head.size, 'entry')}, too few for this tile")
        content = await read_tile(connection, tile)
    return Response(content, headers=_FOREVER, media_type="application/octet-stream")


@router.get(
    "/v1/anchors",
    responses={200: gives(AnchorPage, "Newest first."), **refuses("invalid_request", "unavailable")},
)
async def list_anchors(request: Request, limit: Limit = DEFAULT_PAGE_SIZE, cursor: Cursor = None) -> Response:
    """List the log's finalized anchors, on every chain."""
    async with context_of(request).database.reading() as connection:
        origin = (await read_head(connection)).origin
        found = await anchors.list_anchors(connection, origin, before=position(cursor), limit=limit + 1)
    page = AnchorPage([anchor for _, anchor in found[:limit]], next_cursor([id_ for id_, _ in found], limit))
    return listing_response(request, page)


@router.get(
    "/.well-known/nukez.json", responses={200: gives(WellKnown, "The keys."), **refuses("unavailable")}
)
async def get_keys(request: Request) -> Response:
    """Fetch the service's keys and limits."""
    context = context_of(request)
    async with context.database.reading() as connection:
        head = await read_head(connection)
        retired = [LogInfo(*log) for log in (await read_retired_logs(connection)).items()]
        chains = await anchors.list_chains(connection)
    limits = published_limits(context.settings.rate_limit)
    log = LogInfo(head.origin, head.log_key)
    return json_response(WellKnown(1, log, retired, chains, limits, context.settings.source_url))


def _require_log(head: Head, key_id: str) -> None:
    if key_id != head.log_key.split("+")[1]:
        raise Refused("not_found", "this service's log has another key id: see /.well-known/nukez.json")
