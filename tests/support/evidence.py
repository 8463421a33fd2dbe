"""Sessions of two models, and evidence files about them."""

import json
import shlex
import time

from .machines import CAREFUL, DAY, HASTY, daily

QUESTION = ("model=careful", "model=hasty")


def with_ratios(snapshot):
    """With the ratios that its counts give."""
    reads, edits, writes = (snapshot[f"total_{name}"] for name in ("reads", "edits", "writes"))
    return snapshot | {
        "read_edit_ratio": round(reads / edits, 2),
        "research_mutation_ratio": round((reads + snapshot["total_greps"]) / (edits + writes), 2),
        "blind_edit_rate": round(snapshot["edits_without_prior_read"] / (edits + writes), 4),
        "write_pct_of_mutations": round(writes / (edits + writes), 4),
    }


def two_models(count=22, **changes):
    """A careful session a day, and then a hasty one a day until last week."""
    last = time.time() - 7 * DAY
    changes = {"final": True} | changes
    sessions = daily(CAREFUL, count, last - count * DAY, **changes) + daily(HASTY, count, last, **changes)
    return [with_ratios(each) for each in sessions]


def snapshots_in(document):
    return [json.loads(each["signed_snapshot"]) for each in document["receipts"]]


def flags_of(command):
    """The options of a printed `nukez verify FILE …`."""
    return shlex.split(command)[3:]
