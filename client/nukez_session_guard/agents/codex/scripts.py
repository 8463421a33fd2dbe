"""From 0.144, Codex calls its tools from JavaScript. Find those calls, without running the script."""

import json
import re
from collections.abc import Iterator

_CALL = re.compile(r"\btools\.(\w+)\(")
_STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`(?:[^`\\]|\\.)*+`"""
# Other strings and escapes are matched only to pass over them, or each quote in one would start a search.
_ARGUMENT = re.compile(rf"""["']?\b(\w++)["']?\s*+:\s*+({_STRING})|{_STRING}|\\.""", re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_LONGEST_CALL = 1 << 21


def calls_in(script: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Each tool's name, and those of its arguments that are written out as strings. A loop is one call."""
    matches = list(_CALL.finditer(script))
    for match, end in zip(matches, [*(each.start() for each in matches[1:]), len(script)], strict=False):
        arguments: dict[str, str] = {}
        for name, literal in _ARGUMENT.findall(script, match.end(), min(end, match.end() + _LONGEST_CALL)):
            if name:
                arguments.setdefault(name, _value(literal))
        yield match[1], arguments


def _value(literal: str) -> str:
    try:
        return str(json.loads(literal)).encode(errors="replace").decode()
    except ValueError:
        return _ESCAPE.sub(lambda escape: {"n": "\n", "t": "\t"}.get(escape[1], escape[1]), literal[1:-1])
