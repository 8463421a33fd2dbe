"""Keeping a worker going, whatever fails."""

import asyncio
import logging
import time
from contextlib import suppress

from nukez_chain import ChainError

from ..errors import ServiceError, StorageError
from .worker import Worker

logger = logging.getLogger(__name__)

LONGEST_POLL_SECONDS = 2.0
LONGEST_BACKOFF_SECONDS = 30.0
REMINDER_SECONDS = 300.0


class Runner:
    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.tried = asyncio.Event()
        """Set once the first step has ended, well or badly."""
        self.trouble: str | None = None
        self._reported_at = 0.0
        self._poll = min(worker.target.interval / 4, LONGEST_POLL_SECONDS)
        self._backoff = self._poll

    async def run(self, stop: asyncio.Event) -> None:
        while not stop.is_set():
            pause = await self.step()
            self.tried.set()
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), pause)
        await self._stand_aside()

    async def step(self) -> float:
        """Returns the seconds to wait before the next."""
        try:
            in_flight = await self.worker.step()
        except Exception as error:
            self._report(error)
            longest = min(max(self.worker.target.interval, 1.0), LONGEST_BACKOFF_SECONDS)
            self._backoff = min(2 * self._backoff, longest)
            if not isinstance(error, StorageError):
                await self._stand_aside()  # Another host, or its node or payer, may be in better shape.
            return (
                max(self._backoff, error.retry_after or 0) if isinstance(error, ChainError) else self._backoff
            )
        if self.trouble and not in_flight:
            logger.info("anchoring on %s has no more trouble", self.worker.target.name)
            self.trouble = None
        self._backoff = self._poll
        return self._poll if in_flight else min(3 * self._poll, LONGEST_POLL_SECONDS)

    async def _stand_aside(self) -> None:
        with suppress(StorageError):  # Then the lease runs out by itself.
            await self.worker.lease.release()

    def _report(self, error: Exception) -> None:
        if str(error) != self.trouble or time.monotonic() - self._reported_at > REMINDER_SECONDS:
            unexpected = not isinstance(error, ChainError | ServiceError)
            logger.warning(
                "can't anchor on %s for now: %s", self.worker.target.name, error, exc_info=unexpected
            )
            self.trouble, self._reported_at = str(error), time.monotonic()
