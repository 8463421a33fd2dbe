"""Watches the sessions of one process for drift that they share."""

import asyncio
import inspect
import logging
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol
from weakref import WeakValueDictionary

from ..drift.pooling import (
    FLEET_WINDOW_SECONDS,
    FleetHealth,
    FleetMember,
    assess_fleet,
    check_alert_threshold,
    followed,
)
from ..drift.report import DriftReport
from ..drift.sessions import SessionCounts

logger = logging.getLogger(__name__)


class WatchedSession(Protocol):
    """What the monitor needs of a `SessionGuard`."""

    def current_drift(self) -> DriftReport | None: ...

    def subscribe(self, listener: Callable[[DriftReport], None]) -> Callable[[], None]: ...


@dataclass(eq=False)
class _Seat:
    """A registration. The guard's listener keeps it alive, so a quiet guard can be collected with it."""

    guard: WatchedSession
    unsubscribe: Callable[[], None] | None = None


class FleetMonitor:
    """Calls `on_fleet_alert(message, health)` once when the registered sessions begin to drift together.

    The call comes from the thread that recorded the deciding event; an `async def` callback runs on the
    loop that registered the sessions. A session counts until an hour after its last event, or until it has
    ended and the same agent begins another on the same project. With `pool=False`, only sessions that are
    drifting by themselves count.
    """

    def __init__(
        self,
        alert_threshold: float = 0.5,
        on_fleet_alert: Callable[[str, dict[str, Any]], object] | None = None,
        *,
        pool: bool = True,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        check_alert_threshold(alert_threshold)
        self._alert_threshold = alert_threshold
        self._on_fleet_alert = on_fleet_alert
        self._pool = pool
        self._clock = clock
        self._lock = threading.Lock()
        self._seats: WeakValueDictionary[int, _Seat] = WeakValueDictionary()
        self._active: dict[_Seat, tuple[float, FleetMember, SessionCounts | None]] = {}
        self._in_episode = False
        self._loop: asyncio.AbstractEventLoop | None = None

    def register(self, guard: WatchedSession) -> None:
        """Watch a session. Registering it again changes nothing."""
        with suppress(RuntimeError):
            self._loop = asyncio.get_running_loop()
        seat = _Seat(guard)
        with self._lock:
            if self._seats.setdefault(id(guard), seat) is not seat:
                return
        seat.unsubscribe = guard.subscribe(partial(self._hear, seat))
        self._hear(seat, guard.current_drift() or DriftReport("learning"))

    def unregister(self, guard: WatchedSession) -> None:
        """Stop counting a session."""
        with self._lock:
            seat = self._seats.pop(id(guard), None)
            if seat is None:
                return
            self._active.pop(seat, None)
        if seat.unsubscribe:
            seat.unsubscribe()
        self._judge()

    def fleet_health(self) -> dict[str, Any]:
        """`total_sessions`, `drifting_sessions`, `drift_fraction`, and `fleet_alert`: a message or None."""
        return self._judge().to_dict()

    def _hear(self, seat: _Seat, report: DriftReport) -> None:
        member = FleetMember.from_report(report)
        with self._lock:
            if self._seats.get(id(seat.guard)) is seat:
                self._active[seat] = (self._clock(), member, report.session)
        self._judge()

    def _judge(self) -> FleetHealth:
        with self._lock:
            oldest = self._clock() - FLEET_WINDOW_SECONDS
            self._active = {seat: heard for seat, heard in self._active.items() if heard[0] >= oldest}
            health = assess_fleet(self._members(), self._alert_threshold, self._pool)
            message = None if self._in_episode else health.fleet_alert
            self._in_episode = bool(health.fleet_alert) or (self._in_episode and not health.calm)
        # Outside the lock, so that the callback may ask for the fleet's health or end sessions.
        if message:
            self._notify(message, health)
        return health

    def _members(self) -> list[FleetMember]:
        # One that is still open may only be between two calls, so it gives way to no other.
        ended = {seat for seat in self._active if getattr(seat.guard, "ended", False)}
        left = followed(session for _, _, session in self._active.values() if session) if ended else ()
        return [
            member
            for seat, (_, member, session) in self._active.items()
            if not (seat in ended and session in left)
        ]

    def _notify(self, message: str, health: FleetHealth) -> None:
        try:
            result = self._on_fleet_alert(message, health.to_dict()) if self._on_fleet_alert else None
            if not inspect.isawaitable(result):
                return
            if self._loop and self._loop.is_running():
                asyncio.run_coroutine_threadsafe(_awaited(result), self._loop)
            else:
                asyncio.run(_awaited(result))
        except Exception:
            logger.exception("on_fleet_alert raised")


async def _awaited(result: Awaitable[object]) -> None:
    try:
        await result
    except Exception:
        logger.exception("on_fleet_alert raised")
