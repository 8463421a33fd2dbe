"""Gemini CLI allows comments in its settings. Writing the parsed file back would lose them."""

import json
import re

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*"|//[^\r\n]*|/\*.*?\*/', re.DOTALL)
_SEPARATORS = re.compile(r"[\s:,]*")


def blank_comments(text: str) -> str:
    """The same text with spaces for its comments, so that all else keeps its line and column."""
    return _STRING_OR_COMMENT.sub(
        lambda found: found[0] if found[0].startswith('"') else re.sub(r"[^\r\n]", " ", found[0]), text
    )


def with_member(text: str, name: str, value: object, indent: str) -> str:
    """A JSON object's text with one member set. Only comments inside its old value are lost."""
    plain = blank_comments(text)
    written = json.dumps(value, indent=indent, ensure_ascii=False).replace("\n", f"\n{indent}")
    opening = plain.index("{") + 1
    spans = _value_spans(plain, opening)
    if name in spans:
        start, end = spans[name]
        return text[:start] + written + text[end:]
    return f'{text[:opening]}\n{indent}"{name}": {written}{"," * bool(spans)}{text[opening:]}'


def _value_spans(plain: str, at: int) -> dict[str, tuple[int, int]]:
    """Where each member's value begins and ends, in a valid object whose members begin at `at`."""
    decode, spans = json.JSONDecoder().raw_decode, {}
    while plain[at := _next_token(plain, at)] != "}":
        name, at = decode(plain, at)
        start = _next_token(plain, at)
        _, at = decode(plain, start)
        spans[name] = start, at
    return spans


def _next_token(plain: str, at: int) -> int:
    separators = _SEPARATORS.match(plain, at)
    assert separators
    return separators.end()
