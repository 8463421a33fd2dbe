"""What a layer is: it names its sources, and turns their answers into a score."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from nukez_session_guard.errors import InputError

from .sources import Findings, Source, timed_out
from .verdict import Verdict

PASS_SCORE = 60


@dataclass(frozen=True)
class Reading:
    """What a layer found: a score from 0 to 100, why it isn't 100, and the facts behind it."""

    score: float
    reason: str = ""
    signals: Mapping[str, object] = field(default_factory=dict)
    cap: Verdict = Verdict.RUN
    """The best verdict that this finding allows, whatever the other layers say."""

    def __post_init__(self) -> None:
        if type(self.score) is bool or not isinstance(self.score, int | float) or not 0 <= self.score <= 100:
            raise ValueError(f"a score is a number from 0 to 100, not {self.score!r}")
        object.__setattr__(self, "cap", Verdict(self.cap))


class BaseLayer(ABC):
    name: str
    sources: Sequence[Source[Any]]
    veto = False
    """A score of 0 forces HARD_STOP."""
    required = False
    """Failing caps the verdict at CAUTION."""
    votes = True
    """It counts in the quorum."""
    lacks: str | None = None
    """What it must be given before it can see. `run` refuses to go by such a layer."""

    @abstractmethod
    def read(self, findings: Findings) -> Reading:
        """Score the answers. It does no I/O, so the sources' deadline is the evaluation's."""

    def network(self, findings: Findings) -> str | None:
        return None


class Layer(BaseLayer):
    """A layer of your own.

    `check` takes no arguments, may be async, and returns a `Reading`, a score, or a bool for 100 or 0.
    It runs in a thread of its own. If it is late it scores 0, and if it raises the verdict is HARD_STOP.
    """

    def __init__(
        self,
        name: str,
        check: Callable[[], Reading | float | Awaitable[Reading | float]],
        *,
        veto: bool = False,
        required: bool = False,
    ) -> None:
        if not callable(check):
            raise InputError(f"the check of layer {name!r} must be a function: pass it without calling it")
        self.name, self.veto, self.required = name, veto, required
        self._check = check
        self._source = Source(name, self._run, expected=())
        self.sources = [self._source]

    def _run(self, timeout: float) -> Reading:
        found = self._check()
        if inspect.isawaitable(found):
            found = _finish(found, timeout)
        if isinstance(found, bool):
            return Reading(100) if found else Reading(0, "the check returned False")
        if not isinstance(found, Reading):
            return Reading(found)
        # Whatever the signals hold, the evaluation has to print as JSON.
        signals = msgspec.json.decode(msgspec.json.encode(dict(found.signals), enc_hook=str))
        return Reading(found.score, str(found.reason), signals, found.cap)

    def read(self, findings: Findings) -> Reading:
        answer = findings[self._source]
        return answer.value or Reading(0, str(answer.error))


def _finish(pending: Awaitable[Reading | float], timeout: float) -> Reading | float:
    import asyncio

    async def bounded() -> Reading | float:
        limit = asyncio.timeout(timeout)
        try:
            async with limit:
                return await pending
        except TimeoutError:
            if not limit.expired():
                raise
            return Reading(0, timed_out(timeout))

    return asyncio.run(bounded())
