"""What can go wrong with a chain.

ChainError
├── Refused         the node understood the request and answered with an error
├── NoHistory       the node works, but doesn't keep what was asked for
├── Lagging         the node is behind the chain, so the same question may work later
└── Unreadable      a transaction is in a format that we can't parse

No message holds a node's URL, because URLs often hold an API key.
"""


class ChainError(Exception):
    """A node could not be asked, or its answer was of no use. It says nothing about the chain itself."""

    def __init__(self, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        """The seconds that the node asked us to wait, if it did."""


class Refused(ChainError):
    """The node answered with a JSON-RPC error."""

    def __init__(self, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.code = code


class NoHistory(ChainError):
    """The node has pruned, or never kept, the part of the past that was asked for."""


class Lagging(ChainError):
    """The node has not reached the block that was asked about."""

    def __init__(self, detail: str) -> None:
        super().__init__(f"the node is behind the chain ({detail}): try again later")


class Unreadable(ChainError):
    """The node has the transaction, but its format is newer than this release, or damaged."""
