"""The service's settings, from NUKEZ_* environment variables."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_data_path
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from nukez_chain.networks import node_url
from nukez_protocol.checkpoint import ORIGIN
from nukez_protocol.signatures import normal_identity
from nukez_protocol.tokens import audience, is_loopback

from .errors import SetupError


def _split(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _signers(value: object) -> object:
    return "anyone" if isinstance(value, str) and value.strip().lower() == "anyone" else _split(value)


def _origin(value: str) -> str:
    if not ORIGIN.fullmatch(value):
        raise ValueError("an origin is 1 to 100 printable ASCII characters, with no space or +")
    return value


def _node_url(value: str) -> str:
    from nukez_chain.transport import is_http_url  # Loads httpx, which few commands need.

    if not is_http_url(value):
        raise ValueError("a node's address must be a URL that starts with http:// or https://")
    return value


def _source_url(value: str) -> str:
    # The pages print it inside a command, for anyone to read.
    if not re.fullmatch(r"(https?://[\w.:-]+|ssh://[\w.:@-]+|file://)/[\w.~/@+-]+", value, re.ASCII):
        raise ValueError("write the address of a git repository, as https://HOST/PATH, with no password")
    return value


FilePath = Annotated[Path, AfterValidator(lambda path: Path(os.path.expanduser(path)).absolute())]
NodeUrl = Annotated[str, AfterValidator(_node_url)]
SolanaNodeUrl = Annotated[str, AfterValidator(node_url), AfterValidator(_node_url)]  # or `devnet`
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Audience = Annotated[str, AfterValidator(audience)]
Signers = frozenset[Annotated[str, AfterValidator(normal_identity)]]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="NUKEZ_", env_ignore_empty=True, str_strip_whitespace=True, frozen=True
    )

    data_dir: FilePath = Field(default_factory=lambda: user_data_path("nukez-agent", appauthor=False))
    database_url: str | None = Field(default=None, repr=False)

    log_key_file: FilePath | None = None
    log_origin: Annotated[str, AfterValidator(_origin)] | None = None

    solana_rpc_url: SolanaNodeUrl | None = Field(default=None, repr=False)
    solana_key_file: FilePath | None = None
    solana_public_rpc_url: NodeUrl | None = None
    monad_rpc_url: NodeUrl | None = Field(default=None, repr=False)
    monad_key_file: FilePath | None = None
    anchor_interval: Seconds | None = None

    public_url: Annotated[tuple[Audience, ...], NoDecode, BeforeValidator(_split)] = ()
    source_url: Annotated[str, AfterValidator(_source_url)] | None = None
    """The git repository from which the pages tell readers to get the client."""
    allowed_signers: Annotated[Signers | Literal["anyone"] | None, NoDecode, BeforeValidator(_signers)] = None
    published_on: str | None = None
    """The address that a container's port is published on. It decides who can connect, in place of --host."""
    rate_limit: float = Field(default=100, ge=0, allow_inf_nan=False)
    daily_quota: int = Field(default=256_000_000, ge=0)
    queue_limit: int = Field(default=10_000, ge=1)
    request_timeout: Seconds = 30
    connection_limit: int = Field(default=1000, ge=1)
    buffer_limit_mib: int = Field(default=64, ge=1)
    worker_timeout: Seconds = 10

    @property
    def anchor_intervals(self) -> dict[str, float]:
        """The seconds between anchors on each chain that is set up, by its CAIP-2 namespace."""
        embedded = not self.solana_rpc_url
        intervals = {"solana": self.anchor_interval or (1.0 if embedded else 30.0)}
        return intervals | ({"eip155": self.anchor_interval or 30.0} if self.monad_rpc_url else {})

    @property
    def named_signers(self) -> frozenset[str] | None:
        """Who may write to a closed service, besides those that `allow` adds. None if it is open."""
        return None if self.allowed_signers == "anyone" else self.allowed_signers

    def answers_to(self, url: str) -> bool:
        """Whether a token or a record that was signed for this audience is meant for this service."""
        return url in self.public_url if self.public_url else is_loopback(url)


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        first = error.errors()[0]  # its `input` may hold a password, so only the rule is shown
        rule = first["msg"].removeprefix("Value error, ")
        raise SetupError(f"NUKEZ_{str(first['loc'][0]).upper()} is not valid: {rule}") from None
