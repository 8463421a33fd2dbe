"""What the checks that passed amount to, in words. A note changes no check and no exit status."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from nukez_analysis.snapshot import BehavioralSnapshot
from nukez_analysis.words import count
from nukez_chain.networks import NETWORKS

from ..home.dates import NO_SECONDS_FROM
from .anchors import ConfirmedAnchor, chain_name

CLOCK_SKEW_SECONDS = 300
ANYONE_CAN_SIGN = "Anyone can make a key: name the one that you expect with --signer."
NUMBERS_UNPROVED = "A receipt doesn't prove that the numbers in a snapshot are true."

_CONTRADICTS = "The snapshot contradicts itself:"
# Another client may round a ratio to one decimal, and a share to two.
_RATIO_SLACK, _SHARE_SLACK = 0.051, 0.0051


def describe_snapshot(signer: str, snapshot: Mapping[str, Any], anchored_at: int | None) -> Iterator[str]:
    yield f"{signer} signed session {snapshot['session_id']} of project {snapshot['project_id']}."
    yield from _contents(BehavioralSnapshot.from_dict(snapshot))
    yield from snapshot_notes(snapshot, anchored_at)
    yield f"The signer claims the time {_moment(snapshot['timestamp'])}. {_existed_by(anchored_at)}"
    if snapshot.get("backfilled") is True:
        yield "The snapshot is backfilled: it was made later, from a transcript."
    if snapshot.get("final") is not True:
        yield "The snapshot is not marked final, so it may be partial: the session may have gone on."


def describe_record(signer: str, record: Mapping[str, Any], anchored_at: int | None) -> Iterator[str]:
    yield f"{signer} signed a record that {_act(record)}, for {record['audience']}."
    yield _existed_by(anchored_at)
    if "team" in record:
        yield "One record doesn't show that its signer had the right: `nukez team list` checks a roster."


def snapshot_notes(snapshot: Mapping[str, Any], anchored_at: int | None) -> list[str]:
    """Why a snapshot can't be right, though it was signed. The receipt page tests for the same."""
    changes, notes = snapshot["total_edits"] + snapshot["total_writes"], []
    if snapshot["total_reads"] + snapshot["total_greps"] + changes > snapshot["total_tool_calls"]:
        notes.append(f"{_CONTRADICTS} it has more reads, searches, edits and writes than tool calls.")
    if snapshot["edits_without_prior_read"] > changes:
        notes.append(f"{_CONTRADICTS} it has more blind edits than edits and writes.")
    if wrong := _wrong_ratios(snapshot, changes):
        notes.append(f"{_CONTRADICTS} its counts don't give its {', '.join(wrong)}.")
    if snapshot["timestamp"] >= NO_SECONDS_FROM:
        notes.append("The snapshot's timestamp is not a time in seconds.")
    if anchored_at is not None and snapshot["timestamp"] > anchored_at + CLOCK_SKEW_SECONDS:
        notes.append("The snapshot's timestamp is later than the chain's time for its anchor.")
    return notes


def chain_notes(confirmed: Sequence[ConfirmedAnchor]) -> Iterator[str]:
    for chain, local in dict.fromkeys((each.anchor.chain, each.local) for each in confirmed):
        if chain not in NETWORKS:
            yield f"{chain_name(chain)} is no public network: a local chain is no independent witness."
            continue
        if NETWORKS[chain].test:
            yield f"{chain_name(chain)} is a test network, which can be erased."
        if local:
            yield f"{chain_name(chain)} was read from a local node: a local chain is no independent witness."


def _act(record: Mapping[str, Any]) -> str:
    acts = {
        "found": "founds the team {name}",
        "invite": "invites {member} to {team} as {role}",
        "join": "joins {team}",
        "share": "changes what it shares with {team}",
        "remove": "removes {key} from {team}",
        "retire": "retires its key",
        "inherit": "names the keys that it replaced",
        "plan": "fixes its plan number {number}, a trial of {runs} runs with the hash {hash}",
        "erase": "erases {snapshots}",
    }
    return acts[record["kind"]].format(**record, snapshots=count(len(record.get("entries", ())), "snapshot"))


def _contents(snapshot: BehavioralSnapshot) -> Iterator[str]:
    name, version, model = (snapshot.agent.get(key, "")[:100] for key in ("name", "version", "model"))
    yield f"Agent: {f'{name} {version}'.strip() or 'not named'}. Model: {model or 'not named'}."
    yield (
        f"{count(snapshot.total_tool_calls, 'tool call')}: {count(snapshot.total_reads, 'read')}, "
        f"{count(snapshot.total_greps, 'search')}, {count(snapshot.total_edits, 'edit')} and "
        f"{count(snapshot.total_writes, 'write')}. {count(snapshot.edits_without_prior_read, 'blind edit')}, "
        f"{count(snapshot.total_interrupts, 'interrupt')}."
    )


def _wrong_ratios(snapshot: Mapping[str, Any], changes: int) -> list[str]:
    reads, files = snapshot["total_reads"], snapshot.get("files_changed")
    ratios = {
        "read_edit_ratio": (reads, snapshot["total_edits"], _RATIO_SLACK),
        "research_mutation_ratio": (reads + snapshot["total_greps"], changes, _RATIO_SLACK),
        "blind_edit_rate": (snapshot["edits_without_prior_read"], changes, _SHARE_SLACK),
        "write_pct_of_mutations": (snapshot["total_writes"], changes, _SHARE_SLACK),
        "thrash_rate": (
            snapshot["files_edited_3plus_times"],
            files if type(files) is int else 0,
            _SHARE_SLACK,
        ),
        "interrupt_rate_per_1k": (
            1000 * snapshot["total_interrupts"],
            snapshot["total_tool_calls"],
            _RATIO_SLACK,
        ),
    }
    return [
        field
        for field, (above, below, slack) in ratios.items()
        if below > 0 and abs(snapshot[field] - above / below) > slack
    ]


def _existed_by(proved: int | None) -> str:
    return "No chain gave a time." if proved is None else f"The chain shows it existed by {_moment(proved)}."


def _moment(seconds: float) -> str:
    try:
        return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"
    except (ValueError, OverflowError, OSError):
        return f"{seconds:.6g} (Unix seconds)"
