"""Running an agent and attesting its sessions, with no hooks and nothing installed."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from ..agents.discovery import changed_since, places
from ..agents.files import CLOCK_TICK_SECONDS
from ..errors import NukezError, TranscriptError
from ..history import History
from ..locker.delivery import Delivery, deliver
from ..locker.fetching import FetchResult
from .feed import TranscriptFeed
from .follower import Follower
from .forks import first_reading
from .own_sessions import Owner, OwnSessions
from .recorder import Recorder
from .uplink import NETWORK_SECONDS, Uplink, warning_of
from .watching import TURN_PAUSE_SECONDS

_POLL_SECONDS = 2.0
_FIRST_POLL_SECONDS = 0.1  # so that the processes of a short command are seen too


class Run:
    """An agent that keeps no transcript of a kind that we read may write its events to the file `events`."""

    def __init__(
        self, recorder: Recorder, warn: Callable[[str], None], events: Path, own: OwnSessions
    ) -> None:
        self._recorder, self._events, self._own = recorder, events, own
        self._tell = warn
        self._warned: set[str] = set()
        self._telling, self._finished = threading.Lock(), False
        self._outcomes = warning_of(self._warn)
        self._uplink = Uplink(recorder, replace(self._outcomes, fetched=self._fetched))
        self.unfetched: set[str] = set()  # the projects with no baseline, in which a drift may not show
        self._began = time.time()
        self._stamps_before = changed_since(None, self._began - CLOCK_TICK_SECONDS)
        self._feeds: dict[Path, TranscriptFeed] = {}
        self._others: dict[Path, tuple[str, str]] = {}  # each with its agent and its folder

    def fetch_baseline(self, project: str) -> None:
        self._uplink.fetch(project)
        self._uplink.wait_for_baselines(NETWORK_SECONDS)

    def execute(self, command: Sequence[str], variables: Mapping[str, str]) -> int:
        """Run the command to its end, signing as it goes. Returns its exit status as a shell would."""
        # An agent that held the key could sign its own record.
        env = {name: value for name, value in os.environ.items() if name != "NUKEZ_KEY"}
        env |= {"NUKEZ_EVENTS": str(self._events), **variables}
        with subprocess.Popen(command, env=env) as agent, _signals_passed_to(agent):
            pause = _FIRST_POLL_SECONDS
            while agent.returncode is None:
                with self._warning():
                    self._own.look(agent.pid)
                self.poll(time.monotonic())
                with suppress(subprocess.TimeoutExpired):
                    agent.wait(pause)
                pause = min(1.5 * pause, _POLL_SECONDS)
        return agent.returncode if agent.returncode >= 0 else 128 - agent.returncode

    def poll(self, now: float) -> None:
        with self._warning():
            self._discover()
        for feed in self._feeds.values():
            with self._warning():
                feed.advance(now)

    def finish(self, seconds: float) -> tuple[list[Follower], Delivery]:
        """Sign each session for the last time, and deliver, all within about `seconds`."""
        deadline = time.monotonic() + seconds
        with self._warning():
            self._discover()
        self._uplink.wait_for_baselines(seconds / 2)
        for project in [*self.unfetched]:  # the service may be back
            with self._warning():
                self._fetched(project, self._recorder.refresh(project, max(seconds / 4, 0.1)))
        for feed in self._feeds.values():
            with self._warning():
                feed.settle(time.monotonic(), ended=True)
            for warning in feed.warnings:
                self._warn(warning)
        signed = [feed.follower for feed in self._feeds.values() if feed.follower.receipt_id]
        delivery = self._deliver_by(deadline)
        # The uplink's threads may outlast this. A late warning would be cut off as the process exits.
        with self._telling:
            self._finished = True
        return signed, delivery

    def delivered(self, follower: Follower) -> bool:
        return self._recorder.outbox.state(follower.receipt_id or "") == "delivered"

    def left_alone(self) -> list[tuple[Owner, str]]:
        """The sessions that ran meanwhile and were not signed: whose each is, and its folder."""
        return [(self._own.owner(source, *place), place[1]) for source, place in self._others.items()]

    def _fetched(self, project: str, outcome: FetchResult) -> None:
        (self.unfetched.add if outcome.warnings else self.unfetched.discard)(project)
        self._outcomes.fetched(project, outcome)

    def _discover(self) -> None:
        changed = changed_since([*places(), self._events], self._began - CLOCK_TICK_SECONDS)
        for source in changed.keys() - self._feeds.keys():
            if changed[source] != self._stamps_before.get(source) and self._is_ours(source):
                self._others.pop(source, None)
                follower = Follower(self._recorder, self._uplink)
                self._feeds[source] = TranscriptFeed(source, follower, turn_pause=TURN_PAUSE_SECONDS)

    def _is_ours(self, source: Path) -> bool:
        if source == self._events:
            return True
        if source not in self._others:
            with suppress(TranscriptError):
                session = first_reading(History(self._recorder.settings.home), source)
                if session.cwd:  # a transcript's first entries may name no folder
                    self._others[source] = session.snapshot.agent.get("name", ""), session.cwd
        return self._own.owner(source, *self._others.get(source, ("", ""))) is Owner.COMMAND

    def _deliver_by(self, deadline: float) -> Delivery:
        """Unlike a laptop, a CI machine gets no later chance, so this tries until the deadline."""
        while True:
            delivery = deliver(self._recorder.settings, max(deadline - time.monotonic(), 0.1))
            if not delivery.waiting or deadline - time.monotonic() < 2 * _POLL_SECONDS:
                return delivery
            time.sleep(_POLL_SECONDS)

    @contextmanager
    def _warning(self) -> Iterator[None]:
        """No trouble of ours ends the agent's run."""
        try:
            yield
        except Exception as error:
            self._warn(str(error) if isinstance(error, NukezError | OSError) else repr(error))

    def _warn(self, message: str) -> None:
        with self._telling:
            if not self._finished and message not in self._warned:
                self._warned.add(message)
                self._tell(message)


@contextmanager
def _signals_passed_to(agent: "subprocess.Popen[bytes]") -> Iterator[None]:
    """A job that is cancelled stops the agent, and is still attested."""

    def pass_on(number: int, _: object) -> None:
        if number != signal.SIGINT or not _in_foreground():  # else the terminal sent it to the agent too
            agent.send_signal(number)

    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # One that is ignored, as under nohup, is meant to be.
    before = {n: signal.signal(n, pass_on) for n in numbers if signal.getsignal(n) != signal.SIG_IGN}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _in_foreground() -> bool:
    for descriptor in (0, 1, 2):
        if os.isatty(descriptor):
            with suppress(OSError):
                return os.name == "nt" or os.tcgetpgrp(descriptor) == os.getpgrp()
    return False
