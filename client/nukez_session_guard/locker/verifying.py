"""`verify` for users: the verifier, given this machine's settings and saved receipts."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import InputError
from ..home.settings import Settings, load_settings
from ..verification.report import Verification
from ..verification.sources import parse_address
from ..verification.trusted_keys import TrustedKeys
from ..verification.verifier import UnknownReceipt, Verifier
from .outbox import Outbox
from .receipts import Receipts


def verify(
    receipt: str | os.PathLike[str] | Mapping[str, Any],
    *,
    url: str | None = None,
    signer: str | None = None,
    log_key: str | None = None,
    anchor_signers: Sequence[str] = (),
    rpc: Sequence[str] = (),
    offline: bool = False,
    wait: float = 0.0,
) -> Verification:
    """Check a receipt, given its id, its URL, its file or its parsed JSON, as `nukez verify` does.

    A check that fails, or can't be made, is in the result. Only an unusable argument raises.
    """
    address = parse_address(receipt) if isinstance(receipt, str) else None
    settings = address.settings(url) if address else load_settings(url=url)
    named = bool(url or (address and (address.service or not offline)))
    trusted = TrustedKeys(
        settings, settings.url if named else None, log_key, _several(signer), _several(anchor_signers)
    )
    with Verifier(settings, trusted, Receipts(settings).get, _several(rpc), offline=offline) as verifier:
        try:
            return verifier.verify(address or receipt, wait)
        except UnknownReceipt as error:
            raise InputError(why_unknown(settings, error.receipt_id, offline)) from None


def why_unknown(settings: Settings, receipt_id: str, offline: bool = False) -> str:
    """Why neither the service nor this machine has a receipt, and what to do."""
    state = Outbox(settings).state(receipt_id)
    if state == "waiting":
        return "that snapshot still waits in the outbox: run `nukez flush`"
    if state == "excluded":
        return "that snapshot was never sent, since its project is excluded: see `nukez exclude`"
    if state == "set_aside":
        return "the service refused that snapshot: `nukez flush` says why"
    if state:
        return f"that snapshot went to another log than {settings.url} keeps: run `nukez flush --all`"
    if offline:
        return "no receipt with that id is saved here: give its file, or leave out --offline"
    return f"{settings.url} has no receipt with that id: check the id, or name its service with --url"


def _several(values: str | Sequence[str] | None) -> Sequence[str]:
    return [values] if isinstance(values, str) else values or ()
