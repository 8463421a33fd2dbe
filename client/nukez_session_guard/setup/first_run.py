"""The steps of `nukez init` that are no other command's."""

import os

from ..errors import ServiceError
from ..home.settings import Settings, save_settings
from ..locker.outbox import Outbox
from ..locker.streams import Streams
from ..service.client import ServiceClient
from ..signing.handler import SigningHandler
from ..verification.trust import Pins

_PATIENCE_SECONDS = 10.0


def remember(settings: Settings, *, url_given: bool) -> None:
    """Save what hooks need, since they don't get the shell's variables. NUKEZ_KEY is never saved."""
    chosen = url_given or os.environ.get("NUKEZ_URL", "").strip()
    save_settings(
        settings.home,
        **({"url": settings.url} if chosen else {}),
        allow_http=settings.allow_http or None,
        project=settings.project,
        log_key=settings.log_key,
        key_file=str(settings.key_file) if settings.key_file else None,
    )


def meet_service(settings: Settings, signer: SigningHandler) -> ServiceError | None:
    """Try the service and our locker there, and put what its log lacks back in the outbox.

    Returns why the service can't be used now. One that signs with a key that we don't trust raises.
    """
    pins, signed = Pins(settings), Streams(settings)
    if not pins.log_pins(settings.url):  # never met, so it has nothing of ours, even if it is down now
        Outbox(settings).queue_all_again()
    try:
        with ServiceClient(settings.service_url(), within=_PATIENCE_SECONDS) as client:
            key = pins.current_key(client)
            anywhere = {each.receipt_id for each in signed.furthest(signer.identity, attested=True)}
            if anywhere != {each.receipt_id for each in signed.furthest(signer.identity, log_key=key)}:
                Outbox(settings).queue_all_again()
            client.projects(signer.locker_id, signer.read_token(client.url))
    except ServiceError as error:
        return error
    return None
