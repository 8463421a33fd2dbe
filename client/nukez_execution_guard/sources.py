"""Asking many sources at once, under one deadline."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from nukez_chain import ChainError
from nukez_session_guard.errors import NukezError

T = TypeVar("T")


class SourceError(NukezError):
    """A source gave no usable answer."""


@dataclass(frozen=True, eq=False)
class Source(Generic[T]):
    name: str
    fetch: Callable[[float], T]
    """Takes the seconds that it may use."""
    location: str | None = None
    """Where it is, safe to print. `doctor` lists the sources that have one."""
    complaint: Callable[[T], str | None] = lambda _: None
    """What an answer says is wrong with the source itself."""
    expected: tuple[type[Exception], ...] = (NukezError, ChainError)
    """The errors that only lower a score. Any other forces HARD_STOP."""


@dataclass(frozen=True)
class Answer(Generic[T]):
    """A value, or else the reason that there is none."""

    value: T | None
    seconds: float
    error: str | None = None
    unexpected: bool = False

    @property
    def milliseconds(self) -> int:
        return round(self.seconds * 1000)


@dataclass(frozen=True)
class Findings:
    """All that one evaluation found out. `findings[source]` is that source's answer."""

    answers: Mapping[Source[Any], Answer[Any]]
    tracked_jobs: Answer[int]
    now: float

    def __getitem__(self, source: Source[T]) -> Answer[T]:
        return self.answers[source]

    def need(self, source: Source[T]) -> T:
        """The value of a source without which a layer scores 0. Raises `SourceError` if there is none."""
        if (value := self[source].value) is None:
            raise SourceError(self.failures(source))
        return value

    def failures(self, *sources: Source[Any]) -> str:
        return "; ".join(f"{source.name}: {self[source].error}" for source in sources if self[source].error)


def ask(sources: Iterable[Source[Any]], timeout: float) -> dict[Source[Any], Answer[Any]]:
    """Ask each source once, however often it is listed, and return within `timeout` seconds."""
    deadline = time.monotonic() + timeout
    answers: dict[Source[Any], Answer[Any]]
    answers = dict.fromkeys(sources, Answer(None, timeout, timed_out(timeout)))

    def work(source: Source[Any]) -> None:
        answers[source] = _fetch(source, timeout)

    # Daemon threads, not a pool: Python joins a pool's threads at exit, and one may never return.
    threads = [threading.Thread(target=work, args=(source,), daemon=True) for source in answers]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0.0, deadline - time.monotonic()))
    return answers.copy()  # so that a late answer changes nothing


def timed_out(timeout: float) -> str:
    return f"timed out after {round(timeout, 2):g} s"


def describe(error: BaseException) -> str:
    return f"unexpected {type(error).__name__}: {error}"


def _fetch(source: Source[T], timeout: float) -> Answer[T]:
    start = time.monotonic()
    try:
        value = source.fetch(timeout)
    except source.expected as error:
        return Answer(None, time.monotonic() - start, str(error))
    except BaseException as error:  # also sys.exit() in a user's check, and a Rust library's panic
        return Answer(None, time.monotonic() - start, describe(error), unexpected=True)
    return Answer(value, time.monotonic() - start)
