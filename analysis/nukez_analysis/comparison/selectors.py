"""One side of a comparison, as in `model=opus-4-5,date=2026-03-01..`."""

import re
from collections.abc import Iterable, Mapping
from datetime import date
from functools import lru_cache
from typing import ClassVar, Self

from msgspec import Struct
from msgspec.structs import replace

from nukez_protocol.errors import InvalidRequest

from ..dates import day, time_ago
from ..models import model_name, model_names
from ..session import Session

_NEXT_TERM = re.compile(r",\s*(?=\w+=)")  # any other comma is part of a name
_RANGE = ".."


class InvalidSelector(InvalidRequest):
    """A text that names no side. The message says what to write."""


def value_of(session: Session, key: str) -> str | None:
    """What a selector's term with this key is held against."""
    if key == "date":
        return day(session.snapshot.start)
    return (
        session.member if key == "member" else session.snapshot.agent.get("name" if key == "agent" else key)
    )


def models_among(sessions: Iterable[Session], *more: str | None) -> dict[str, str]:
    """The one name for each spelling of a model, in these sessions or among `more`."""
    return model_names(filter(None, {*more, *(value_of(each, "model") for each in sessions)}))


class Selector(Struct, frozen=True):
    """A session must fit every term."""

    KEYS: ClassVar = ("agent", "model", "version", "effort", "member", "date")

    terms: dict[str, str]

    @staticmethod
    def split(text: str) -> list[tuple[str, str]]:
        """Each term's key and value, unchecked."""
        terms = (term.partition("=") for term in _NEXT_TERM.split(text.strip()))
        return [(key.strip(), value.strip()) for key, _, value in terms]

    @classmethod
    def parse(cls, text: str, now: float | None = None) -> Self:
        """With `now`, a date may be written as `7d`. It is kept as the day that it then stands for."""
        terms: dict[str, str] = {}
        for key, value in cls.split(text):
            if key not in cls.KEYS:
                raise InvalidSelector(
                    f"{key!r} selects nothing: begin with one of {', '.join(f'{key}=' for key in cls.KEYS)}"
                    " as in model=opus-4-6"
                )
            if key in terms:
                raise InvalidSelector(f"{text!r} has {key}= twice, and a session must fit every part")
            if value in ("", _RANGE):
                raise InvalidSelector(f"{key}= lacks a value")
            terms[key] = _checked_range(key, value, now) if key in ("date", "version") else value
        return cls(terms)

    def __str__(self) -> str:
        return ",".join(f"{key}={value}" for key, value in self.terms.items())

    def in_full(self, sessions: Iterable[Session]) -> Self:
        """With the one name of the model among these sessions that `model=` spells, or is a part of."""
        if (part := self.terms.get("model")) is None:
            return self
        names = models_among(sessions)
        fitting = (
            {name for spelling, name in names.items() if part in (spelling, name)}
            or {name for spelling, name in names.items() if model_name(part) == name}
            or {name for spelling, name in names.items() if part.lower() in f"{spelling.lower()} {name}"}
        )
        if len(fitting) > 1:
            raise InvalidSelector(f"model={part} fits {', '.join(sorted(fitting))}: write more of the name")
        return replace(self, terms={**self.terms, "model": fitting.pop()}) if fitting else self

    def fits(self, session: Session, models: Mapping[str, str] | None = None) -> bool:
        """`models` comes from `models_among`. Without it, a model's spelling must be the session's."""
        for key, wanted in self.terms.items():
            if (value := value_of(session, key)) is None:
                return False
            if key == "model" and models:
                if models.get(value, value) != models.get(wanted, wanted):
                    return False
            elif not _fits(key, wanted, value):
                return False
        return True


@lru_cache(maxsize=1024)
def version_order(version: str) -> tuple[int, ...]:
    """2.1.9 comes before 2.1.10."""
    return tuple(int(number) for number in re.findall(r"[0-9]{1,18}", version))


def _ends(value: str) -> tuple[str, str]:
    first, is_range, last = value.partition(_RANGE)
    return first, last if is_range else first


def _checked_range(key: str, value: str, now: float | None) -> str:
    ends = _ends(value)
    if key == "date":
        try:
            first, last = (end and _day(end, now) for end in ends)
        except ValueError:
            raise InvalidSelector(
                f"date={value} is no date: write 2026-03-14, 2026-03-01..2026-03-14 or 7d.."
            ) from None
        backwards, value = first > last, f"{first}{_RANGE}{last}" if _RANGE in value else first
    else:
        if not all(version_order(end) and _RANGE not in end for end in ends if end):
            raise InvalidSelector(f"version={value} is no version: write 2.1.30, or 2.1.30..2.1.45")
        low, high = map(version_order, ends)
        backwards = low[: len(high)] > high
    if backwards and all(ends):
        raise InvalidSelector(f"{key}={value} ends before it begins")
    return value


def _day(text: str, now: float | None) -> str:
    then = None if now is None else time_ago(text, now)
    return date.fromisoformat(text).isoformat() if then is None else day(then)


def _fits(key: str, wanted: str, value: str) -> bool:
    if key == "date":
        first, last = _ends(wanted)
        return first <= value <= (last or value)
    if key == "version":  # an end stands for all that begins with it, so `..2.1` includes 2.1.30
        low, high = map(version_order, _ends(wanted))
        version = version_order(value)
        return bool(version) and low <= version and version[: len(high)] <= high
    return value == wanted
