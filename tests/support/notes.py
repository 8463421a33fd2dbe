"""Snapshots that contradict themselves or their anchor, and the notes that they get.

`nukez verify` and the receipt page are both held to these words.
"""

ANCHORED_AT = 1790000100

_CONTRADICTS = "The snapshot contradicts itself: "
_TOO_MANY = f"{_CONTRADICTS}it has more reads, searches, edits and writes than tool calls."
_TOO_BLIND = f"{_CONTRADICTS}it has more blind edits than edits and writes."
_NO_SECONDS = "The snapshot's timestamp is not a time in seconds."
_LATE = "The snapshot's timestamp is later than its anchor, so it can't be true."


def _not_given(fields):
    return f"{_CONTRADICTS}its counts don't give its {fields}."


# Changes to `samples.snapshot()`, and its notes if its earliest anchor's time is ANCHORED_AT.
CASES = [
    ({}, []),
    ({"total_tool_calls": 50, "read_edit_ratio": 3.3}, []),  # another client may round further
    ({"total_tool_calls": 49}, [_TOO_MANY]),
    ({"edits_without_prior_read": 11, "blind_edit_rate": 1.1}, [_TOO_BLIND]),
    ({"read_edit_ratio": 3.4}, [_not_given("read_edit_ratio")]),
    ({"research_mutation_ratio": 1e308}, [_not_given("research_mutation_ratio")]),
    (
        {"blind_edit_rate": 0.11, "write_pct_of_mutations": 10, "interrupt_rate_per_1k": 1},
        [_not_given("blind_edit_rate, write_pct_of_mutations, interrupt_rate_per_1k")],
    ),
    ({"files_changed": 4}, []),
    ({"files_changed": 2}, [_not_given("thrash_rate")]),
    ({"files_changed": "2"}, []),
    # With nothing to divide by, clients differ in what they write.
    ({"total_edits": 0, "total_writes": 0, "edits_without_prior_read": 0}, []),
    ({"timestamp": ANCHORED_AT + 300}, []),  # clocks differ
    ({"timestamp": ANCHORED_AT + 301}, [_LATE]),
    ({"timestamp": 1e11}, [_NO_SECONDS]),
    ({"timestamp": 1790000000000, "total_tool_calls": 1}, [_TOO_MANY, _NO_SECONDS]),
]
