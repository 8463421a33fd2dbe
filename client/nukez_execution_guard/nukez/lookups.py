"""What the chain says about a service. The service may point at things, and is believed about none."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from nukez_chain import ChainReader
from nukez_chain.networks import PUBLIC_NODES
from nukez_chain.nodes import open_reader
from nukez_protocol import Checkpoint
from nukez_protocol.anchor import parse_anchor_text
from nukez_protocol.limits import MAX_PAGE_SIZE
from nukez_session_guard.errors import ServiceError
from nukez_session_guard.home.settings import Settings
from nukez_session_guard.service.client import ServiceClient
from nukez_session_guard.service.waiting import pauses
from nukez_session_guard.verification.history import check_extends, check_history
from nukez_session_guard.verification.trust import Pins, SignerPin

from ..sources import SourceError
from .lag import unanchored_since

_ANCHORS_TRIED = 3


@dataclass(frozen=True)
class Slots:
    chain: str
    first: int
    last: int


@dataclass(frozen=True)
class Payer:
    signer: str
    balance: float
    coin: str
    anchors_left: int


@dataclass(frozen=True)
class Anchoring:
    chain: str
    log_size: int
    anchored_size: int
    waited_seconds: float
    """As far as this machine has seen."""
    anchor_age: float | None
    """The seconds since the newest anchor's block, if there is one and it has a time."""


class Lookups:
    def __init__(self, settings: Settings, rpc: str | None, clock: Callable[[], float]) -> None:
        self.url = settings.service_url()
        self._home, self._rpc, self._clock = settings.home, rpc, clock
        self._pins = Pins(settings)

    def slots(self, timeout: float) -> Slots:
        """Watch the node until its finalized slot moves, or most of the time is gone."""
        waiting = pauses(timeout * 0.8, first=0.15, longest=0.5)  # a public node allows four calls a second
        with _open(self._rpc or _node_for(self._signers(timeout)[0]), timeout) as reader:
            first, last = reader.height(), None
            for _ in waiting:
                if (last := reader.height()) > first:
                    break
            if last is None:
                raise SourceError("no time was left to see the slot move: raise the timeout")
            return Slots(reader.chain, first, last)

    def payer(self, timeout: float) -> Payer:
        with self._chain(timeout) as (reader, signers):
            funds = reader.funds(signers[0])
            return Payer(signers[0], funds.coins, funds.coin, funds.anchors_left)

    def anchoring(self, timeout: float) -> Anchoring:
        with ServiceClient(self.url, within=timeout) as client:
            key = self._pins.current_key(client)
            with self._chain(timeout) as (reader, signers):
                anchor, block_time = _newest_anchor(client, reader, signers, key.origin)
            head = check_history(client, self._pins, key)  # read second, so it can't rightly be the smaller
            if anchor and anchor.size > head.size:
                raise SourceError(f"the log shows {head.size} entries, but {anchor.size} are anchored")
            if anchor:
                check_extends(client, anchor, head)
        anchored, now = anchor.size if anchor else 0, self._clock()
        since = unanchored_since(self._home, str(key), reader.chain, head.size, anchored, now)
        age = None if block_time is None else round(max(0.0, now - block_time), 3)
        return Anchoring(reader.chain, head.size, anchored, round(now - since, 3), age)

    @contextmanager
    def _chain(self, timeout: float) -> Iterator[tuple[ChainReader, list[str]]]:
        """A node, and the pinned signers on its chain, the one in use first."""
        pins, active = self._signers(timeout)
        if active - {(pin.chain, pin.signer) for pin in pins}:
            raise SourceError(
                f"{self.url} anchors with a key that is not pinned: if its operator confirms it, "
                f"run `nukez trust {self.url}`"
            )
        with _open(self._rpc or _node_for(pins), timeout) as reader:
            signers = [pin.signer for pin in pins if pin.chain == reader.chain]
            if not signers:
                raise SourceError(f"the node serves {reader.chain}, where {self.url} has no pinned signer")
            yield reader, signers

    def _signers(self, timeout: float) -> tuple[list[SignerPin], set[tuple[str, str]]]:
        """The pins, which serve while the service is down, and each chain and signer that it says it uses.

        Pins in use come first, then Solana's, then the newest.
        """
        met = bool(self._pins.signer_pins(self.url))
        with ServiceClient(self.url, within=timeout / 3 if met else timeout) as client:
            try:
                chains = self._pins.meet(client).chains
            except ServiceError:
                if not met:
                    raise
                chains = []
        active = {(chain.chain, chain.signer) for chain in chains if chain.active}
        pins = self._pins.signer_pins(self.url)[::-1]
        pins.sort(
            key=lambda pin: ((pin.chain, pin.signer) not in active, not pin.chain.startswith("solana:"))
        )
        return pins, active


def _open(url: str, timeout: float) -> ChainReader:
    return open_reader(url, timeout=timeout, patience=0)


def _node_for(pins: list[SignerPin]) -> str:
    if not pins:
        raise SourceError("the service names no chain that it anchors to")
    if node := pins[0].rpc_url or PUBLIC_NODES.get(pins[0].chain):
        return node
    raise SourceError(f"no node is known for {pins[0].chain}: name one with --rpc")


def _newest_anchor(
    client: ServiceClient, reader: ChainReader, signers: list[str], origin: str
) -> tuple[Checkpoint | None, int | None]:
    """What it commits to, and its block's time.

    The service's list only says where to look, so by lying it can only make itself look worse.
    """
    listed = [anchor for anchor in islice(client.anchors(), MAX_PAGE_SIZE) if anchor.chain == reader.chain]
    for anchor in listed[:_ANCHORS_TRIED]:
        found = reader.transaction(anchor.transaction)
        if found and found.finalized and found.successful and not set(signers).isdisjoint(found.signers):
            heads = filter(None, map(parse_anchor_text, found.texts))
            head = next((head for head in heads if head.origin == origin), None)  # or a retired log's
            return head, found.block_time if head else None
    if listed:
        raise SourceError("the node has none of the newest anchors that the service lists")
    return None, None
