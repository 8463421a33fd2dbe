"""One HTTP connection, with limits on the time and the memory that its client can take."""

import asyncio
import math
import socket
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE

from ..api.problems import problem_response
from .allowance import Allowance
from .protocol import HttpProtocol, StopParsing

MAX_HEADER_BYTES = 64 * 1024
MAX_HEADERS = 100
MAX_PIPELINED = 16
# A request or an answer up to this size is not counted, so a single snapshot always gets through.
UNCOUNTED_BYTES = 16 * 1024
# Once TLS has read more than that, its buffers have grown to about this size, and they never shrink.
TLS_BUFFER_BYTES = 1024 * 1024

_PIECE_BYTES = 32 * 1024
# Closing at once on a refused body could reset the connection before its sender reads the answer.
_MAX_DISCARDED_BYTES = 16 * 1024 * 1024


@dataclass(frozen=True)
class Limits:
    """What the connections of one worker share."""

    places: "Allowance[BoundedConnection]"
    buffers: "Allowance[BoundedConnection]"
    timeout: float
    """The seconds that a client has to send a whole request, and to take a whole answer."""


class BoundedConnection(HttpProtocol):
    """Made as soon as its socket is accepted, so that it has a place during a TLS handshake too."""

    def __init__(self, sock: socket.socket, limits: Limits, **options: Any) -> None:
        super().__init__(**options)
        self._socket = sock
        self._limits = limits
        self._application, self.app = self.app, self._serve
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._active_at = time.monotonic()
        self._serving = 0  # requests that the application is working on
        self._awaiting_more = True
        self._discarding = self._lost = False
        self._header_bytes = self._discarded_bytes = self._tls_bytes = 0
        self._received_bytes = self._pipelined = 0  # both since every request had been answered

    @property
    def stalled_since(self) -> float:
        return math.inf if self._serving and not self._timers else self._active_at

    def drop(self) -> None:
        """End the connection at once, with no answer."""
        if self.transport:
            self.transport.abort()
        else:
            with suppress(OSError):  # the client may have gone already
                self._socket.shutdown(socket.SHUT_RDWR)

    def refuse(self) -> None:
        """Free the bytes that this connection holds. Its client is told to retry, if it can still be told."""
        cycle = self.cycle
        if self._pipelined or not cycle or cycle.response_started or self.transport.is_closing():
            self.drop()
            return
        cycle.disconnected = cycle.response_started = cycle.response_complete = True
        cycle.body.clear()
        cycle.message_event.set()
        detail = "too many large requests are under way: send this again shortly"
        answer = problem_response("unavailable", detail, {"Retry-After": "1", "Connection": "close"})
        headers = b"".join(b"%b: %b\r\n" % header for header in answer.raw_headers)
        self.transport.write(STATUS_LINE[answer.status_code] + headers + b"\r\n" + answer.body)
        self._discarding = True
        self.flow.resume_reading()
        self._start("reading")
        self._received_bytes = 0
        self._active_at = -math.inf  # if its TLS buffers are needed too, it is the first to be dropped
        self._hold(0)

    # What the event loop calls

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # With limits this low, any byte that can't be sent at once starts the writing timer.
        transport.set_write_buffer_limits(high=1, low=0)
        self._start("reading")

    def connection_lost(self, exc: Exception | None) -> None:
        self._lost = True
        for timer in list(self._timers):
            self._stop(timer)
        self._unset_keepalive_if_required()  # after a reset, uvicorn's timer would keep this object alive
        super().connection_lost(exc)
        self._release_if_done()

    def data_received(self, data: bytes) -> None:
        if self._discarding:
            self._discard(data)
            return
        self._active_at = time.monotonic()
        self._awaiting_more = True
        self._received_bytes += len(data)
        self._header_bytes += len(data)  # trailers count too, which uvicorn keeps with the headers
        super().data_received(data)
        if self._awaiting_more:  # most requests arrive whole, and need no timer
            self._start("reading")
        if self._header_bytes > MAX_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response("The request's headers are too large.")
        if self._received_bytes > UNCOUNTED_BYTES or self._pipelined:
            self._tls_bytes = TLS_BUFFER_BYTES if self.config.ssl else 0
            self._hold(self._received_bytes)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._start("writing")

    def resume_writing(self) -> None:
        super().resume_writing()
        self._active_at = time.monotonic()
        self._stop("writing")

    # What the parser calls

    def on_message_begin(self) -> None:
        if self.cycle and not self.cycle.response_complete:
            self._pipelined += 1
            if self._pipelined >= MAX_PIPELINED:
                # Answer those that were taken, and close. HTTP has the client send the others again.
                self.cycle.keep_alive = False
                self._discarding = True
                raise StopParsing
        self._awaiting_more = True
        super().on_message_begin()

    def on_header(self, name: bytes, value: bytes) -> None:
        if len(self.headers) >= MAX_HEADERS:  # a tiny header takes far more memory than its bytes
            raise ValueError("too many headers")  # uvicorn answers 400
        super().on_header(name, value)

    def on_headers_complete(self) -> None:
        self._header_bytes = self._discarded_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)
        if self.cycle.response_complete:
            self._received_bytes = 0
            self._discard(body)

    def on_message_complete(self) -> None:
        self._header_bytes = 0
        super().on_message_complete()
        # If it was answered before it ended, only the reading timer is left to end an idle connection.
        if not self._head_to_repeat and not self.cycle.response_complete:
            self._awaiting_more = False
            self._stop("reading")

    # Running a request

    async def _serve(self, scope: Any, receive: Any, send: Any) -> None:
        async def send_within_limits(message: Any) -> None:
            if len(body := message.get("body", b"")) > UNCOUNTED_BYTES:
                await self._send_in_pieces(send, body)
                message = {**message, "body": b""}
            await send(message)

        self._serving += 1
        try:
            if self.flow.write_paused:  # make no answer until the client has taken the one before
                await self.flow.drain()
            await self._application(scope, receive, send_within_limits)
        finally:
            self._serving -= 1
            if not self._discarding:
                self._active_at = time.monotonic()
            if scope is self.scope:  # no later request has begun
                self._received_bytes = self._pipelined = 0
                self._hold(0)
            self._release_if_done()

    async def _send_in_pieces(self, send: Any, body: bytes) -> None:
        """Written whole, it would be copied to buffers that are not counted, and under TLS not timed."""
        self._hold(self._received_bytes + len(body))
        self._start("answering")
        for at in range(0, len(body), _PIECE_BYTES):
            if self.transport.is_closing():
                break
            await send(
                {"type": "http.response.body", "body": body[at : at + _PIECE_BYTES], "more_body": True}
            )
        self._stop("answering")

    def _hold(self, size: int) -> None:
        """Report the bytes of requests and answers that this connection now keeps in memory."""
        if not size + self._tls_bytes or self.transport.is_closing():
            self._limits.buffers.release(self)
            return
        # Once a trusted proxy's request is running, uvicorn has put the forwarded address in its scope.
        client = self.scope["client"] if self.scope else self.client
        self._limits.buffers.hold(self, client[0] if client else "", size + self._tls_bytes)

    def _release_if_done(self) -> None:
        """A client that hangs up keeps its place until its request ends, or it could start any number."""
        if self._lost and not self._serving:
            self._limits.places.release(self)
            self._limits.buffers.release(self)
            # These lead back to this object, which would keep its buffers until a garbage collection.
            self.app = self._application
            self.pipeline.clear()
            self.cycle = None  # type: ignore[assignment]

    def _discard(self, data: bytes) -> None:
        self._discarded_bytes += len(data)
        if self._discarded_bytes > _MAX_DISCARDED_BYTES:
            self.drop()

    def _start(self, timer: str) -> None:
        if timer not in self._timers and not self._lost:
            self._timers[timer] = self.loop.call_later(self._limits.timeout, self.drop)

    def _stop(self, timer: str) -> None:
        if handle := self._timers.pop(timer, None):
            handle.cancel()
