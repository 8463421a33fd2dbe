"""Turning a date into a place in the log. A thief can put any time in a snapshot, but not in an anchor."""

from collections.abc import Sequence
from contextlib import closing

from nukez_protocol import Checkpoint

from ..errors import InputError
from ..home.settings import Settings
from ..verification.anchors import Chains
from ..verification.history import check_extends, check_history
from ..verification.proofs import anchor_root
from ..verification.trusted_keys import TrustedKeys
from .rosters import connect

_ANCHORS_TRIED = 5


def logged_before(settings: Settings, moment: float, rpc: Sequence[str]) -> int:
    """How many of the log's entries a chain shows to be older than `moment`."""
    trusted, doubts = TrustedKeys(settings, settings.url), []
    with connect(settings) as client, closing(Chains(trusted, rpc)) as chains:
        key = trusted.pins.current_key(client)
        # The service's list only says where to look. The time and the size are checked on the chain.
        for anchor in client.anchors():
            if anchor.block_time is None or anchor.block_time >= moment:
                continue
            outcome = chains.ask(anchor, key.origin, key)
            if not isinstance(outcome, str) and outcome.block_time is not None:
                anchored = Checkpoint(key.origin, anchor.tree_size, anchor_root(anchor))
                check_extends(client, anchored, check_history(client, trusted.pins, key))
                return anchor.tree_size
            doubts.append(outcome if isinstance(outcome, str) else "the node gives no time for it")
            if len(doubts) == _ANCHORS_TRIED:
                break
    if doubts:
        raise InputError(f"no anchor from before that date could be confirmed ({doubts[0]})")
    return 0
