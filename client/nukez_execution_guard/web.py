"""One bounded GET, whose every failure is a `SourceError` that holds no secret."""

from collections.abc import Mapping
from contextlib import closing
from typing import TypeVar
from urllib.parse import urlencode, urlsplit

import msgspec

from nukez_chain.transport import (
    Answer,
    TimedOut,
    Transport,
    TransportError,
    Unreachable,
    UnusableSetting,
    is_http_url,
)
from nukez_session_guard.errors import InputError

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


def check_url(url: str, what: str) -> str:
    if not is_http_url(url.strip()):
        raise InputError(f"{what} must be a URL such as https://host or http://127.0.0.1:3999")
    return url.strip()


class Site:
    """A base URL, to which routes are added."""

    def __init__(self, url: str, what: str, headers: Mapping[str, str] | None = None) -> None:
        self._url = check_url(url, what)
        self._headers = headers
        self.origin = origin(self._url)

    def get(self, route: str, shape: type[T], timeout: float, **query: int) -> T:
        """The route's JSON, checked against `shape`."""
        route = f"{route}?{urlencode(query)}"
        try:
            with closing(Transport(self._url)) as transport:
                answer = transport.send(route, headers=self._headers, seconds=timeout, limit=MAX_BODY_BYTES)
        except UnusableSetting as error:
            raise InputError(str(error)) from None
        except TimedOut:
            raise SourceError(timed_out(timeout)) from None
        except Unreachable as error:
            raise SourceError(f"can't connect: {error}") from None
        except TransportError as error:
            raise SourceError(f"the server {error}") from None
        if answer.status != 200:
            raise StatusError(answer)
        return _decode(answer.body, shape)


def _decode(body: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=shape)
    except msgspec.ValidationError as error:
        raise SourceError(f"unusable answer: {str(error)[:200]}") from None
    except (msgspec.DecodeError, ValueError, RecursionError):
        kind = "HTML, not JSON" if body.lstrip().startswith(b"<") else "not JSON" if body else "empty"
        raise SourceError(f"the answer is {kind}") from None
