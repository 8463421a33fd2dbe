"""The chains that the settings name, and the keys that pay on them."""

import re
import secrets
from dataclasses import dataclass, field
from pathlib import Path

from nukez_chain.monad_writer import MonadWriter
from nukez_chain.networks import NETWORKS
from nukez_chain.solana_writer import SolanaWriter
from nukez_chain.writer import ChainWriter
from nukez_protocol.tokens import is_loopback

from ..errors import SetupError
from ..keys import load_ed25519_seed, read_key_file
from ..settings import Settings

SOLANA, MONAD = "solana", "eip155"
NAMES = {SOLANA: "Solana", MONAD: "Monad"}

_SECP256K1_ORDER = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141


@dataclass(frozen=True)
class Target:
    """A node to anchor through. Only the node can say which chain it serves."""

    namespace: str
    url: str = field(repr=False)
    key_file: Path
    generates_key: bool
    interval: float
    public_url: str | None = None
    """Set for a local chain, and the only URL that may be shown."""

    @property
    def name(self) -> str:
        return NAMES[self.namespace]

    def is_test(self, chain: str) -> bool:
        """Whether the chain's coins are free and its past may be erased."""
        if chain in NETWORKS:
            return NETWORKS[chain].test
        return self.public_url is not None or is_loopback(self.url)

    def describe(self, chain: str) -> str:
        if self.public_url:
            return f"a local {self.name} chain at {self.public_url}"
        return NETWORKS[chain].name if chain in NETWORKS else chain

    def open_writer(self) -> ChainWriter:
        if self.namespace == SOLANA:
            seed = load_ed25519_seed(self.key_file, create=self.generates_key)
            return SolanaWriter(self.url, seed)
        return MonadWriter(self.url, self._secp256k1_key())

    def _secp256k1_key(self) -> bytes:
        generate = (lambda: f"0x{secrets.token_hex(32)}") if self.generates_key else None
        digits = read_key_file(self.key_file, generate).removeprefix("0x")
        if not re.fullmatch("[0-9a-fA-F]{64}", digits) or not 0 < int(digits, 16) < _SECP256K1_ORDER:
            raise SetupError(
                f"{self.key_file} is not a Monad key: it must hold a private key as 64 hex digits"
            )
        return bytes.fromhex(digits)


def embedded_folder(settings: Settings) -> Path:
    return settings.data_dir / "chain"


def configured_targets(settings: Settings, embedded_url: str | None) -> list[Target]:
    """`embedded_url` stands in for Solana's node when the settings name none."""
    intervals = settings.anchor_intervals
    targets = []
    if url := settings.solana_rpc_url or embedded_url:
        public = settings.solana_public_rpc_url if settings.solana_rpc_url else embedded_url
        key = settings.solana_key_file or settings.data_dir / "solana-payer.json"
        targets.append(Target(SOLANA, url, key, settings.solana_key_file is None, intervals[SOLANA], public))
    if url := settings.monad_rpc_url:
        key = settings.monad_key_file or settings.data_dir / "monad-payer.txt"
        targets.append(Target(MONAD, url, key, settings.monad_key_file is None, intervals[MONAD]))
    return targets
