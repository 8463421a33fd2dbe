"""Step 6: all the checkpoints that this client sees under one key are one history."""

from collections.abc import Iterable

from nukez_protocol import Checkpoint, LogKey, ProtocolError, check_checkpoint, check_consistency
from nukez_protocol.checkpoint import read_checkpoint

from ..errors import VerificationError
from ..service.client import ServiceClient
from .proofs import failing
from .trust import Pins


def check_history(client: ServiceClient, pins: Pins, key: LogKey, notes: Iterable[str] = ()) -> Checkpoint:
    """Raise unless the service's current checkpoint extends `notes` and the last one seen. Returns it.

    `key` is the service's current key, and has been found to sign `notes`.
    """
    # Read first: what another process sees while we ask may rightly be ahead of our answer.
    seen = pins.last_seen(key)
    note = client.checkpoint()
    with failing("consistency"):
        current, _ = check_checkpoint(note, [key])
    for earlier in {read_checkpoint(each) for each in (*notes, seen) if each}:
        if earlier.size > current.size:
            raise VerificationError(
                "consistency",
                f"the log went backwards: {client.url} shows {current.size} entries, "
                f"after it signed for {earlier.size}",
            )
        check_extends(client, earlier, current)
    while note != seen and (other := pins.advance(key, seen, note)):
        smaller, larger = sorted((note, other), key=lambda each: read_checkpoint(each).size)
        check_extends(client, read_checkpoint(smaller), read_checkpoint(larger))
        seen, note = other, larger
    return current


def check_extends(client: ServiceClient, old: Checkpoint, new: Checkpoint) -> None:
    if old.size == 0:
        return
    proof = client.consistency(old.size, new.size) if old.size < new.size else []
    try:
        check_consistency(old.size, new.size, old.root, new.root, proof)
    except ProtocolError:
        raise VerificationError(
            "consistency",
            f"the log has forked: its tree of {new.size} entries doesn't extend "
            f"the tree of {old.size} that it signed before",
        ) from None
