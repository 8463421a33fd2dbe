"""Copilot CLI gives each reply's output at once, but the input only as totals, at a clean exit."""

from collections.abc import Iterator

from msgspec import Struct, field

from nukez_analysis.tokens import Tokens

from ...measure.events import Event, Spent
from ..decoding import Count


class _Requests(Struct, gc=False):
    count: Count = 0


class _Used(Struct, gc=False, rename="camel"):
    input_tokens: int = 0  # cached tokens included
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0


class ModelMetrics(Struct, gc=False):
    requests: _Requests | None = None
    usage: _Used | None = None


_Totals = tuple[int, int, int, int, int]  # requests, whole input, cache read, cache write, output
_NOTHING = (0, 0, 0, 0, 0)


class Ledger(Struct):
    # By model: the replies that no totals cover yet, and their output if they all gave it.
    uncovered: dict[str, tuple[int, int | None]] = field(default_factory=dict)
    totals: dict[str, _Totals] = field(default_factory=dict)  # at the last exit
    replies_since_start: int = 0

    def note_reply(self, model: str | None, replies: int, output: int | None) -> None:
        before, output_before = self.uncovered.get(model or "", (0, None))
        known = [each for each in (output_before, output) if each is not None]
        self.uncovered[model or ""] = (before + replies, sum(known) if known else None)
        self.replies_since_start += replies

    def settle(self, metrics: dict[str, ModelMetrics]) -> list[Event]:
        """What an exit's totals add. On resuming, older versions began again at 0, and newer ones go on."""
        totals = {model: _totals(each) for model, each in metrics.items() if each.usage}
        earlier, self.totals = self.totals, totals
        added = {model: _less(each, earlier.get(model, _NOTHING)) for model, each in totals.items()}
        goes_on = earlier.keys() <= totals.keys() and all(min(each) >= 0 for each in added.values())
        if not goes_on or 2 * sum(each[0] for each in added.values()) < self.replies_since_start:
            added = totals
        self.replies_since_start, events = 0, list[Event]()
        for model, (requests, whole, read, written, output) in added.items():
            events.append(
                Spent(Tokens(model, requests, max(0, whole - read - written), read, written, output))
            )
            replies, seen = self.uncovered.pop(model, (0, None))
            if seen and seen > output and replies > requests:  # an earlier run ended without totals
                self.uncovered[model] = (replies - requests, seen - output)
        if added:
            self.uncovered.pop("", None)
        return events

    def provisional(self) -> Iterator[Event]:
        for model, (replies, output) in self.uncovered.items():
            yield Spent(Tokens(model or None, replies, output=output))


def _totals(metrics: ModelMetrics) -> _Totals:
    used = metrics.usage or _Used()
    counts = (used.input_tokens, used.cache_read_tokens, used.cache_write_tokens, used.output_tokens)
    whole, read, written, output = (min(max(each, 0), 1 << 40) for each in counts)
    return metrics.requests.count if metrics.requests else 0, whole, read, written, output


def _less(totals: _Totals, earlier: _Totals) -> _Totals:
    requests, whole, read, written, output = (now - then for now, then in zip(totals, earlier, strict=True))
    return requests, whole, read, written, output
