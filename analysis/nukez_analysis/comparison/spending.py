"""What each side spent, in tokens and in dollars. These figures get no interval and no finding."""

from collections import defaultdict
from collections.abc import Callable

from msgspec.structs import replace

from ..costs import Cost, changes_of, price_once, total_cost
from ..session import Session
from ..tokens import usage_of
from .choosing import Sides, Stratum

Parts = Callable[[Session], tuple[float | None, float]]
"""A session's amount, or None if that is unknown, and what to divide it by."""


def tokens(sides: Sides, per: Callable[[Session], int]) -> list[int | None]:
    figures = _like_for_like(sides, lambda each: (_tokens_of(each), per(each)))
    return [None if each is None else round(each) for each in figures]


def costs(sides: Sides) -> list[Cost]:
    price = price_once(each for side in sides.sessions for each in side)
    per_change = _like_for_like(sides, lambda each: (price(each), changes_of(each)))
    shares = _like_for_like(sides, _cache_parts)
    return [
        replace(
            total_cost(side, price),
            cost_per_change_usd=each and round(each, 6),
            cache_share=share and round(share, 6),
        )
        for side, each, share in zip(sides.sessions, per_change, shares, strict=True)
    ]


def _like_for_like(sides: Sides, parts: Parts) -> list[float | None]:
    """Each side's quotient, with the strata weighted alike on both, so that a costly project can't decide."""
    sums: list[dict[Stratum, list[float]]] = [defaultdict(lambda: [0.0, 0.0]) for _ in sides.sessions]
    for totals, side in zip(sums, sides.sessions, strict=True):
        for session in side:
            above, below = parts(session)
            if above is not None:
                totals[sides.stratum(session)][0] += above
                totals[sides.stratum(session)][1] += below
    a, b = ({stratum: pair for stratum, pair in totals.items() if pair[1]} for totals in sums)
    if a and b:
        weights = {each: a[each][1] * b[each][1] / (a[each][1] + b[each][1]) for each in a if each in b}
    else:  # one side is unknown, so the other stands as it is
        weights = {stratum: below for stratum, (_, below) in (a or b).items()}
    whole = sum(weights.values())
    return [
        sum(weight * side[each][0] / side[each][1] for each, weight in weights.items()) / whole
        if side and whole
        else None
        for side in (a, b)
    ]


def _tokens_of(session: Session) -> int | None:
    """No request has no input, so a session that counts none doesn't report it."""
    read, written = session.get("input_tokens"), session.get("output_tokens")
    return read + written if read and written is not None else None


def _cache_parts(session: Session) -> tuple[float, float]:
    rows = [row for row in usage_of(session) if None not in (row.input, row.cache_read)]
    return sum(row.cache_read or 0 for row in rows), sum(row.whole_input for row in rows)
