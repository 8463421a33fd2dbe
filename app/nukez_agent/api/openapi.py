"""The OpenAPI document, from the same types that the routes encode."""

from pathlib import Path
from typing import Any

import msgspec
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from nukez_protocol.documents import Problem

from ..storage.head import Head
from .examples import build_examples
from .problems import CODES, MEDIA_TYPE, problem
from .snapshot_schema import SNAPSHOT_SCHEMA

Responses = dict[int | str, dict[str, Any]]

_REFERENCE = "#/components/schemas/{name}"
_RETRY_AFTER = {"Retry-After": {"description": "Seconds to wait.", "schema": {"type": "integer"}}}
_READ_TOKEN = {
    "type": "http",
    "scheme": "bearer",
    "description": "A text that the locker's owner signed: see Tokens, above. `nukez share` makes one.",
}
_TEAM_TOKEN = {
    "type": "http",
    "scheme": "bearer",
    "description": "As a read token, where a key of the team signed the text "
    r"`nukez/team-read/v1\n<audience>\n<team_id>\n<signer_identity>\n<issued_at>\n<expires_at>\n`.",
}
_EXAMPLES = build_examples()

LOCATION = {"headers": {"Location": {"description": "The receipt's path.", "schema": {"type": "string"}}}}
EXAMPLE_CHECKPOINT: str = _EXAMPLES[Head].checkpoint


def takes(kind: type) -> dict[str, Any]:
    """For `openapi_extra`. The routes read their bodies themselves, to refuse one while it arrives."""
    return {"requestBody": {"required": True, "content": _json(kind)}}


def gives(kind: type, description: str, *, or_else: type | None = None) -> dict[str, Any]:
    either = or_else and {"application/json": {"schema": {"anyOf": [_reference(kind), _reference(or_else)]}}}
    return {"description": description, "content": either or _json(kind)}


def gives_text(description: str, example: str) -> dict[str, Any]:
    content = {"text/plain": {"schema": {"type": "string"}, "example": example}}
    return {"description": description, "content": content}


def refuses(*codes: str) -> Responses:
    responses: Responses = {}
    for status in sorted({CODES[code][0] for code in codes}):
        meanings = {code: CODES[code][1] for code in codes if CODES[code][0] == status}
        examples = {
            code: {"value": msgspec.to_builtins(problem(code, text))} for code, text in meanings.items()
        }
        responses[status] = {
            "description": " ".join(f"`{code}`: {text}." for code, text in meanings.items()),
            "content": {MEDIA_TYPE: {"schema": _reference(Problem), "examples": examples}},
            **({"headers": _RETRY_AFTER} if status in (429, 503) else {}),
        }
    return responses


def listing(token: str, refusals: Responses, kind: type, order: str) -> dict[str, Any]:
    """The options of a route that lists things to whoever has a `token` of that security scheme."""
    return {"openapi_extra": {"security": [{token: []}]}, "responses": {200: gives(kind, order), **refusals}}


def build_document(app: FastAPI) -> dict[str, Any]:
    guide = Path(__file__).with_name("guide.md").read_text(encoding="utf-8")
    description = f"{app.description}\n\n{guide}"
    document = get_openapi(title=app.title, version=app.version, description=description, routes=app.routes)
    kinds = [Problem, *(kind for kind in _EXAMPLES if kind is not Head)]
    _, schemas = msgspec.json.schema_components(kinds, ref_template=_REFERENCE)
    schemas["Snapshot"] = SNAPSHOT_SCHEMA
    document["components"] = {
        "schemas": schemas,
        "securitySchemes": {"readToken": _READ_TOKEN, "teamToken": _TEAM_TOKEN},
    }
    for path in document["paths"].values():
        for operation in path.values():
            _correct(operation)
    return document


def _correct(operation: dict[str, Any]) -> None:
    responses = operation["responses"]
    if "application/json" in responses.get("422", {}).get("content", {}):
        del responses["422"]  # FastAPI's own, for a route that can't give it
    # FastAPI drops nulls from the document, and an example may need one.
    for part in (operation.get("requestBody", {}), *responses.values()):
        if content := part.get("content", {}).get("application/json"):
            schema = content["schema"].get("anyOf", [content["schema"]])[0]
            kind = next(kind for kind in _EXAMPLES if _reference(kind) == schema)
            content["example"] = msgspec.json.decode(msgspec.json.encode(_EXAMPLES[kind]))


def _json(kind: type) -> dict[str, Any]:
    return {"application/json": {"schema": _reference(kind)}}


def _reference(kind: type) -> dict[str, str]:
    return {"$ref": _REFERENCE.format(name=kind.__name__)}
