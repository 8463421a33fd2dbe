"""Running an agent and attesting its sessions, with no hooks and nothing installed."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from ..agents.claude_code.discovery import projects_folder
from ..errors import NukezError
from ..locker.delivery import Delivery, deliver
from ..recording.courier import Courier
from ..recording.recorder import Recorder
from .entry import UNDER_RUN
from .follower import Follower, file_stamp
from .health import transcripts_here
from .mailbox import Mailbox

_POLL_SECONDS = 2.0
_NETWORK_SECONDS = 10.0


class Run:
    """Its sessions are those that begin while the command runs, and those of this folder that resume."""

    def __init__(self, recorder: Recorder, warn: Callable[[str], None]) -> None:
        self._recorder = recorder
        self._warn = warn
        self._warned: set[str] = set()
        self._before = {path: file_stamp(path) for path in _transcripts()}
        self._followers: dict[Path, Follower] = {}
        self._fetched: set[str] = set()
        self._courier = Courier()

    def fetch_baseline(self, project: str) -> None:
        if project not in self._fetched:
            self._fetched.add(project)
            outcome = self._recorder.refresh(project, _NETWORK_SECONDS)
            if outcome.unreachable:
                self._warn(f"the baseline of {project} was not fetched: {outcome.unreachable}")
            for problem in outcome.problems:
                self._warn(problem)

    def execute(self, command: Sequence[str]) -> int:
        """Run the command to its end, signing as it goes. Returns its exit status as a shell would."""
        # An agent that held the key could sign its own record.
        env = {name: value for name, value in os.environ.items() if name != "NUKEZ_KEY"} | {UNDER_RUN: "1"}
        with subprocess.Popen(command, env=env) as agent, _signals_passed_to(agent):
            while agent.returncode is None:
                with suppress(subprocess.TimeoutExpired):
                    agent.wait(_POLL_SECONDS)
                self._follow(time.monotonic())
        return agent.returncode if agent.returncode >= 0 else 128 - agent.returncode

    def finish(self, seconds: float) -> tuple[list[Follower], Delivery]:
        """Sign each session for the last time, and deliver, all within about `seconds`."""
        deadline = time.monotonic() + seconds
        self._courier.wait(seconds / 2)  # a baseline may still be on its way
        for follower in self._followers.values():
            follower.hear("SessionEnd", time.monotonic())
            with self._warning():
                follower.settle(self._recorder)
            for warning in follower.warnings:
                self._warn(warning)
        signed = [follower for follower in self._followers.values() if follower.receipt_id]
        return signed, self._deliver_by(deadline)

    def delivered(self, follower: Follower) -> bool:
        return self._recorder.outbox.state(follower.receipt_id or "") == "delivered"

    def _follow(self, now: float) -> None:
        with self._warning():
            self._discover(now)
        for follower in self._followers.values():
            with self._warning():
                if follower.advance(self._recorder, now):
                    self._courier.send("outbox", partial(deliver, self._recorder.settings, _NETWORK_SECONDS))
            if follower.session and (project := follower.session.snapshot.project_id) not in self._fetched:
                self._courier.send(("baseline", project), partial(self.fetch_baseline, project))

    def _discover(self, now: float) -> None:
        here = transcripts_here()
        for path in _transcripts() - self._followers.keys():
            if path not in self._before or (path.parent == here and file_stamp(path) != self._before[path]):
                self._followers[path] = Follower(path, Mailbox(self._recorder.settings.home))
                self._followers[path].hear("SessionStart", now)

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
            message = str(error) if isinstance(error, NukezError | OSError) else repr(error)
            if message not in self._warned:
                self._warned.add(message)
                self._warn(message)


def _transcripts() -> set[Path]:
    found = projects_folder().absolute().glob("*/*.jsonl")
    return {path for path in found if not path.name.startswith("agent-")}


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
