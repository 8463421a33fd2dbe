"""Joining the sources to the layers."""

import time
from collections.abc import Callable
from functools import partial

from nukez_chain.networks import node_url
from nukez_session_guard.errors import InputError
from nukez_session_guard.home.settings import load_settings

from ..layers import BaseLayer
from ..sanity import InternalSanity
from ..sources import Source
from ..web import Site, check_url, origin
from .lookups import Lookups
from .scores import AnchorSignal, PayerHealth, Readiness, SlotLiveness, slot_complaint


def nukez_layers(
    *,
    url: str | None = None,
    rpc: str | None = None,
    max_lag: float = 300,
    clock: Callable[[], float] = time.time,
) -> list[BaseLayer]:
    """The four layers of the `nukez` profile. `url` defaults to NUKEZ_URL, and `max_lag` is in seconds."""
    if not max_lag >= 0:
        raise InputError(f"the greatest lag must be 0 or more seconds, not {max_lag:g}")
    if rpc is not None:
        rpc = check_url(node_url(rpc), "the node's address")
    lookups = Lookups(load_settings(url=url), rpc, clock)
    service = Site(lookups.url, "the service's address")
    node = origin(rpc) if rpc else "the node of the service's chain"
    readiness = Source("service", partial(service.get, "/readyz", Readiness), lookups.url)
    return [
        SlotLiveness(Source("node", lookups.slots, node, slot_complaint)),
        PayerHealth(Source("payer", lookups.payer, node)),
        AnchorSignal(Source("anchors", lookups.anchoring, lookups.url), readiness, max_lag),
        InternalSanity(readiness),
    ]
