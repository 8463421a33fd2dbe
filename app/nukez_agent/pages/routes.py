"""The pages' addresses."""

import re
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from nukez_protocol.submission import RECEIPT_ID

from .files import page, static_files

router = APIRouter(include_in_schema=False)

_METHODS = ["GET", "HEAD"]
_RECEIPT_IN_LINK = re.compile(f"{RECEIPT_ID.pattern}(?![0-9a-z])")


@router.api_route("/", methods=_METHODS)
async def home(request: Request) -> Response:
    return page("home", "Transparency log").respond(request)


@router.api_route("/r/{link:path}", methods=_METHODS)
@router.api_route("/R/{link:path}", methods=_METHODS)
async def receipt(request: Request, link: str) -> Response:
    """Chat programs pass links on in upper case, or with the punctuation that followed them."""
    found = _RECEIPT_IN_LINK.match(link.lower())
    name = found[0] if found else link.partition("/")[0]
    if request.scope["path"] == f"/r/{name}":
        return page("receipt", "Receipt", root="../").respond(request)
    # A relative address, so that it works under a proxy's path prefix.
    to_root = "../" * (request.scope["raw_path"].count(b"/") - 1)
    return RedirectResponse(f"{to_root}r/{quote(name, errors='replace')}")


@router.api_route("/dashboard", methods=_METHODS)
async def dashboard(request: Request) -> Response:
    return page("dashboard", "Dashboard").respond(request)


@router.api_route("/docs", methods=_METHODS)
async def docs(request: Request) -> Response:
    return page("docs", "API reference").respond(request)


@router.api_route("/static/{name:path}", methods=_METHODS)
async def static(request: Request, name: str) -> Response:
    if file := static_files().get(name):
        return file.respond(request)
    raise HTTPException(404)
