"""The table of rates, as the client uses it. A rate takes a `BehavioralSnapshot` or its JSON object."""

from nukez_protocol.rates import (
    BLIND_EDIT_RATE,
    INTERRUPT_RATE,
    RATES,
    READS_PER_CHANGE,
    RESEARCH_PER_CHANGE,
    STOP_PHRASE_RATE,
    THINKING_LENGTH,
    THINKING_SHARE,
    THRASH_RATE,
    TOOL_ERROR_RATE,
    WRITE_SHARE,
    Rate,
    rate_named,
)

__all__ = [
    "BLIND_EDIT_RATE",
    "INTERRUPT_RATE",
    "RATES",
    "READS_PER_CHANGE",
    "RESEARCH_PER_CHANGE",
    "STOP_PHRASE_RATE",
    "THINKING_LENGTH",
    "THINKING_SHARE",
    "THRASH_RATE",
    "TOOL_ERROR_RATE",
    "WRITE_SHARE",
    "Rate",
    "rate_named",
]
