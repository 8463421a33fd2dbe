import json
import time
from typing import Annotated

import typer

from ..home.settings import load_settings
from ..monitor.rounds import Monitor, Round
from ..verification.nodes import check_node_urls
from ..verification.report import EXIT_STATUS
from ..verification.trust import Pins
from ..verification.trusted_keys import identities
from .options import AnchorSignerOption, LogKeyOption, RpcOption
from .terminal import JsonOption, UrlOption, complain, say
from .verify import show_checks


def command(
    once: Annotated[
        bool, typer.Option("--once", help="Check once, and exit as `nukez verify` does.")
    ] = False,
    interval: Annotated[
        float,
        typer.Option("--interval", metavar="SECONDS", min=0.1, max=86400, help="The pause between rounds."),
    ] = 60.0,
    url: UrlOption = None,
    log_key: LogKeyOption = None,
    anchor_signers: AnchorSignerOption = None,
    rpc: RpcOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check that all a service has signed and anchored is one history. Exits 1 when it is not."""
    settings = load_settings(url=url)
    check_node_urls(rpc or ())
    signers = identities(anchor_signers or (), "--anchor-signer")
    monitor = Monitor(settings, Pins(settings, log_key), signers, rpc or (), complain)
    last = None
    while True:
        found = monitor.round()
        if found != last:
            _show(found, as_json, heading=not once)
        if once or found.result == "failed":
            raise typer.Exit(EXIT_STATUS[found.result])
        last = found
        time.sleep(interval)


def _show(found: Round, as_json: bool, heading: bool) -> None:
    if as_json:
        print(json.dumps(found.to_dict()), flush=True)  # one line a round
        return
    if heading:
        say(time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime()))
    show_checks(found.checks)
    say(*found.notes, *(f"Evidence: {path}" for path in found.evidence))
