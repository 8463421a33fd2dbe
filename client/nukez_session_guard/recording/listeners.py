"""Telling the user's callbacks of verdicts. Nothing that they raise reaches the agent."""

import asyncio
import inspect
import logging
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future

from ..drift.report import DriftReport

logger = logging.getLogger(__name__)

Listener = Callable[[DriftReport], object]


class Listeners:
    """Subscribers hear every verdict. `on_drift` hears one only when an alert begins."""

    def __init__(self, on_drift: Listener | None) -> None:
        self.loop: asyncio.AbstractEventLoop | None = None  # where an `async def` callback runs
        self._on_drift = on_drift
        self._subscribers: dict[object, Listener] = {}
        self._fired: set[str] = set()
        self._running: list[Future[None]] = []
        self._lock = threading.Lock()

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        def unsubscribe() -> None:
            with self._lock:
                self._subscribers.pop(unsubscribe, None)

        with self._lock:
            self._subscribers[unsubscribe] = listener
        return unsubscribe

    def announce(self, report: DriftReport) -> None:
        with self._lock:
            listeners = list(self._subscribers.values())
            if self._on_drift and report.episodes - self._fired:
                listeners.insert(0, self._on_drift)
            self._fired |= report.episodes
        for listener in listeners:
            try:
                if inspect.isawaitable(result := listener(report)):
                    self._schedule(result)
            except Exception:
                logger.exception("a drift callback raised")

    async def finish(self, seconds: float) -> None:
        """Give callbacks that are still running some time."""
        if running := [asyncio.wrap_future(each) for each in self._running if not each.done()]:
            await asyncio.wait(running, timeout=seconds)

    def _schedule(self, result: Awaitable[object]) -> None:
        if self.loop is None:
            if inspect.iscoroutine(result):
                result.close()
                raise TypeError("an async callback needs the guard to be entered with `async with`")
            return
        future = asyncio.run_coroutine_threadsafe(_logged(result), self.loop)
        with self._lock:
            self._running = [each for each in self._running if not each.done()] + [future]


async def _logged(result: Awaitable[object]) -> None:
    try:
        await result
    except Exception:
        logger.exception("a drift callback raised")
