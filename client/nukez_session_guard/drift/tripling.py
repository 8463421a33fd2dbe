"""How strongly some sessions show that tool errors have tripled.

A project has a usual rate of errors, which most of its sessions keep closely. The others are rough, as when
an agent fights a broken build. Allowing for those keeps one of them from inflating a baseline or from
passing for a jump. The shares below are those that fit ordinary real sessions best.
"""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from operator import add

from .sessions import SessionCounts
from .signals import ERRORS
from .suspicion import Suspicion
from .window import Window

_ROUGH_SHARE = 0.2  # of sessions. They have three times the usual rate
_SHAPE = 30  # beyond that, sessions' rates vary by the rate over the root of this
_FILE_CALL_WEIGHT = 0.25  # reads, searches and changes fail far less often than commands
_ASSUMED_ERRORS, _ASSUMED_CALLS = 2.4, 33  # what every project is taken to have begun with
_FEWEST_SESSIONS = 2

# The usual rate is unknown, so many are tried. They are spaced so that tripling one gives another.
_STEPS_TO_TRIPLE = 8
_RATES = [0.001 * 3 ** (step / _STEPS_TO_TRIPLE) for step in range(9 * _STEPS_TO_TRIPLE)]

_Fit = Sequence[float]
"""For each usual rate in turn, the logarithm of a likelihood."""

_ASSUMED: _Fit = [
    _ASSUMED_ERRORS * math.log(rate) - _ASSUMED_CALLS * rate for rate in _RATES[: -2 * _STEPS_TO_TRIPLE]
]


def evidence_of_tripling(baseline: Window, suspicion: Suspicion) -> float:
    """The logarithm of how much likelier it is that errors tripled at some suspect session than never.

    A sum takes the baseline's rate as known, though it may rest on a handful of errors. This averages over
    all the rates that a project might have, so a thin baseline gives weak evidence. It averages over the
    onsets too, since the best of many would look strong by chance.
    """
    earlier = _fits(each for each in baseline.sessions if each.order < suspicion.onset.order)
    suspect = _fits(suspicion.latest)
    fit: _Fit = [*map(sum, zip(_ASSUMED, *earlier, *suspect, strict=False))]
    never, onsets = _log_of_sum(fit), []
    for own in reversed(suspect):
        gains = (tripled - usual for usual, tripled in zip(own, own[_STEPS_TO_TRIPLE:], strict=False))
        fit = [*map(add, fit, gains)]
        onsets.append(_log_of_sum(fit))
    del onsets[: _FEWEST_SESSIONS - 1]
    return _log_of_sum(onsets) - math.log(len(onsets)) - never if onsets else 0.0


def _fits(sessions: Iterable[SessionCounts]) -> list[_Fit]:
    """One for each session whose errors are known."""
    fits = []
    for session in sessions:
        errors, calls = ERRORS.rate.parts(session) or (0, 0)
        if calls:
            on_files = min(calls, session.reads + session.greps + session.changes)
            fits.append(_fit(min(errors, calls), calls - (1 - _FILE_CALL_WEIGHT) * on_files))
    return fits


@lru_cache(maxsize=512)
def _fit(errors: float, weighted_calls: float) -> _Fit:
    """A mixture of two negative binomials, without the terms that don't depend on the rate."""
    means = (rate * weighted_calls for rate in _RATES)
    at_rate = [errors * math.log(mean) - (errors + _SHAPE) * math.log(_SHAPE + mean) for mean in means]
    odds = math.log(_ROUGH_SHARE / (1 - _ROUGH_SHARE))
    pairs = zip(at_rate, (rough + odds for rough in at_rate[_STEPS_TO_TRIPLE:]), strict=False)
    return [max(calm, rough) + math.log1p(math.exp(-abs(calm - rough))) for calm, rough in pairs]


def _log_of_sum(logarithms: Sequence[float]) -> float:
    largest = max(logarithms)
    return largest + math.log(sum(math.exp(each - largest) for each in logarithms))
