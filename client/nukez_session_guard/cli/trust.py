from typing import Annotated, Any

import typer

from ..errors import UntrustedKeyError
from ..home.settings import load_settings
from ..service.client import ServiceClient
from ..verification.anchors import chain_name
from ..verification.trust import Pins
from .terminal import JsonOption, complain, say, say_json


def command(
    url: Annotated[
        str | None, typer.Argument(metavar="[URL]", help="The service. Default: the configured one.")
    ] = None,
    only_list: Annotated[bool, typer.Option("--list", help="Show the pins, and change nothing.")] = False,
    log_key: Annotated[
        str | None, typer.Option("--log-key", metavar="KEY", help="Trust it only if this is its log key.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Trust the keys that a service has now. Keys trusted before stay, so old receipts still verify."""
    settings = load_settings(url=url)
    pins = Pins(settings, log_key)
    service = None if only_list and not url else settings.url
    before = {row["key"] + row["chain"] for row in _rows(pins, service)}
    if not only_list:
        with ServiceClient(settings.service_url(), patience=10) as client:
            document = client.well_known()
        try:
            if pins.named_key:
                pins.require_trusted(settings.url, document)
        except UntrustedKeyError as error:
            complain(f"nukez: nothing was pinned: {error.detail}")
            raise typer.Exit(1) from None
        pins.accept(settings.url, document)
    rows = [{**row, "new": row["key"] + row["chain"] not in before} for row in _rows(pins, service)]
    if as_json:
        say_json({"pins": rows})
        return
    for shown in dict.fromkeys(row["service"] for row in rows):
        say(shown)
        for row in (row for row in rows if row["service"] == shown):
            where = f" on {chain_name(row['chain'])}" if row["chain"] else ""
            how = "new" if row["new"] else "trusted on first use" if row["first_use"] else "trusted"
            say(f"  {row['kind'].replace('_', ' '):13}  {row['key']}{where}  ({how})")
    if not rows:
        say("No keys are pinned.")


def _rows(pins: Pins, service: str | None) -> list[dict[str, Any]]:
    logs = pins.log_pins(service)
    rows = [(pin.service, "log_key", str(pin.key), "", pin.first_use) for pin in logs]
    for each in dict.fromkeys(pin.service for pin in logs):
        rows += [
            (each, "anchor_signer", pin.signer, pin.chain, pin.first_use) for pin in pins.signer_pins(each)
        ]
    return [dict(zip(("service", "kind", "key", "chain", "first_use"), row, strict=True)) for row in rows]
