"""The JSON schema of a snapshot, for the OpenAPI document. It describes, and checks nothing."""

from typing import Any

from nukez_protocol import limits
from nukez_protocol.snapshot import COUNT_FIELDS, NAME_FIELDS, NUMBER_FIELDS

_NAME = {"type": "string", "minLength": 1, "maxLength": limits.MAX_NAME_LENGTH}
_COUNT = {"type": "integer", "minimum": 0, "maximum": limits.MAX_INTEGER}
_NUMBER = {"type": "number", "minimum": 0}
_TYPES = (
    dict.fromkeys(NAME_FIELDS, _NAME)
    | dict.fromkeys(COUNT_FIELDS, _COUNT)
    | dict.fromkeys(NUMBER_FIELDS, _NUMBER)
)

_MEANINGS = {
    "session_id": "Names the session within its project. No control characters.",
    "project_id": "The project's name. No control characters.",
    "timestamp": "When the session was last active, in Unix seconds, not milliseconds.",
    "session_duration_seconds": "From the session's start to `timestamp`.",
    "total_tool_calls": "Every call of a tool, of whatever class.",
    "total_reads": "Calls that read a file.",
    "total_greps": "Calls that search.",
    "total_edits": "Calls that change part of a file.",
    "total_writes": "Calls that write a whole file.",
    "total_interrupts": "Times that the user stopped the agent.",
    "edits_without_prior_read": "Calls that changed an existing file which the session had not read.",
    "files_edited_3plus_times": "Files that three calls or more changed.",
    "read_edit_ratio": "Reads / edits.",
    "research_mutation_ratio": "(Reads + searches) / (edits + writes).",
    "blind_edit_rate": "`edits_without_prior_read` / (edits + writes).",
    "write_pct_of_mutations": "Writes / (edits + writes), as a fraction of 1.",
    "thrash_rate": "`files_edited_3plus_times` / the files changed.",
    "interrupt_rate_per_1k": "1,000 times interrupts / tool calls.",
}

# The service stores these unchecked, so the schema names their types in words only.
_OPTIONAL = {
    "started_at": "A number: when the session began, in Unix seconds.",
    "final": "True once the session has ended.",
    "agent": "An object of strings: `name`, `version`, `model` and `effort`.",
    "files_changed": "An integer: files that were edited or written.",
    "tool_errors": "An integer: calls whose result was an error.",
    "assistant_messages": "An integer: the model's messages.",
    "thinking_messages": "An integer: of those, the ones in which it thought.",
    "thinking_log_length": "A number: the sum over those of ln(the thinking's length in characters).",
}

SNAPSHOT_SCHEMA: dict[str, Any] = {
    "title": "Snapshot",
    "description": "A session's running totals. Write an integer without a fraction or an exponent. In a "
    "ratio, a denominator of 0 counts as 1. Leave out an optional count that you don't know, and never send "
    "0 for it. Any other field is kept as it was signed.",
    "type": "object",
    "properties": {field: {**_TYPES[field], "description": text} for field, text in _MEANINGS.items()}
    | {field: {"description": text} for field, text in _OPTIONAL.items()},
    "required": list(_TYPES),
}
