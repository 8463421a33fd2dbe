"""Listings take turns, so that the readers of one locker can't use up a worker's database connections."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from .. import metrics
from ..errors import Refused, Unavailable

MOST_WAITING = 64
_AT_ONCE = 2  # fewer than the reading connections, which receipts and /readyz need too


class ListingTurns:
    """Each locker or team has one listing under way at a time, and a worker has a few in all."""

    def __init__(self, seconds: float = 20) -> None:
        self._seconds = seconds
        self._worker = asyncio.Semaphore(_AT_ONCE)
        self._locks: dict[str, asyncio.Lock] = {}
        self._waiting: Counter[str] = Counter()

    @asynccontextmanager
    async def turn(self, owner: str) -> AsyncIterator[None]:
        async with self.first_in_line(owner), self.slot():
            yield

    @asynccontextmanager
    async def first_in_line(self, owner: str) -> AsyncIterator[None]:
        """`owner` is a locker's or a team's id. Check the token first, or strangers could fill its queue."""
        if self._waiting[owner] >= MOST_WAITING:
            metrics.TURNED_AWAY.labels("listings").inc()
            detail = f"{MOST_WAITING} listings of this locker or team are waiting: ask again shortly"
            raise Refused("rate_limited", detail, retry_after=1)
        self._waiting[owner] += 1
        try:
            async with self._locks.setdefault(owner, asyncio.Lock()):
                yield
        finally:
            self._waiting[owner] -= 1
            if not self._waiting[owner]:
                del self._waiting[owner], self._locks[owner]

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        """Hold one while reading. A team's listing is many statements, so it needs a time limit too."""
        try:
            async with self._worker, asyncio.timeout(self._seconds):
                yield
        except TimeoutError:
            raise Unavailable("this listing took too long: ask for one member or one project") from None
