"""`verify` for users: the verifier, given this machine's settings and saved receipts."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import cache, partial

from nukez_protocol.receipt import AnyReceipt

from ..errors import InputError, ServiceError
from ..home.settings import Settings, load_settings
from ..service.client import ServiceClient
from ..signing.handler import SigningHandler
from ..signing.keys import find_key
from ..verification.report import Check, Verification
from ..verification.several import join
from ..verification.sources import Verifiable, files_in, parse_address
from ..verification.trusted_keys import TrustedKeys
from ..verification.verifier import UnknownReceipt, Verifier
from .erasures import Erasures
from .outbox import Outbox
from .receipts import Receipts


def verify(
    receipt: Verifiable | Sequence[Verifiable],
    *,
    url: str | None = None,
    signer: str | Sequence[str] | None = None,
    log_key: str | None = None,
    anchor_signers: Sequence[str] = (),
    rpc: Sequence[str] = (),
    offline: bool = False,
    wait: float = 0.0,
) -> Verification:
    """Check a receipt, given its id, its URL, its file or its parsed JSON, as `nukez verify` does.

    It also takes an evidence file, a folder of either, or a list of any of these.
    A check that fails, or can't be made, is in the result. Only an unusable argument raises.
    """
    deadline = time.monotonic() + wait
    verifiers = ExitStack()

    @cache  # receipts share one, so that an anchor is fetched once for all of them
    def verifier(settings: Settings, named: bool) -> Verifier:
        service = settings.url if named else None
        saved, is_erased = Receipts(settings), partial(_is_erased, settings)
        trusted = TrustedKeys(
            settings, service, log_key, _several(signer), _several(anchor_signers), saved.has_any_from
        )
        made = Verifier(settings, trusted, saved.get, _several(rpc), offline=offline, is_erased=is_erased)
        return verifiers.enter_context(closing(made))

    def check(source: Verifiable, in_folder: bool = False) -> Verification:
        address = parse_address(source) if isinstance(source, str) else None
        settings = address.settings(url) if address else load_settings(url=url)
        chosen = verifier(settings, bool(url or (address and (address.service or not offline))))
        try:
            return chosen.verify(address or source, deadline - time.monotonic())
        except UnknownReceipt as error:
            raise InputError(why_unknown(settings, str(error), offline)) from None
        except InputError as error:
            if not in_folder:
                raise
            return Verification((Check("file", "not_checked", str(error)),))

    def each(sources: Sequence[Verifiable]) -> Iterator[tuple[str, Verification]]:
        for place, source in enumerate(sources, 1):
            if files := files_in(source):
                yield from ((str(path), check(path, in_folder=True)) for path in files)
            else:
                yield f"document {place}" if isinstance(source, Mapping) else os.fspath(source), check(source)

    with verifiers:
        if isinstance(receipt, str | os.PathLike | Mapping):
            return join([*each([receipt])]) if files_in(receipt) else check(receipt)
        if not receipt:
            raise InputError("the list is empty, so there is nothing to verify")
        return join([*each(receipt)])


def why_unknown(settings: Settings, receipt_id: str, offline: bool = False) -> str:
    """Why neither the service nor this machine has a receipt, and what to do."""
    state = Outbox(settings).state(receipt_id)
    if state == "waiting":
        return "that snapshot still waits in the outbox: run `nukez flush`"
    if state == "excluded":
        return (
            "that snapshot was never sent, since its project is excluded or outside the scope of `nukez init`"
        )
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
    return receipt.oev.entry.hex() in Erasures(settings).learn_entries(client, token)


def _several(values: str | Sequence[str] | None) -> Sequence[str]:
    return [values] if isinstance(values, str) else values or ()
