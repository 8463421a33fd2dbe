"""HTTP to a server that may hang, drip or never stop: every exchange is bounded in time and size.

All requests that we make go through here: to a chain's node, the service, a webhook or the guard's sources.

TransportError      its message completes a sentence that the caller starts with the server's name
├── TimedOut
└── Unreachable     its message is the reason alone
UnusableSetting     the environment names a proxy or certificates that can't be used

No message holds a URL, because URLs often hold an API key.
"""

import os
import ssl
import threading
import time
from base64 import b64encode
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cache
from urllib.parse import parse_qsl, urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx

from nukez_protocol.tokens import is_loopback

MAX_RETRY_AFTER = 3600.0

_TLS_LOCK = threading.Lock()


class TransportError(Exception):
    pass


class TimedOut(TransportError):
    pass


class Unreachable(TransportError):
    pass


class UnusableSetting(Exception):
    pass


@dataclass(frozen=True)
class Answer:
    status: int
    headers: httpx.Headers
    body: bytes

    @property
    def retry_after(self) -> float | None:
        """The seconds that a busy server asks us to wait, an hour at most."""
        value = self.headers.get("retry-after", "").strip()
        try:
            wait = (
                float(value) if value.isdecimal() else parsedate_to_datetime(value).timestamp() - time.time()
            )
        except (ValueError, OverflowError):
            return 1.0 if self.status == 429 else None
        return min(max(wait, 0.1), MAX_RETRY_AFTER) if self.status in (429, 503) else None


def is_http_url(url: str) -> bool:
    with suppress(httpx.InvalidURL, ValueError):
        parsed = httpx.URL(url)
        parsed.raw_host.decode().encode("idna")  # The resolver will do this too.
        return parsed.scheme in ("http", "https") and bool(parsed.host) and urlsplit(url).port != 0
    return False


def quote(words: str, url: str) -> str:
    """A server's words as one short printable line, without any part of its URL that they echo."""
    parts = urlsplit(url)
    values = [value for _, value in parse_qsl(parts.query)]
    secrets = (
        url,
        parts.netloc,
        parts.hostname,
        parts.username,
        parts.password,
        *parts.path.split("/"),
        *values,
    )
    for secret in secrets:
        if secret and len(secret) > 3:
            words = words.replace(secret, "***")
    return "".join(letter if letter.isprintable() else " " for letter in words[:200]).strip()


class Transport:
    """Connections to one base URL. It doesn't use `httpx.Client`, which logs every URL."""

    def __init__(self, url: str) -> None:
        self._base = urlsplit(url)
        verify = _tls() if self._base.scheme == "https" else False
        try:
            self._pool = httpx.HTTPTransport(verify=verify, proxy=_proxy(url))
        except (ValueError, ImportError, httpx.InvalidURL):
            raise UnusableSetting("the proxy in HTTPS_PROXY or ALL_PROXY must be an http:// URL") from None

    def send(
        self,
        route: str = "",
        json: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        *,
        seconds: float,
        limit: int,
    ) -> Answer:
        """GET, or POST `json`. `route` is a path and a query to add to the base. Follows no redirect."""
        try:
            request = self._request(route, json, headers or {}, seconds)
            # A socket's timeout covers neither a DNS lookup nor headers sent a byte at a time.
            # Waiting for a thread covers both.
            answer: Future[Answer] = Future()
            arguments = (request, time.monotonic() + seconds, limit, answer)
            threading.Thread(target=self._run, args=arguments, name="nukez-request", daemon=True).start()
            return answer.result(seconds)
        except (TimeoutError, httpx.TimeoutException):
            raise TimedOut(f"didn't answer within {seconds:.3g} s") from None
        except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
            raise _explain(error) from None

    def _request(
        self, route: str, json: bytes | None, headers: Mapping[str, str], seconds: float
    ) -> httpx.Request:
        path, _, query = route.partition("?")
        path = self._base.path.rstrip("/") + path if path else self._base.path
        query = "&".join(filter(None, (self._base.query, query)))
        url = httpx.URL(self._base._replace(path=path, query=query).geturl())
        # Without compression, the bytes that we count are the bytes that we hold.
        sent = {"accept-encoding": "identity", "user-agent": "nukez"}
        if json is not None:
            sent["content-type"] = "application/json"
        if url.userinfo:
            sent["authorization"] = "Basic " + b64encode(f"{url.username}:{url.password}".encode()).decode()
        timeout = {"timeout": httpx.Timeout(seconds).as_dict()}
        method = "GET" if json is None else "POST"
        return httpx.Request(method, url, content=json, headers={**sent, **headers}, extensions=timeout)

    def _run(self, request: httpx.Request, deadline: float, limit: int, answer: Future[Answer]) -> None:
        try:
            body = bytearray()
            with closing(self._pool.handle_request(request)) as response:
                for chunk in response.iter_raw():
                    body += chunk
                    if len(body) > limit:
                        raise TransportError(f"sent an answer of over {limit / 2**20:g} MiB")
                    if time.monotonic() > deadline:
                        raise TimeoutError
            answer.set_result(Answer(response.status_code, response.headers, bytes(body)))
        except BaseException as error:
            answer.set_exception(error)

    def close(self) -> None:
        """This also hangs up on a server that is still dripping an answer."""
        self._pool.close()


def _explain(error: Exception) -> TransportError:
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        return TransportError(
            f"has a certificate that was refused ({cause.verify_message}): "
            "for a private CA, name its certificate in SSL_CERT_FILE"
        )
    if isinstance(error, httpx.ConnectError | httpx.ProxyError | OSError):
        return Unreachable(str(error) or type(error).__name__)
    # The words of the other errors can quote the URL or a header.
    return Unreachable(f"the connection failed: {type(error).__name__}")


def _tls() -> ssl.SSLContext:
    file = os.environ.get("SSL_CERT_FILE")
    try:
        with _TLS_LOCK:  # Loading takes longer than a request, so threads share one load.
            return _certificates(file, os.environ.get("SSL_CERT_DIR"))
    except OSError as error:
        raise UnusableSetting(f"can't load SSL_CERT_FILE ({file}): {error.strerror}") from None


@cache
def _certificates(*_settings: str | None) -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _proxy(url: str) -> str | None:
    parts = urlsplit(url)
    if is_loopback(url) or proxy_bypass(parts.netloc.rpartition("@")[2]):
        return None
    proxies = getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy
