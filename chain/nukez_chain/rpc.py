"""JSON-RPC to one node, with every failure turned into a `ChainError` that doesn't hold its URL."""

import re
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import msgspec

from .errors import ChainError, Refused
from .transport import Answer, Transport, TransportError, Unreachable, UnusableSetting, is_http_url, quote

T = TypeVar("T")

MAX_ANSWER_BYTES = 16 << 20

# Providers report a rate limit under codes that mean other things on Solana (-32005, -32007, -32011),
# so only the words tell the two apart.
_RATE_LIMIT = re.compile(
    r"rate.?limit|too many requests|request limit|limited to \d+ ?/|^limit exceeded|rate exceeded",
    re.IGNORECASE,
)


class _Failure(msgspec.Struct):
    code: int | None = None
    message: str = ""


class _Reply(msgspec.Struct, Generic[T]):
    result: T | msgspec.UnsetType = msgspec.UNSET
    error: _Failure | None = None


def check_url(url: str) -> None:
    if not is_http_url(url):
        raise ChainError("a node's address must be a URL that starts with http:// or https://")


class Node:
    """A call takes `timeout` seconds at most, and waits up to `patience` more for a rate limit to pass."""

    def __init__(
        self, url: str, *, timeout: float, patience: float, sleep: Callable[[float], None] = time.sleep
    ) -> None:
        check_url(url)
        self._url = url
        self._timeout = timeout
        self._patience = patience
        self._sleep = sleep
        try:
            self._transport = Transport(url)
        except UnusableSetting as error:
            raise ChainError(str(error)) from None

    def call(self, result_type: Any, method: str, *params: object) -> Any:
        """The method's result, checked against `result_type`."""
        waited = 0.0
        while True:
            try:
                return self._call_once(result_type, method, params)
            except ChainError as error:
                # The pauses double, for a node that doesn't say how long its limit lasts.
                pause = max(error.retry_after or 0, waited)
                if not error.retry_after or waited + pause > self._patience:
                    raise
                waited += pause
                self._sleep(pause)

    def _call_once(self, result_type: Any, method: str, params: tuple[object, ...]) -> Any:
        answer = self._post({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        try:
            reply = msgspec.json.decode(answer.body, type=_Reply[result_type])
        except (ValueError, RecursionError, msgspec.DecodeError):
            reply = _Reply()
        failure = reply.error
        if answer.status == 429 or (failure and (failure.code == 429 or _RATE_LIMIT.search(failure.message))):
            words = quote(failure.message, self._url) if failure else "HTTP 429"
            raise ChainError(f"the node is rate limiting us ({words})", retry_after=answer.retry_after or 1.0)
        # Some nodes send a JSON-RPC error, such as "no such method", under status 400 or 404.
        if answer.status not in (200, 400, 404):
            hint = ": check the API key in its URL" if answer.status in (401, 403) else ""
            raise ChainError(f"the node answered HTTP {answer.status}{hint}", retry_after=answer.retry_after)
        if failure:
            raise Refused(f"the node refused {method}: {quote(failure.message, self._url)}", failure.code)
        if reply.result is msgspec.UNSET:
            raise ChainError(f"the answer to {method} (HTTP {answer.status}) is not a chain node's")
        return reply.result

    def _post(self, request: object) -> Answer:
        try:
            body = msgspec.json.encode(request)
            return self._transport.send(json=body, seconds=self._timeout, limit=MAX_ANSWER_BYTES)
        except Unreachable as error:
            raise ChainError(f"the node can't be reached ({quote(str(error), self._url)})") from None
        except TransportError as error:
            raise ChainError(f"the node {quote(str(error), self._url)}") from None

    def close(self) -> None:
        self._transport.close()
