"""`SessionGuard`: record an agent's session from Python, judge it as it runs, and have it attested."""

import asyncio
import logging
import math
import os
import secrets
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Self

from nukez_protocol import Signer
from nukez_protocol.snapshot import is_name

from ..drift import DriftReport, DriftThresholds
from ..errors import InputError, NukezError
from ..history import History
from ..home.settings import load_settings
from ..locker.delivery import deliver
from ..measure.events import Action, Change, Event, Interrupt, ToolCall
from ..measure.metrics import SessionMetrics
from ..measure.phrases import Phrases
from ..measure.snapshot import BehavioralSnapshot
from .courier import Courier
from .listeners import Listener, Listeners
from .recorder import CHECKPOINT_INTERVAL, Recorder, troubles

logger = logging.getLogger(__name__)

FilePath = str | os.PathLike[str]

_BACKGROUND_SECONDS = 15.0  # a large baseline may arrive after the session has begun
_AGENT_FIELDS = ("name", "version", "model", "effort", "entrypoint", "permission_mode")


class SessionGuard:
    """One session, under `with` or `async with`. Any thread may record.

    What is left out comes from the settings, as for the `nukez` command. Only entering and leaving wait
    for the service, each for at most `timeout` seconds.
    """

    def __init__(
        self,
        signing_handler: Signer | None = None,
        nukez_agent_url: str | None = None,
        project_id: str | None = None,
        drift_thresholds: DriftThresholds | None = None,
        on_drift: Listener | None = None,
        *,
        session_id: str | None = None,
        checkpoint_interval: int = CHECKPOINT_INTERVAL,
        timeout: float = 3.0,
        agent: Mapping[str, str] | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        _check_arguments(drift_thresholds, checkpoint_interval, timeout, agent or {})
        settings, cwd = load_settings(url=nukez_agent_url), os.getcwd()
        settings.service_url()  # refuses plain http now, not in the background
        if project_id is None:
            project_id = settings.project or History(settings.home).project_for(cwd)
        self.project_id = _checked_name("project_id", project_id)
        if session_id is None:
            session_id = f"session_{int(clock())}_{project_id[:160]}_{secrets.token_hex(4)}"
        self.session_id = _checked_name("session_id", session_id)
        self.session_receipt_id: str | None = None
        """The receipt id of the latest checkpoint. `delivered` says whether the service has it yet."""

        self._recorder = Recorder(settings, signing_handler, drift_thresholds)
        self._metrics = SessionMetrics(self.session_id, self.project_id, cwd, dict(agent or {}))
        self._metrics.note_time(clock())
        self._phrases = Phrases.load(settings.home)
        self._interval, self._timeout, self._clock = checkpoint_interval, timeout, clock
        self._patience = max(timeout, _BACKGROUND_SECONDS)
        self._listeners = Listeners(on_drift)
        self._courier = Courier()
        self._lock = threading.RLock()
        self._warned: set[str] = set()

    def __enter__(self) -> Self:
        self._courier.send("baseline", self._fetch_baseline)
        self._courier.wait(self._timeout)
        self._courier.send("outbox", self._deliver)  # what an earlier process left
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._metrics.note_time(self._clock())
            self._checkpoint_or_warn(final=True)
        self._courier.wait(self._timeout)
        if self.session_receipt_id and self._state() == "waiting":
            self._warn(f"{self.session_id} is signed but not delivered yet: `nukez flush` will send it")

    async def __aenter__(self) -> Self:
        self._listeners.loop = asyncio.get_running_loop()
        return await asyncio.to_thread(self.__enter__)

    async def __aexit__(self, *_: object) -> None:
        # Shielded, so that a cancellation can't drop the last checkpoint before its thread has begun.
        await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, self.__exit__))
        await self._listeners.finish(self._timeout)

    def record_read(self, path: FilePath) -> None:
        self.record(ToolCall(Action.READ, seen=(os.fspath(path),)))

    def record_grep(self, query: str = "") -> None:
        self.record(ToolCall(Action.SEARCH))

    def record_edit(self, path: FilePath, edit_type: str = "surgical") -> None:
        """A change to part of a file, whatever its `edit_type`. For a whole file, use `record_write`."""
        self.record(ToolCall(Action.EDIT, changes=(Change(os.fspath(path)),)))

    def record_write(self, path: FilePath, created: bool = False) -> None:
        self.record(ToolCall(Action.WRITE, changes=(Change(os.fspath(path), whole=True, created=created),)))

    def record_build(self, command: str = "") -> None:
        self.record(ToolCall(Action.BUILD))

    def record_test(self, command: str = "") -> None:
        self.record(ToolCall(Action.TEST))

    def record_interrupt(self) -> None:
        self.record(Interrupt())

    def record(self, event: Event) -> None:
        """Record any event. This is what an adapter calls."""
        with self._lock:
            if event.time is None:
                self._metrics.note_time(self._clock())
            self._metrics.record(event, self._phrases)
            if isinstance(event, ToolCall) and self._metrics.total_tool_calls % self._interval == 0:
                self._checkpoint_or_warn(final=False)
        if self._listeners.wanted and (report := self.current_drift()):
            self._listeners.announce(report)

    def snapshot(self) -> BehavioralSnapshot:
        with self._lock:
            return self._metrics.snapshot()

    def checkpoint(self) -> str:
        """Sign the session as it stands, and return the receipt id. It is sent in the background."""
        return self._checkpoint(final=False)

    def current_drift(self) -> DriftReport | None:
        """The verdict on the session so far, or None if the baseline can't be read."""
        try:
            return self._recorder.assess(self.snapshot())
        except NukezError as error:
            self._warn(f"drift can't be judged: {error}")
            return None

    @property
    def baseline_receipt_id(self) -> str | None:
        """The newest verified receipt among those that the session is compared with."""
        report = self.current_drift()
        return report.baseline_receipt_id if report else None

    @property
    def delivered(self) -> bool:
        """Whether a verified receipt for `session_receipt_id` is saved."""
        return self._state() == "delivered"

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Have `listener` told the verdict after every event. Returns the function that ends this."""
        return self._listeners.subscribe(listener)

    def _checkpoint(self, *, final: bool) -> str:
        with self._lock:
            snapshot = replace(self.snapshot(), final=final)
            receipt_id = self._recorder.checkpoint(snapshot, self.current_drift()).receipt_id
            self.session_receipt_id = receipt_id
        self._courier.send("outbox", self._deliver)
        return receipt_id

    def _checkpoint_or_warn(self, *, final: bool) -> None:
        try:
            self._checkpoint(final=final)
        except Exception as error:  # the signer is the user's, and may raise anything
            self._warn(f"{self.session_id} could not be signed and saved: {error}")

    def _state(self) -> str | None:
        with suppress(NukezError):
            return self._recorder.outbox.state(self.session_receipt_id or "")
        return None

    def _fetch_baseline(self) -> None:
        try:
            outcome = self._recorder.refresh(self.project_id, self._patience)
        except NukezError as error:
            self._warn(f"the baseline can't be loaded: {error}")
            return
        if outcome.unreachable:
            self._warn(f"the baseline is what this machine has saved: {outcome.unreachable}")
        self._warn(*outcome.problems)

    def _deliver(self) -> None:
        try:
            self._warn(*troubles(deliver(self._recorder.settings, self._patience)))
        except NukezError as error:
            self._warn(f"nothing can be delivered: {error}")

    def _warn(self, *messages: str) -> None:
        for message in messages:
            if message not in self._warned:
                self._warned.add(message)
                logger.warning("%s", message)


def _check_arguments(thresholds: object, interval: int, timeout: float, agent: Mapping[str, str]) -> None:
    if not isinstance(thresholds, DriftThresholds | None):
        raise InputError(f"drift_thresholds must be a DriftThresholds or None, not {thresholds!r}")
    # It is signed and sent, so nothing else may slip in.
    if not all(name in _AGENT_FIELDS and is_name(value) for name, value in agent.items()):
        raise InputError(f"agent takes a short text for any of: {', '.join(_AGENT_FIELDS)}")
    if not isinstance(interval, int) or interval < 1:
        raise InputError(f"checkpoint_interval must be 1 or more tool calls, not {interval!r}")
    if not 0 <= timeout < math.inf:
        raise InputError(f"timeout must be 0 or more seconds, not {timeout!r}")


def _checked_name(field: str, name: str) -> str:
    if not is_name(name):
        raise InputError(f"{field} must be text of 1 to 200 characters, without control characters")
    return name
