"""How this client was installed, so that a message can give the command that adds what it lacks.

The project is on no registry. So every command names the folder or the git URL that this copy came from.
"""

import json
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import NotInstalledError

if TYPE_CHECKING:
    from importlib.metadata import Distribution

_LIGHT, _FULL = "nukez-client", "nukez-agent"


def version() -> str:
    return _distribution().version


def require_service(purpose: str) -> None:
    if find_spec("nukez_agent") is None:
        source = _source(full=True)
        replace = f"{_tool()} uninstall {_LIGHT} && {_tool()} install {shlex.quote(source or '.')}"
        raise NotInstalledError(
            f"{purpose} needs the service, and this is the client alone. Replace it with the full "
            f"{_FULL}{_where(source)}: {replace}"
        )


def without_secp256k1() -> NotInstalledError:
    source = _source(full=False)
    requirement = f"{_LIGHT}[secp256k1] @ {source}" if source else "./client[secp256k1]"
    force = " --force" * (_tool() == "pipx")
    return NotInstalledError(
        f"secp256k1 keys need an extra that is not installed. Add it{_where(source)}: "
        f"{_tool()} install{force} {shlex.quote(requirement)}"
    )


def public_source() -> str | None:
    """The client's git URL, if this copy came from one that another machine can fetch."""
    source = _source(full=False)
    return source if source and source.startswith("git+https://") else None


def _distribution() -> "Distribution":
    from importlib.metadata import distributions  # slow to load, and most commands never ask

    return next(found for name in (_FULL, _LIGHT) for found in distributions(name=name))


def _source(*, full: bool) -> str | None:
    """The URL of the client's folder, or of the whole project's. None if it came from a wheel."""
    origin = json.loads(_distribution().read_text("direct_url.json") or "{}")
    if "vcs_info" in origin:
        return f"git+{origin['url']}@{origin['vcs_info']['commit_id']}" + "#subdirectory=client" * (not full)
    if "dir_info" in origin:
        return str(origin["url"]).rstrip("/").removesuffix("/client") + "/client" * (not full)
    return None


def _where(source: str | None) -> str:
    return "" if source else ", in a clone of the repository"


def _tool() -> str:
    if Path(sys.prefix, "pipx_metadata.json").exists():
        return "pipx"
    if Path(sys.prefix, "uv-receipt.toml").exists():
        return "uv tool"
    by_uv = (_distribution().read_text("INSTALLER") or "").strip() == "uv"
    return "uv pip" if by_uv else f"{shlex.quote(sys.executable)} -m pip"
