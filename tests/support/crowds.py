"""Crowds of clients that misbehave, at loopback addresses of their own, for a service that we started."""

import itertools
import socket
import ssl
from contextlib import ExitStack, suppress

import httpx
import trustme

from .samples import submission

PROXY = "127.0.0.1"  # the service trusts it unless told otherwise
WRITER = "127.0.0.9"
ONE_ADDRESS = ("127.0.0.2",)
MANY_ADDRESSES = tuple(f"127.0.1.{n}" for n in range(1, 101))


def tls_arguments(folder):
    """Writes a certificate and `ca.pem`. Returns the arguments of `serve`, and a client's TLS context."""
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    certificate.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    certificate.private_key_pem.write_to_path(folder / "key.pem")
    arguments = ["--tls-cert", folder / "cert.pem", "--tls-key", folder / "key.pem"]
    return arguments, ssl.create_default_context(cafile=folder / "ca.pem")


def client_at(address, service, tls=None, timeout=60):
    """A well-behaved client that opens a new connection for each request."""
    transport = httpx.HTTPTransport(local_address=address, verify=tls or False)
    return httpx.Client(
        base_url=service.url, transport=transport, timeout=timeout, headers={"Connection": "close"}
    )


def fill_locker(service, key, count, padding=0):
    for start in range(0, count, 250):
        service.attest_batch([submission(key, notes="x" * padding) for _ in range(min(250, count - start))])


def request(method, path, headers=None, body=b""):
    lines = [
        f"{method} {path} HTTP/1.1",
        "Host: x",
        *(f"{name}: {value}" for name, value in (headers or {}).items()),
    ]
    return "\r\n".join([*lines, "", ""]).encode() + body


def unfinished_batch(size, headers=None):
    return request(
        "POST", "/v1/snapshots/batch", {"Content-Length": size, **(headers or {})}, b" " * (size - 10)
    )


def listing_path(key):
    return f"/v1/lockers/{key.locker_id}/snapshots?limit=500"


class Crowd(ExitStack):
    """Connections from `addresses` in turn, which stay open and read nothing until the crowd is closed."""

    def __init__(self, service, addresses, tls=None):
        super().__init__()
        self._port = service.http.base_url.port
        self._addresses = itertools.cycle(addresses)
        self._tls = tls

    def silent(self, count):
        """They don't even begin a TLS handshake."""
        return [self._connect() for _ in range(count)]

    def sending(self, count, data):
        connections = []
        for _ in range(count):
            connection = self._connect()
            with suppress(OSError):  # the service may cut it off
                if self._tls:
                    connection = self.enter_context(
                        self._tls.wrap_socket(connection, server_hostname="127.0.0.1")
                    )
                connection.sendall(data)
            connections.append(connection)
        return connections

    def _connect(self):
        connection = self.enter_context(socket.socket())
        connection.setsockopt(
            socket.SOL_SOCKET, socket.SO_RCVBUF, 16 * 1024
        )  # or it would hold a whole answer
        connection.settimeout(60)
        connection.bind((next(self._addresses), 0))
        connection.connect(("127.0.0.1", self._port))
        return connection
