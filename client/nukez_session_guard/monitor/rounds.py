"""One round of the monitor: gather what the operator signed, rebuild the log, and hold the one to the other.

Claims are gathered before the checkpoint is fetched, so an honest log covers them however fast it grows.
"""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from nukez_analysis.words import count
from nukez_chain import ChainError, ChainReader
from nukez_chain.networks import NETWORKS
from nukez_protocol import Checkpoint, LogKey
from nukez_protocol.checkpoint import read_checkpoint
from nukez_protocol.documents import WellKnown

from ..errors import ServiceError, VerificationError
from ..home.settings import Settings
from ..service.client import ServiceClient
from ..verification.anchors import chain_name
from ..verification.nodes import Nodes
from ..verification.proofs import check_log_signature
from ..verification.report import Check, Status, overall
from ..verification.trust import Pins
from .accounts import Account, NonceAccount
from .evidence import MisbehaviorFiles
from .rebuild import Mismatch, rebuild
from .store import Claim, LogStore

if TYPE_CHECKING:
    from nukez_chain.solana_reader import SolanaReader

_PATIENCE = 120.0  # seconds to wait for a rate limit to pass. Some providers count by the minute.


@dataclass
class Round:
    checks: list[Check] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    evidence: list[Path] = field(default_factory=list)

    @property
    def result(self) -> Status:
        return overall(self.checks)

    def to_dict(self) -> dict[str, Any]:
        return {"result": self.result, **asdict(self), "evidence": [str(path) for path in self.evidence]}


@dataclass(frozen=True)
class Monitor:
    settings: Settings
    pins: Pins
    anchor_signers: Sequence[str] = ()
    rpc: Sequence[str] = ()
    progress: Callable[[str], None] = lambda _: None

    def round(self) -> Round:
        with ServiceClient(self.settings.service_url(), timeout=30, patience=_PATIENCE) as client:
            key = next(reversed(self.pins.log_keys(client.url)), None)  # until the service names its own
            try:
                document = self.pins.meet(client)
                key = self.pins.require_trusted(client.url, document)
                found = _Inspection(self, client, document, key).run()
            except ServiceError as error:
                found = Round([Check("checkpoint", "not_checked", str(error))])
            except VerificationError as error:
                found = Round([Check(error.check, "failed", error.detail)])
        if key:
            _keep_failures(found, LogStore(self.settings.home, key))
        return found


def _keep_failures(found: Round, store: LogStore) -> None:
    """A failure stands until its check passes, so a service can't clear one by going silent."""
    for check in found.checks:
        if check.status == "failed":
            store.add_failure(check.name, check.detail, found.evidence)
    for name, detail, evidence in store.failures():
        result = overall([check for check in found.checks if check.name == name])
        if result == "passed":
            store.drop_failure(name)
        elif result == "not_checked":
            found.checks.append(Check(name, "failed", f"in an earlier round, {detail}"))
            found.evidence += [path for path in evidence if path not in found.evidence]


class _Inspection:
    def __init__(self, monitor: Monitor, client: ServiceClient, document: WellKnown, key: LogKey) -> None:
        self._monitor = monitor
        self._client = client
        self._document = document
        self._key = key
        self._store = LogStore(monitor.settings.home, self._key)
        self._evidence = MisbehaviorFiles(monitor.settings.home, client, self._key)
        self._notes: list[str] = []
        self._anchors = 0
        self._rebuilt_early = False

    def run(self) -> Round:
        pins, store = self._monitor.pins, self._store
        accounts = self._read_chains()
        if seen := pins.last_seen(self._key):
            store.add_claim(_checkpoint_claim(seen))
        held, claims = store.held(), store.claims()

        head, note = self._checkpoint()
        checks = [Check("checkpoint", "passed", f"signed by the log {head.origin}, for {head.size} entries")]
        checks.append(self._entries(head, note, *held))

        faults = self._settle([_checkpoint_claim(note), *claims], max(head.size, held[0]), note)
        agreed = Check("consistency", "passed", "every checkpoint seen is in that history")
        checks.append(faults.pop(None, agreed))
        checks += [_worse(check, faults.pop(account, None)) for account, check in accounts.items()]
        checks += faults.values()
        if not any(check.name == "anchor" for check in checks):
            checks.append(Check("anchor", "not_checked", "the service anchors on no chain"))
        elif head.size and not self._anchors and overall(checks[3:]) == "passed":
            checks[3:] = [Check("anchor", "not_checked", "no chain holds an anchor of this log yet")]
        if overall(checks[:3]) == "passed":
            pins.advance(self._key, seen, note)
        return Round(checks, self._notes, self._evidence.paths)

    def _checkpoint(self) -> tuple[Checkpoint, str]:
        note = self._client.checkpoint()
        head, _ = check_log_signature(note, [self._key])
        self._store.add_claim(_checkpoint_claim(note))  # so that a log that shows a fork can't take it back
        return head, note

    def _is_in_log(self, head: Checkpoint) -> bool:
        """Whether the entries give this root. Saying no is always safe: the anchor is then fetched."""
        if head.size > self._store.held()[0] and not self._rebuilt_early:
            self._rebuilt_early = True
            with suppress(ServiceError, VerificationError, Mismatch):  # `run` reports these
                rebuild(self._client, self._store, *self._checkpoint(), self._monitor.progress)
        return head.size <= self._store.held()[0] and self._store.tree(head.size).root() == head.root

    def _read_chains(self) -> dict[tuple[str, str], Check]:
        pinned = self._monitor.pins.signer_pins(self._client.url)
        advertised = [(each.chain, each.signer) for each in self._document.chains]
        trusted = [(pin.chain, pin.signer) for pin in pinned]
        named = self._monitor.anchor_signers
        with closing(Nodes(self._monitor.rpc, pinned, _PATIENCE)) as nodes:
            # The chain of a node that the user named is read even if the service keeps quiet about it.
            chains = nodes.named_chains()
            if named:
                trusted = _accounts([*(chain for chain, _ in (*trusted, *advertised)), *chains], named)
            else:
                unlisted = [chain for chain in chains if chain not in dict(advertised)]
                trusted += _accounts(unlisted, [pin.signer for pin in pinned])
            checks = {account: self._read_account(nodes, *account) for account in dict.fromkeys(trusted)}
        fix = "name it with --anchor-signer" if named else f"run `nukez trust {self._client.url}`"
        for chain, signer in advertised:
            detail = f"{chain_name(chain)}: the signer {signer[:64]} is not trusted: {fix}"
            checks.setdefault((chain, signer), Check("anchor", "not_checked", detail))
        return {account: check for account, check in checks.items() if check}

    def _read_account(self, nodes: Nodes, chain: str, signer: str) -> Check | None:
        name = chain_name(chain)
        try:
            account = self._account(nodes.reader(chain), signer)
        except ChainError as error:
            if chain in NETWORKS or any(
                each.active and each.chain == chain for each in self._document.chains
            ):
                return Check("anchor", "not_checked", f"{name}: {error}")
            self._notes.append(f"The local chain {name} is no longer in use, and was not read.")
            return None
        trouble = None
        # The chain is read even if the list can't be: a service must not hide a fork by failing.
        for step in account.steps(self._client):
            try:
                step()
            except (ChainError, ServiceError) as error:
                trouble = trouble or Check("anchor", "not_checked", f"{name}: {error}")
            except VerificationError as error:
                trouble = Check("anchor", "failed", f"the service lists a false anchor: {error.detail}")
        anchors = account.anchors()
        self._anchors += anchors
        self._notes += account.notes()
        found = f"{name}: that history holds the {count(anchors, 'anchor')} of {signer}"
        return trouble or Check("anchor", "passed", found)

    def _account(self, reader: ChainReader, signer: str) -> Account:
        if reader.chain.startswith("eip155:"):
            return NonceAccount(self._store, reader, signer, self._monitor.progress)
        from .solana import SolanaAccount  # Loads solders, which would slow the start of every command.

        solana = cast("SolanaReader", reader)
        return SolanaAccount(self._store, solana, signer, self._monitor.progress, self._is_in_log)

    def _entries(self, head: Checkpoint, note: str, held: int, held_note: str | None) -> Check:
        if head.size < held:
            finding = f"the log went backwards: it shows {head.size} entries, after it signed for {held}"
            self._evidence.save(f"backwards {held}", finding, {"checkpoint": note}, head.size, held_note)
            return Check("entries", "failed", finding)
        try:
            rebuild(self._client, self._store, head, note, self._monitor.progress)
        except ServiceError as error:
            return Check("entries", "not_checked", str(error))
        except Mismatch as error:
            size, earlier = self._store.held()
            self._evidence.save(f"entries {size}", str(error), {"checkpoint": earlier}, size, note)
            return Check("entries", "failed", str(error))
        return Check("entries", "passed", f"all {head.size} are rebuilt from the log's tiles")

    def _settle(
        self, claims: list[Claim], signed_size: int, note: str
    ) -> dict[tuple[str, str] | None, Check]:
        """Drop the claims that match. Returns the worst of the rest for each account, and for checkpoints."""
        held, held_note = self._store.held()
        faults: dict[tuple[str, str] | None, Check] = {}
        unmatched = set()
        for claim in claims:
            size, source = claim.head.size, claim.source
            if size <= held and self._store.tree(size).root() == claim.head.root:
                continue
            unmatched.add(claim.name)
            account = (source["chain"], source["signer"]) if "chain" in source else None
            if account in faults and faults[account].status == "failed":
                continue
            check = faults[account] = _fault(claim, held, signed_size)
            if check.status == "failed":
                self._evidence.save(
                    claim.name, check.detail, source, size, held_note if size <= held else note
                )
        self._store.drop_claims({claim.name for claim in claims} - unmatched)
        return faults


def _accounts(chains: Sequence[str], signers: Sequence[str]) -> list[tuple[str, str]]:
    """Each signer on each chain of its kind."""
    return [
        (chain, signer)
        for chain in chains
        for signer in signers
        if chain.startswith("eip155:") == signer.startswith("0x")
    ]


def _checkpoint_claim(note: str) -> Claim:
    head = read_checkpoint(note)
    return Claim(f"checkpoint {head.size} {head.root.hex()}", head, {"checkpoint": note})


def _fault(claim: Claim, held: int, signed_size: int) -> Check:
    size, source = claim.head.size, claim.source
    name, what = "consistency", "a checkpoint"
    if "chain" in source:
        name, what = "anchor", f"transaction {source['transaction']} on {chain_name(source['chain'])}"
    if size <= held:
        return Check(name, "failed", f"the log has forked: {what} has another root for {size} entries")
    if size > signed_size:
        return Check(name, "failed", f"{what} commits to {size} entries, but the log shows {signed_size}")
    return Check(name, "not_checked", f"{what} is of {size} entries, and only {held} could be rebuilt")


def _worse(check: Check, fault: Check | None) -> Check:
    return fault if fault and (fault.status == "failed" or check.status == "passed") else check
