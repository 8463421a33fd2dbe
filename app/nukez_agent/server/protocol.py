"""uvicorn's HTTP protocol, changed to send fewer packets and to serve clients that offer an upgrade."""

import asyncio
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_MOST_HELD_BYTES = 16 * 1024


class StopParsing(Exception):
    """Raised by a parser's callback to drop the rest of the data without an error."""


class _JoinedWrites:
    """Holds small writes until the event loop's next turn.

    An answer's headers and body then go as one packet. And the answers to one commit are all made before
    any is sent, which is much faster than going to the kernel, and waking a client, between each two.
    """

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport = transport
        self._loop = loop
        self._held = b""
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if not self._held:
            self._loop.call_soon(self.flush)
        self._held += data
        if len(self._held) > _MOST_HELD_BYTES:
            self.flush()

    def close(self) -> None:
        self.flush()
        self._transport.close()

    def flush(self) -> None:
        held, self._held = self._held, b""
        if held and not self.is_closing():
            self._transport.write(held)


class _Parser(httptools.HttpRequestParser):
    """Keeps what follows the head of a request that offers an upgrade, which uvicorn would drop."""

    unread = b""

    def feed_data(self, data: bytes) -> None:  # type: ignore[override]
        try:
            super().feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self.unread = data[upgrade.args[0] :]
        except httptools.HttpParserCallbackError as error:
            if not isinstance(error.__context__, StopParsing):
                raise


class HttpProtocol(HttpToolsProtocol):
    """Java's client and `curl --http2` offer HTTP/2 unasked, and the parser then skips the request's body.

    So such a request is parsed a second time, with the offer taken out.
    """

    parser: _Parser

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._start_parser()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._writes: Any = _JoinedWrites(transport, self.loop)

    def shutdown(self) -> None:
        self._writes.flush()
        super().shutdown()

    def eof_received(self) -> None:
        self._writes.flush()

    def data_received(self, data: bytes) -> None:
        self._writes.flush()  # a refusal of this data is written past `_writes`, and must not come first
        super().data_received(data)
        while self._head_to_repeat:
            data = self._head_to_repeat + self.parser.unread
            self._start_parser()
            super().data_received(data)

    def on_headers_complete(self) -> None:
        if self.parser.should_upgrade() and self.parser.get_method() != b"CONNECT":
            self._head_to_repeat = self._head_without_upgrade()
            return
        super().on_headers_complete()
        self.cycle.transport = self._writes

    def on_message_complete(self) -> None:
        if not self._head_to_repeat:
            super().on_message_complete()

    def _start_parser(self) -> None:
        self.parser = _Parser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn's is
        self._head_to_repeat = b""

    def _head_without_upgrade(self) -> bytes:
        version = self.parser.get_http_version().encode()
        lines = [b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, version)]
        lines += [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
        return b"\r\n".join(lines) + b"\r\n\r\n"
