"""One bounded GET, whose every failure is a `SourceError` that holds no secret."""

from base64 import b64encode
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import TypeVar
from urllib.parse import urlsplit

import httpx
import msgspec

from nukez_session_guard.errors import InputError
from nukez_session_guard.service.transport import Answer, TooLarge, Transport

from .sources import SourceError, timed_out

T = TypeVar("T")

# One Stacks transaction can carry the source of a whole contract.
MAX_BODY_BYTES = 8 << 20


class StatusError(SourceError):
    def __init__(self, answer: Answer) -> None:
        self.status = answer.status
        message = f"HTTP {self.status}"
        if self.status == 429:
            wait = answer.headers.get("retry-after", "")
            message += f", rate limited for {wait[:9]} s" if wait.isdecimal() else ", rate limited"
        elif 300 <= self.status < 400:
            message += ", a redirect: give the address that it leads to"
        super().__init__(message)


def origin(url: str) -> str:
    """A URL as far as it is safe to print: providers put keys in the user name, the path and the query."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def check_url(url: str, what: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, ValueError):
        parsed = httpx.URL(url.strip())
        parsed.raw_host.decode().encode("idna")  # as the resolver will
        if parsed.scheme in ("http", "https") and parsed.host and urlsplit(str(parsed)).port != 0:
            return parsed
    raise InputError(f"{what} must be a URL such as https://host or http://127.0.0.1:3999")


class Site:
    """A base URL, to which routes are added."""

    def __init__(self, url: str, what: str, headers: Mapping[str, str] | None = None) -> None:
        self._url = check_url(url, what)
        self._headers = dict(headers or {})
        if self._url.userinfo:
            login = f"{self._url.username}:{self._url.password}"
            self._headers["authorization"] = f"Basic {b64encode(login.encode()).decode()}"
        self.origin = origin(str(self._url))

    def get(self, route: str, shape: type[T], timeout: float, **query: int) -> T:
        """The route's JSON, checked against `shape`."""
        url = self._url.copy_with(path=self._url.path.rstrip("/") + route).copy_merge_params(query)
        return _decode(self._download(url, timeout), shape)

    def _download(self, url: httpx.URL, timeout: float) -> bytes:
        try:
            # Closing also hangs up on a server that is still dripping its answer.
            with closing(Transport(self.origin)) as transport:
                answer = transport.send(url, None, self._headers, seconds=timeout, limit=MAX_BODY_BYTES)
        except TooLarge:
            raise SourceError(f"the answer is over {MAX_BODY_BYTES >> 20} MiB") from None
        except (TimeoutError, httpx.TimeoutException):
            raise SourceError(timed_out(timeout)) from None
        except httpx.ConnectError as error:
            raise SourceError(f"can't connect: {error}") from None
        except (httpx.HTTPError, OSError) as error:
            raise SourceError(f"the connection failed ({type(error).__name__})") from None
        if answer.status != 200:
            raise StatusError(answer)
        return answer.body


def _decode(body: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=shape)
    except msgspec.ValidationError as error:
        raise SourceError(f"unusable answer: {str(error)[:200]}") from None
    except (msgspec.DecodeError, ValueError, RecursionError):
        kind = "HTML, not JSON" if body.lstrip().startswith(b"<") else "not JSON" if body else "empty"
        raise SourceError(f"the answer is {kind}") from None
