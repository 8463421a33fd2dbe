"""The table of rates. Whatever shows or judges a rate takes it from here, so one label is one number.

A rate is computed from a snapshot's counts, never from the ratios that the snapshot carries, so that
sessions can be pooled. It lives in this package because the client and the service's pages both need it.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from .limits import MAX_INTEGER

_LARGEST_LOGARITHM = 30.0  # anyone can sign any number, and exp() overflows


class Counts(Protocol):
    """A snapshot, as a JSON object or as anything else that gives its fields by name."""

    def get(self, name: str, /) -> Any: ...


@dataclass(frozen=True, slots=True)
class Rate:
    """A sum of snapshot fields over another sum.

    Its value is `scale * numerator / denominator`. For a `geometric` rate the numerator is a sum of
    logarithms, and the value is the exponential of the quotient.
    """

    name: str
    label: str
    meaning: str
    numerator: tuple[str, ...]
    denominator: tuple[str, ...]
    bad: Literal["lower", "higher"]
    form: Literal["ratio", "percent", "whole", "dollars"] = "ratio"  # shown as 2.5, 12.0%, 840 or $0.25
    unit: str = ""
    scale: int = 1
    geometric: bool = False
    optional: tuple[str, ...] = ()  # fields that a snapshot may lack without making the rate unknown

    def parts(self, snapshot: Counts) -> tuple[float, float] | None:
        """One session's numerator and denominator, or None if it doesn't report a count that they need."""
        above, below = self._sum(self.numerator, snapshot), self._sum(self.denominator, snapshot)
        return None if above is None or below is None else (above, below)

    def value(self, numerator: float, denominator: float) -> float | None:
        """None if there is nothing to divide by."""
        if not denominator:
            return None
        quotient = numerator / denominator
        return math.exp(min(quotient, _LARGEST_LOGARITHM)) if self.geometric else self.scale * quotient

    def of(self, snapshot: Counts) -> float | None:
        return self.pooled([snapshot])

    def pooled(self, snapshots: Iterable[Counts]) -> float | None:
        """The rate of these sessions taken as one. A session that has no value of its own is left out."""
        known = [parts for parts in map(self.parts, snapshots) if parts and parts[1]]
        return self.value(sum(above for above, _ in known), sum(below for _, below in known))

    def format(self, value: float | None) -> str:
        """The number without its unit, or a dash if it is unknown."""
        if value is None:
            return "-"
        if self.form == "dollars":
            return f"${value:,.2f}" if value >= 0.1 or not value else f"${value:.4f}"
        return format(value, {"ratio": ".1f", "percent": ".1%", "whole": ",.0f"}[self.form])

    def _sum(self, fields: tuple[str, ...], snapshot: Counts) -> float | None:
        total = 0.0
        for field in fields:
            count = snapshot.get(field)
            if type(count) in (int, float) and 0 <= count <= MAX_INTEGER:
                total += count
            elif field not in self.optional:
                return None
        return total


_CHANGES = ("total_edits", "total_writes")
_CALLS = ("total_tool_calls",)

READS_PER_CHANGE = Rate(
    "reads_per_change", "read:edit", "Reads for each edit or write", ("total_reads",), _CHANGES, "lower"
)
RESEARCH_PER_CHANGE = Rate(
    "research_per_change",
    "research:edit",
    "Reads and searches for each edit or write",
    ("total_reads", "total_greps"),
    _CHANGES,
    "lower",
)
# Some versions of an agent refuse to change an unread file, and others allow it. Counting the attempts
# keeps an upgrade from looking like a regression. An agent that never refuses reports no refusals.
BLIND_EDIT_RATE = Rate(
    "blind_edit_rate",
    "blind edits",
    "Attempts to change a file that had not been read, among all attempts",
    ("edits_without_prior_read", "edits_refused_unread"),
    (*_CHANGES, "edits_refused_unread"),
    "higher",
    "percent",
    optional=("edits_refused_unread",),
)
WRITE_SHARE = Rate(
    "write_share",
    "whole-file writes",
    "Changes that wrote a whole file",
    ("total_writes",),
    _CHANGES,
    "higher",
    "percent",
)
THRASH_RATE = Rate(
    "thrash_rate",
    "thrash",
    "Files changed three times or more, among the files changed",
    ("files_edited_3plus_times",),
    ("files_changed",),
    "higher",
    "percent",
)
TOOL_ERROR_RATE = Rate(
    "tool_error_rate",
    "tool errors",
    "Calls that ended in an error",
    ("tool_errors",),
    _CALLS,
    "higher",
    "percent",
)
INTERRUPT_RATE = Rate(
    "interrupt_rate",
    "interrupts",
    "Times that the user stopped the agent, for each 1,000 calls",
    ("total_interrupts",),
    _CALLS,
    "higher",
    unit="per 1,000 calls",
    scale=1000,
)
STOP_PHRASE_RATE = Rate(
    "stop_phrase_rate",
    "stop phrases",
    "Phrases with which the agent gave up or passed the work back, for each 1,000 calls",
    ("stop_phrases",),
    _CALLS,
    "higher",
    unit="per 1,000 calls",
    scale=1000,
)
THINKING_SHARE = Rate(
    "thinking_share",
    "messages with thinking",
    "Messages in which the model thought before it answered",
    ("thinking_messages",),
    ("assistant_messages",),
    "lower",
    "percent",
)
THINKING_LENGTH = Rate(
    "thinking_length",
    "thinking length",
    "The typical length of a message's thinking: a geometric mean of estimates",
    ("thinking_log_length",),
    ("thinking_messages",),
    "lower",
    "whole",
    unit="characters",
    geometric=True,
)
# No snapshot holds dollars, so this one is not in the table. It needs counts that have been priced.
COST_PER_CHANGE = Rate(
    "cost_per_change",
    "cost per change",
    "Dollars at list prices for each edit or write",
    ("cost_usd",),
    _CHANGES,
    "higher",
    "dollars",
    unit="at list prices",
)

RATES = {
    rate.name: rate
    for rate in (
        READS_PER_CHANGE,
        RESEARCH_PER_CHANGE,
        BLIND_EDIT_RATE,
        WRITE_SHARE,
        THRASH_RATE,
        TOOL_ERROR_RATE,
        INTERRUPT_RATE,
        STOP_PHRASE_RATE,
        THINKING_SHARE,
        THINKING_LENGTH,
    )
}


NAMES_IN_VERDICTS = {
    RESEARCH_PER_CHANGE: "research_mutation_ratio",
    INTERRUPT_RATE: "interrupt_rate_per_1k",
    STOP_PHRASE_RATE: "stop_phrase_rate_per_1k",
}
"""Signed verdicts have always called these rates by the names of the snapshot's fields."""

RATES_BY_ANY_NAME = {rate.name: rate for rate in (*RATES.values(), COST_PER_CHANGE)} | {
    name: rate for rate, name in NAMES_IN_VERDICTS.items()
}


def rate_named(name: str) -> Rate | None:
    """The rate that has this name in the table, or in a verdict."""
    return RATES_BY_ANY_NAME.get(name)
