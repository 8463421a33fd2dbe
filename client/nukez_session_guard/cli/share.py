import time
from typing import Annotated

import typer

from nukez_analysis.dates import day
from nukez_protocol.limits import MAX_TOKEN_SECONDS
from nukez_protocol.tokens import is_loopback

from ..fleet import team
from ..home.settings import load_settings
from ..signing.handler import require_key
from ..signing.keys import load_key
from .terminal import JsonOption, UrlOption, complain, say, say_json, say_result


def command(
    days: Annotated[
        int,
        typer.Option(min=1, max=MAX_TOKEN_SECONDS // 86400, metavar="N", help="How long the token works."),
    ] = 30,
    revoke: Annotated[
        bool, typer.Option("--revoke", help="End every token and dashboard link made so far.")
    ] = False,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print a token that lets a teammate read your locker."""
    settings = load_settings(url=url)
    if revoke:
        no_key = "there is no key here, so nothing to revoke: set NUKEZ_KEY_FILE or NUKEZ_HOME"
        team.revoke(settings, require_key(settings, no_key))
        ended = f"{settings.url} has ended every token and dashboard link that you made for it."
        say_result(as_json, {"revoked": True}, ended)
        return
    token, expires_at = team.share(settings, load_key(settings), days, time.time())
    if as_json:
        say_json({"token": token, "url": settings.url, "expires_at": expires_at})
        return
    say(token)
    complain(f"Until {day(expires_at)}, anyone who has this token can read your locker at {settings.url}.")
    complain("A teammate takes it with `nukez fleet add NAME`. `nukez share --revoke` ends it.")
    if is_loopback(settings.url):
        complain("That URL works only on this machine. For others, give --url the one that they reach.")
