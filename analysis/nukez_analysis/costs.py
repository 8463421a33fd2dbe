"""What several sessions cost together, at list prices, as data and in words."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from nukez_protocol.rates import COST_PER_CHANGE

from .dates import day
from .fallbacks import fallbacks_as_data
from .prices import cost_usd
from .session import Session
from .tokens import cache_share
from .words import count

Price = Callable[[Session], float | None]

RECENT_DAYS = 30
dollars = COST_PER_CHANGE.format


class Cost(Struct, frozen=True):
    """A later release may know other prices, so this is no part of a method's answer or of evidence."""

    cost_usd: float | None  # of the sessions that have a price
    cost_per_change_usd: float | None
    cache_share: float | None
    unpriced_sessions: int

    @property
    def words(self) -> str:
        cached = "" if self.cache_share is None else f"; {self.cache_share:.0%} of input read from cache"
        if self.cost_usd is None:
            return f"unknown, for lack of token counts or of a model's price{cached}"
        each = "" if self.cost_per_change_usd is None else f", {dollars(self.cost_per_change_usd)} per change"
        unpriced = self.unpriced_sessions
        unknown = f"; not counting {count(unpriced, 'session')} of unknown cost" if unpriced else ""
        return f"{dollars(self.cost_usd)} at list prices{each}{cached}{unknown}"


class Priced(Struct, frozen=True):
    """A session as COST_PER_CHANGE needs it. It is priced only if that is asked for."""

    session: Session

    def get(self, name: str, /) -> Any:
        return cost_usd(self.session) if name == "cost_usd" else self.session.get(name)


def changes_of(session: Session) -> int:
    return session.snapshot.total_edits + session.snapshot.total_writes


def price_once(sessions: Iterable[Session]) -> Price:
    """Looks up the cost of one of these very sessions, for whoever adds them up in several ways."""
    costs = {id(each): cost_usd(each) for each in sessions}
    return lambda session: costs[id(session)]


def total_cost(sessions: Sequence[Session], price: Price = cost_usd) -> Cost:
    priced = [(cost, changes_of(each)) for each in sessions if (cost := price(each)) is not None]
    total, changes = sum(cost for cost, _ in priced), sum(count for _, count in priced)
    return Cost(
        round(total, 6) if priced else None,
        round(total / changes, 6) if changes else None,
        cache_share(sessions),
        len(sessions) - len(priced),
    )


def recent(sessions: Sequence[Session]) -> list[Session]:
    """Those begun within RECENT_DAYS of the newest, so that a project at rest still shows what it cost."""
    newest = max((each.snapshot.start for each in sessions), default=0.0)
    return [each for each in sessions if each.snapshot.start > newest - RECENT_DAYS * 86400]


def cost_in_words(sessions: Sequence[Session], price: Price = cost_usd) -> str:
    """The period, and what it cost. There must be a session."""
    starts = [each.snapshot.start for each in sessions]
    days = " to ".join(dict.fromkeys([day(min(starts)), day(max(starts))]))
    return f"{count(len(sessions), 'session')}, {days}: {total_cost(sessions, price).words}"


def cost_as_data(sessions: Sequence[Session]) -> dict[str, Any]:
    """The period, what it cost, and which models answered in place of others."""
    starts = [each.snapshot.start for each in sessions]
    return {
        "sessions": len(sessions),
        "from": min(starts, default=None),
        "to": max(starts, default=None),
        **asdict(total_cost(sessions)),
        "prices": "list",
        "fallbacks": fallbacks_as_data(sessions),
    }
