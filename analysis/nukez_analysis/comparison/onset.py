"""Whether a difference between two sides began where the second side did, or at another time."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from statistics import fmean

from nukez_protocol.rates import Rate

from ..habits import HALF_AN_EVENT
from ..session import Session

_FEWEST = 3  # sessions before an onset, and after it
# By how many times the sessions' variance another onset must fit better. Chance seldom gives so much.
_CLEARLY_BETTER = 6.0


def other_onset(rate: Rate, a: Sequence[Session], b: Sequence[Session]) -> float | None:
    """The time at which a step in the rate fits the sessions clearly better than their sides do, if any."""
    points = sorted(
        (session.snapshot.start, side, (session.owner, session.project), level)
        for side, sessions in enumerate((a, b))
        for session in sessions
        if (level := _level(rate, session)) is not None
    )
    strata = defaultdict(list)
    for _, _, stratum, level in points:
        strata[stratum].append(level)
    usual = {stratum: fmean(levels) for stratum, levels in strata.items()}
    offsets = [level - usual[stratum] for _, _, stratum, level in points]
    count, in_b = len(points), [offset for offset, point in zip(offsets, points, strict=True) if point[1]]
    if count < 2 * _FEWEST or not 0 < len(in_b) < count:
        return None

    def explained(total: float, part: int) -> float:
        """How far the sum of squares falls when `part` offsets, with this total, get their own mean."""
        return total**2 * count / (part * (count - part))

    totals = [0.0, *accumulate(offsets)]
    best = max(range(_FEWEST, count - _FEWEST + 1), key=lambda at: explained(totals[at], at))
    by_time, by_side = explained(totals[best], best), explained(sum(in_b), len(in_b))
    variance = max(sum(offset**2 for offset in offsets) - by_time, 1e-9) / (count - 2)
    return points[best][0] if by_time - by_side > _CLEARLY_BETTER * variance else None


def _level(rate: Rate, session: Session) -> float | None:
    """The logarithm of the session's rate, with half an event added so that it is finite."""
    above, below = rate.parts(session) or (0, 0)
    if not below:
        return None
    return above / below if rate.geometric else math.log((above + HALF_AN_EVENT) / (below + HALF_AN_EVENT))
