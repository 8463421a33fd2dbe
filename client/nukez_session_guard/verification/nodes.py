"""Which node is asked about a chain."""

from collections.abc import Iterable, Sequence

from nukez_chain import ChainError, ChainReader
from nukez_chain.networks import PUBLIC_NODES, node_url
from nukez_chain.nodes import open_reader
from nukez_chain.rpc import check_url
from nukez_protocol.tokens import is_loopback

from ..errors import InputError
from .trust import SignerPin


def check_node_urls(urls: Iterable[str]) -> None:
    try:
        for url in urls:
            check_url(node_url(url))
    except ChainError as error:
        raise InputError(f"--rpc can't be used: {error}") from None


class Nodes:
    """One that the user named; else that of a service on this machine; else the chain's public one."""

    def __init__(self, named: Sequence[str], pins: Iterable[SignerPin], patience: float = 20.0) -> None:
        """`patience` is how many seconds a request waits for a rate limit to pass."""
        self._patience = patience
        self._unopened = list(named)
        self._defaults = PUBLIC_NODES | {pin.chain: pin.rpc_url for pin in pins if pin.rpc_url}
        self._readers: dict[str, ChainReader] = {}
        self._named_trouble: ChainError | None = None
        self.local: set[str] = set()
        """The chains that were read from a node on this machine."""

    def named_chains(self) -> list[str]:
        """The chains of the named nodes that answer. Ask before any `reader`."""
        while self._unopened:
            self._open_named()
        return list(self._readers)

    def reader(self, chain: str) -> ChainReader:
        while chain not in self._readers and self._unopened:
            self._open_named()
        # The named node that is down may be this chain's, and then no other may stand in for it.
        if chain not in self._readers and self._named_trouble:
            raise ChainError(f"--rpc: {self._named_trouble}")
        if chain not in self._readers and chain in self._defaults:
            self._open(self._defaults[chain])
        if chain not in self._readers:
            raise ChainError("no node of this chain is known: name one with --rpc")
        return self._readers[chain]

    def _open_named(self) -> None:
        try:
            self._open(self._unopened.pop(0))
        except ChainError as error:
            self._named_trouble = error

    def _open(self, url: str) -> None:
        reader = open_reader(url, patience=self._patience)
        if self._readers.setdefault(reader.chain, reader) is not reader:
            reader.close()
        elif is_loopback(url):
            self.local.add(reader.chain)

    def close(self) -> None:
        for reader in self._readers.values():
            reader.close()
