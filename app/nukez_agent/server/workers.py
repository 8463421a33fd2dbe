"""Running the API in this process, or in several."""

import gc
import signal
import socket
import ssl
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import uvicorn

from nukez_protocol.checkpoint import LogSigner

from ..api.app import create_app
from ..errors import SetupError
from ..settings import Settings
from . import GC_THRESHOLD
from .accepting import BoundedServer
from .logs import configure_logging
from .supervisor import DRAIN_SECONDS, STOP_SIGNALS, Heartbeat, supervise


@dataclass(frozen=True)
class Tls:
    certificate: Path
    key: Path

    def check(self) -> None:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.certificate, self.key, password=b"")
        except OSError as error:
            reason = "they must be a matching pair in PEM, with no passphrase"
            cause = reason if isinstance(error, ssl.SSLError) else error.strerror
            raise SetupError(f"can't use {self.certificate} and {self.key} for TLS: {cause}") from None


def run_workers(
    settings: Settings, signer: LogSigner, tls: Tls | None, listeners: list[socket.socket]
) -> None:
    """Serve until SIGTERM or SIGINT, then finish the requests under way."""
    work = partial(_work, settings, signer, tls)
    if len(listeners) == 1:
        work(listeners[0], None)
    else:
        supervise(work, listeners, settings.worker_timeout)


def _work(
    settings: Settings,
    signer: LogSigner,
    tls: Tls | None,
    listener: socket.socket,
    heartbeat: Heartbeat | None,
) -> None:
    configure_logging()
    config = uvicorn.Config(
        create_app(settings, signer),
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,  # a path can hold a receipt id
        server_header=False,
        timeout_keep_alive=75,  # longer than a proxy's, which would otherwise reuse a closing connection
        timeout_graceful_shutdown=DRAIN_SECONDS,
        callback_notify=heartbeat.beat if heartbeat else None,
        timeout_notify=0,  # so uvicorn calls it from its event loop every second
        ssl_certfile=tls.certificate if tls else None,
        ssl_keyfile=tls.key if tls else None,
    )
    server = BoundedServer(config, settings, listener)
    # uvicorn raises the signal again once it has drained, which would skip the caller's clean-up.
    for number in STOP_SIGNALS:
        signal.signal(number, server.handle_exit)
    gc.set_threshold(GC_THRESHOLD)
    gc.freeze()  # full collections would otherwise walk every imported object, in the middle of a request
    server.run()
