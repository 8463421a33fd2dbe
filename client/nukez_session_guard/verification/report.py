"""The outcome of verifying: each check, and what was proved, which is often less than people assume."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from nukez_chain.networks import NETWORKS

from ..errors import NotInstalledError, ServiceError, VerificationError
from .anchors import ConfirmedAnchor, chain_name

Status = Literal["passed", "failed", "not_checked"]

CHECKS = ("content_hash", "signature", "receipt_id", "checkpoint", "inclusion", "consistency", "anchor")
EXIT_STATUS: dict[Status, int] = {"passed": 0, "failed": 1, "not_checked": 3}

_NAME_THE_SIGNER = "Anyone can make a key: name the one that you expect with --signer."


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    detail: str


class NotChecked(Exception):
    """A check can't be made. The message says why."""


class Checklist(list[Check]):
    @contextmanager
    def step(self, name: str, *, only_failure: bool = False) -> Iterator[Callable[[str], None]]:
        """Record one check. The block raises, or calls the function that it is given with what it found."""
        try:
            yield lambda detail: self.append(Check(name, "passed", detail))
        except VerificationError as error:
            self.append(Check(name, "failed", error.detail))
        except (NotChecked, NotInstalledError, ServiceError) as error:
            if not only_failure:
                self.append(Check(name, "not_checked", str(error)))


@dataclass(frozen=True)
class Verification:
    """What `verify` found. It is true only if every check passed."""

    checks: tuple[Check, ...]
    notes: tuple[str, ...] = ()
    signer: str | None = None
    snapshot: dict[str, Any] | None = None
    """With `signer`, None if a check failed, or if the signature could not be checked."""
    anchored_at: int | None = None
    """The earliest time that a chain gave, in Unix seconds."""
    record: dict[str, Any] | None = None
    """In place of `snapshot`, for the receipt of a record."""

    @property
    def result(self) -> Status:
        return overall(self.checks)

    def __bool__(self) -> bool:
        return self.result == "passed"

    def to_dict(self) -> dict[str, Any]:
        checks = [asdict(check) for check in self.checks]
        return {"result": self.result, **vars(self), "checks": checks, "notes": list(self.notes)}


def overall(checks: Sequence[Check]) -> Status:
    statuses = {check.status for check in checks}
    if "failed" in statuses:
        return "failed"
    return "passed" if statuses == {"passed"} else "not_checked"


def earliest_time(confirmed: Sequence[ConfirmedAnchor]) -> int | None:
    return min((each.block_time for each in confirmed if each.block_time is not None), default=None)


def describe(
    signer: str, named: bool, snapshot: dict[str, Any], confirmed: Sequence[ConfirmedAnchor]
) -> Iterator[str]:
    """What the checks that passed amount to."""
    yield f"{signer} signed session {snapshot['session_id']} of project {snapshot['project_id']}."
    if not named:
        yield _NAME_THE_SIGNER
    yield from _times(snapshot["timestamp"], earliest_time(confirmed))
    if snapshot.get("backfilled") is True:
        yield "The snapshot is backfilled: it was made later, from a transcript."
    if snapshot.get("final") is not True:
        yield "The snapshot is not marked final, so it may be partial: the session may have gone on."
    yield from _witnesses(confirmed)
    yield "A receipt doesn't prove that the numbers in a snapshot are true."


def describe_record(
    signer: str, named: bool, record: dict[str, Any], confirmed: Sequence[ConfirmedAnchor]
) -> Iterator[str]:
    """As `describe`, for a record."""
    yield f"{signer} signed a record that {_act(record)}, for {record['audience']}."
    if not named:
        yield _NAME_THE_SIGNER
    if (proved := earliest_time(confirmed)) is not None:
        yield f"The chain shows it existed by {_moment(proved)}."
    yield from _witnesses(confirmed)
    if "team" in record:
        yield "One record doesn't show that its signer had the right: `nukez team list` checks a roster."


def _act(record: dict[str, Any]) -> str:
    acts = {
        "found": "founds the team {name}",
        "invite": "invites {member} to {team} as {role}",
        "join": "joins {team}",
        "share": "changes what it shares with {team}",
        "remove": "removes {key} from {team}",
        "retire": "retires its key",
        "erase": "erases {count} snapshot(s)",
    }
    return acts[record["kind"]].format(**record, count=len(record.get("entries", ())))


def _witnesses(confirmed: Sequence[ConfirmedAnchor]) -> Iterator[str]:
    for chain, local in dict.fromkeys((each.anchor.chain, each.local) for each in confirmed):
        if chain not in NETWORKS:
            yield f"{chain_name(chain)} is no public network: a local chain is no independent witness."
            continue
        if NETWORKS[chain].test:
            yield f"{chain_name(chain)} is a test network, which can be erased."
        if local:
            yield f"{chain_name(chain)} was read from a local node: a local chain is no independent witness."


def _times(claimed: float, proved: int | None) -> Iterator[str]:
    chain = "No chain gave a time" if proved is None else f"The chain shows it existed by {_moment(proved)}"
    yield f"The signer claims the time {_moment(claimed)}. {chain}."
    if proved is not None and claimed > proved + 300:
        yield "The time claimed is later than the chain's, so it can't be right."


def _moment(seconds: float) -> str:
    try:
        return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"
    except (ValueError, OverflowError, OSError):
        return f"{seconds:.6g} (Unix seconds)"
