"""How the answers of Bitcoin, Hiro and the relay become scores."""

from collections.abc import Iterator, Mapping

from ..layers import BaseLayer, Reading
from ..sources import Answer, Findings, Source
from ..times import iso_time
from .hiro import Activity, Info, Nonces
from .relay import Health

OUT_OF_STEP_BLOCKS = 5
MOST_NONCES_AHEAD = 10
STALE_SECONDS = 4 * 60 * 60


class ChainLiveness(BaseLayer):
    name = "chain_liveness"
    veto = True

    def __init__(self, network: str, bitcoin: Source[int], hiro: Source[Info]) -> None:
        self._network, self._bitcoin, self._hiro = network, bitcoin, hiro
        self.sources = [bitcoin, hiro]

    def network(self, findings: Findings) -> str:
        return self._network

    def read(self, findings: Findings) -> Reading:
        height, info = findings[self._bitcoin].value, findings[self._hiro].value
        signals = {
            "bitcoinHeight": height,
            "burnBlockHeight": info.burn_block_height if info else None,
            "stacksHeight": info.stacks_tip_height if info else None,
        }
        if height is None or info is None:
            reason = findings.failures(*self.sources)
            return Reading(30 if height or info else 0, reason, signals)
        apart = abs(height - info.burn_block_height)
        if apart >= OUT_OF_STEP_BLOCKS:
            return Reading(60, f"Bitcoin and Stacks are {apart} Bitcoin blocks apart", signals)
        return Reading(100, signals=signals)


class PaymentHealth(BaseLayer):
    name = "payment_health"
    required = True

    def __init__(
        self, relay: Source[Health], hiro: Source[Info], sponsors: Mapping[str, Source[Nonces]] | None
    ) -> None:
        """`sponsors` is None if the user named none, and empty if they chose to go without."""
        self._relay, self._hiro, self._sponsors = relay, hiro, sponsors or {}
        self.sources = [relay, hiro, *self._sponsors.values()]
        if sponsors is None:
            self.lacks = "the relay's nonces can't be checked: add --sponsor-address, or --skip-nonces"

    def read(self, findings: Findings) -> Reading:
        sponsors = {address: findings[source] for address, source in self._sponsors.items()}
        limits = [*self._relay_limits(findings)]
        if self.lacks:
            limits.append((50, self.lacks))
        for address, nonces in sponsors.items():
            if faults := dict(_nonce_limits(nonces)):
                limits.append((min(faults), f"sponsor {address}: {', and '.join(faults.values())}"))
        limits.sort()
        health = findings[self._relay].value
        signals = {
            "relayStatus": health.status if health else "down",
            "relayVersion": health.version if health else None,
            **_nonce_signals(sponsors),
        }
        return Reading(limits[0][0] if limits else 100, "; ".join(why for _, why in limits), signals)

    def _relay_limits(self, findings: Findings) -> Iterator[tuple[int, str]]:
        health = findings[self._relay].value
        if health is None:
            failures = findings.failures(self._relay, self._hiro)
            yield 0 if findings[self._hiro].error else 15, failures
        elif complaint := self._relay.complaint(health):
            yield 50, complaint


def _nonce_limits(answer: Answer[Nonces]) -> Iterator[tuple[int, str]]:
    nonces = answer.value
    if nonces is None:
        yield 50, f"the nonce lookup failed: {answer.error}"
        return
    if nonces.missing > 2:
        yield 60 if nonces.missing <= 5 else 25, f"{nonces.missing} missing nonces"
    if nonces.ahead > MOST_NONCES_AHEAD:
        yield 40, f"the mempool is {nonces.ahead} nonces ahead"


def _nonce_signals(sponsors: Mapping[str, Answer[Nonces]]) -> dict[str, object]:
    if not sponsors:
        return {"note": "no sponsor address was given, so the nonce check was skipped"}
    found = {address: answer.value for address, answer in sponsors.items()}
    return {
        "nonceGap": max((nonces.missing for nonces in found.values() if nonces), default=None),
        "noncesAhead": max((nonces.ahead for nonces in found.values() if nonces), default=None),
        "sponsors": {
            address: {"nonceGap": nonces.missing, "noncesAhead": nonces.ahead} if nonces else None
            for address, nonces in found.items()
        },
    }


class AppSignal(BaseLayer):
    name = "app_signal"

    def __init__(self, activity: Source[Activity] | None) -> None:
        self._activity = activity
        self.sources = [activity] if activity else []

    def read(self, findings: Findings) -> Reading:
        if self._activity is None:
            return Reading(50, "no address was given")
        activity = findings.need(self._activity)
        if activity.newest_time is None:
            return Reading(100, signals={"lastTransaction": None, "note": "no transaction yet"})
        signals = {"lastTransaction": iso_time(activity.newest_time)}
        age = findings.now - activity.newest_time
        if age >= STALE_SECONDS:
            return Reading(50, f"the newest transaction is {age / 3600:.1f} hours old", signals)
        if age <= -STALE_SECONDS:
            return Reading(50, "the newest transaction is dated in the future: check the clock", signals)
        return Reading(100, signals=signals)
