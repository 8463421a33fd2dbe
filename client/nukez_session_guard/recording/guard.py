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
from typing import Self

from nukez_analysis.snapshot import BehavioralSnapshot
from nukez_protocol import Signer
from nukez_protocol.snapshot import is_name

from ..drift.report import DriftReport
from ..drift.thresholds import DriftThresholds
from ..errors import InputError, NukezError
from ..history import History
from ..home.settings import load_settings
from ..locker.consent import Consent
from ..measure.events import Action, Change, Event, Interrupt, ToolCall
from ..measure.metrics import SessionMetrics
from ..measure.phrases import Phrases
from .follower import CHECKPOINT_INTERVAL, Follower, Stage
from .listeners import Listener, Listeners
from .recorder import Recorder
from .uplink import NETWORK_SECONDS, Uplink, warning_of

logger = logging.getLogger(__name__)

FilePath = str | os.PathLike[str]

_TICK_SECONDS = 1.0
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
        consent = Consent(settings)
        if project_id is None:
            own = History(settings.home).project_for(cwd)
            project_id = settings.project if settings.project and not consent.private([own]) else own
        self.project_id = _checked_name("project_id", project_id)
        if session_id is None:
            session_id = f"session_{int(clock())}_{project_id[:160]}_{secrets.token_hex(4)}"
        self.session_id = _checked_name("session_id", session_id)
        self._recorder = Recorder(settings, signing_handler, drift_thresholds)
        with suppress(NukezError):  # a home that can't be written to is reported when it signs
            self._recorder.exclusions.note_folders([(project_id, cwd)])
        self._warned: set[str] = set()
        if (scope := consent.scope) is not None and project_id not in scope and consent.private([project_id]):
            self._warn(f"{project_id} is not sent until you run `nukez init --project` with that name")
        # A large baseline may take longer than `timeout`, and arrive after the session has begun.
        self._uplink = Uplink(self._recorder, warning_of(self._warn), max(timeout, NETWORK_SECONDS))
        self._follower = Follower(self._recorder, self._uplink, checkpoint_interval, fetch_baseline=False)
        self._metrics = SessionMetrics(self.session_id, self.project_id, cwd, dict(agent or {}))
        self._metrics.note_time(clock())
        self._phrases = Phrases.load(settings.home)
        self._timeout, self._clock = timeout, clock
        self._listeners = Listeners(on_drift)
        self._lock = threading.RLock()
        self._left = threading.Event()

    def __enter__(self) -> Self:
        self._uplink.fetch(self.project_id)
        self._uplink.send()  # what an earlier process left
        self._uplink.wait_for_baselines(self._timeout)
        self._left.clear()
        threading.Thread(target=self._keep_time, name="nukez-guard", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._left.set()
        with self._lock:
            self._metrics.note_time(self._clock())
            self._show_follower()
            self._advance(Stage.ENDED)
        self._uplink.wait(self._timeout)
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
            self._show_follower()
            self._advance()
            report = self._follower.report
        if report:
            self._listeners.announce(report)

    def snapshot(self) -> BehavioralSnapshot:
        with self._lock:
            return self._metrics.snapshot()

    def checkpoint(self) -> str:
        """Sign the session as it stands, and return the receipt id. It is sent in the background."""
        with self._lock:
            self._show_follower()
            return self._follower.sign()

    def current_drift(self) -> DriftReport | None:
        """The verdict on the session so far, or None if the baseline can't be read."""
        with self._lock:
            self._show_follower()
            report = self._follower.judge()
            self._warn(self._follower.trouble)
        return report

    @property
    def session_receipt_id(self) -> str | None:
        """The receipt id of the latest checkpoint. `delivered` says whether the service has it yet."""
        return self._follower.receipt_id

    @property
    def baseline_receipt_id(self) -> str | None:
        """The newest verified receipt among those that the session is compared with."""
        report = self.current_drift()
        return report.baseline_receipt_id if report else None

    @property
    def delivered(self) -> bool:
        """Whether a verified receipt for `session_receipt_id` is saved."""
        return self._state() == "delivered"

    @property
    def ended(self) -> bool:
        """Whether its `with` block has been left."""
        return self._left.is_set()

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Have `listener` told the verdict after every event. Returns the function that ends this."""
        return self._listeners.subscribe(listener)

    def _show_follower(self) -> None:
        snapshot = self._metrics.snapshot()
        begun = snapshot.total_tool_calls or snapshot.total_interrupts or self._left.is_set()
        self._follower.see(snapshot, time.monotonic(), worth_signing=bool(begun))

    def _advance(self, stage: Stage = Stage.WORKING) -> None:
        try:
            self._follower.advance(time.monotonic(), stage)
        except Exception as error:  # the signer is the user's, and may raise anything
            self._warn(f"{self.session_id} could not be signed and saved: {error}")
        self._warn(self._follower.trouble)

    def _keep_time(self) -> None:
        """Lets the follower sign a session that has gone quiet, and retry a delivery that failed."""
        while not self._left.wait(_TICK_SECONDS):
            with self._lock:
                self._advance()

    def _state(self) -> str | None:
        with suppress(NukezError):
            return self._recorder.outbox.state(self.session_receipt_id or "")
        return None

    def _warn(self, message: str | None) -> None:
        if message and message not in self._warned:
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
