"""The one detached process that does the hooks' work: it reads, judges, signs and sends.

It stays while sessions are active, so a tool call costs it one small reading, and not a start.
"""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from ..errors import NukezError
from ..home.folder import home_folder
from ..home.settings import Settings
from ..locker.delivery import deliver
from ..recording.courier import Courier
from ..recording.recorder import Recorder, troubles
from .follower import Follower
from .health import DELIVERY
from .launch import hand_over, try_lock
from .mailbox import Mailbox
from .messages import forget_old, post_warning
from .sessions import NotedSessions

_POLL_SECONDS = 0.2
_RETRY_SECONDS = 10.0
_NETWORK_SECONDS = 10.0
_LIFE_SECONDS = 3600.0  # then the next note goes to a new worker, which runs any upgrade


class Worker:
    def __init__(self, home: Path, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._mailbox = Mailbox(home)
        self._sessions = NotedSessions(self._mailbox)
        self._courier = Courier()
        self._sending: Settings | None = None
        self._retry_at: dict[str, float] = {}
        self._send_at: float | None = None
        self._started = clock()
        self._sessions.hear("open", self._mailbox.names("open"), self._started)

    def step(self) -> bool:
        """Do what is due, without waiting for the network. Returns whether to go on."""
        now = self._clock()
        if now - self._started > _LIFE_SECONDS and self._mailbox.names("queue"):
            return False
        self._sessions.take(now)
        for key, follower in list(self._sessions.followers.items()):
            if now >= self._retry_at.get(key, now):
                self._advance(key, follower, now)
        if self._sending and self._send_at is not None and now >= self._send_at:
            self._send_at = None
            self._courier.send("outbox", partial(self._deliver, self._sending))
        return bool(self._sessions.followers) or not self._courier.wait(0)

    def _advance(self, key: str, follower: Follower, now: float) -> None:
        failed = False
        try:
            recorder = self._sessions.recorder(key)
            # The first time too, since an earlier worker may have left something in the outbox.
            if follower.advance(recorder, now) or self._sending is None:
                self._sending, self._send_at = recorder.settings, now
            self._fetch_baseline_once(follower, recorder)
        except Exception as error:  # one session's trouble must not stop the others
            self._mailbox.report(f"session.{key}", f"{follower.transcript} is not recorded: {_words(error)}")
            self._retry_at[key], failed = now + _RETRY_SECONDS, True
        else:
            self._mailbox.resolve(f"session.{key}")
        if follower.over(now):
            self._sessions.close(key, failed=failed)

    def _fetch_baseline_once(self, follower: Follower, recorder: Recorder) -> None:
        if follower.session and self._mailbox.claim("fetched", follower.key):
            project = follower.session.snapshot.project_id
            self._courier.send(follower.key, partial(self._fetch_baseline, follower.key, recorder, project))

    def _fetch_baseline(self, key: str, recorder: Recorder, project: str) -> None:
        try:
            problems = recorder.refresh(project, _NETWORK_SECONDS).problems
        except NukezError as error:
            self._mailbox.note_error(f"the baseline of {project} can't be fetched: {error}")
            return
        for problem in problems:
            post_warning(self._mailbox, key, problem)

    def _deliver(self, settings: Settings) -> None:
        try:
            trouble = "; ".join(troubles(deliver(settings, _NETWORK_SECONDS)))
        except NukezError as error:
            trouble = str(error)
        if trouble:
            self._mailbox.report(DELIVERY, trouble)
            self._send_at = self._send_at or self._clock() + _RETRY_SECONDS
        else:
            self._mailbox.resolve(DELIVERY)


def _words(error: Exception) -> str:
    return str(error) if isinstance(error, NukezError) else f"{type(error).__name__}: {error}"


def main(arguments: list[str]) -> None:
    home = Path(home_folder())
    mailbox = Mailbox(home)
    if (lock := int(arguments[0]) if arguments else _take_lock(mailbox)) is None:
        return
    forget_old(mailbox, time.time())
    worker = Worker(home)
    while _still_ours(mailbox, lock) and worker.step():
        time.sleep(_POLL_SECONDS)
    hand_over(mailbox, lock)


def _take_lock(mailbox: Mailbox) -> int | None:
    """Where the lock can't be inherited, the hook that started us may hold it a moment longer."""
    for _ in range(10):
        if (lock := try_lock(mailbox)) is not None:
            return lock
        time.sleep(_POLL_SECONDS)
    return None


def _still_ours(mailbox: Mailbox, lock: int) -> bool:
    """False once the user has deleted the folder, which we must not bring back."""
    with suppress(OSError):
        return os.path.samestat(os.fstat(lock), os.stat(mailbox.path("worker.lock")))
    return False


if __name__ == "__main__":
    main(sys.argv[1:])
