"""What Claude Code's replies cost in tokens, and which model gave them."""

from typing import Annotated

from msgspec import Meta, Struct, field, json
from msgspec.structs import astuple

from nukez_analysis.tokens import Tokens, context_over

from ...measure.events import Event, Spent, Totals
from ..decoding import UNREADABLE
from ..journal import other_model
from .entries import Entry, Message

PLACEHOLDER_MODEL = "<synthetic>"

_FALLBACKS = ("model_refusal_fallback", "model_fallback", "model_consent_fallback")
_REPLIES_KEPT = 64  # subagents that run side by side write their replies' lines in turns

_Total = Annotated[int, Meta(ge=0, lt=1 << 48)]


class _ModelTotals(Struct, rename="camel"):
    """In the order of the counts in `Tokens`."""

    input_tokens: _Total
    cache_read_input_tokens: _Total
    cache_creation_input_tokens: _Total
    output_tokens: _Total
    cache_creation_ephemeral1h_input_tokens: _Total = 0
    web_search_requests: _Total = 0


def totals_in(entry: Entry) -> list[Event]:
    """Claude Code writes its totals when it exits. They go on through a resume, and into a fork."""
    try:
        models = json.decode(entry.model_usage, type=dict[str, _ModelTotals])
    except UNREADABLE:
        return []
    return [Totals([Tokens(model, 0, *astuple(totals)) for model, totals in models.items()])]


class Ledger(Struct):
    """What one batch of entries leaves for the next."""

    outputs: dict[str, int] = field(default_factory=dict)  # of subagents' latest replies, so far
    # By thread: the model that was asked for, the one that stands in for it, and why.
    fallbacks: dict[str, tuple[str, str, str]] = field(default_factory=dict)


class Meter:
    """Sums the replies of one batch of entries."""

    def __init__(self, ledger: Ledger, subagent: bool = False) -> None:
        self._ledger, self._subagent = ledger, subagent
        self._sums: dict[tuple[str | None, int, bool, str | None, str | None], list[int]] = {}

    def note_fallback(self, entry: Entry) -> None:
        if entry.subtype in _FALLBACKS and entry.original_model and entry.fallback_model:
            reason = "refusal" if entry.subtype == _FALLBACKS[0] else entry.trigger or "unavailable"
            self._ledger.fallbacks[entry.agent_id] = (entry.original_model, entry.fallback_model, reason)

    def count(self, entry: Entry, message: Message, is_first_line: bool, more_output: int) -> None:
        """Every line of a reply repeats its usage, and the output may grow from line to line."""
        model, used = message.model, message.usage
        if used is None:
            return
        requested, reason = entry.requested_model, None
        if self._ledger.fallbacks and (standing := self._ledger.fallbacks.get(entry.agent_id)):
            if not other_model(standing[1], model):
                requested, reason = standing[0], standing[2]
            elif is_first_line:
                del self._ledger.fallbacks[entry.agent_id]
        new, read, written = used.input_tokens, used.cache_read_input_tokens, used.cache_creation_input_tokens
        kind = (model, context_over(new + read + written), used.speed == "fast", requested, reason)
        if (sums := self._sums.get(kind)) is None:
            sums = self._sums[kind] = [0] * 7
        sums[4] += more_output
        if is_first_line:
            sums[0] += 1
            sums[1] += new
            sums[2] += read
            sums[3] += written
            sums[5] += used.cache_creation.ephemeral_1h_input_tokens if used.cache_creation else 0
            sums[6] += used.server_tool_use.web_search_requests if used.server_tool_use else 0

    def count_for_subagent(self, entry: Entry, message: Message, key: str, is_new: bool) -> None:
        outputs = self._ledger.outputs
        if message.usage and (is_new or key in outputs):
            before = 0 if is_new else outputs[key]
            outputs[key] = output = max(before, message.usage.output_tokens)
            self.count(entry, message, is_new, output - before)
            if len(outputs) > _REPLIES_KEPT:
                del outputs[next(iter(outputs))]

    def events(self) -> list[Event]:
        events: list[Event] = []
        for (model, over, is_fast, requested, reason), sums in self._sums.items():
            requested, tier = other_model(requested, model), "fast" if is_fast else None
            requests, new, read, written, output, for_an_hour, searches = sums
            row = Tokens(model, requests, new, read, written, output, for_an_hour, searches, over, tier)
            row.subagent, row.requested_model, row.fallback_reason = (
                self._subagent,
                requested,
                requested and reason,
            )
            events.append(Spent(row))
        return events
