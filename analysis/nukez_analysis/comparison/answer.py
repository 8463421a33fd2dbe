"""The answer to "do these two sets of sessions differ?", as figures and as a sentence."""

import shlex
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from msgspec import Struct, field, to_builtins

from nukez_protocol import rates
from nukez_protocol.rates import Rate

from ..costs import Cost
from ..words import count

# Evidence files name the method, and later releases must give them the same answer. So any change to the
# figures that this package computes needs a new name, with the old computation kept beside it.
FIRST_METHOD, METHOD = METHODS = ("mantel-haenszel-1", "mantel-haenszel-2")
FEWEST_SESSIONS = 20
MARGIN = 1.25  # the work alone moves a rate by this much

Finding = Literal["differs", "no_clear_difference", "too_few"]

_LEFT_OUT = {
    "unshared_project": "in a project that the other side lacks",
    "several_models": "that used several models",
    "partly_read": "that could only partly be read",
    "both_sides": "that fit both sides",
}


class MetricAnswer(Struct, frozen=True):
    name: str
    a: float | None = None
    b: float | None = None
    ratio: float | None = None  # b over a
    low: float | None = None
    high: float | None = None
    finding: Finding = "too_few"

    @property
    def rate(self) -> Rate:
        return rates.RATES[self.name]

    def in_words(self) -> str:
        unit = f" {self.rate.unit}" if self.rate.unit else ""
        return f"{self.rate.label} {self.rate.format(self.a)} against {self.rate.format(self.b)}{unit}"


class Side(Struct, frozen=True):
    selector: str
    sessions: int
    tokens_per_session: int | None
    tokens_per_change: int | None
    cost: Cost | None = None

    def __str__(self) -> str:
        return f"{self.selector} ({count(self.sessions, 'session')})"

    def to_dict(self) -> dict[str, Any]:
        fields = to_builtins(self)
        return {**(fields.pop("cost") or {}), **fields}


class Comparison(Struct, frozen=True):
    a: Side
    b: Side
    metrics: tuple[MetricAnswer, ...]
    single_day: bool  # a side lies within one day, so the intervals can't allow for how days vary
    method: str
    projects: tuple[str, ...]  # those whose sessions are on a side
    more_needed: tuple[int, int] = (0, 0)  # sessions on each side, before any rate can have a finding
    left_out: Mapping[str, int] = field(default_factory=dict)  # sessions that fit a side, by the reason

    @property
    def finding(self) -> Finding:
        findings = {metric.finding for metric in self.metrics}
        return "differs" if "differs" in findings else min(findings)

    @property
    def differences(self) -> str:
        return "; ".join(each.in_words() for each in self.metrics if each.finding == "differs")

    @property
    def sentence(self) -> str:
        """It says "differs" and never "worse": the work changed too."""
        a, b, first = self.a, self.b, self.method == FIRST_METHOD
        caveat = "" if first else " Nobody randomised the work, so the tasks may account for {}."
        if self.finding == "differs":
            return f"{a} differs from {b}: {self.differences}.{caveat.format('it')}"
        if self.finding == "no_clear_difference":
            return f"There is no clear difference between {a} and {b}.{caveat.format('that too')}"
        needs = f"each side needs {FEWEST_SESSIONS}" if first else self.needs
        return f"There are too few sessions to compare {a} with {b}: {needs}, in projects that both have."

    @property
    def needs(self) -> str:
        """As in "the second needs 8 more"."""
        sides = zip(("first", "second"), self.more_needed, strict=True)
        return " and ".join(f"the {side} needs {more} more" for side, more in sides if more)

    @property
    def omissions(self) -> list[str]:
        """A sentence for each reason that kept sessions off the side that they fit."""
        return [
            f"Left out: {count(number, 'session')} {words}."
            for reason, words in _LEFT_OUT.items()
            if (number := self.left_out.get(reason))
        ]

    def command(self, projects: Iterable[str] = (), flags: Iterable[str] = ()) -> str:
        options = [word for project in projects for word in ("--project", project)]
        return shlex.join(["nukez", "compare", self.a.selector, self.b.selector, *options, *flags])

    def to_dict(self) -> dict[str, Any]:
        return {
            "finding": self.finding,
            "sentence": self.sentence,
            "a": self.a.to_dict(),
            "b": self.b.to_dict(),
            "metrics": [to_builtins(metric) for metric in self.metrics],
            "single_day": self.single_day,
            "method": self.method,
            "projects": list(self.projects),
            "more_needed": dict(zip("ab", self.more_needed, strict=True)),
            "left_out": dict(self.left_out),
        }
