"""How what the chain says becomes scores."""

from msgspec import Struct

from ..layers import PASS_SCORE, BaseLayer, Reading
from ..sources import Findings, Source
from .lookups import Anchoring, Payer, Slots

FEW_ANCHORS = 100


class _AdmittedLag(Struct):
    chain: str
    lag_seconds: float


class Readiness(Struct):
    """The service's own word, from /readyz. It never earns a full score."""

    anchors: list[_AdmittedLag]


class SlotLiveness(BaseLayer):
    name = "chain_liveness"
    veto = True

    def __init__(self, slots: Source[Slots]) -> None:
        self._slots = slots
        self.sources = [slots]

    def network(self, findings: Findings) -> str | None:
        slots = findings[self._slots].value
        return slots.chain if slots else None

    def read(self, findings: Findings) -> Reading:
        slots = findings.need(self._slots)
        stuck = slot_complaint(slots)
        return Reading(0 if stuck else 100, stuck or "", {"chain": slots.chain, "slot": slots.last})


class PayerHealth(BaseLayer):
    name = "payment_health"
    required = True

    def __init__(self, payer: Source[Payer]) -> None:
        self._payer = payer
        self.sources = [payer]

    def read(self, findings: Findings) -> Reading:
        payer = findings.need(self._payer)
        signals = {
            "signer": payer.signer,
            "balance": payer.balance,
            "coin": payer.coin,
            "anchorsLeft": payer.anchors_left,
        }
        if payer.anchors_left < FEW_ANCHORS:
            reason = f"{payer.signer} can pay for {payer.anchors_left} more anchors: send it {payer.coin}"
            return Reading(25, reason, signals)
        return Reading(100, signals=signals)


class AnchorSignal(BaseLayer):
    name = "app_signal"
    required = True

    def __init__(self, anchoring: Source[Anchoring], readiness: Source[Readiness], max_lag: float) -> None:
        self._anchoring, self._readiness, self._max_lag = anchoring, readiness, max_lag
        self.sources = [anchoring, readiness]

    def read(self, findings: Findings) -> Reading:
        found = findings.need(self._anchoring)
        waiting = found.log_size - found.anchored_size
        readiness = findings[self._readiness].value or Readiness([])
        admitted = [anchor.lag_seconds for anchor in readiness.anchors if anchor.chain == found.chain]
        lag = max([found.waited_seconds, *admitted]) if waiting else 0.0
        signals = {
            "logSize": found.log_size,
            "anchoredSize": found.anchored_size,
            "lagSeconds": lag,
            "anchorAgeSeconds": found.anchor_age,
        }
        if lag > self._max_lag:
            reason = f"the log has been ahead of the chain for {lag:.0f} s, with {waiting} not anchored"
            return Reading(25, reason, signals)
        if not waiting or (found.anchor_age is not None and found.anchor_age <= self._max_lag):
            return Reading(100, signals=signals)
        # The chain looks the same whether the log was idle until now or anchoring has stalled.
        doubt = f"the log is {waiting} ahead of the chain, which shows no recent anchor"
        if not admitted:
            silence = findings.failures(self._readiness) or "the service doesn't give its lag"
            return Reading(25, f"{doubt}; {silence}", signals)
        return Reading(PASS_SCORE, f"{doubt}; the service says that the wait has just begun", signals)


def slot_complaint(slots: Slots) -> str | None:
    return None if slots.last > slots.first else f"the node is stuck at slot {slots.last}"
