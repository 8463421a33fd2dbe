"""The steps of `nukez init` that are no other command's."""

from collections.abc import Collection

from ..errors import ServiceError
from ..home.settings import Settings, save_settings
from ..locker.consent import Consent
from ..locker.erasures import Erasures
from ..locker.outbox import Outbox
from ..service.client import ServiceClient
from ..signing.handler import SigningHandler
from ..verification.trust import Pins

_PATIENCE_SECONDS = 10.0


def remember(settings: Settings) -> None:
    """Save what hooks need, since they don't get the shell's variables. NUKEZ_KEY is never saved."""
    save_settings(
        settings.home,
        url=settings.url if settings.url_named else None,
        allow_http=settings.allow_http or None,
        project=settings.project,
        log_key=settings.log_key,
        key_file=str(settings.key_file) if settings.key_file else None,
    )


def meet_service(
    settings: Settings, signer: SigningHandler, scope: Collection[str] | None
) -> ServiceError | None:
    """Try the service, record the consent to `scope`, and put what its log lacks of that in the outbox.

    Returns why the service can't be used now. One that signs with a key that we don't trust raises.
    """
    pins, failure = Pins(settings), None
    key = next(reversed(pins.log_keys(settings.url)), None)  # the newest that we know, in case it is down
    try:
        with ServiceClient(settings.service_url(), within=_PATIENCE_SECONDS) as client:
            key = pins.current_key(client)
            Erasures(settings).learn(client, signer, key)  # before anything is signed and numbered
    except ServiceError as error:
        failure = error
    Consent(settings).agree(scope)
    Outbox(settings).claim(again=True, unless_in=key)
    return failure
