"""Writing and reading anchors on Solana and Monad, and a Solana chain to embed."""

from .errors import ChainError
from .reader import ChainReader, Transaction

__all__ = ["ChainError", "ChainReader", "Transaction"]
