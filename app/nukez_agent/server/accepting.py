"""uvicorn's server, accepting connections itself so that each is counted from its first moment.

uvicorn's `limit_concurrency` can't do this. It acts only once a request has arrived, so it ends no silent
connection, and it then refuses every client alike. Under TLS, uvicorn never sees a silent connection at all.
"""

import asyncio
import logging
import resource
import socket
import sys
from typing import Any

import uvicorn

from ..settings import Settings
from .allowance import Allowance
from .connection import BoundedConnection, Limits

logger = logging.getLogger(__name__)

_OTHER_FILES = 200  # the database, logs, chain nodes, and evicted connections that are still closing
_ACCEPTS_A_TURN = 32
_RETRY_SECONDS = 0.5
# Without this, the kernel would hold megabytes for each client that doesn't read.
_UNSENT_BYTES = 128 * 1024
# Linux has this option even where Python, built on old headers as conda's is, has no name for it.
_NOTSENT_LOWAT = getattr(socket, "TCP_NOTSENT_LOWAT", 25 if sys.platform == "linux" else None)


def allow_connections(wanted: int) -> int:
    """Raise the limit on open files as far as `wanted` needs. Returns how many connections then fit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = wanted + _OTHER_FILES
    files = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
    if soft != resource.RLIM_INFINITY and soft < files:
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    fitting = max(files - _OTHER_FILES, 1)
    if fitting < wanted:
        logger.warning(
            "a worker takes %d connections, as it may open only %d files (ulimit -n)", fitting, hard
        )
    return fitting


class BoundedServer(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, settings: Settings, listener: socket.socket) -> None:
        super().__init__(config)
        config.load()
        proxies = config.loaded_app.trusted_hosts  # uvicorn's reading of FORWARDED_ALLOW_IPS
        connections = allow_connections(settings.connection_limit)
        self._limits = Limits(
            places=Allowance("connections", connections, proxies, BoundedConnection.drop),
            buffers=Allowance("buffers", settings.buffer_limit_mib << 20, proxies, BoundedConnection.refuse),
            timeout=settings.request_timeout,
        )
        self._listener = listener
        self._opening: set[asyncio.Task[None]] = set()  # the event loop keeps only weak references

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets=[])
        self._listener.setblocking(False)
        self._listen()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().remove_reader(self._listener.fileno())
        await super().shutdown(sockets=[self._listener])

    def _listen(self) -> None:
        if not self.should_exit:
            asyncio.get_running_loop().add_reader(self._listener.fileno(), self._accept)

    def _accept(self) -> None:
        loop = asyncio.get_running_loop()
        for _ in range(_ACCEPTS_A_TURN):
            try:
                sock, peer = self._listener.accept()
            except (BlockingIOError, ConnectionAbortedError):
                return
            except OSError as error:  # out of files or memory: trying again at once would only spin
                logger.warning("can't accept a connection: %s", error.strerror)
                loop.remove_reader(self._listener.fileno())
                loop.call_later(_RETRY_SECONDS, self._listen)
                return
            connection = BoundedConnection(
                sock,
                self._limits,
                config=self.config,
                server_state=self.server_state,
                app_state=self.lifespan.state,
            )
            self._limits.places.hold(connection, peer[0], 1)
            task = loop.create_task(self._open(connection, sock))
            self._opening.add(task)
            task.add_done_callback(self._opening.discard)

    async def _open(self, connection: BoundedConnection, sock: socket.socket) -> None:
        seconds = self._limits.timeout
        tls: dict[str, Any] = {}
        if self.config.ssl:
            tls = {"ssl": self.config.ssl, "ssl_handshake_timeout": seconds, "ssl_shutdown_timeout": seconds}
        try:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if _NOTSENT_LOWAT:
                sock.setsockopt(socket.IPPROTO_TCP, _NOTSENT_LOWAT, _UNSENT_BYTES)
            await asyncio.get_running_loop().connect_accepted_socket(lambda: connection, sock, **tls)
        except OSError:  # the handshake failed, ran out of time or was evicted
            self._limits.places.release(connection)
