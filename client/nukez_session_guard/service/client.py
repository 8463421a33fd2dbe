"""The service's routes. Answers are checked for shape here, and believed only once verified."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from typing import Any, Self, TypeVar
from urllib.parse import urlencode

import msgspec

from nukez_chain.transport import Answer, Transport, TransportError, Unreachable, UnusableSetting
from nukez_protocol import LogKey, ProtocolError, Receipt, Submission
from nukez_protocol.documents import (
    AnchorPage,
    BatchAnswer,
    ConsistencyProof,
    Inherited,
    InheritedPage,
    Project,
    ProjectList,
    ReceiptPage,
    RecordPage,
    Refusal,
    WellKnown,
)
from nukez_protocol.jsontext import parse_json
from nukez_protocol.limits import MAX_PAGE_SIZE
from nukez_protocol.receipt import RECEIPT_VERSION, Anchor, AnyReceipt, RecordReceipt
from nukez_protocol.records import TEAM_ID, Record
from nukez_protocol.tiles import Tile
from nukez_protocol.tokens import Revocation, is_loopback

from ..errors import InputError, ServiceError
from .waiting import patiently

T = TypeVar("T")
R = TypeVar("R", Receipt, RecordReceipt)

_SMALL = 1 << 20
_PAGE = 32 << 20  # 500 receipts of the largest size
_MAX_PAGES = 20_000


class _Problem(Refusal, frozen=True):
    newest: str | None = None


class ServiceClient:
    """One service. Every method raises `ServiceError` when it gives no usable answer.

    A request takes at most `timeout` seconds. With `within`, all of them together take at most that long.
    When the service asks for a pause, a read waits it out, if that fits in `patience` seconds.
    """

    def __init__(
        self, url: str, *, timeout: float = 10.0, within: float | None = None, patience: float = 0.0
    ) -> None:
        self.url = url
        self._timeout = timeout
        self._patience = patience
        self._deadline = time.monotonic() + (float("inf") if within is None else within)
        try:
            self._transport = Transport(url)
        except UnusableSetting as error:
            raise InputError(str(error)) from None

    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def well_known(self) -> WellKnown:
        return self._decode(WellKnown, self._get("/.well-known/nukez.json"))

    def submit(self, submission: Submission) -> Receipt:
        return self._readable(self._decode(Receipt, self._post("/v1/snapshots", submission.to_dict())))

    def submit_batch(self, submissions: Sequence[Submission]) -> BatchAnswer:
        body = {"submissions": [submission.to_dict() for submission in submissions]}
        answer = self._decode(BatchAnswer, self._post("/v1/snapshots/batch", body))
        if len(answer.results) != len(submissions):
            raise ServiceError(f"{self.url} answered {len(answer.results)} of {len(submissions)} submissions")
        return answer

    def submit_record(self, record: Record, indexes: Sequence[int] = ()) -> RecordReceipt:
        answer = self._post("/v1/records", record.to_dict() | ({"indexes": indexes} if indexes else {}))
        return self._readable(self._decode(RecordReceipt, answer))

    def receipt(self, receipt_id: str) -> Receipt:
        return self._readable(self._decode(Receipt, self._get(f"/v1/receipts/{receipt_id}")))

    def any_receipt(self, receipt_id: str) -> AnyReceipt:
        """The receipt of a snapshot or of a record."""
        body = self._get(f"/v1/receipts/{receipt_id}")
        if "signed_record" in self._decode(dict, body):
            return self._readable(self._decode(RecordReceipt, body))
        return self._readable(self._decode(Receipt, body))

    def receipt_pages(
        self,
        owner: str,
        token: str,
        *,
        project: str | None = None,
        session: str | None = None,
        latest: bool = False,
        page_size: int = MAX_PAGE_SIZE,
    ) -> Iterator[list[Receipt]]:
        """The snapshots of a locker or a team, by its id, newest first. `locker.reading` verifies them."""
        query = {
            "project_id": project,
            "session_id": session,
            "latest": "true" if latest else None,
            "limit": page_size,
        }
        for page in self._pages(ReceiptPage, f"{_path_of(owner)}/snapshots", query, token):
            yield [self._readable(receipt) for receipt in page.receipts]

    def record_pages(
        self, owner: str, token: str, listing: str, after: int | None = None
    ) -> Iterator[list[RecordReceipt]]:
        """The `records` of a locker or a team, or a team's `erasures` or `retirements`, oldest first."""
        query = {"limit": MAX_PAGE_SIZE, "cursor": after}
        for page in self._pages(RecordPage, f"{_path_of(owner)}/{listing}", query, token):
            yield [self._readable(receipt) for receipt in page.receipts]

    def inherited(
        self, locker_id: str, token: str, key: str, project: str | None, session: str | None
    ) -> Iterator[Inherited]:
        """What the locker's owner may erase as the heir of `key`, newest first."""
        query = {"key": key, "project_id": project, "session_id": session, "limit": MAX_PAGE_SIZE}
        for page in self._pages(InheritedPage, f"/v1/lockers/{locker_id}/inherited", query, token):
            yield from page.snapshots

    def projects(self, owner: str, token: str) -> list[Project]:
        return self._decode(ProjectList, self._get(f"{_path_of(owner)}/projects", token, _PAGE)).projects

    def revoke(self, locker_id: str, revocation: Revocation) -> None:
        self._post(f"/v1/lockers/{locker_id}/revocations", revocation)

    def checkpoint(self) -> str:
        return self._get("/v1/log/checkpoint").decode(errors="replace")

    def consistency(self, old_size: int, size: int) -> list[bytes]:
        return self._decode(
            ConsistencyProof, self._get(f"/v1/log/consistency?from={old_size}&to={size}")
        ).proof

    def tile(self, key: LogKey, tile: Tile) -> bytes:
        return self._get(f"/v1/log/{key.key_id.hex()}/{tile.path}")

    def anchors(self) -> Iterator[Anchor]:
        """The anchors that the service admits to, newest first."""
        for page in self._pages(AnchorPage, "/v1/anchors", {"limit": MAX_PAGE_SIZE}, None):
            yield from page.anchors

    def _pages(self, kind: Any, path: str, query: dict[str, Any], token: str | None) -> Iterator[Any]:
        cursors: set[str] = set()
        while True:
            given = {name: value for name, value in query.items() if value is not None}
            page = self._decode(kind, self._get(f"{path}?{urlencode(given)}", token, _PAGE))
            yield page
            if page.next_cursor is None:
                return
            if page.next_cursor in cursors or len(cursors) >= _MAX_PAGES:
                raise ServiceError(f"{self.url} sent a list that doesn't end")
            cursors.add(page.next_cursor)
            query["cursor"] = page.next_cursor

    def _get(self, path: str, token: str | None = None, limit: int = _SMALL) -> bytes:
        headers = {"authorization": f"Bearer {token}"} if token else {}
        seconds = min(self._patience, self.seconds_left())
        return patiently(lambda: self._exchange(path, None, headers, limit), seconds)

    def _post(self, path: str, body: object) -> bytes:
        return self._exchange(path, msgspec.json.encode(body), {}, _SMALL)

    def _exchange(self, path: str, body: bytes | None, headers: dict[str, str], limit: int) -> bytes:
        seconds = min(self._timeout, self.seconds_left())
        if seconds <= 0:
            raise ServiceError(f"the time allowed for {self.url} ran out")
        try:
            answer = self._transport.send(path, body, headers, seconds=seconds, limit=limit)
        except Unreachable as error:
            fix = "start it with `nukez-agent serve`, or set" if is_loopback(self.url) else "check"
            raise ServiceError(f"can't reach {self.url} ({error}): {fix} NUKEZ_URL") from None
        except TransportError as error:
            raise ServiceError(f"{self.url} {error}") from None
        if not 200 <= answer.status < 300:
            raise self._error(answer)
        return answer.body

    def _decode(self, kind: type[T], body: bytes) -> T:
        try:
            return _read(kind, body)
        except ValueError as error:
            raise ServiceError(
                f"{self.url} doesn't answer as a Nukez service does ({str(error)[:200]}): check the URL"
            ) from None

    def _readable(self, receipt: R) -> R:
        if receipt.version != RECEIPT_VERSION:
            raise ServiceError(f"{self.url} gives receipts of another version: upgrade the client")
        return receipt

    def _error(self, answer: Answer) -> ServiceError:
        pause = answer.retry_after
        with contextlib.suppress(ValueError):  # a proxy's error page is no problem document
            return self.refusal(_read(_Problem, answer.body), status=answer.status, retry_after=pause)
        message = f"{self.url} answered HTTP {answer.status}"
        if 300 <= answer.status < 400:
            message += f", a redirect to {answer.headers.get('location', '')[:200]}: use the final URL"
        elif answer.status in (404, 405):
            message += ": check that this is the URL of a Nukez service"
        return ServiceError(message, status=answer.status, retry_after=pause)

    def refusal(
        self, problem: Refusal, status: int | None = None, retry_after: float | None = None
    ) -> ServiceError:
        message = f"{self.url} answered {problem.code[:60]}: {problem.detail[:400]}"
        newest = problem.newest if isinstance(problem, _Problem) else None
        return ServiceError(message, status=status, code=problem.code, retry_after=retry_after, newest=newest)

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _path_of(owner: str) -> str:
    return f"/v1/teams/{owner}" if TEAM_ID.fullmatch(owner) else f"/v1/lockers/{owner}"


def _read(kind: type[T], body: bytes) -> T:
    try:
        document = msgspec.convert(parse_json(body, unique=True), kind)
        msgspec.json.encode(document)  # refuses lone surrogates, which could be neither hashed nor stored
    except (ProtocolError, msgspec.MsgspecError, OverflowError) as error:
        raise ValueError(error) from None
    return document
