"""`verify` for users: the verifier, given this machine's settings and saved receipts."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from nukez_protocol.receipt import AnyReceipt

from ..errors import InputError, ServiceError
from ..home.settings import Settings, load_settings
from ..service.client import ServiceClient
from ..signing.handler import SigningHandler
from ..signing.keys import find_key
from ..verification.report import Verification
from ..verification.sources import parse_address
from ..verification.trusted_keys import TrustedKeys
from ..verification.verifier import UnknownReceipt, Verifier
from .erasures import learn_erasures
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
    saved, is_erased = Receipts(settings).get, partial(_is_erased, settings)
    with Verifier(settings, trusted, saved, _several(rpc), offline=offline, is_erased=is_erased) as verifier:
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
    if state == "erased":
        return "that snapshot has been erased"
    if state == "set_aside":
        return "the service refused that snapshot: `nukez flush` says why"
    if state:
        return f"that snapshot went to another log than {settings.url} keeps: run `nukez flush --all`"
    if offline:
        return "no receipt with that id is saved here: give its file, or leave out --offline"
    return f"{settings.url} has no receipt with that id: check the id, or name its service with --url"


def _is_erased(settings: Settings, client: ServiceClient, receipt: AnyReceipt) -> bool:
    if Outbox(settings).state(receipt.receipt_id) == "erased":
        return True
    key = find_key(settings)
    if not key or key.identity != receipt.oev.signer_identity:
        raise ServiceError(f"{client.url} answers `erased`, and only the signer can ask it for the record")
    token = SigningHandler(key).read_token(client.url)
    return receipt.oev.entry.hex() in learn_erasures(client, settings, token)


def _several(values: str | Sequence[str] | None) -> Sequence[str]:
    return [values] if isinstance(values, str) else values or ()
