"""Starting the one worker.

A hook leaves its note and then tries the lock. A worker lets go of the lock and then looks for notes.
So whichever comes second sees the other, and no wake-up is lost.
"""

import os
import sys
import time

from .mailbox import Mailbox

WORKER_MODULE = f"{__package__}.worker"

if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def try_lock(mailbox: Mailbox) -> int | None:
    """The lock's descriptor, or None if it is held. The system releases it when its holder dies."""
    descriptor = os.open(mailbox.path("worker.lock"), os.O_CREAT | os.O_RDWR, 0o600)
    try:
        _lock(descriptor)
    except (BlockingIOError, PermissionError):
        os.close(descriptor)
        return None
    return descriptor


def wake_worker(mailbox: Mailbox) -> None:
    """Start the worker, unless it is running."""
    if (lock := try_lock(mailbox)) is None:
        return
    try:
        mailbox.touch("heartbeat")
        mailbox.write("worker", pid=str(_spawn(mailbox, lock)))
    finally:
        os.close(lock)


def hand_over(mailbox: Mailbox, lock: int) -> None:
    """Let go of the lock, and start a worker for any note that came while it was held."""
    os.close(lock)
    if mailbox.names("queue"):
        wake_worker(mailbox)


def worker_pid(home: "str | os.PathLike[str]") -> int | None:
    """The running worker. Trying its lock instead could make a hook believe that one was running."""
    import psutil

    try:
        process = psutil.Process(int(Mailbox(home).read("worker")["pid"]))
        return process.pid if WORKER_MODULE in process.cmdline() else None
    except (psutil.Error, KeyError, ValueError):
        return None


def stop_worker(home: "str | os.PathLike[str]") -> bool:
    """End the worker, and return whether one was running. `nukez flush` finishes what it had taken."""
    import psutil

    if (pid := worker_pid(home)) is None:
        return False
    try:
        worker = psutil.Process(pid)
        worker.kill()  # it keeps nothing in memory only, and one that is stuck would ignore a gentler signal
    except psutil.NoSuchProcess:
        return True
    while worker_pid(home) == pid:
        time.sleep(0.01)
    return True


def _spawn(mailbox: Mailbox, lock: int) -> int:
    import subprocess

    # It inherits the lock, so that hooks start no second one while it loads. Windows can't hand one on.
    if sys.platform == "win32":
        inherited, flags = [], subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    else:
        inherited, flags = [lock], 0
    # The agent waits until a hook's pipes are closed, so the worker gets none of them.
    with open(mailbox.path("worker.log"), "wb") as log:
        worker = subprocess.Popen(
            [sys.executable, "-P", "-m", WORKER_MODULE, *map(str, inherited)],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=mailbox.folder,
            env={**os.environ, "NUKEZ_HOME": mailbox.home},
            pass_fds=inherited,
            start_new_session=True,
            creationflags=flags,
        )
    worker.returncode = 0  # it is meant to outlive us, so Popen need not warn of that
    return worker.pid
