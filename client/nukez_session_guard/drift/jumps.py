"""Whether a rate that a sum suspects has risen far enough for a notice."""

from collections.abc import Callable
from typing import NamedTuple

from .signals import COST
from .suspicion import Suspicion
from .window import Window


class Jump(NamedTuple):
    """A measure of the rise from a baseline, and what it must exceed.

    Ten sessions may be lucky, and a baseline that is held back could never learn so. A rise that has stayed
    under `lasting` for some sessions is therefore dropped, and they join the baseline.
    """

    measure: Callable[[Window, Suspicion], float]
    shown: float
    lasting: float

    def is_shown(self, baseline: Window, suspicion: Suspicion) -> bool:
        return self.measure(baseline, suspicion) > self.shown

    def has_faded(self, baseline: Window, suspicion: Suspicion) -> bool:
        return suspicion.is_settled and self.measure(baseline, suspicion) <= self.lasting


def factor_of_cost(baseline: Window, suspicion: Suspicion) -> float:
    before, after = baseline.pooled(COST.rate), suspicion.value(COST.rate)
    return after / before if before and after else 0.0
