"""Decode agents' JSON into the few fields that we use.

No agent documents its format, and all of them change it. So a field of an unexpected type is dropped, and
does not cost the call beside it.
"""

import json
import re
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any, Generic, TypeVar

import msgspec

Entry = TypeVar("Entry")
Count = Annotated[int, msgspec.Meta(ge=0, lt=1 << 32)]
Moment = Annotated[datetime, msgspec.Meta(tz=True)]

UNREADABLE = (msgspec.MsgspecError, ValueError, RecursionError)

_MOST_REPAIRS = 100
_NO_ZONE = re.compile(r"[\d-]+T[\d:.]+")
_STEP = re.compile(r"\.(\w+)|\[(\d+)\]")


class Format(Generic[Entry]):
    """One kind of JSON object. `start` is the text that each one begins with, if that is always the same."""

    def __init__(self, entry: type[Entry], start: str = "") -> None:
        self.decoder = msgspec.json.Decoder(entry, strict=False)  # so that 7.0 and "7" are 7
        self.start = start
        self._entry = entry

    def decode(self, document: bytes | str | msgspec.Raw) -> Entry:
        """Raises one of UNREADABLE."""
        try:
            return self.decoder.decode(document)
        except UNREADABLE:
            text = document if isinstance(document, str) else bytes(document).decode("utf-8-sig", "replace")
            return self.conform(json.loads(text, strict=False))

    def decode_each(self, documents: Iterable[bytes | str | msgspec.Raw]) -> list[Entry]:
        """One that can't be read becomes an entry without any field."""
        entries = []
        for document in documents:
            try:
                entries.append(self.decode(document))
            except (*UNREADABLE, TypeError):
                entries.append(self._entry())
        return entries

    def conform(self, value: object) -> Entry:
        """Make an entry of JSON that the decoder refused, without its lone surrogates and odd fields."""
        if isinstance(value, dict) and _NO_ZONE.fullmatch(str(value.get("timestamp"))):
            value["timestamp"] += "Z"
        for _ in range(_MOST_REPAIRS):
            try:
                return self.decoder.decode(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
            except msgspec.ValidationError as error:
                _drop(value, str(error).partition(" - at `$")[2])
        raise ValueError("too little of this entry is as expected")


def json_value(document: str | msgspec.Raw) -> Any:
    """Any JSON value, or None if it can't be read."""
    try:
        return msgspec.json.decode(document)
    except UNREADABLE:
        return None


def _drop(value: Any, location: str) -> None:
    """Remove what stands at a location such as `.message.content[0]`. A fault within a mapping removes it."""
    steps = [name or int(index) for name, index in _STEP.findall(location.partition("[...]")[0])]
    if not steps:
        raise ValueError("an entry is a JSON object")
    for step in steps[:-1]:
        value = value[step]
    del value[steps[-1]]
