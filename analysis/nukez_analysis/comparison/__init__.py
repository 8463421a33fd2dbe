"""Whether two sets of sessions differ. docs/reference/compare.md describes the method.

`selectors` names a side, `choosing` finds its sessions, `estimate` measures one rate, and `methods` joins
those into an `answer`. `changes` finds the comparisons that a history is ready for.
"""

from .answer import FEWEST_SESSIONS, FIRST_METHOD, MARGIN, METHOD, METHODS, Comparison, MetricAnswer
from .changes import Change, find_changes
from .methods import compare, sides
from .selectors import InvalidSelector, Selector

__all__ = [
    "FEWEST_SESSIONS",
    "FIRST_METHOD",
    "MARGIN",
    "METHOD",
    "METHODS",
    "Change",
    "Comparison",
    "InvalidSelector",
    "MetricAnswer",
    "Selector",
    "compare",
    "find_changes",
    "sides",
]
