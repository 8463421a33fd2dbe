"""HTTP to a service that may hang, drip or never stop: every exchange is bounded in time and size."""

import os
import ssl
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cache
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx

from nukez_protocol.tokens import is_loopback

from ..errors import InputError, ServiceError

# Without compression, the bytes counted are the bytes held.
_HEADERS = {"accept-encoding": "identity", "user-agent": "nukez"}
_TLS_LOCK = threading.Lock()


@dataclass(frozen=True)
class Answer:
    status: int
    headers: httpx.Headers
    body: bytes


class TooLarge(Exception):
    """The answer went past its limit."""


class Transport:
    """Uses httpx below its client, which would log each URL, and so each receipt id or API key."""

    def __init__(self, url: str) -> None:
        self._url = url
        verify = _tls() if url.startswith("https:") else False
        try:
            self._pool = httpx.HTTPTransport(verify=verify, proxy=_proxy(url))
        except (ValueError, ImportError, httpx.InvalidURL):
            raise InputError("the proxy in HTTPS_PROXY or ALL_PROXY must be an http:// URL") from None

    def exchange(
        self, path: str, body: bytes | None, headers: dict[str, str], *, seconds: float, limit: int
    ) -> Answer:
        """As `send`, to a path of a Nukez service. Every failure is a `ServiceError`."""
        if seconds <= 0:
            raise ServiceError(f"the time allowed for {self._url} ran out")
        try:
            return self.send(self._url + path, body, headers, seconds=seconds, limit=limit)
        except (httpx.InvalidURL, UnicodeError) as error:
            raise ServiceError(f"can't make a request to {self._url}: {error}") from None
        except TooLarge:
            raise ServiceError(f"{self._url} sent an answer of more than {limit} bytes") from None
        except (TimeoutError, httpx.TimeoutException):
            raise ServiceError(f"{self._url} didn't answer within {seconds:.2g} s") from None
        except (httpx.HTTPError, OSError) as error:
            raise ServiceError(self._explain(error)) from None

    def send(
        self, url: httpx.URL | str, body: bytes | None, headers: dict[str, str], *, seconds: float, limit: int
    ) -> Answer:
        """GET, or POST `body`. Follows no redirect. Raises `TooLarge`, `TimeoutError`, or as httpx does."""
        request = httpx.Request(
            "GET" if body is None else "POST",
            url,
            content=body,
            headers=_HEADERS | headers,
            extensions={"timeout": httpx.Timeout(seconds).as_dict()},
        )
        # A socket's timeout covers neither a DNS lookup nor headers sent a byte at a time. A thread's does.
        answer: Future[Answer] = Future()
        arguments = (request, time.monotonic() + seconds, limit, answer)
        threading.Thread(target=self._run, args=arguments, name="nukez-request", daemon=True).start()
        return answer.result(seconds)

    def _run(self, request: httpx.Request, deadline: float, limit: int, answer: Future[Answer]) -> None:
        try:
            response = self._pool.handle_request(request)
            try:
                body = self._read(response, deadline, limit)
            finally:
                response.close()
            answer.set_result(Answer(response.status_code, response.headers, body))
        except BaseException as error:
            answer.set_exception(error)

    def _read(self, response: httpx.Response, deadline: float, limit: int) -> bytes:
        body = bytearray()
        for chunk in response.iter_raw():
            body += chunk
            if len(body) > limit:
                raise TooLarge
            if time.monotonic() > deadline:
                raise TimeoutError
        return bytes(body)

    def _explain(self, error: BaseException) -> str:
        cause: BaseException | None = error
        while cause and not isinstance(cause, ssl.SSLCertVerificationError):
            cause = cause.__cause__ or cause.__context__
        if isinstance(cause, ssl.SSLCertVerificationError):
            return (
                f"the certificate of {self._url} was refused ({cause.verify_message}): "
                "for a private CA, name its certificate in SSL_CERT_FILE"
            )
        fix = "start it with `nukez-agent serve`, or set" if is_loopback(self._url) else "check"
        return f"can't reach {self._url} ({str(error) or type(error).__name__}): {fix} NUKEZ_URL"

    def close(self) -> None:
        self._pool.close()


def _tls() -> ssl.SSLContext:
    file = os.environ.get("SSL_CERT_FILE")
    try:
        with _TLS_LOCK:  # loading takes longer than a request, so threads share one load
            return _certificates(file, os.environ.get("SSL_CERT_DIR"))
    except OSError as error:
        raise InputError(f"can't load SSL_CERT_FILE ({file}): {error.strerror}") from None


@cache
def _certificates(*_settings: str | None) -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _proxy(url: str) -> str | None:
    parts = urlsplit(url)
    if is_loopback(url) or proxy_bypass(parts.netloc):
        return None
    proxies = getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy
