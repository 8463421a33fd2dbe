"""What one verification believes. It comes from the user or from pins, never from the receipt."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from nukez_protocol import LogKey, ProtocolError, check_checkpoint
from nukez_protocol.receipt import Anchor
from nukez_protocol.signatures import normal_identity
from nukez_protocol.tokens import is_loopback

from ..errors import InputError, ServiceError
from ..home.settings import Settings
from ..service.client import ServiceClient
from .trust import Pins, SignerPin


def identities(texts: Sequence[str], flag: str) -> list[str]:
    try:
        return [normal_identity(text.strip()) for text in texts]
    except ProtocolError:
        raise InputError(f"{flag} must be an Ed25519 key in base58 or hex, or a 0x address") from None


@dataclass(frozen=True)
class Grounds:
    pins: Pins
    service: str | None
    """The service that was named. Without one, a key pinned for any service is believed."""
    signer: str | None
    named_signers: Sequence[str]
    rpc: Sequence[str]
    offline: bool

    def log_keys(self) -> list[LogKey]:
        return self.pins.log_keys(self.service)

    def knows_log(self, note: str) -> bool:
        """Whether some trusted key should have signed the note, so that it is a fault if none did."""
        keys = self.log_keys()
        if self.service or self.pins.named_key:
            return bool(keys)
        return any(key.origin in note.split() for key in keys)

    def services(self, key: LogKey | None) -> list[str]:
        """Those whose anchor signers speak for the log of `key`."""
        if self.service:
            return [self.service]
        return [pin.service for pin in self.pins.log_pins() if pin.key == key]

    def signer_pins(self, key: LogKey | None) -> list[SignerPin]:
        return [pin for service in self.services(key) for pin in self.pins.signer_pins(service)]

    def trusts(self, key: LogKey | None, anchor: Anchor) -> bool:
        if self.named_signers:
            return anchor.signer in self.named_signers
        return any((pin.chain, pin.signer) == (anchor.chain, anchor.signer) for pin in self.signer_pins(key))

    def how_to_trust(self, key: LogKey | None) -> str:
        if self.named_signers or not (services := self.services(key)):
            return "name it with --anchor-signer, if the operator confirms it"
        return f"run `nukez trust {services[0]}`, if the operator confirms it"

    def first_uses(self, key: LogKey, anchors: Sequence[Anchor]) -> Iterator[str]:
        """Each key that the result rests on and that nobody has confirmed."""
        pins = [pin for pin in self.pins.log_pins(self.service) if pin.key == key]
        if not self.pins.named_key and all(pin.first_use for pin in pins):
            yield f"The log key {key} was trusted on first use, from {pins[0].service}."
        used = set() if self.named_signers else {(anchor.chain, anchor.signer) for anchor in anchors}
        for pin in self.signer_pins(key):
            if pin.first_use and (pin.chain, pin.signer) in used:
                yield f"The anchor signer {pin.signer} was trusted on first use, from {pin.service}."

    def meet_for_file(self, settings: Settings, note: str) -> None:
        """A file names no service. Meet the configured one if no pinned key signed it."""
        try:
            services = self.services(check_checkpoint(note, self.log_keys())[1])
        except ProtocolError:
            services = []
        all_named = bool(self.pins.named_key and self.named_signers)
        for service in services or [settings.url]:
            # A local service's node can move to another port; a remote one has only its keys to tell.
            if is_loopback(service) or not (all_named or self.pins.signer_pins(service)):
                with (
                    suppress(ServiceError),
                    ServiceClient(replace(settings, url=service).service_url()) as client,
                ):
                    self.pins.meet(client)
