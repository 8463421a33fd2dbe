"""How fast and how much one may write, and how much may wait. Each worker process keeps its own counts."""

import ipaddress
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from ..errors import Refused, Unavailable
from ..settings import Settings

BURST_SECONDS = 100  # at the default rate, 10,000 snapshots: a long backfill
ROW_BYTES = 400  # about what an entry takes in the database beside its signed text
_MOST_BUCKETS = 100_000
_DAY = 24 * 3600


class _Buckets:
    """Token buckets, each kept as the time at which it will be full again."""

    def __init__(self, rate: float, clock: Callable[[], float]) -> None:
        self._rate = rate
        self._clock = clock
        self._full_at: dict[str, float] = {}

    def charge(self, name: str, cost: int) -> None:
        now = self._clock()
        self._full_at[name] = max(self._full_at.pop(name, now), now) + cost / self._rate
        if len(self._full_at) > _MOST_BUCKETS:  # forget the half that was charged longest ago
            self._full_at = dict(list(self._full_at.items())[_MOST_BUCKETS // 2 :])

    def _wait(self, name: str, seconds_to_fill: float) -> float:
        """Seconds until one token is left. A batch may overdraw, or a very large one could never pass."""
        return self._full_at.get(name, -math.inf) - self._clock() - seconds_to_fill + 1 / self._rate


class RateLimiter(_Buckets):
    def __init__(self, rate: float, what: str, clock: Callable[[], float] = time.monotonic) -> None:
        super().__init__(rate, clock)
        self._what = what

    def check(self, name: str) -> None:
        if (wait := self._wait(name, max(BURST_SECONDS, 1 / self._rate))) > 0:
            detail = f"this {self._what} is over {self._rate:g} snapshots a second: wait, then send again"
            raise Refused("rate_limited", detail, retry_after=math.ceil(wait))


class DailyQuota(_Buckets):
    """The bytes that one address may store. A full day's worth can be spent at once, and refills evenly."""

    def __init__(self, size: int, clock: Callable[[], float] = time.monotonic) -> None:
        super().__init__(size / _DAY, clock)
        self._size = size

    def refusal(self, address: str) -> Refused | None:
        if (wait := self._wait(network_of(address), _DAY)) <= 0:
            return None
        detail = (
            f"this address has used its quota of {self._size:,} bytes a day: wait, then send again, "
            "or ask the operator to allow your key"
        )
        return Refused("rate_limited", detail, retry_after=math.ceil(wait))

    def charge(self, name: str, cost: int) -> None:
        """`name` is the address. A negative cost gives bytes back."""
        super().charge(network_of(name), cost)


class Admission:
    def __init__(self, settings: Settings) -> None:
        self._queue_limit = settings.queue_limit
        self._queued = 0
        self._limited = bool(settings.rate_limit)
        self._addresses = RateLimiter(settings.rate_limit, "address")
        self._signers = RateLimiter(settings.rate_limit, "signer")
        self.quota = DailyQuota(settings.daily_quota) if self._limited and settings.daily_quota else None

    def admit_address(self, address: str) -> None:
        """Charged before the body is read, so that a bad one costs its sender too."""
        if self._limited:
            self._addresses.check(network_of(address))
            self.charge_address(address, 1)

    def charge_address(self, address: str, cost: int) -> None:
        if self._limited:
            self._addresses.charge(network_of(address), max(cost, 0))

    def admit_signers(self, identities: Iterable[str]) -> None:
        """Charged after the signatures hold, so that nobody can spend another's allowance by naming it."""
        if not self._limited:
            return
        costs = Counter(identities)
        for identity in costs:
            self._signers.check(identity)
        for identity, cost in costs.items():
            self._signers.charge(identity, cost)

    @contextmanager
    def queued(self, count: int) -> Iterator[None]:
        """Hold places in the queue until the submissions are committed or have failed."""
        if self._queued >= self._queue_limit:
            raise Unavailable("too many submissions are waiting: send this again shortly")
        self._queued += count
        try:
            yield
        finally:
            self._queued -= count


def network_of(address: str) -> str:
    """What counts as one address. In IPv6 that is a /64, because one customer is given a whole one."""
    if ":" not in address:
        return address
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or parsed.packed[:8].hex())
