"""What a session's tokens cost at their maker's list prices, from the table that genai-prices carries.

Loading that table takes up to a fifth of a second, so it waits until a price is asked for. A hook never asks:
it only leaves a note for the worker, which no agent waits for.
"""

import sys
from datetime import UTC, datetime
from functools import cache, lru_cache
from importlib.util import find_spec, module_from_spec
from typing import TYPE_CHECKING, NamedTuple

from .models import name_and_date
from .tokens import CONTEXT_STEPS, HasUsage, Tokens, usage_of

if TYPE_CHECKING:
    from genai_prices.data_snapshot import DataSnapshot
    from genai_prices.types import ModelInfo, ModelPrice

_PACKAGE = "genai_prices"
_DAY, _HALF_HOUR = 86400, 1800
_LATEST = 2**37  # a signed time may be any number


class _Rates(NamedTuple):
    """Dollars for one of each."""

    input: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    output: float
    web_search: float


@cache
def load_prices() -> "DataSnapshot":
    """The table alone. The package's own `__init__` would add its updater, with an HTTP client."""
    spec = None if _PACKAGE in sys.modules else find_spec(_PACKAGE)
    if spec:
        sys.modules[_PACKAGE] = module_from_spec(spec)
    try:
        from genai_prices.data_snapshot import get_snapshot

        return get_snapshot()
    finally:
        if spec:  # a program that imports the package later gets all of it
            del sys.modules[_PACKAGE]


def cost_usd(snapshot: HasUsage) -> float | None:
    """At the prices in force when the session last worked. None if any part of the cost is unknown."""
    total, usage = 0.0, usage_of(snapshot)
    if not any(row.whole_input or row.output for row in usage):  # a gateway may report 0 for every count
        return None
    for row in usage:
        if (cost := row_cost_usd(row, snapshot.get("timestamp"))) is None:
            return None
        total += cost
    return round(total, 8)


def row_cost_usd(row: Tokens, time: float) -> float | None:
    """Where the cache's part of the input is unknown, all of it is priced as new."""
    if row.model is None or row.input is None or row.output is None or not (found := _model(row.model)):
        return None
    period = found[1]
    if not (rates := _rates(row.model, row.tier, row.context_over, min(time, _LATEST) // period * period)):
        return None
    written = row.cache_write or 0
    for_an_hour = min(row.cache_write_1h, written)
    return (
        row.input * rates.input
        + (row.cache_read or 0) * rates.cache_read
        + (written - for_an_hour) * rates.cache_write
        + for_an_hour * rates.cache_write_1h
        + row.output * rates.output
        + row.web_searches * rates.web_search
    )


@lru_cache(maxsize=1024)
def _model(spelling: str) -> "tuple[ModelInfo, int] | None":
    """The model's entry in the table, and for how many seconds its price is sure to stay the same."""
    table = load_prices()
    from genai_prices.types import TimeOfDateConstraint

    name, date = name_and_date(spelling)
    dated = [f"{name}-{date}", f"{name}-{date[:4]}-{date[4:6]}-{date[6:]}"] if date else []
    for reference in (*dated, name):
        try:
            _, model = table.find_provider_model(reference, None, None, None)
        except LookupError:
            continue
        conditions = [each.constraint for each in model.prices] if isinstance(model.prices, list) else []
        by_hour = any(isinstance(each, TimeOfDateConstraint) for each in conditions)
        return model, _HALF_HOUR if by_hour else _DAY
    return None


@lru_cache(maxsize=1 << 14)
def _rates(spelling: str, tier: str | None, context_over: int, time: float) -> _Rates | None:
    found = _model(spelling)
    assert found
    model, context = found[0], {"speed": tier, "service_tier": tier} if tier else {}
    if tier and not any(each.when.items() <= context.items() for each in model.price_variants or ()):
        return None
    prices = model.get_prices(datetime.fromtimestamp(time, UTC), context)
    # The requests may have had any size between two steps, so the price must be the same for all of those.
    largest = next((step - 1 for step in CONTEXT_STEPS if step > context_over), _LATEST)
    rates = _rates_at(prices, context_over + 1)
    return rates if rates == _rates_at(prices, largest) else None


def _rates_at(prices: "ModelPrice", whole_input: int) -> _Rates | None:
    from genai_prices.types import calc_unit_price

    def rate(name: str, otherwise: float = 0.0, per: int = 10**6) -> float:
        price = getattr(prices, name)
        return otherwise if price is None else float(calc_unit_price(price, 1, whole_input, per))

    if prices.input_mtok is None or prices.output_mtok is None:
        return None
    new = rate("input_mtok")
    read, written = rate("cache_read_mtok", new), rate("cache_write_mtok", new)
    search = rate("web_searches_kcount", per=1000)
    return _Rates(new, read, written, rate("cache_write_1h_mtok", written), rate("output_mtok"), search)
