"""Listings take turns, so that the readers of one locker can't use up a worker's database connections."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from .. import metrics
from ..errors import Refused

MOST_WAITING = 64
_AT_ONCE = 2  # fewer than the reading connections, which receipts and /readyz need too


class ListingTurns:
    """Each locker or team has one listing under way at a time, and a worker has a few in all."""

    def __init__(self) -> None:
        self._worker = asyncio.Semaphore(_AT_ONCE)
        self._locks: dict[str, asyncio.Lock] = {}
        self._waiting: Counter[str] = Counter()

    @asynccontextmanager
    async def turn(self, owner: str) -> AsyncIterator[None]:
        """`owner` is a locker's or a team's id. Check the token first, or strangers could fill its queue."""
        if self._waiting[owner] >= MOST_WAITING:
            metrics.TURNED_AWAY.labels("listings").inc()
            detail = f"{MOST_WAITING} listings of this locker or team are waiting: ask again shortly"
            raise Refused("rate_limited", detail, retry_after=1)
        self._waiting[owner] += 1
        try:
            async with self._locks.setdefault(owner, asyncio.Lock()), self._worker:
                yield
        finally:
            self._waiting[owner] -= 1
            if not self._waiting[owner]:
                del self._waiting[owner], self._locks[owner]
