"""Reading from a service without raising, and telling one that is down from one that lies."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Struct

from ..errors import InputError, ServiceError, UntrustedKeyError, VerificationError
from ..home.settings import Settings
from ..verification.trust import Pins

# The HTTP client loads on first use: most who import this module never leave the disk.
if TYPE_CHECKING:
    from ..service.client import ServiceClient


class FetchResult(Struct, frozen=True):
    outage: str | None = None  # why the service could not be read
    misbehavior: tuple[str, ...] = ()  # what it was caught at

    @property
    def warnings(self) -> tuple[str, ...]:
        return (self.outage,) if self.outage else self.misbehavior


def has_service(settings: Settings) -> bool:
    """False for a user who never named or met one. Its absence is then no fault."""
    return settings.url_named or bool(Pins(settings).log_pins(settings.url))


def attempt(
    settings: Settings,
    seconds: float,
    read: Callable[["ServiceClient"], tuple[str, ...] | None],
    patience: float = 0.0,
) -> FetchResult:
    """Run `read`, which returns any misbehavior that it found."""
    from ..service.client import ServiceClient

    try:
        with ServiceClient(settings.service_url(), within=seconds, patience=patience) as client:
            return FetchResult(misbehavior=read(client) or ())
    except UntrustedKeyError as error:
        return FetchResult(misbehavior=(error.detail,))
    except VerificationError as error:
        return FetchResult(misbehavior=(f"{settings.url} gave an answer that does not verify: {error}",))
    except (ServiceError, InputError) as error:
        return FetchResult(outage=str(error))
