"""Sharing something scarce among connections: the places for them, or the bytes that they make us hold.

When a limit is passed, the newcomer is not simply refused, or whoever came first could keep everyone out.
A stalled connection gives way, or else one of the address that holds the most.
"""

import sys
import time
from collections import Counter
from collections.abc import Callable, Container
from typing import Generic, Protocol, TypeVar

from .. import metrics
from ..api.admission import network_of

ADDRESS_SHARE = 1 / 3

_STALLED_SECONDS = 1


class Stallable(Protocol):
    @property
    def stalled_since(self) -> float:
        """When its client last sent or took anything. Infinite while the client is waiting for us."""


Holder = TypeVar("Holder", bound=Stallable)


class Allowance(Generic[Holder]):
    def __init__(
        self, name: str, limit: int, proxies: Container[str], evict: Callable[[Holder], None]
    ) -> None:
        """A trusted proxy speaks for many clients, so the addresses in `proxies` may use all of `limit`."""
        self._evictions = metrics.TURNED_AWAY.labels(name)
        self._limit = limit
        self._proxies = proxies
        self._evict = evict
        self._networks: dict[Holder, str] = {}
        self._holdings: dict[str, dict[Holder, int]] = {}
        self._totals: Counter[str] = Counter()
        self._total = 0

    def hold(self, holder: Holder, address: str, amount: int) -> None:
        """Record all that `holder` now has. Evicts until the limits are met, and may evict `holder`."""
        self.release(holder)
        network = self._networks[holder] = network_of(address)
        self._holdings.setdefault(network, {})[holder] = amount
        self._totals[network] += amount
        self._total += amount

        # A connection that is over a limit all by itself may go on: its request could never pass otherwise.
        share = max(self._limit if address in self._proxies else self._limit * ADDRESS_SHARE, amount)
        while self._totals[network] > share:
            self._evict_one(network, holder)
        while self._total > max(self._limit, amount):
            self._evict_one(self._network_to_give_way(), holder)

    def release(self, holder: Holder) -> None:
        if (network := self._networks.pop(holder, None)) is None:
            return
        amount = self._holdings[network].pop(holder)
        self._totals[network] -= amount
        self._total -= amount
        if not self._holdings[network]:
            del self._holdings[network], self._totals[network]

    def _network_to_give_way(self) -> str:
        """By size alone, many small stalled holders could push out every large one that is moving."""
        largest_first = [network for network, _ in self._totals.most_common()]
        stalled_before = time.monotonic() - _STALLED_SECONDS
        for network in largest_first:
            if any(holder.stalled_since < stalled_before for holder in self._holdings[network]):
                return network
        return largest_first[0]

    def _evict_one(self, network: str, newcomer: Holder) -> None:
        def order(holder: Holder) -> float:
            # The newcomer goes after every stalled connection, and before those that we are working for.
            return sys.float_info.max if holder is newcomer else holder.stalled_since

        holder = min(self._holdings[network], key=order)
        self.release(holder)
        self._evictions.inc()
        self._evict(holder)
