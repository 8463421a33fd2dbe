import math
import time
from dataclasses import dataclass, field

from nukez_agent.server.allowance import Allowance


@dataclass(eq=False)
class Holder:
    stalled_since: float = field(default_factory=lambda: time.monotonic() + 3600)  # making progress


def evicted_by(*holdings):
    """The holders that an allowance of 90 evicts, when each takes an amount at an address."""
    evicted = []
    allowance = Allowance("test", 90, {"10.0.0.1"}, evicted.append)
    for holding in holdings:
        allowance.hold(*holding)
    return evicted


def test_an_address_over_its_share_loses_a_stalled_connection_then_the_newcomer_and_never_a_served_one():
    served, stalled, second, third = Holder(math.inf), Holder(0), Holder(math.inf), Holder(math.inf)
    holdings = [(holder, f"2001:db8::{n}", 15) for n, holder in enumerate((served, stalled, second, third))]
    assert evicted_by(*holdings) == [stalled, third]


def test_when_the_worker_is_full_the_largest_address_gives_way_even_if_it_is_being_served():
    small, large, newcomer = Holder(), Holder(math.inf), Holder()
    assert evicted_by((small, "192.0.2.1", 20), (large, "10.0.0.1", 70), (newcomer, "192.0.2.2", 1)) == [
        large
    ]


def test_small_stalled_holders_give_way_to_a_large_one_that_is_making_progress():
    crowd = [(Holder(0), f"192.0.2.{n}", 10) for n in range(9)]
    assert evicted_by(*crowd, (Holder(), "198.51.100.1", 30)) == [holder for holder, *_ in crowd[:3]]
