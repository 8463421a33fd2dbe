"""Layers in, verdict out."""

import time
from collections.abc import Callable, Iterable, Sequence

from nukez_session_guard.errors import InputError

from .evaluation import Evaluation, LayerResult
from .layers import PASS_SCORE, BaseLayer, Reading
from .replay import ReplayStore
from .sources import Findings, Source, SourceError, ask, describe
from .verdict import Verdict, by_quorum

DEFAULT_TIMEOUT = 5.0
MAX_TIMEOUT = 3600


def evaluate(
    layers: Iterable[BaseLayer],
    *,
    timeout: float = DEFAULT_TIMEOUT,
    store: ReplayStore | None = None,
    clock: Callable[[], float] = time.time,
) -> Evaluation:
    """Run every layer at once, and give the verdict within `timeout` seconds.

    No layer's failure is raised: it is in the result.
    """
    start = time.monotonic()
    layers = list(layers)
    findings = gather(layers, timeout, store, clock)
    found = [(layer, _read(layer, findings)) for layer in layers]
    verdict, quorum, reason = _decide(found)
    return Evaluation(
        verdict=verdict,
        reason=reason,
        quorum=quorum,
        layers=tuple(_result(layer, reading) for layer, reading in found),
        evaluation_ms=round((time.monotonic() - start) * 1000),
        timestamp=findings.now,
        tracked_jobs=findings.tracked_jobs.value,
    )


def gather(
    layers: Sequence[BaseLayer], timeout: float, store: ReplayStore | None, clock: Callable[[], float]
) -> Findings:
    if not 0 < timeout <= MAX_TIMEOUT:
        raise InputError(f"the timeout must be over 0 and at most {MAX_TIMEOUT} seconds, not {timeout:g}")
    if not layers or not all(isinstance(layer, BaseLayer) for layer in layers):
        raise InputError("give one flat list of layers, such as [*stacks_layers(), Layer(name, check)]")
    if len({layer.name for layer in layers}) < len(layers):
        raise InputError("two layers have the same name: rename one")
    jobs = Source("replay store", lambda _: (store or ReplayStore(clock=clock)).tracked())
    answers = ask([jobs, *(source for layer in layers for source in layer.sources)], timeout)
    return Findings(answers, answers[jobs], clock())


def _read(layer: BaseLayer, findings: Findings) -> Reading:
    for source in layer.sources:
        if (answer := findings[source]).unexpected:
            return Reading(0, str(answer.error), cap=Verdict.HARD_STOP)
    try:
        return layer.read(findings)
    except SourceError as error:
        return Reading(0, str(error))
    except Exception as error:
        return Reading(0, describe(error), cap=Verdict.HARD_STOP)


def _decide(found: Sequence[tuple[BaseLayer, Reading]]) -> tuple[Verdict, str, str]:
    """The verdict is the worst of the quorum's and every layer's cap. Returns it, the quorum and why."""
    voters = [reading for layer, reading in found if layer.votes]
    counted = voters or [reading for _, reading in found]
    passing = sum(reading.score >= PASS_SCORE for reading in counted)
    verdict = by_quorum(passing, len(voters)) if voters else Verdict.RUN
    reason = f"{passing} of {len(counted)} layers pass"
    if failing := [layer.name for layer, reading in found if reading.score < PASS_SCORE]:
        reason += f"; failing: {', '.join(failing)}"
    for layer, reading in reversed(found):  # of equal caps, the first layer's is the one to tell
        cap = _cap(layer, reading)
        if cap < Verdict.RUN and cap <= verdict:
            verdict, reason = cap, f"{layer.name}: {reading.reason or f'scored {reading.score:g}'}"
    return verdict, f"{passing}/{len(counted)}", reason


def _cap(layer: BaseLayer, reading: Reading) -> Verdict:
    if layer.veto and reading.score == 0:
        return Verdict.HARD_STOP
    if layer.required and reading.score < PASS_SCORE:
        return min(reading.cap, Verdict.CAUTION)
    return reading.cap


def _result(layer: BaseLayer, reading: Reading) -> LayerResult:
    reason = {"reason": reading.reason} if reading.reason else {}
    return LayerResult(layer.name, reading.score, {**reading.signals, **reason})
