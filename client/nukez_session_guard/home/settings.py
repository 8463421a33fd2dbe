"""The client's settings: an argument, else the environment, else what `nukez init` saved.

They are saved because hooks don't get the shell's variables.
"""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from nukez_protocol import ProtocolError
from nukez_protocol.tokens import audience, is_loopback

from ..errors import InputError
from .damage import parsing
from .files import read_json, user_path, write_file
from .folder import home_folder

DEFAULT_URL = "http://127.0.0.1:8000"

_FILE = "settings.json"
_VERSION = 2

Agreements = dict[str, Literal["all"] | list[str]]
"""The projects that may go to each service, by its URL."""


@dataclass(frozen=True)
class Settings:
    home: Path
    url: str = DEFAULT_URL
    url_named: bool = False  # by the user, who may well name the default address
    allow_http: bool = False
    project: str | None = None
    log_key: str | None = None
    key_file: Path | None = None
    key: str | None = field(default=None, repr=False)
    needs_agreement: bool = False
    """Set by what records by itself, such as a hook. It sends nothing until the user has agreed."""

    def service_url(self) -> str:
        """The URL to dial. Plain http would show read tokens and receipt ids to the network."""
        if self.url.startswith("http:") and not is_loopback(self.url) and not self.allow_http:
            raise InputError(f"{self.url} is plain http: use https, or set NUKEZ_ALLOW_HTTP=1 to allow it")
        return self.url


def load_settings(
    *, url: str | None = None, home: Path | None = None, environ: Mapping[str, str] = os.environ
) -> Settings:
    home = home or Path(home_folder())
    saved = _read_saved(home)

    def setting(name: str) -> str | None:
        value = environ.get(f"NUKEZ_{name.upper()}", "").strip() or saved.get(name)
        return str(value) if value else None

    key_file, url = setting("key_file"), url or setting("url")
    return Settings(
        home=home,
        url=_base_url(url or DEFAULT_URL),
        url_named=bool(url),
        allow_http=(setting("allow_http") or "").lower() in ("1", "true", "yes"),
        project=setting("project"),
        log_key=setting("log_key"),
        key_file=user_path(key_file).absolute() if key_file else None,
        key=environ.get("NUKEZ_KEY", "").strip() or None,  # a secret, so never saved
    )


def save_settings(home: Path, **changes: str | bool | Agreements | list[str] | None) -> None:
    """Change saved settings: `agreed`, `withdrawn`, or the fields of `Settings`. None removes one."""
    merged = {"version": _VERSION, **_read_saved(home), **changes}
    kept = {name: value for name, value in merged.items() if value is not None}
    write_file(home / _FILE, json.dumps(kept, indent=2).encode() + b"\n")


def saved_agreements(home: Path, earlier_scopes: Callable[[], Agreements]) -> Agreements:
    """Version 1 noted none. Setting up saved it, and agreed to all that `earlier_scopes` didn't limit."""
    saved = _read_saved(home)
    if "agreed" not in saved and saved.get("version") == 1:
        return {_base_url(str(saved.get("url") or DEFAULT_URL)): "all", **earlier_scopes()}
    agreed = saved.get("agreed", {})
    with parsing(home / _FILE):
        if not isinstance(agreed, dict) or not all(
            each == "all" or _is_names(each) for each in agreed.values()
        ):
            raise InputError('"agreed" must give "all", or a list of projects, for each URL')
    return agreed


def saved_withdrawals(home: Path) -> list[str]:
    """The URLs whose agreement no longer stands."""
    withdrawn: list[str] = _read_saved(home).get("withdrawn", [])
    with parsing(home / _FILE):
        if not _is_names(withdrawn):
            raise InputError('"withdrawn" must be a list of URLs')
    return withdrawn


def _is_names(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


def _read_saved(home: Path) -> dict[str, Any]:
    path = home / _FILE
    with parsing(path):
        saved = read_json(path) if path.exists() else {}
        if not isinstance(saved, dict):
            raise InputError("it holds no JSON object")
    return saved


def _base_url(url: str) -> str:
    try:
        return audience(url)
    except ProtocolError as error:
        raise InputError(f"{url!r} is not a usable URL: {error}") from None
