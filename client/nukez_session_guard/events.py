"""The events, under the name by which programs written for 0.1.0 import them."""

from .measure.events import (
    Action,
    Change,
    Event,
    FileSeen,
    Interrupt,
    SubagentCall,
    Thinking,
    ToolCall,
    Usage,
    Words,
)

__all__ = [
    "Action",
    "Change",
    "Event",
    "FileSeen",
    "Interrupt",
    "SubagentCall",
    "Thinking",
    "ToolCall",
    "Usage",
    "Words",
]
