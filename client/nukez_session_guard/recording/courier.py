"""Network errands, run in the background so that recording never waits for them."""

import logging
import threading
from collections.abc import Callable, Hashable

logger = logging.getLogger(__name__)


class Courier:
    """Runs errands in order on one thread, which lives only while there are any.

    The thread is a daemon, unlike an executor's: a service that hangs must not keep the process alive.
    """

    def __init__(self) -> None:
        self._errands: dict[Hashable, Callable[[], object]] = {}
        self._changed = threading.Condition()
        self._running = False

    def send(self, name: Hashable, errand: Callable[[], object]) -> None:
        """Queue an errand. It replaces one of the same name that has not begun."""
        with self._changed:
            self._errands[name] = errand
            if not self._running:
                threading.Thread(target=self._run, name="nukez-courier", daemon=True).start()
                self._running = True

    def wait(self, seconds: float) -> bool:
        """Whether all errands were done in time."""
        with self._changed:
            return self._changed.wait_for(lambda: not self._running, seconds)

    def _run(self) -> None:
        while errand := self._next():
            try:
                errand()
            except Exception:
                logger.exception("a background errand failed")

    def _next(self) -> Callable[[], object] | None:
        with self._changed:
            if self._errands:
                return self._errands.pop(next(iter(self._errands)))
            self._running = False
            self._changed.notify_all()
            return None
