"""Whether two sets of sessions differ. docs/reference/compare.md describes the method.

`selectors` picks each side, `estimate` measures one rate, `answer` joins those into a finding, and `changes`
finds the comparisons that a history is ready for.
"""

from .answer import METHOD, Comparison, MetricAnswer, compare, sides
from .changes import Change, find_changes
from .selectors import Observed, Selector

__all__ = [
    "METHOD",
    "Change",
    "Comparison",
    "MetricAnswer",
    "Observed",
    "Selector",
    "compare",
    "find_changes",
    "sides",
]
