"""Gemini CLI allows comments in its settings. Writing the parsed file back would lose them."""

import json
import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*"|//[^\r\n]*|/\*.*?\*/', re.DOTALL)
_SEPARATORS = re.compile(r"[\s:,]*")
_GONE = object()
_decode = json.JSONDecoder().raw_decode


def blank_comments(text: str) -> str:
    """The same text with spaces for its comments, so that all else keeps its line and column."""
    return _STRING_OR_COMMENT.sub(
        lambda found: found[0] if found[0].startswith('"') else re.sub(r"[^\r\n]", " ", found[0]), text
    )


def parse_loosely(text: str) -> Any:
    """JSON that may have comments, and a comma after the last member, as OpenCode's settings may too."""
    return json.loads(re.sub(r",(?=\s*[}\]])", "", blank_comments(text)))


def with_value(text: str, value: object, indent: str) -> str:
    """A valid JSON text, changed only where it differs from `value`."""
    document = _Document(text, blank_comments(text), indent)
    root = document.item_at(document.next_token(0), named=False)
    return text[: root.start] + document.rewritten(root, value, "\n") + text[root.end :]


class _Item(Struct, frozen=True):
    """An object's member, or an array's element, which has no name."""

    name: str | None
    value: Any
    start: int
    value_start: int
    end: int


class _Document(Struct, frozen=True):
    text: str
    plain: str  # without its comments
    indent: str

    def rewritten(self, item: _Item, new: Any, margin: str) -> str:
        """`margin` begins a line at this item's depth."""
        if item.value == new:
            return self.text[item.start : item.end]
        if type(item.value) is not type(new) or not isinstance(new, dict | list):
            return self.text[item.start : item.value_start] + self._written(new, margin)
        inner, children = margin + self.indent, list(self._children(item))
        pair = self._pair_members if isinstance(new, dict) else _pair_elements
        values, added = pair(children, new)
        pieces, gap, at = [], "", item.value_start + 1
        for child, value in zip(children, values, strict=True):
            gap, at = self._extended(gap, at, child.start), child.end
            if value is not _GONE:
                pieces.append(gap + self.rewritten(child, value, inner))
                gap = ""
        gap = self._extended(gap, at, item.end - 1)
        for name, value in added:
            label = "" if name is None else f"{json.dumps(name, ensure_ascii=False)}: "
            pieces.append(gap.rstrip() + inner + label + self._written(value, inner))
            gap = margin
        return self.text[item.start : item.value_start + 1] + ",".join(pieces) + gap + self.text[item.end - 1]

    def item_at(self, start: int, named: bool) -> _Item:
        name, at = _decode(self.plain, start) if named else (None, start)
        value, end = _decode(self.plain, at := self.next_token(at))
        return _Item(name, value, start, at, end)

    def next_token(self, at: int) -> int:
        separators = _SEPARATORS.match(self.plain, at)
        assert separators
        return separators.end()

    def _children(self, item: _Item) -> Iterator[_Item]:
        at = item.value_start + 1
        while (at := self.next_token(at)) < item.end - 1:
            yield (child := self.item_at(at, named=isinstance(item.value, dict)))
            at = child.end

    def _pair_members(self, old: list[_Item], new: Any) -> tuple[list[Any], list[tuple[str | None, Any]]]:
        """What becomes of each old item, and the items to add. One that holds comments stays, emptied."""

        def remains(item: _Item) -> object:
            commented = self.text[item.start : item.end] != self.plain[item.start : item.end]
            return type(item.value)() if commented and isinstance(item.value, dict | list) else _GONE

        names = {item.name for item in old}
        values = [new[item.name] if item.name in new else remains(item) for item in old]
        return values, [(name, value) for name, value in new.items() if name not in names]

    def _extended(self, gap: str, start: int, end: int) -> str:
        """Add the spaces and comments that lie between two items, without their comma."""
        more = "".join(self.text[at] for at in range(start, end) if self.plain[at] != ",")
        return (gap.rstrip() if more.startswith("\n") else gap) + more

    def _written(self, value: object, margin: str) -> str:
        return json.dumps(value, indent=self.indent, ensure_ascii=False).replace("\n", margin)


def _pair_elements(old: list[_Item], new: Any) -> tuple[list[Any], list[tuple[str | None, Any]]]:
    """An old element is gone if the next new one comes later among the old. Otherwise it becomes that one."""
    values, rest = [], list(new)
    for number, item in enumerate(old):
        gone = not rest or (rest[0] != item.value and any(rest[0] == each.value for each in old[number:]))
        values.append(_GONE if gone else rest.pop(0))
    return values, [(None, value) for value in rest]
