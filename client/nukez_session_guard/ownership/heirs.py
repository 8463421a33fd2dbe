"""Acting for the keys that the present one has replaced."""

from pathlib import Path

from nukez_protocol.heirs import Will, sign_will
from nukez_protocol.limits import MAX_WILLS
from nukez_protocol.records import Inherit, Retire

from ..home.settings import Settings
from ..locker.former_keys import FormerKeys
from ..locker.records import SignedRecords
from ..signing.handler import SigningHandler
from ..signing.keys import read_key


def former_key_file(settings: Settings, identity: str) -> Path:
    return settings.home / "former-keys" / f"{identity}.json"


def load_former_key(settings: Settings, identity: str) -> SigningHandler | None:
    """None if this machine doesn't have it. A rotation with `--to` leaves it in key.json."""
    for path in (former_key_file(settings, identity), settings.home / "key.json"):
        if path.exists() and (key := read_key(path)).identity == identity:
            return SigningHandler(key)
    return None


def former_tokens(settings: Settings, identity: str, seconds: int) -> list[str | None]:
    """A read token of each former key. None for a key that is not here, or that retired with no heir."""
    records = SignedRecords(settings).all()
    with_heir = {each.signer for each in records if isinstance(each.act, Retire) and each.act.heir}
    keys = (
        load_former_key(settings, each) if each in with_heir else None
        for each in FormerKeys(settings.home).of(identity)
    )
    return [key.read_token(settings.url, seconds) if key else None for key in keys]


def line_behind(settings: Settings, identity: str) -> tuple[Will, ...]:
    """The wills that lead to this key, oldest first. A key that 0.2.0 replaced signs its own now."""
    line: tuple[Will, ...] = ()
    formers = FormerKeys(settings.home).of(identity)
    for record in SignedRecords(settings).all() if formers else ():
        if isinstance(record.act, Inherit) and record.signer == identity:
            line = record.act.line
    for former in reversed([each for each in formers if each not in {will.key for will in line}]):
        if key := load_former_key(settings, former):
            line = (sign_will(key, line[0].key if line else identity), *line)
    return line[-MAX_WILLS:]


def lines_by_key(settings: Settings, identity: str) -> dict[str, tuple[Will, ...]]:
    """Each former key, with the line that lets this one act for it. The line is empty if there is none."""
    line = line_behind(settings, identity)
    known = {will.key: line[at:] for at, will in enumerate(line)}
    return {former: known.get(former, ()) for former in FormerKeys(settings.home).of(identity)}
