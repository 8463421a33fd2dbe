"""The pages' files, held in memory, and the headers that confine them."""

import json
from functools import cache, lru_cache
from hashlib import sha256
from pathlib import Path
from string import Template

from fastapi import Request, Response

from nukez_charts.assets import assets
from nukez_protocol import limits, snapshot

_HERE = Path(__file__).parent

# Not `mimetypes`, which on Windows may call a script plain text.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}

_OWN_FILES = {
    ".css": '<link rel="stylesheet" href="${root}static/pages/$name.css">',
    ".js": '<script type="module" src="${root}static/pages/$name.js"></script>',
}

_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",  # with no policy allowed, no text can ever be parsed as markup
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Referrer-Policy": "no-referrer",  # a receipt's address is the permission to read it
    "X-Robots-Tag": "noindex",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # so that an upgrade never mixes old and new modules
}


class File:
    def __init__(self, content: bytes, media_type: str) -> None:
        self._content = content
        self._media_type = media_type
        self._tag = f'W/"{sha256(content).hexdigest()[:20]}"'

    def respond(self, request: Request, status: int = 200) -> Response:
        headers = {**_HEADERS, "ETag": self._tag}
        if status == 200 and self._tag in request.headers.get("if-none-match", ""):
            return Response(status_code=304, headers=headers)
        return Response(self._content, status, media_type=self._media_type, headers=headers)


@lru_cache(maxsize=32)  # the page for a wrong address has a root for each depth
def page(name: str, title: str, root: str = "./") -> File:
    """A page inside the layout. Links start from `root`, so that the service works under a path prefix."""
    layout, body = (
        (_HERE / "templates" / f"{part}.html").read_text(encoding="utf-8") for part in ("layout", name)
    )
    own = "".join(tag for end, tag in _OWN_FILES.items() if f"pages/{name}{end}" in static_files())
    html = Template(layout.replace("$own", own).replace("$body", body)).substitute(
        name=name, title=title, root=root
    )
    return File(html.encode(), "text/html")


@cache
def static_files() -> dict[str, File]:
    """Every script, style sheet and image, by its name under /static/. No request ever names a path."""
    folder = _HERE / "static"
    own = (path for path in folder.rglob("*") if path.suffix in _TYPES)
    contents = {f"pages/{path.relative_to(folder).as_posix()}": path.read_bytes() for path in own}
    contents |= {f"charts/{name}": text.encode() for name, text in assets().items()}
    contents["pages/verifier/protocol.js"] = _protocol_module().encode()
    return {name: File(content, _TYPES[Path(name).suffix]) for name, content in contents.items()}


def _protocol_module() -> str:
    """A script that is not on disk: the protocol's limits and a snapshot's fields, as Python has them."""
    constants = {name: value for name, value in vars(limits).items() if name.startswith("MAX_")}
    constants |= {name: value for name, value in vars(snapshot).items() if name.endswith("_FIELDS")}
    return "".join(f"export const {name} = {json.dumps(value)};\n" for name, value in constants.items())
