"""Wording that messages share."""

import re
from collections.abc import Sequence


def count(number: int, noun: str) -> str:
    """`1 session`, `1,200 sessions`, or `2 entries`."""
    plural = re.sub("(?<=[^aeiou])y$", "ie", noun) + ("es" if noun.endswith("ch") else "s")
    return f"{number:,} {noun if number == 1 else plural}"


def first_few(items: Sequence[object], most: int = 10) -> str:
    """`a, b`, or if there are more than `most`, `a, b and 3 more`."""
    return ", ".join(map(str, items[:most])) + (f" and {len(items) - most:,} more" if items[most:] else "")
