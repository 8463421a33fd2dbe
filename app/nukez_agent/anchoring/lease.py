"""Whose turn it is to anchor.

The lease saves fees and requests. Nothing rests on it for safety, so clocks that disagree do no harm.
"""

import os
import secrets
import socket
import time
from collections.abc import Callable

import psutil

from ..storage.anchor_work import Tenure, drop_lease, read_lease, swap_lease
from ..storage.database import Database

LEASE_SECONDS = 15.0


class Lease:
    def __init__(self, database: Database, namespace: str, clock: Callable[[], float] = time.time) -> None:
        self._database = database
        self._namespace = namespace
        self._clock = clock
        self._holder = f"{socket.gethostname()} {os.getpid()} {secrets.token_hex(8)}"
        self._held: Tenure | None = None

    async def is_taken(self) -> bool:
        """Whether a live worker other than this one has it."""
        return self._is_anothers(await self._read())

    async def hold(self) -> bool:
        """Take the lease, or keep it. False if it is another's."""
        if self._held and self._age(self._held) < LEASE_SECONDS / 3:
            return True
        tenure, ours = await self._read(), Tenure(self._holder, self._clock())
        if self._is_anothers(tenure):
            return False
        async with self._database.writing() as connection:
            won = await swap_lease(connection, self._namespace, tenure, ours)
        self._held = ours if won else None
        return won

    async def release(self) -> None:
        self._held = None
        async with self._database.writing() as connection:
            await drop_lease(connection, self._namespace, self._holder)

    async def _read(self) -> Tenure | None:
        async with self._database.reading() as connection:
            return await read_lease(connection, self._namespace)

    def _age(self, tenure: Tenure) -> float:
        return abs(self._clock() - tenure.renewed_at)  # One from the future must not last until then.

    def _is_anothers(self, tenure: Tenure | None) -> bool:
        if tenure is None or tenure.holder == self._holder or self._age(tenure) > LEASE_SECONDS:
            return False
        # On its own host, a service that was killed and started again need not wait for itself.
        host, pid, _ = tenure.holder.rsplit(" ", 2)
        return host != socket.gethostname() or _is_running(int(pid))


def _is_running(pid: int) -> bool:
    """A killed process keeps its id until it is reaped, which in a container may be never."""
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return psutil.pid_exists(pid)
