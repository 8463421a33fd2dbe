"""A proxy in front of the real service that lies as told."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import httpx


@dataclass
class Request:
    method: str
    path: str
    query: dict
    body: bytes
    headers: dict


@dataclass
class Response:
    status: int
    body: bytes
    headers: dict = field(default_factory=dict)

    def json(self):
        return json.loads(self.body)


class Liar(ThreadingHTTPServer):
    """Forwards to `upstream`, which a test may change, then calls `rewrite(request, response)`.

    That returns a new body (bytes, text or JSON data), a whole `Response`, or None for the truth.
    While `down` is set, connections are closed unanswered.
    """

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = upstream
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.rewrite = None
        self.down = False
        self.requests = []
        self._http = httpx.Client(timeout=60, trust_env=False, verify=False)  # plain http: skip loading CAs
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        self._http.close()

    def answer(self, request):
        real = self._http.request(
            request.method,
            self.upstream + request.path,
            params=request.query,
            content=request.body,
            headers=request.headers,
        )
        kept = {name: real.headers[name] for name in ("content-type", "retry-after") if name in real.headers}
        response = Response(real.status_code, real.content, kept)
        lie = self.rewrite(request, response) if self.rewrite else None
        if lie is None or isinstance(lie, Response):
            return lie or response
        text = lie if isinstance(lie, bytes | str) else json.dumps(lie)
        return Response(response.status, text if isinstance(text, bytes) else text.encode(), kept)


class _Handler(BaseHTTPRequestHandler):
    def handle(self):
        with suppress(ConnectionError):  # a caller may give up first
            super().handle()

    def do_GET(self):
        target = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {
            name: self.headers[name]
            for name in ("authorization", "content-type", "host")
            if name in self.headers
        }
        request = Request(self.command, target.path, dict(parse_qsl(target.query)), body, headers)
        self.server.requests.append(request)
        if self.server.down:
            return
        response = self.server.answer(request)
        self.send_response(response.status)
        for name, value in {**response.headers, "Content-Length": len(response.body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(response.body)

    do_POST = do_GET

    def log_message(self, *_):
        pass


def in_listings(change):
    """A lie that edits the list of receipts in place."""

    def rewrite(request, response):
        if request.path.endswith("/snapshots") and request.method == "GET":
            page = response.json()
            change(page["receipts"])
            return page
        return None

    return rewrite
