"""One side of a comparison, as in `model=opus-4-5,date=2026-03-01..`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from typing import Self

from ...errors import InputError
from ...home.dates import day
from ...measure.snapshot import BehavioralSnapshot

_KEYS = ("agent", "model", "version", "effort", "member", "date")
_NEXT_TERM = re.compile(r",\s*(?=\w+=)")  # any other comma is part of a name
_RANGE = ".."


@dataclass(frozen=True, slots=True)
class Observed:
    """A session, and whose it is."""

    snapshot: BehavioralSnapshot
    signer: str = ""
    member: str | None = None  # the signer's name in a team

    def value(self, key: str) -> str | None:
        if key == "date":
            return day(self.snapshot.start)
        return self.member if key == "member" else self.snapshot.agent.get("name" if key == "agent" else key)


@dataclass(frozen=True, slots=True)
class Selector:
    """A session must fit every term."""

    terms: dict[str, str]

    @classmethod
    def parse(cls, text: str) -> Self:
        terms: dict[str, str] = {}
        for term in _NEXT_TERM.split(text.strip()):
            key, equals, value = (part.strip() for part in term.partition("="))
            if not equals or key not in _KEYS:
                raise InputError(
                    f"{term!r} selects nothing: begin with one of {', '.join(f'{key}=' for key in _KEYS)}"
                    " as in model=opus-4-6"
                )
            if key in terms:
                raise InputError(f"{text!r} has {key}= twice, and a session must fit every part")
            if value in ("", _RANGE):
                raise InputError(f"{term!r} lacks a value")
            terms[key] = _checked_range(key, value) if key in ("date", "version") else value
        return cls(terms)

    def __str__(self) -> str:
        return ",".join(f"{key}={value}" for key, value in self.terms.items())

    def in_full(self, sessions: Iterable[Observed]) -> Self:
        """With the whole name of the one model among these sessions that `model=` is a part of."""
        if (part := self.terms.get("model")) is None:
            return self
        models = {model for each in sessions if (model := each.value("model"))}
        fitting = sorted(model for model in models if part.lower() in model.lower())
        if part in models or not fitting:
            return self
        if len(fitting) > 1:
            raise InputError(f"model={part} fits {', '.join(fitting)}: write more of the name")
        return replace(self, terms={**self.terms, "model": fitting[0]})

    def fits(self, session: Observed) -> bool:
        return all(_fits(key, wanted, session.value(key)) for key, wanted in self.terms.items())


def version_order(version: str) -> tuple[int, ...]:
    """2.1.9 comes before 2.1.10."""
    return tuple(int(number) for number in re.findall(r"[0-9]{1,18}", version))


def _ends(value: str) -> tuple[str, str]:
    first, is_range, last = value.partition(_RANGE)
    return first, last if is_range else first


def _checked_range(key: str, value: str) -> str:
    ends = _ends(value)
    if key == "date":
        try:
            first, last = (end and date.fromisoformat(end).isoformat() for end in ends)
        except ValueError:
            raise InputError(
                f"date={value} is no date: write 2026-03-14, or 2026-03-01..2026-03-14"
            ) from None
        backwards, value = first > last, f"{first}{_RANGE}{last}" if _RANGE in value else first
    else:
        if not all(version_order(end) and _RANGE not in end for end in ends if end):
            raise InputError(f"version={value} is no version: write 2.1.30, or 2.1.30..2.1.45")
        low, high = map(version_order, ends)
        backwards = low[: len(high)] > high
    if backwards and all(ends):
        raise InputError(f"{key}={value} ends before it begins")
    return value


def _fits(key: str, wanted: str, value: str | None) -> bool:
    if value is None:
        return False
    if key == "date":
        first, last = _ends(wanted)
        return first <= value <= (last or value)
    if key == "version":  # an end stands for all that begins with it, so `..2.1` includes 2.1.30
        low, high = map(version_order, _ends(wanted))
        version = version_order(value)
        return bool(version) and low <= version and version[: len(high)] <= high
    return value == wanted
